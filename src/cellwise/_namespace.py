"""An array library's namespace, with cellwise's functions in it."""

import functools
from types import ModuleType
from typing import Any

import array_api_compat
import numpy as np

from . import linalg
from ._typing import Namespace
from .contraction import einsum

_PRODUCTS = (linalg.matmul, linalg.matvec, linalg.tensordot, linalg.vecdot, einsum)


@functools.cache
def _extended(base: Namespace) -> Namespace:
    # It keeps the name, by which is_numpy_namespace and its kin know a library.
    namespace = ModuleType(base.__name__, f"{base.__name__}, with cellwise's linalg and products.")
    own = {"linalg": linalg, **{function.__name__: function for function in _PRODUCTS}}
    vars(namespace).update(
        own,
        __getattr__=functools.partial(getattr, base),
        __dir__=lambda: sorted({*dir(base), *own}),
    )
    return namespace


def array_namespace(*arrays: Any) -> Namespace:
    """Return the namespace of some arrays, with cellwise's ``linalg`` and products in it.

    It stands in for ``array_api_compat.array_namespace``. ``linalg`` is `cellwise.linalg`;
    ``matmul``, ``matvec``, ``tensordot``, ``vecdot`` and ``einsum`` are cellwise's; all else is the
    library's own. The ``@`` operator belongs to the array, and stays the library's.

    Parameters
    ----------
    *arrays : array
        Of one library. Lists count as NumPy's; Python scalars and None are ignored.

    Examples
    --------
    >>> x = np.array([[4.0, 0.0], [0.0, 2.0]])
    >>> xp = cw.array_namespace(x)
    >>> xp.sum(xp.linalg.inv(x), axis=-1)
    array([0.25, 0.5 ])
    """
    stand_ins = (np.empty(0) if isinstance(x, list | tuple) else x for x in arrays)
    return _extended(array_api_compat.array_namespace(*stand_ins))
