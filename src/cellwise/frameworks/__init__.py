"""One adapter for each array library. A framework is imported only once its arrays appear."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol

import array_api_compat
import numpy as np

from .._typing import Array
from ._adapter import Adapter, Spec
from ._numpy import ADAPTER as NUMPY

__all__: list[str] = []

# The top-level package of a base class of the array, and the module with its ADAPTER.
_MODULES = {
    "numpy": "._numpy",
    "torch": "._torch",
    "jax": "._jax",
    "jaxlib": "._jax",
    "cupy": "._cupy",
    "dask": "._dask",
}
_SPARSE_MODULES = ("scipy.sparse.", "sparse.", "cupyx.scipy.sparse.", "jax.experimental.sparse.")
_PLAIN_DATA = (list, tuple, bool, int, float, complex)
_MOST_AXES = 64  # NumPy refuses deeper lists.

_by_type: dict[type, Adapter] = {np.ndarray: NUMPY}
_by_namespace: dict[Any, Adapter] = {}


class Named(Protocol):
    @property
    def name(self) -> str: ...


def adapt(
    function: str, names: Sequence[Named], arguments: Sequence[Any]
) -> tuple[Adapter, Sequence[Array]]:
    """Find the one library of all the arguments, and make arrays of those that are plain data."""
    kind = type(arguments[0])
    adapter = _by_type.get(kind)
    if adapter is not None and (len(arguments) == 1 or all(type(x) is kind for x in arguments)):
        return adapter, arguments

    adapter = adapter_for(function, names[0].name, arguments[0])
    arrays = []
    for named, argument in zip(names, arguments, strict=True):
        own = adapter_for(function, named.name, argument)
        if own is not adapter:
            raise TypeError(
                f"{function}: the arguments mix libraries: {names[0].name} is from "
                f"{adapter.library} and {named.name} from {own.library}; convert one of them"
            )
        try:
            arrays.append(adapter.as_array(argument))
        except ValueError as error:
            raise ValueError(f"{function}: {named.name} is not a regular array: {error}") from None
    return adapter, arrays


def adapter_for(function: str, name: str, x: Any) -> Adapter:
    kind = type(x)
    if kind in _by_type:
        return _by_type[kind]
    modules = [f"{base.__module__}." for base in kind.__mro__]
    if any(module.startswith("numpy.ma.") for module in modules):
        raise TypeError(
            f"{function}: {name} is a masked array, whose mask would be ignored; pass "
            f"{name}.filled(np.nan), and the masked cells give NaN"
        )
    if isinstance(x, list | tuple) and "numpy.ma" in sys.modules and _holds_masked(x):
        raise TypeError(
            f"{function}: {name} holds a masked array, whose mask would be ignored; pass "
            f"np.ma.stack({name}).filled(np.nan), and the masked cells give NaN"
        )
    if any(module.startswith(_SPARSE_MODULES) for module in modules):
        raise TypeError(f"{function}: {name} is a sparse array ({kind.__name__}); pass a dense one")
    adapter = _find(x, modules)
    if adapter is None:
        raise TypeError(f"{function}: {name} must be an array or a list, not {kind.__name__}")
    if adapter.as_is(kind):
        _by_type[kind] = adapter
    return adapter


def _holds_masked(items: Sequence[Any], depth: int = 0) -> bool:
    kinds = set(map(type, items))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return True
    if depth == _MOST_AXES or not any(issubclass(kind, list | tuple) for kind in kinds):
        return False
    return any(_holds_masked(x, depth + 1) for x in items if isinstance(x, list | tuple))


def _find(x: Any, modules: Sequence[str]) -> Adapter | None:
    if isinstance(x, _PLAIN_DATA):
        return NUMPY
    for module in modules:
        if (name := _MODULES.get(module.partition(".")[0])) is not None:
            adapter: Adapter = import_module(name, __package__).ADAPTER
            if adapter.is_array(x) or isinstance(x, np.generic):
                return adapter
    if not array_api_compat.is_array_api_obj(x):
        return None
    xp = array_api_compat.array_namespace(x)
    return _by_namespace.setdefault(xp, Adapter(xp))


def check_one_device(function: str, names: Sequence[Named], specs: Sequence[Spec]) -> None:
    placed = [(n.name, s.device) for n, s in zip(names, specs, strict=True) if s.device is not None]
    for name, device in placed[1:]:
        if device != placed[0][1]:
            raise ValueError(
                f"{function}: the arguments mix devices: {placed[0][0]} is on {placed[0][1]} and "
                f"{name} on {device}; move one of them"
            )
