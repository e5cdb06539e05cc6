"""Telling that an epilogue would be traced as it was before, without running it."""

import sys
from collections.abc import Hashable, Sequence
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

from .._engine._plan import keep

if TYPE_CHECKING:
    from .._symbolic._watch import Watch

_PLAIN = frozenset([bool, int, float, complex, str, type(None)])
_MOST_CHANGES = 8  # A new watch costs more than a trace.

# Each entry is a watch; the function that it watches, which keeps the ids in the key from being
# reused; and how many watches that key has had before.
_watches: dict[Hashable, tuple["Watch", Any, int]] = {}


def identity_of(epilogue: Any, aux: Sequence[Any]) -> Hashable:
    """A value that is the same only while the epilogue and the scalars among `aux` are.

    None if that cannot be told. A lambda is a new object at each call, so it counts by its code.
    """
    values = [x if type(x) in _PLAIN else ... for x in aux] if aux else []
    key: Hashable
    names: list[str] = []  # A string may name an attribute, so the watch must know it.
    if type(epilogue) is FunctionType and (held := _plain_values(epilogue)) is not None:
        if held:
            values, names = values + held, [x for x in held if type(x) is str]
        key = id(epilogue.__code__), id(epilogue.__globals__), *names
    elif _is_published(epilogue):
        key = id(epilogue)
    else:
        return None
    watch, _, changes = _watches.get(key, (None, None, -1))
    if watch is None or not watch.unchanged():
        if changes >= _MOST_CHANGES:
            return None
        from .._symbolic._watch import Watch

        watched = epilogue if type(key) is int else _without_values(epilogue)
        keep(_watches, key, (watch := Watch(watched, names), watched, changes + 1))
    # Unlike the numbers themselves, their text tells 0.0 from -0.0, and 1 from 1.0.
    return None if watch.volatile else (watch, repr(values) if values else None)


def _plain_values(function: FunctionType) -> list[Any] | None:
    """The values of a function's closure and defaults, or None if any could change in place."""
    if function.__kwdefaults__:
        return None
    if function.__closure__ is function.__defaults__ is None:
        return []
    try:
        held = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # A variable has no value yet.
        return None
    held += function.__defaults__ or ()
    return held if _PLAIN.issuperset(map(type, held)) else None


def _is_published(x: Any) -> bool:
    """Whether a module holds it, so that watching it keeps nothing alive that would have died."""
    home = sys.modules.get(getattr(x, "__module__", ""))
    return getattr(home, str(getattr(x, "__name__", "")), None) is x


def _without_values(function: FunctionType) -> FunctionType:
    cells = tuple(CellType(None) for _ in function.__closure__ or ())
    return FunctionType(function.__code__, function.__globals__, closure=cells)
