"""Which attributes are followed: those that some reachable code names, on every object.

Names are not tied to objects, since any object may be handed to any helper. Special methods are
called without being named, so they are followed at once, except for the groups below. Those tend
to touch every attribute, and a constructor may well draw random numbers, so they wait for a sign.
"""

from collections.abc import Collection, Iterable
from typing import Any


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CONSTRUCTING = words(
    "__init__ __new__ __post_init__ __init_subclass__ __set_name__ __del__ _member_map_ _missing_"
)
COPYING = CONSTRUCTING | words(
    "__copy__ __deepcopy__ __replace__ __reduce__ __reduce_ex__ __getstate__ __setstate__"
    " __getnewargs__ __getnewargs_ex__"
)
FORMATTING = words("__repr__ __str__ __format__")
STORING = words("__setattr__ __delattr__")
COMPARING = words("__eq__ __hash__")  # They wait only if `dataclasses` wrote them.
LABELS = words("__name__ __qualname__ __module__ __doc__ __annotations__")

_BOOKKEEPING = LABELS | words(
    """__dict__ __weakref__ __slots__ __slotnames__ __match_args__ __objclass__ __signature__
    __dataclass_fields__ __dataclass_params__ __abstractmethods__ __isabstractmethod__ _abc_impl
    __orig_bases__ __orig_class__ __parameters__ __type_params__ __firstlineno__
    __static_attributes__ __annotate__ __annotate_func__ __annotations_cache__ __classdictcell__
    __protocol_attrs__ __non_callable_proto_members__ __builtins__ __spec__ __loader__ __file__
    __cached__ __path__ __package__ __all__ __warningregistry__ __conditional_annotations__"""
)
IDLE = COPYING | FORMATTING | STORING | _BOOKKEEPING
"""Followed only if they are named or implied."""

# What libraries look for on any object that they are handed.
_PROTOCOLS = words(
    """keys items dtype shape ndim size real imag conjugate matvec rmatvec matmat rmatmat
    max min round sqrt tree_flatten tree_unflatten _value_ _name_"""
)

# Attributes and library functions that read attributes which the code does not name.
REFLECTING = words(
    """__dict__ __getattribute__ __getattr__ __getstate__ __reduce__ __reduce_ex__ __slots__
    __dir__ vars dir getattr hasattr setattr delattr attrgetter methodcaller format format_map
    vformat get_field tree tree_util tree_map tree_leaves tree_flatten flatten_util"""
)

RAW_MEMORY = words("__array_interface__ __array_struct__ __cuda_array_interface__")
"""They give an address, and some other attribute owns the memory."""
BEYOND_VIEW = words("base as_strided")
"""They lead from a NumPy array to the rest of the memory that it views."""
LAYOUT = words("flags strides ctypes")
"""They tell of a NumPy array what is not compared."""
BEYOND_TENSOR = words("grad _base _version as_strided storage untyped_storage")
"""They lead from another library's array to something other than its values."""

# The attributes and library functions that may call each group of special methods.
_SIGNS = [
    (words("__class__ __mro__ __bases__ __base__ __objclass__ mro"), CONSTRUCTING),
    (words("str repr ascii format format_map vformat pformat substitute"), FORMATTING),
    (words("setattr delattr"), STORING),
    (words("index count remove hash set frozenset dict fromkeys Counter"), COMPARING),
    (words("eq ne contains countOf indexOf groupby __ne__ __contains__"), COMPARING),
    (words("equal not_equal array_equal array_equiv isin unique"), COMPARING),
]


class Space:
    """The attributes of one object that have not been followed yet."""

    __slots__ = ("idle", "left", "mapping", "slots_of", "whole_for")

    def __init__(self, mapping: Any, slots_of: Any = None) -> None:
        self.mapping = mapping
        self.slots_of = slots_of
        """If it is not None, `mapping` holds the descriptors of this object's slots."""
        self.left: set[str] = set(mapping)
        self.idle = IDLE
        self.whole_for: frozenset[str] = frozenset()
        """Special methods, written in C, that read every attribute."""

    def special(self) -> list[str]:
        return [x for x in self.left - self.idle if x[:2] == "__" == x[-2:]]


class Names:
    """The names met so far. They only grow, and so the walk comes to a fixed point."""

    def __init__(self) -> None:
        self.wanted = set(_PROTOCOLS)
        self.everything = False
        """Whether some code can reach attributes that it does not name."""

    def add(self, names: Collection[str]) -> None:
        self.wanted.update(names)
        for signs, implied in _SIGNS:
            if not signs.isdisjoint(names):
                self.wanted |= implied

    def add_library(self, names: Iterable[str]) -> None:
        """Add what a library's code names. Most of that code never runs, so it is no sign."""
        self.wanted.update(names)

    def due(self, space: Space) -> set[str]:
        due = space.left & self.wanted
        if self.everything or not space.whole_for.isdisjoint(self.wanted):
            due |= space.left - space.idle
        return due
