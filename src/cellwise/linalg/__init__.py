"""Linear algebra on every cell of a batch. ``docs/linalg.md`` states the contract they all keep."""

from ._cholesky import cho_solve, cholesky
from ._eigh import eigh, eigvalsh
from ._lu import det, inv, slogdet, solve, solve_vector
from ._products import matmul, matvec, tensordot, vecdot
from ._qr import qr
from ._svd import svd, svdvals
from ._triangular import solve_triangular

__all__ = [
    "cho_solve",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matvec",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "solve_vector",
    "svd",
    "svdvals",
    "tensordot",
    "vecdot",
]


def __dir__() -> list[str]:
    return __all__
