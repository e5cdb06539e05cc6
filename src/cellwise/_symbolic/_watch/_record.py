"""What the walk found, in flat lists that are quick to compare with the present."""

import struct
from collections.abc import Callable, Collection
from operator import is_
from types import FunctionType
from typing import Any

import numpy as np

MISSING: Any = object()

# Beyond these, comparing would take about as long as tracing again.
MOST_OBJECTS = 2_000
MOST_ITEMS = 20_000
MOST_BYTES = 2**20

Reader = Callable[[Any], Any]


class Unwatchable(Exception):
    """Ends the walk. Its text is the reason why the function is volatile."""


class NeedsGradient(Unwatchable):
    """An array that is reached must be an input of the call, for autograd to see it."""


def hidden(what: str) -> Unwatchable:
    return Unwatchable(f"it reaches {what}, whose state cannot be watched")


def same(a: Any, b: Any) -> bool:
    """Whether they are one object, or numbers or strings with the same type and bits."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if kind is float or kind is complex:
        return struct.pack("dd", a.real, a.imag) == struct.pack("dd", b.real, b.imag)
    if kind is int or kind is str or kind is bytes:
        return bool(a == b)
    if issubclass(kind, np.inexact | np.integer) and kind is np.dtype(kind).type:
        return bool(a.dtype == b.dtype and a.tobytes() == b.tobytes())
    return False


class Record:
    """It holds the objects themselves, since the address of a dead one could be used again."""

    def __init__(self) -> None:
        self.entries: list[tuple[Any, Any, Any]] = []
        """A dictionary, a key, and its value or MISSING."""
        self.functions: list[tuple[FunctionType, Any, Any, Any, bool]] = []
        """A function, its code, both kinds of defaults, and whether it has no attributes."""
        self.reads: list[tuple[Reader, Any, Any]] = []
        """A reader, its argument, and the object that it gave."""
        self.empties: list[Any] = []
        """Built-in containers that were empty. A torch module has a dozen."""
        self.contents: list[tuple[Reader, Any, tuple[Any, ...]]] = []
        """Like `reads`, for a reader that gives several objects."""
        self.states: list[tuple[Reader, Any, Any]] = []
        """Like `reads`, for a reader that gives plain data, which is compared with ``==``."""
        self._items = self._bytes = 0

    def entry(self, mapping: Any, key: Any) -> Any:
        value = mapping.get(key, MISSING)
        self.entries.append((mapping, key, value))
        return value

    def function(self, x: FunctionType) -> None:
        self.functions.append((x, x.__code__, x.__defaults__, x.__kwdefaults__, not x.__dict__))

    def read(self, reader: Reader, x: Any) -> Any:
        value = reader(x)
        self.reads.append((reader, x, value))
        return value

    def read_optional(self, reader: Reader, x: Any) -> Any:
        """`read`, for a place that may have no value yet."""

        def tolerant(x: Any) -> Any:
            try:
                return reader(x)
            except (AttributeError, LookupError, ValueError):
                return MISSING

        return self.read(tolerant if tolerant(x) is MISSING else reader, x)

    def content(self, reader: Reader, x: Any) -> Collection[Any]:
        items = tuple(reader(x))
        self.contents.append((reader, x, items))
        return items

    def state(self, reader: Reader, x: Any) -> None:
        self.states.append((reader, x, reader(x)))

    def spend(self, items: int = 0, size: int = 0) -> None:
        """Count the items of a container, or the bytes of an array, before they are copied."""
        self._items += items
        self._bytes += size
        if self._items > MOST_ITEMS:
            raise Unwatchable(f"it reaches containers with more than {MOST_ITEMS} items")
        if self._bytes > MOST_BYTES:
            raise Unwatchable(f"it reaches more than {MOST_BYTES >> 20} MB of arrays")

    def holds(self) -> bool:
        """Whether all is as it was. It may raise where a value has been deleted."""
        for mapping, key, old in self.entries:
            if mapping.get(key, MISSING) is not old and not same(mapping.get(key, MISSING), old):
                return False
        for x, code, defaults, keywords, bare in self.functions:
            if x.__code__ is not code or x.__defaults__ is not defaults:
                return False
            if x.__kwdefaults__ is not keywords or (bare and x.__dict__):
                return False
        for reader, x, old in self.reads:
            if reader(x) is not old and not same(reader(x), old):
                return False
        for reader, x, old in self.contents:
            new = tuple(reader(x))
            if len(new) != len(old) or not (all(map(is_, new, old)) or all(map(same, new, old))):
                return False
        for reader, x, old in self.states:
            if reader(x) != old:
                return False
        return not any(self.empties)
