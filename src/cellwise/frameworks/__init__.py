"""One adapter for each array library. A framework is imported only once its arrays appear."""

from collections.abc import Callable, Hashable, Sequence
from importlib import import_module
from itertools import chain
from typing import Any

import array_api_compat
import numpy as np

from .._model._number import Number
from .._model._typing import Array, Arrays, Namespace
from .._runtime._extension import core, load_error
from . import _foreign, _refusals
from ._adapter import Adapter, Key
from ._numpy import ADAPTER as NUMPY
from ._spec import Spec

__all__: list[str] = []

# The top-level package of a base class of the array, and the module with its ADAPTER.
_MODULES = {x: f"._{x}" for x in ("numpy", "torch", "jax", "cupy", "dask")} | {"jaxlib": "._jax"}
_LISTS = (list, tuple)
_PLAIN_DATA = (*_LISTS, bool, int, float, complex)
_USUAL_ITEMS = (*_PLAIN_DATA, np.generic)
_MOST_AXES = 64  # NumPy refuses deeper lists.

numpy_key: Callable[[Any], Hashable] = core.numpy_key if load_error is None else lambda _: None
_by_type: dict[type, Adapter] = {np.ndarray: NUMPY}
_by_namespace: dict[Any, Adapter] = {}


class Identified(list[Array]):
    """Arguments that have been adapted, with a key that `identify` may give for them."""

    __slots__ = ("adapter", "kinds")
    adapter: Adapter
    kinds: Hashable


def identified(adapter: Adapter, arrays: Arrays, kinds: Hashable) -> Identified:
    """For a caller that has a key already. It is `identify`'s own, or else unlike any of those."""
    known = Identified(arrays)
    known.adapter, known.kinds = adapter, kinds
    return known


def adapt(function: str, names: Sequence[str], arguments: Sequence[Any]) -> tuple[Adapter, Arrays]:
    """Find the one library of all the arguments, and make each an array of its own class.

    `names` are for messages, and may go on past the last argument.
    """
    kind = type(arguments[0]) if arguments else np.ndarray
    if kind in _by_type:
        for x in arguments:  # A loop is quicker than `all`, and every call comes here.
            if type(x) is not kind and type(x) is not Number:
                break
        else:
            return _by_type[kind], arguments

    pairs = [as_array(function, name, x) for name, x in zip(names, arguments, strict=False)]
    adapter = pairs[0][0]
    for name, (own, _) in zip(names, pairs, strict=False):
        if own is not adapter:
            if recording := next((x for x, _ in pairs if x.records), None):
                return recording, [recording.as_array(x) for x in arguments]
            raise TypeError(
                f"{function}: the arguments mix libraries: {names[0]} is from "
                f"{adapter.library} and {name} from {own.library}; convert one of them"
            )
    return adapter, [array for _, array in pairs]


def identify(
    function: str, names: Sequence[str], arguments: Sequence[Any]
) -> tuple[Adapter, Arrays, Hashable]:
    """`adapt`, and something that determines the library and `Adapter.key` of each array.

    For NumPy's own arrays, `numpy_key` gives such a thing in a tenth of the time.
    """
    if type(arguments) is Identified:
        return arguments.adapter, arguments, arguments.kinds
    adapter, arrays = adapt(function, names, arguments)
    if adapter is NUMPY and (quick := numpy_key(arrays)):
        return adapter, arrays, quick
    kinds: tuple[Hashable, ...] = (adapter,)
    for x in arrays:  # Python calls its own functions more quickly than `map` does.
        kinds += (x.dtype if type(x) is Number else adapter.key(x),)
    return adapter, arrays, kinds


def key_of(adapter: Adapter, x: Array) -> Key:
    """`Adapter.key` of an array or a `Number`."""
    return ((), x.dtype, Number) if type(x) is Number else adapter.key(x)


def spec_of(adapter: Adapter, x: Array) -> Spec:
    """`Adapter.specify` of an array or a `Number`."""
    if type(x) is not Number:
        return adapter.specify(x)
    beside = adapter.specify(x.like)
    return Spec((), x.dtype, beside.device, beside.device_type, is_number=True)


