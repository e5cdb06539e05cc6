"""An array library's namespace, with cellwise's functions in it."""

from typing import Any

import array_api_compat
import numpy as np

from . import linalg
from ._model._typing import Array, Namespace
from .contraction import einsum
from .frameworks import as_array, is_foreign
from .frameworks._foreign import is_on_gpu
from .frameworks._opaque import in_dynamo
from .frameworks._overlay import EXTENSIONS, extended

_PRODUCTS = (linalg.matmul, linalg.matvec, linalg.tensordot, linalg.vecdot)


def _einsum(subscripts: str, *operands: Array, optimize: Any = None, **keywords: Any) -> Any:
    """`cellwise.einsum`, which always chooses the order itself, and so ignores `optimize`."""
    return einsum(subscripts, *operands, **keywords)


def _stand_in(x: Any) -> Any:
    """Something that array-api-compat knows, of the library that results for `x` would have."""
    if isinstance(x, (list, tuple)):
        return np.empty(0)
    if in_dynamo() or not is_foreign(x):
        return x
    # On the host, reading it could load a whole file.
    return as_array("array_namespace", "an argument", x)[1] if is_on_gpu(x) else np.empty(0)


EXTENSIONS.update({x.__name__: x for x in _PRODUCTS}, linalg=linalg, einsum=_einsum)


def array_namespace(
    *arrays: Any, api_version: str | None = None, use_compat: bool | None = None
) -> Namespace:
    """Return the namespace of some arrays, with cellwise's ``linalg`` and products in it.

    It stands in for ``array_api_compat.array_namespace``. ``linalg`` is `cellwise.linalg`;
    ``matmul``, ``matvec``, ``tensordot``, ``vecdot`` and ``einsum`` are cellwise's; all else is the
    library's own. The ``@`` operator belongs to the array, and stays the library's.

    Parameters
    ----------
    *arrays : array
        Of one library. Python scalars and None are ignored. Lists count as NumPy's, and so does
        what only offers ``__dlpack__`` or ``__array__``; on a GPU that counts as CuPy's.
    api_version, use_compat : optional
        Passed on to array-api-compat.

    Examples
    --------
    >>> x = np.array([[4.0, 0.0], [0.0, 2.0]])
    >>> xp = cw.array_namespace(x)
    >>> xp.sum(xp.linalg.inv(x), axis=-1)
    array([0.25, 0.5 ])
    """
    if in_dynamo():
        from .frameworks._torch_namespace import COMPAT, NAMESPACE, are_tensors

        if are_tensors(arrays) and api_version is None and use_compat is None:
            return NAMESPACE  # Nor can it trace the search in every release of array-api-compat.
    stand_ins = [_stand_in(x) for x in arrays]
    base = array_api_compat.array_namespace(
        *stand_ins, api_version=api_version, use_compat=use_compat
    )
    if in_dynamo() and base is COMPAT:
        return NAMESPACE
    return extended(base)
