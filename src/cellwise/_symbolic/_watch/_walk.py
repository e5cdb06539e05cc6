"""Going to all that a function can reach, without running any code of the user's.

So nothing here uses ``isinstance``, ``getattr`` or ``==`` on an object of unknown type.
"""

import abc
import operator
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._builtin import ATOMS
from ._functions import follow_library, visit_builtin, visit_function, visit_module
from ._names import (
    BEYOND_TENSOR,
    BEYOND_VIEW,
    CONSTRUCTING,
    COPYING,
    IDLE,
    LABELS,
    LAYOUT,
    RAW_MEMORY,
    REFLECTING,
    Names,
    Space,
)
from ._objects import visit_class, visit_instance
from ._record import MOST_OBJECTS, Record, Unwatchable, hidden
from ._trust import (
    COPIERS,
    ESCAPES,
    HARMLESS_IN_SYS,
    STATEFUL_NAMES,
    TREE_WALKERS,
    Origin,
    check_pure,
    module_members,
    origin_of,
)

_BUILTINS = (
    *(types.BuiltinFunctionType, types.MethodWrapperType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.ClassMethodDescriptorType),
)
_VISITORS = {id(kind): visit_builtin for kind in _BUILTINS}


class Walk:
    def __init__(self, record: Record) -> None:
        self.record, self.names = record, Names()
        self.seen: dict[int, Any] = {}
        self._pending: list[Any] = []
        self._spaces: list[Space] = []
        self.class_spaces: dict[int, Space | None] = {}
        self.globals: set[tuple[int, str]] = set()
        self.libraries: list[tuple[dict[str, Any], dict[str, bool]]] = []
        """The members of a library's module, and whether each watched one has been reached."""
        self.labelled: list[Any] = []
        """Functions and classes, whose names matter only to code that asks for them."""
        self.ndarrays: list[Any] = []
        self.other_arrays: list[Any] = []
        self.has_sys = False
        # These tell ``np.load`` from ``beam.load``.
        self.loads: set[tuple[str | None, str]] = set()
        self.owned: set[str] = set()
        """The attributes and keys that the user's objects have."""
        self.strings: set[str] = set()
        self.library_names = {"xp"}
        """The names under which the code knows the modules of libraries."""

    def run(self, roots: Iterable[Any]) -> None:
        self.reach_all(roots)
        progress = None
        while self._pending or progress != self._progress():
            while self._pending:
                self._visit(self._pending.pop())
            progress = self._progress()
            self._follow_names()
        self.check_names()

    def reach(self, x: Any, name: str | None = None) -> None:
        """`name` is that of the variable or attribute which holds it."""
        kind = type(x)
        if id(kind) in ATOMS:
            if kind is str:
                self.strings.add(x)
            return
        is_module = issubclass(kind, types.ModuleType)
        if name and is_module and origin_of(module_members(x).get("__name__")) is not Origin.USER:
            self.library_names.add(name)
        if id(x) not in self.seen:
            self.seen[id(x)] = x
            self._pending.append(x)
            if len(self.seen) > MOST_OBJECTS:
                raise Unwatchable(f"it reaches more than {MOST_OBJECTS} objects")

    def reach_all(self, objects: Iterable[Any]) -> None:
        for x in objects:
            self.reach(x)

    def add_space(
        self, mapping: Any, whole: bool = False, slots_of: Any = None, idle: frozenset[str] = IDLE
    ) -> Space:
        """Watch the attributes in a dictionary, as their names turn up or else the `whole`."""
        if type(mapping) is not dict and type(mapping) is not types.MappingProxyType:
            raise hidden("an object whose attributes are in no plain dictionary")
        self.record.spend(items=len(mapping))
        space = Space(mapping, slots_of)
        space.idle = idle
        if slots_of is None:
            self.record.state(tuple, mapping)  # A new attribute may shadow one that is watched.
        self._spaces.append(space)
        self.owned |= space.left
        self.follow(space, space.left - idle if whole else space.special())
        return space

    def follow(self, space: Space, names: Iterable[str]) -> None:
        for name in names:
            space.left.remove(name)
            if space.slots_of is None:
                value = self.record.entry(space.mapping, name)
            else:
                value = self.record.read_optional(space.mapping[name].__get__, space.slots_of)
            self.reach(value, name)
            if name in RAW_MEMORY:
                self.reflect()

    def library_member(self, module: Any, name: str) -> None:
        """Take note of a function or class that is not entered."""
        check_pure(module, name)
        self.names.add([name])  # As np.sum does, it may call the method of the same name.
        if (module, name) == ("builtins", "type"):
            self.names.add(CONSTRUCTING)
        if name in ("isinstance", "issubclass"):  # `ABCMeta.register` changes their answers.
            self.record.state(operator.call, abc.get_cache_token)
        copies = module in COPIERS or module.replace("._src", "").replace("._", ".") in TREE_WALKERS
        if copies:
            self.names.add(COPYING)
        if copies or name in REFLECTING:
            self.reflect()

    def reflect(self) -> None:
        self.names.everything = True

    def _progress(self) -> tuple[int, ...]:
        names = self.names
        return len(names.wanted), names.everything, len(self.library_names), len(self.strings)

    def _visit(self, x: Any) -> None:
        kind = type(x)
        if kind is types.FunctionType:
            visit_function(self, x)
        elif issubclass(kind, type):
            visit_class(self, x)
        elif issubclass(kind, types.ModuleType):
            visit_module(self, x)
        else:
            _VISITORS.get(id(kind), visit_instance)(self, x)

    def _follow_names(self) -> None:
        for space in self._spaces:
            self.follow(space, self.names.due(space))
        for members, done in self.libraries:
            follow_library(self, members, done)
        if labels := LABELS & self.names.wanted:
            while self.labelled:
                x = self.labelled.pop()
                own = vars(type if issubclass(type(x), type) else types.FunctionType)
                for name in labels - {"__annotations__"}:
                    self.record.read(own[name].__get__, x)
                if "__annotations__" in labels and type(x) is types.FunctionType:
                    raise hidden(f"the annotations of {x.__name__}")
        if not BEYOND_VIEW.isdisjoint(self.names.wanted):
            self.reach_all(map(vars(np.ndarray)["base"].__get__, self.ndarrays))

    def possible_loads(self) -> set[tuple[str | None, str]]:
        """`loads`, and if names may be computed, every string as an attribute of anything."""
        if not self.names.everything:
            return self.loads
        return self.loads | {(None, name) for x in self.strings for name in x.split(".")}

    def check_names(self) -> None:
        """Raise if some attribute may be a library's source of state."""
        for owner, name in self.possible_loads():
            if name in STATEFUL_NAMES and (name not in self.owned or owner in self.library_names):
                raise hidden(f"{owner}.{name}" if owner else name)
            if name in ESCAPES or (name in BEYOND_TENSOR and self.other_arrays):
                raise hidden(name)
            if name in LAYOUT and self.ndarrays and name not in self.owned:
                raise hidden(f"the {name} of an array")
            if self.has_sys and name not in HARMLESS_IN_SYS and name in vars(sys):
                raise hidden(f"sys.{name}")
