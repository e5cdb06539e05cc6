"""The walk's steps through classes and their instances."""

import operator
import threading
from types import FunctionType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _classes as classes
from ._arrays import watch_array
from ._builtin import ATOMS, INERT, OPENERS
from ._names import COMPARING, CONSTRUCTING, FORMATTING, IDLE
from ._record import MISSING, Unwatchable, hidden
from ._trust import Origin, check_pure, is_published, origin_of

if TYPE_CHECKING:
    from ._walk import Walk

_ARRAY_MARKS = ("__dlpack__", "__array_namespace__", "__dask_graph__")


def visit_class(walk: "Walk", kind: type) -> None:
    """A class that the code holds, and so may call."""
    if any(x.draws or x.starts_random for x in _library_bases(kind)):
        raise Unwatchable(f"it reaches {classes.full_name(kind)}, which draws random numbers")
    if classes.is_users(kind):
        enter_class(walk, kind)
        _follow_constructors(walk, kind)
    else:
        walk.library_member(classes.module_of(kind), classes.name_of(kind))


def _follow_constructors(walk: "Walk", kind: type) -> None:
    for base in classes.mro(kind):
        if (space := walk.class_spaces.get(id(base))) is not None:
            walk.follow(space, space.left & CONSTRUCTING)


def _library_bases(kind: type) -> list[classes.LibraryClass]:
    return [classes.library_class(x) for x in classes.mro(kind)[:-1] if not classes.is_users(x)]


def enter_class(walk: "Walk", kind: type) -> None:
    """Watch the attributes that a class and its bases give to an instance."""
    for base in classes.mro(kind)[:-1]:
        if id(base) in walk.class_spaces:
            continue
        walk.class_spaces[id(base)] = None
        if not classes.is_users(base):
            if origin_of(classes.module_of(base)) is Origin.LIBRARY:
                check_pure(classes.module_of(base), classes.name_of(base))
                walk.names.add_library(classes.library_class(base).names)
            elif id(base) not in OPENERS and base is not threading.local:
                raise hidden(classes.full_name(base))
            continue
        walk.record.read(classes.mro, base)
        walk.labelled.append(base)
        own = classes.members(base)
        idle = IDLE | COMPARING if _compares_all_fields(own) else IDLE
        walk.class_spaces[id(base)] = walk.add_space(own, idle=idle)
        if classes.is_users(type(base)):
            walk.record.read(type, base)
            enter_class(walk, type(base))


def visit_instance(walk: "Walk", x: Any) -> None:
    kind = type(x)
    if classes.is_immutable(kind) and (opener := OPENERS.get(id(kind))) is not None:
        _add_attributes(walk, x, whole=False)
        _open(walk, x, opener)
    elif (watched := classes.lookup(kind, "__cellwise_watched__")) is not MISSING:
        walk.reach_all(walk.record.read(operator.attrgetter(name), x) for name in watched)
    elif classes.is_users(kind):
        if any(_is_array_class(base) for base in classes.mro(kind)):
            raise hidden(f"an array of the class {classes.name_of(kind)}")
        _visit_parts(walk, x)
    elif _is_array_class(kind):
        watch_array(walk.record, x)
        _add_attributes(walk, x, whole=False)
        walk.other_arrays.append(x)
    elif not _is_inert(walk, x):
        _visit_parts(walk, x)


def _visit_parts(walk: "Walk", x: Any) -> None:
    """Its class, the state of its built-in base, and its attributes."""
    kind = base = type(x)
    while (opener := OPENERS.get(id(base))) is None and base is not threading.local:
        if classes.adds_hidden_state(base):
            raise hidden(f"a {classes.full_name(kind)}")
        base = classes.base_of(base)
    enter_class(walk, kind)
    walk.record.read(type, x)
    # The methods of a library's class are not entered, and may read any attribute.
    bases = _library_bases(kind)
    active = any(b.names for b in bases)
    own = _add_attributes(walk, x, whole=active or not classes.is_users(kind))
    if any(b.draws for b in bases) and own.get("training") is not False:
        raise Unwatchable(f"it reaches a {classes.name_of(kind)}, which draws random numbers")
    # They may also make a new instance. A layer's do not, and its constructor draws weights.
    if active and not any("forward" in b.names for b in bases):
        _follow_constructors(walk, kind)
    if opener is not None:
        _open(walk, x, opener)
    elif kind is base or classes.lookup(kind, "__init__") is vars(object)["__init__"]:
        walk.add_space(walk.record.read(_thread_attributes, x))
    else:  # A look from a new thread would run the constructor.
        raise hidden(f"a {classes.full_name(kind)}")


def _open(walk: "Walk", x: Any, opener: Any) -> None:
    kind = type(x)
    walk.reach_all(opener(walk.record, x))
    if issubclass(kind, dict | set | frozenset):
        base: Any = next(b for b in (dict, set, frozenset) if issubclass(kind, b))
        for key in base.__iter__(x):
            if type(key) is str:
                walk.owned.add(key)
            elif id(type(key)) not in ATOMS:
                walk.names.add(COMPARING)
    elif issubclass(kind, classmethod):
        walk.names.add(CONSTRUCTING)  # It is handed its class.
    elif kind is operator.attrgetter or kind is operator.methodcaller:
        walk.reflect()
    elif issubclass(kind, np.ndarray):
        walk.ndarrays.append(x)


def _add_attributes(walk: "Walk", x: Any, whole: bool) -> dict[str, Any]:
    kind, own = type(x), {}
    if (reader := classes.dict_reader(kind)) is not None:
        own = walk.record.read(reader, x)
        space = walk.add_space(own, whole=whole)
        if issubclass(kind, SimpleNamespace):
            space.whole_for = COMPARING | FORMATTING
    for base in classes.mro(kind)[:-1]:
        if slots := classes.slots_of(base):
            walk.add_space(slots, whole=whole, slots_of=x)
    return own


def _is_inert(walk: "Walk", x: Any) -> bool:
    """For an object whose class is not the user's: whether there is nothing in it to watch."""
    kind, module = type(x), str(classes.module_of(type(x)))
    if classes.full_name(kind) in INERT or module.partition(".")[0] == "cellwise":
        return True
    if issubclass(kind, np.dtype | np.generic) and not issubclass(kind, np.void):
        return True
    if kind is np.ufunc:
        walk.names.add([x.__name__])  # On an object, it calls the method of that name.
        return not x.__name__.endswith("(vectorized)")  # That one holds a Python function.
    if origin_of(module) is Origin.LIBRARY and (reader := classes.dict_reader(kind)) is not None:
        # A library's function need not be a Python function: np.sum and jnp.sin are not.
        own = reader(x)
        home, name = own.get("__module__", module), own.get("__name__")
        if origin_of(home) is not Origin.USER and type(name) is str and is_published(x, home, name):
            walk.library_member(home, name)
            return True
    return False


def _is_array_class(kind: type) -> bool:
    """Whether it is the array of a known library other than NumPy."""
    if classes.is_users(kind) and not str(classes.module_of(kind)).startswith("dask."):
        return False
    marked = any(classes.lookup(kind, name) is not MISSING for name in _ARRAY_MARKS)
    return marked and not issubclass(kind, np.ndarray | np.generic)


def _compares_all_fields(own: Any) -> bool:
    method = own.get("__eq__")
    generated = type(method) is FunctionType and method.__code__.co_filename == "<string>"
    return generated and "__dataclass_fields__" in own


def _thread_attributes(x: Any) -> Any:
    return threading.local.__getattribute__(x, "__dict__")
