"""An array library's namespace, with cellwise's functions in it."""

import sys
from functools import partial
from importlib import import_module
from typing import Any

import array_api_compat
import numpy as np

from . import linalg
from ._model._typing import Namespace
from .acceleration._einsum import Einsum
from .acceleration._fallback import Fallback
from .frameworks import _overlay, as_array, is_foreign
from .frameworks._foreign import is_on_gpu
from .frameworks._opaque import in_dynamo
from .frameworks._overlay import Extended, extended, overlay

_PRODUCTS = ("matmul", "matvec", "tensordot", "vecdot")
# These names are outside the standard, and mean what the host means by them if it has them.
# torch's pivots, for one, count from 1.
_HOST_FIRST = """
    norm multi_dot lu_factor lu_solve lu_factor_ex inv_ex solve_ex cholesky_ex matrix_exp
"""


def __getattr__(name: str) -> Any:
    """Stored pickles of ``xp.einsum`` have this name, and do not tell the library."""
    if name != "_einsum":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _find("array_api_compat.numpy", "einsum")


def _find(module: str, path: str) -> Any:
    """For pickles: a namespace, or what is at a dotted path in it."""
    found = extended(import_module(module))
    for name in filter(None, path.split(".")):
        found = getattr(found, name)
    return found


def _extend(base: Namespace) -> Namespace:
    # array-api-compat's wrappers reject many of their library's own keywords.
    name = base.__name__
    is_module = sys.modules.get(name) is base
    library: Any = (
        sys.modules.get(name.removeprefix("array_api_compat."), base) if is_module else base
    )
    tops = [library] if library is base else [library, base]
    linalgs = [x.linalg for x in tops if hasattr(x, "linalg")]

    def hosts(modules: list[Namespace], function: str) -> list[Any]:
        return [getattr(x, function) for x in modules if hasattr(x, function)]

    def recipe(path: str) -> tuple[Any, ...]:
        return _find, (name, path)

    functions: dict[str, Any] = {}
    for function in {*dir(linalg), *_HOST_FIRST.split()} - {"LinAlgError"}:
        ours, theirs = getattr(linalg, function, None), partial(hosts, linalgs, function)
        host_first = function in _HOST_FIRST.split() and bool(theirs())
        if host_first and function.startswith("lu_"):  # The two must count pivots alike.
            ours = None
        if ours is not None or host_first:
            functions[function] = Fallback(ours, theirs, recipe(f"linalg.{function}"), host_first)
    error = [*hosts(linalgs, "LinAlgError"), linalg.LinAlgError][0]
    own_linalg = overlay(linalg, *linalgs, LinAlgError=error, **functions)
    own_linalg = Extended.of(own_linalg, object(), recipe("linalg"))
    products = {
        x: Fallback(getattr(linalg, x), partial(hosts, tops, x), recipe(x)) for x in _PRODUCTS
    }
    own_einsum = Einsum(base, partial(hosts, tops, "einsum"), recipe("einsum"))
    namespace = overlay(base, library, linalg=own_linalg, einsum=own_einsum, **products)
    return Extended.of(namespace, base, recipe(""))


def _stand_in(x: Any) -> Any:
    """Something that array-api-compat knows, of the library that results for `x` would have."""
    if isinstance(x, (list, tuple)):
        return np.empty(0)
    if in_dynamo() or not is_foreign(x):
        return x
    # On the host, reading it could load a whole file.
    return as_array("array_namespace", "an argument", x)[1] if is_on_gpu(x) else np.empty(0)


_overlay.EXTENDERS.append(_extend)


def array_namespace(
    *arrays: Any, api_version: str | None = None, use_compat: bool | None = None
) -> Namespace:
    """Return the namespace of some arrays, with cellwise's ``linalg`` and products in it.

    It stands in for ``array_api_compat.array_namespace``, and equals what that returns. The
    functions of `cellwise.linalg`, and ``matmul``, ``matvec``, ``tensordot``, ``vecdot`` and
    ``einsum``, are cellwise's. A name, keyword or input that cellwise lacks or refuses goes to the
    library itself. The ``@`` operator belongs to the array: `accelerate` reaches it.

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
            return NAMESPACE  # Dynamo cannot trace the search of every release of array-api-compat.
    stand_ins = [_stand_in(x) for x in arrays]
    base = array_api_compat.array_namespace(
        *stand_ins, api_version=api_version, use_compat=use_compat
    )
    if in_dynamo() and base is COMPAT:
        return NAMESPACE
    return extended(base)
