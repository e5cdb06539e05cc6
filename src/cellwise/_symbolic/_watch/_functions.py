"""The walk's steps through functions and modules."""

import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from . import _classes as classes
from ._builtin import CELL_CONTENTS
from ._code import Facts, facts_of
from ._names import REFLECTING
from ._objects import enter_class, visit_class
from ._record import MISSING, hidden
from ._trust import (
    COPIERS,
    Origin,
    check_pure,
    is_published,
    module_members,
    origin_of,
    origin_of_code,
)

if TYPE_CHECKING:
    from ._walk import Walk

_LOOKUPS = {"getattr": getattr, "hasattr": hasattr}


def visit_function(walk: "Walk", x: FunctionType) -> None:
    if type(x.__globals__) is not dict:
        raise hidden(f"the globals of {x.__name__}")
    code = x.__code__
    if origin_of_code(x) is Origin.USER:
        facts = facts_of(code)
        _enter_code(walk, x, facts)
    else:
        check_pure(x.__globals__["__name__"], code.co_name)
        if origin_of(x.__module__) is not Origin.USER and is_published(x, x.__module__, x.__name__):
            walk.library_member(x.__module__, x.__name__)
            return
        # A method, or a wrapper that may hold the user's functions and objects.
        facts = facts_of(code)
        walk.names.add_library(name for name in facts.names if not name.startswith("__"))
    walk.record.function(x)
    walk.labelled.append(x)
    walk.reach_all((x.__defaults__, x.__kwdefaults__))
    if x.__dict__:
        walk.add_space(walk.record.read(vars, x))
    for name, cell in zip(code.co_freevars, x.__closure__ or (), strict=True):
        value = walk.record.read_optional(CELL_CONTENTS, cell)
        if name == "__class__" and issubclass(type(value), type) and "super" in facts.globals:
            enter_class(walk, value)  # It is there for ``super()``, which makes no instance.
        else:
            walk.reach(value, name)


def _enter_code(walk: "Walk", x: FunctionType, facts: Facts) -> None:
    walk.names.add(facts.names)
    walk.loads |= facts.loads
    walk.owned |= facts.stores
    walk.strings |= facts.strings
    if facts.matches_class or any(name in REFLECTING for _, name in facts.loads):
        walk.reflect()
    scope, builtins = x.__globals__, x.__builtins__  # type: ignore[attr-defined, unused-ignore]
    for name in facts.globals:
        if (id(scope), name) in walk.globals and name not in _LOOKUPS:
            continue
        walk.globals.add((id(scope), name))
        if (value := walk.record.entry(scope, name)) is MISSING:
            if type(builtins) is not dict:
                raise hidden(f"the builtins of {x.__name__}")
            value = walk.record.entry(builtins, name)
        if not (name in facts.literal and value is _LOOKUPS[name]):
            walk.reach(value, name)
    for name, level in facts.imports:
        parts = name.split(".") if name else []
        if level:
            package = scope["__package__"].split(".")
            parts = package[: len(package) - level + 1] + parts
        # If a module is not there yet, the trace imports it, and that counts as a change.
        for end in range(1, len(parts) + 1):
            walk.reach(walk.record.entry(sys.modules, ".".join(parts[:end])), parts[end - 1])


def visit_builtin(walk: "Walk", x: Any) -> None:
    """A function or a method that is written in C."""
    owner: Any = getattr(x, "__self__", None)
    if hasattr(x, "__objclass__"):
        enter_class(walk, x.__objclass__)
    if type(x) is BuiltinFunctionType and (owner is None or type(owner) is ModuleType):
        walk.library_member(x.__module__ or getattr(owner, "__name__", None), x.__name__)
        return
    walk.loads.add((None, x.__name__))
    walk.names.add([x.__name__] if x.__name__ != "__new__" else [])
    if x.__name__ in REFLECTING:
        walk.reflect()
    if issubclass(type(owner), type):
        visit_class(walk, owner)
    else:
        walk.reach(owner)


def visit_module(walk: "Walk", x: Any) -> None:
    members = module_members(x)
    name = members.get("__name__")
    if classes.is_users(type(x)):
        enter_class(walk, type(x))
    if x is sys:
        walk.has_sys = True
    elif origin_of(name) is Origin.USER:
        walk.record.read(type, x)
        walk.add_space(members)
    elif origin_of(name) is Origin.STATEFUL:
        raise hidden(f"the module {name}")
    else:
        walk.record.state(len, members)  # Some members are loaded only when the trace uses them.
        walk.libraries.append((members, {}))
        if name in COPIERS:
            walk.library_member(name, "")


def follow_library(walk: "Walk", members: dict[str, Any], reached: dict[str, bool]) -> None:
    """Watch the members that the code names, which a user may have replaced or added."""
    for owner, name in walk.possible_loads():
        if name not in members or reached.get(name):
            continue
        if name not in reached:
            walk.record.entry(members, name)
        # If the name may be that of some other object's attribute, `Walk.check_names` decides.
        reached[name] = owner in walk.library_names or not _may_be_stateful(members[name])
        if reached[name]:
            walk.reach(members[name], name)


def _may_be_stateful(x: Any) -> bool:
    """Whether it is one of a library's own functions or classes, or a module with state."""
    if issubclass(type(x), ModuleType):
        return origin_of(module_members(x).get("__name__")) is Origin.STATEFUL
    if type(x) is FunctionType:
        return origin_of_code(x) is not Origin.USER
    return callable(x) and not classes.is_users(type(x))
