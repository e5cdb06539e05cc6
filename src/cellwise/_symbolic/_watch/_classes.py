"""Looking at a class without running any code of its metaclass."""

import functools
import struct
from collections.abc import Iterator
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

from ._code import facts_of
from ._names import IDLE, words
from ._record import MISSING, Reader
from ._trust import STATEFUL_NAMES, Origin, is_published, origin_of


def _reader(name: str) -> Reader:
    reader: Reader = vars(type)[name].__get__
    return reader


members, mro, base_of = _reader("__dict__"), _reader("__mro__"), _reader("__base__")
module_of, name_of, _flags = _reader("__module__"), _reader("__name__"), _reader("__flags__")
_size, _item_size = _reader("__basicsize__"), _reader("__itemsize__")
_dict_offset, _weak_offset = _reader("__dictoffset__"), _reader("__weakrefoffset__")

_MANAGED_DICT, _IMMUTABLE = 1 << 4, 1 << 8
_POINTER = struct.calcsize("P")
# Their classes, as bases, read only special methods and the names in `_names`.
_PASSIVE = words("builtins abc collections.abc typing enum numbers types")


class LibraryClass(NamedTuple):
    """What the methods of a library's class do with an object."""

    names: frozenset[str]
    """The attributes that they may read. Empty if they need not be thought of."""
    draws: bool
    """Whether calling the object may draw random numbers."""
    starts_random: bool
    """Whether making one does, as for a layer with weights."""


def full_name(kind: type) -> str:
    module = module_of(kind)  # It is a descriptor if each instance has its own.
    return f"{module}.{name_of(kind)}" if type(module) is str else str(name_of(kind))


def is_immutable(kind: type) -> bool:
    return bool(_flags(kind) & _IMMUTABLE)


def is_users(kind: type) -> bool:
    """Whether the walk enters it. `make_dataclass` and its kin may name their own module."""
    if is_immutable(kind):
        return False
    module = module_of(kind)
    return origin_of(module) is Origin.USER or not is_published(kind, module, name_of(kind))


def lookup(kind: type, name: str) -> Any:
    for base in mro(kind):
        if (value := members(base).get(name, MISSING)) is not MISSING:
            return value
    return MISSING


def slots_of(kind: type) -> dict[str, Any]:
    own = members(kind)
    if "__slots__" not in own:
        return {}
    return {name: x for name, x in own.items() if type(x) is MemberDescriptorType}


def dict_reader(kind: type) -> Reader | None:
    """What gives an instance's own ``__dict__``, or None if it has none."""
    if not _dict_offset(kind):
        return None
    for base in mro(kind):
        found = members(base).get("__dict__")
        if type(found) is GetSetDescriptorType or type(found) is MemberDescriptorType:
            return found.__get__
    if lookup(kind, "__dict__") is MISSING:
        return None  # It has room for one, but no way to it.
    raise LookupError("the class hides the dictionary of its instances")


def adds_hidden_state(kind: type) -> bool:
    """Whether its instances are larger than its base's by more than Python's own fields."""
    base = base_of(kind)
    fields = len(slots_of(kind))
    if _dict_offset(kind) and not _dict_offset(base) and not _flags(kind) & _MANAGED_DICT:
        fields += 1
    if _weak_offset(kind) > 0 and not _weak_offset(base):
        fields += 1
    return bool(
        _size(kind) > _size(base) + fields * _POINTER or _item_size(kind) != _item_size(base)
    )


@functools.lru_cache(maxsize=512)
def library_class(kind: type) -> LibraryClass:
    if module_of(kind) in _PASSIVE:
        return LibraryClass(frozenset(), False, False)
    names, draws = set[str](members(kind)), False
    for name, method in _methods(kind):
        facts = facts_of(method.__code__)
        names |= facts.names
        if name in ("forward", "__call__"):
            draws |= any(attribute in STATEFUL_NAMES for _, attribute in facts.loads)
    ordinary = frozenset(x for x in names if not x.startswith("__")) - IDLE
    return LibraryClass(ordinary, draws, "reset_parameters" in members(kind))


def _methods(kind: type) -> Iterator[tuple[str, FunctionType]]:
    for name, x in members(kind).items():
        method = x.fget if type(x) is property else x
        if type(method) is FunctionType:
            yield name, method
