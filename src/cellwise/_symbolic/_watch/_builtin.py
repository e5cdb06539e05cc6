"""The types written in C whose state can be seen, and how to watch each.

Everything is read through the base type's own methods, since a subclass may override them.
"""

import array
import collections
import contextvars
import functools
import gc
import operator
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._arrays import watch_ndarray
from ._names import words
from ._record import Record

# Records an object's state, and returns the objects in it.
Opener = Callable[[Record, Any], Iterable[Any]]

CELL_CONTENTS = operator.attrgetter("cell_contents")

# Types are told by their ids, since hashing a class could run a method of its metaclass.
ATOMS = frozenset(
    map(id, (type(None), bool, int, float, complex, str, bytes, range, object, type(...)))
)

# Objects that never change, or whose changes cannot affect a result. They are listed by name,
# because some belong to libraries that must not be imported here.
INERT = words(
    """builtins.NotImplementedType builtins.code builtins.getset_descriptor
    builtins.member_descriptor collections._tuplegetter _collections._tuplegetter
    functools._lru_list_elem types.GenericAlias types.UnionType typing.Union typing.TypeVar
    re.Pattern _struct.Struct _thread.lock _thread.RLock logging.Logger logging.RootLogger
    numpy.finfo numpy.iinfo torch.dtype torch.device torch.layout torch.memory_format torch.finfo
    torch.iinfo jaxlib._jax.Device _abc._abc_data"""
)


def _nothing(record: Record, x: Any) -> Iterable[Any]:
    return ()


def _container(base: Any, reader: Callable[[Any], Iterable[Any]], frozen: bool = False) -> Opener:
    def opener(record: Record, x: Any) -> Iterable[Any]:
        count = base.__len__(x)
        record.spend(items=count)
        if frozen:
            return reader(x)
        if count == 0 and type(x) is base:
            record.empties.append(x)
            return ()
        return record.content(reader, x)

    return opener


def _fields(base: type, *names: str) -> Opener:
    readers = [vars(base)[name].__get__ for name in names]
    return lambda record, x: [record.read(reader, x) for reader in readers]


def _keys_and_values(x: Any) -> tuple[Any, ...]:
    return *dict.keys(x), *dict.values(x)


_open_dict = _container(dict, _keys_and_values)


def _open_ordered(record: Record, x: Any) -> Iterable[Any]:
    if type(x) is collections.OrderedDict and not x:
        record.empties.append(x)
        return ()
    record.content(gc.get_referents, x)  # That gives the order, for which iterating hashes keys.
    return _open_dict(record, x)


def _open_defaults(record: Record, x: Any) -> Iterable[Any]:
    factory = vars(collections.defaultdict)["default_factory"].__get__
    return record.read(factory, x), *_open_dict(record, x)


def _bytes(x: Any) -> tuple[Any, ...]:
    with memoryview(x) as view:  # A view that lived on would keep its owner from being resized.
        return view.format, view.shape, view.tobytes()


def _open_buffer(record: Record, x: Any) -> Iterable[Any]:
    with memoryview(x) as view:
        record.spend(size=view.nbytes)
    record.state(_bytes, x)
    return ()


def _open_referents(record: Record, x: Any) -> Iterable[Any]:
    return [each for each in gc.get_referents(x) if each is not type(x)]


def _open_cache(record: Record, x: Any) -> Iterable[Any]:
    """What it has stored counts too: a result may be changed in place, or be computed anew."""
    return [each for each in record.content(gc.get_referents, x) if each is not type(x)]


_VIEWS: list[type] = [types.MappingProxyType, type({}.keys()), type({}.values()), type({}.items())]
_GETTERS = (operator.itemgetter, operator.attrgetter, operator.methodcaller)
_OPENERS: dict[type, Opener] = {
    **dict.fromkeys((object, int, float, complex, str, bytes, types.SimpleNamespace), _nothing),
    **dict.fromkeys((bytearray, array.array, memoryview), _open_buffer),
    **dict.fromkeys((*_VIEWS, *_GETTERS), _open_referents),
    tuple: _container(tuple, tuple.__iter__, frozen=True),
    frozenset: _container(frozenset, frozenset.__iter__, frozen=True),
    list: _container(list, list.__iter__),
    set: _container(set, set.__iter__),
    collections.deque: _container(collections.deque, collections.deque.__iter__),
    dict: _open_dict,
    collections.OrderedDict: _open_ordered,
    collections.defaultdict: _open_defaults,
    slice: lambda record, x: (x.start, x.stop, x.step),
    property: _fields(property, "fget", "fset", "fdel"),
    staticmethod: _fields(staticmethod, "__func__"),
    classmethod: _fields(classmethod, "__func__"),
    functools.partial: _fields(functools.partial, "func", "args", "keywords"),
    type(functools.cache(len)): _open_cache,
    types.MethodType: lambda record, x: (x.__func__, x.__self__),
    types.CellType: lambda record, x: [record.read_optional(CELL_CONTENTS, x)],
    weakref.ref: lambda record, x: [record.read(weakref.ref.__call__, x)],
    contextvars.ContextVar: lambda record, x: [record.read_optional(type(x).get, x)],
    np.ndarray: watch_ndarray,
    np.void: watch_ndarray,  # A record is a view of its array.
}
OPENERS = {id(kind): opener for kind, opener in _OPENERS.items()}
