"""Linear algebra on every cell of a batch. ``docs/linalg.md`` states the contract they all keep."""

# ruff: noqa: F403
import typing as _typing

from ._cholesky import *
from ._compositions import *
from ._cross import *
from ._eig import *
from ._eigh import *
from ._expm import *
from ._hermitian_functions import *
from ._least_squares import *
from ._lu import *
from ._lu_factors import *
from ._norms import *
from ._numpy_names import *
from ._polar import *
from ._principal_functions import *
from ._products import *
from ._qr import *
from ._spectral_functions import *
from ._svd import *
from ._sylvester import *
from ._triangular import *
from ._tridiagonal import *

if not _typing.TYPE_CHECKING:  # A type checker follows the stars, but cannot evaluate this.
    __all__ = sorted(name for name in globals() if not name.startswith("_"))

    def __dir__() -> list[str]:
        return __all__
