"""The containers in which a function returns its arrays."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._model._signature import Argument
from ..snippets._results import result_type

_ARRAY, _NOTHING = "array", "nothing"


class Container(NamedTuple):
    kind: type
    parts: tuple["Structure", ...]
    keys: tuple[Any, ...] | None
    """Of a dict."""
    takes_fields: bool
    """Whether it is a named tuple, which is made from separate arguments."""


Structure: TypeAlias = Container | str
BARE: Structure = _ARRAY


def flatten(result: Any, declared: Sequence[Argument]) -> tuple[list[Any], Structure]:
    """The arrays in nested tuples, lists and dicts, and the way to put others in their places."""
    (leaves, structure), names = outline(result), tuple(x.name for x in declared)
    if not leaves:
        raise ValueError("it must return an array or a tuple of arrays, but returns none")
    if declared and len(leaves) != len(declared):
        raise ValueError(f"it returns {len(leaves)} arrays, but the signature has {len(declared)}")
    if len(names) > 1 and isinstance(structure, Container) and structure.keys is None:
        is_flat = structure.parts == (_ARRAY,) * len(names)
        if is_flat and getattr(result, "_fields", None) != names:
            return leaves, Container(result_type(names), structure.parts, None, True)
    return leaves, structure


def outline(x: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _outline(x, leaves)


def same_outline(first: Structure, second: Structure) -> bool:
    """A list may stand for a tuple."""
    if isinstance(first, str) or isinstance(second, str):
        return first == second
    alike = first.keys == second.keys and len(first.parts) == len(second.parts)
    return alike and all(map(same_outline, first.parts, second.parts))


def _outline(x: Any, leaves: list[Any]) -> Structure:
    kind: type = type(x)
    if x is None:
        return _NOTHING
    if kind is dict or kind is list or issubclass(kind, tuple):
        parts = tuple(_outline(item, leaves) for item in (x.values() if kind is dict else x))
        return Container(kind, parts, tuple(x) if kind is dict else None, hasattr(kind, "_make"))
    leaves.append(x)
    return _ARRAY


def restructured(structure: Structure, flat: Any) -> Any:
    """`flat` is one array, or a tuple of several."""
    if isinstance(structure, str):
        return flat
    return filled(structure, iter(flat if isinstance(flat, tuple) else (flat,)))


def filled(structure: Structure, arrays: Iterator[Any]) -> Any:
    if isinstance(structure, str):
        return next(arrays) if structure == _ARRAY else None
    kind, parts, keys, takes_fields = structure
    items = [next(arrays) if part == _ARRAY else filled(part, arrays) for part in parts]
    if keys is not None:
        return dict(zip(keys, items, strict=True))
    return kind(*items) if takes_fields else kind(items)


def without_dicts(structure: Structure) -> Structure:
    """With a list of the values in place of each dict."""
    if isinstance(structure, str):
        return structure
    kind = list if structure.kind is dict else structure.kind
    return Container(kind, tuple(map(without_dicts, structure.parts)), None, structure.takes_fields)