def as_array(function: str, name: str, x: Any) -> tuple[Adapter, Array]:
    """Return an argument as an array of its library's own class, and that library."""
    if (adapter := _by_type.get(type(x))) is not None:
        return adapter, x
    if type(x) is Number:
        return adapter_for(function, name, x.like), x
    if isinstance(x, _LISTS):
        adapter, x = NUMPY, _plain_items(function, name, x)
    else:
        if is_foreign(x):
            _refusals.check(function, name, x, None)
            x = _foreign.read(f"{function}: {name}", x)
        adapter = adapter_for(function, name, x)
    try:
        return adapter, adapter.as_array(x)
    except ValueError as error:
        raise ValueError(f"{function}: {name} is not a regular array: {error}") from None


def adapter_for(function: str, name: str, x: Any) -> Adapter:
    """The library of an array that needs no reading. Raises if its meaning would be lost."""
    kind = type(x)
    if kind in _by_type:
        return _by_type[kind]
    adapter = library_of(x)
    _refusals.check(function, name, x, adapter)
    if adapter is None:
        raise TypeError(f"{function}: {name} must be an array or a list, not {kind.__name__}")
    if adapter.as_is(kind):
        _by_type[kind] = adapter
    return adapter


def library_of(x: Any) -> Adapter | None:
    """None for what is no array, or is one only through DLPack or ``__array__``."""
    if (known := _by_type.get(type(x))) is not None:
        return known
    if isinstance(x, _PLAIN_DATA):
        return NUMPY
    for base in type(x).__mro__:
        if (name := _MODULES.get(str(base.__module__).partition(".")[0])) is not None:
            adapter: Adapter = import_module(name, __package__).ADAPTER
            if adapter.is_array(x) or isinstance(x, np.generic):
                return adapter
    if isinstance(x, type) or not array_api_compat.is_array_api_obj(x):
        return None
    xp = array_api_compat.array_namespace(x)
    return _by_namespace.setdefault(xp, Adapter(xp))


def register(kind: type, adapter: Adapter) -> None:
    """Make a class of cellwise's own count as arrays."""
    _by_type[kind] = adapter


def is_foreign(x: Any) -> bool:
    """Whether it is an array only through DLPack or ``__array__``."""
    return type(x) not in _by_type and library_of(x) is None and _foreign.offers_array(x)


def is_readable(x: Array) -> bool:
    """Whether its values can be seen without waiting for a device."""
    spec = adapter_for("", "", x).specify(x)
    return not spec.traced and spec.obstacle is None and spec.device_type == "cpu"


def may_hold(xp: Namespace, mask: Array) -> bool:
    """False if no element is true, where that can be seen."""
    return bool(xp.any(mask)) if is_readable(mask) else adapter_for("", "", mask).may_hold(mask)


def _plain_items(function: str, name: str, items: Sequence[Any]) -> Sequence[Any]:
    """Nested lists in which each array is of NumPy's own class, so that stacking loses nothing."""

    def plain(item: Any, place: str) -> Any:
        if isinstance(item, _LISTS):
            return [plain(x, f"{place}[{i}]") for i, x in enumerate(item)]
        if _refusals.is_masked(item):
            raise TypeError(
                f"{function}: {name} holds a masked array, whose mask would be ignored; pass "
                f"np.ma.stack({name}).filled(np.nan), and the masked cells give NaN"
            )
        unusual = isinstance(item, np.ndarray) or is_foreign(item)
        return as_array(function, place, item)[1] if unusual else item

    return plain(items, name) if _holds_unusual(items) else items


def _holds_unusual(items: Sequence[Any]) -> bool:
    """Looks at a whole level at a time, which for a long list is far quicker than recursion."""
    for _ in range(_MOST_AXES):
        kinds = set(map(type, items))
        if not all(kind in _by_type or issubclass(kind, _USUAL_ITEMS) for kind in kinds):
            return True
        lists = [issubclass(kind, _LISTS) for kind in kinds]
        if not any(lists):
            break
        inner = items if all(lists) else [x for x in items if isinstance(x, _LISTS)]
        # Each list counts once, or one that holds itself twice would double at every level.
        items = list(chain.from_iterable(dict(zip(map(id, inner), inner, strict=True)).values()))
    return False


def check_one_device(function: str, names: Sequence[str], specs: Sequence[Spec]) -> None:
    placed = [(n, s.device) for n, s in zip(names, specs, strict=False) if s.device is not None]
    for name, device in placed[1:]:
        if device != placed[0][1]:
            raise ValueError(
                f"{function}: the arguments mix devices: {placed[0][0]} is on {placed[0][1]} and "
                f"{name} on {device}; move one of them"
            )
