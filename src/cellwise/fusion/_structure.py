"""The containers in which a function returns its arrays."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from .._model._signature import Argument
from ..snippets._results import named_tuple

# Takes the arrays in order, and gives what the function returned. None stands for one bare array.
Structure: TypeAlias = Callable[..., Any] | None


def flatten(result: Any, declared: Sequence[Argument]) -> tuple[list[Any], Structure]:
    """The arrays in nested tuples, lists and dicts, and the way to put others in their places."""
    leaves: list[Any] = []

    def outline(x: Any) -> Callable[[Iterator[Any]], Any]:
        kind = type(x)
        if x is None:
            return lambda arrays: None
        if kind is dict:
            parts = {key: outline(item) for key, item in x.items()}
            return lambda arrays: {key: part(arrays) for key, part in parts.items()}
        if kind is list or issubclass(kind, tuple):
            items, make = [*map(outline, x)], getattr(kind, "_make", kind)
            return lambda arrays: make([item(arrays) for item in items])
        leaves.append(x)
        return next

    fill, names = outline(result), tuple(x.name for x in declared)
    if not leaves:
        raise ValueError("it must return an array or a tuple of arrays, but returns none")
    if declared and len(leaves) != len(declared):
        raise ValueError(f"it returns {len(leaves)} arrays, but the signature has {len(declared)}")
    if leaves[0] is result:
        return leaves, None
    is_flat = issubclass(type(result), tuple | list) and [*map(id, result)] == [*map(id, leaves)]
    if is_flat and len(names) > 1 and getattr(result, "_fields", None) != names:
        return leaves, functools.partial(named_tuple, names)
    return leaves, lambda *arrays: fill(iter(arrays))
