"""Running a function with stand-ins for some of the names that it uses.

``np.zeros((n, 3))`` and ``np.array([a, b])`` never ask their arguments what to do, so a traced
array cannot take such calls over. Patching NumPy would affect every thread. So the function is
rebuilt around the same code with other globals, and so is each helper that it names.
"""

import builtins
import contextlib
import dis
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .._symbolic._type_tests import instructions

# Their own functions are never rebuilt.
_LIBRARIES = """
    abc array_api_compat array_api_extra array_api_strict builtins cellwise cmath collections
    contextlib copy cupy cupyx dask dataclasses enum functools inspect itertools jax jaxlib logging
    math numbers numpy operator os scipy sys torch typing warnings
"""
_KEPT = ("__name__", "__package__", "__spec__", "__file__")
# These reach the dict of globals directly, where a stand-in has next to nothing.
_DIRECT = ("STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME")
_DIRECT_FUNCTIONS = ("globals", "eval", "exec")

# Given a library's function and the name of its module: its stand-in, or None.
StandIns = Callable[[Any, str], Any]


class _Facts(NamedTuple):
    assigned: frozenset[str]
    """The variables of enclosing functions that it assigns."""
    needs_real_globals: bool
    compared: frozenset[tuple[str, ...]]
    """The outer names, each with its attributes, that stand beside ``is``."""


def _name_before(listed: Sequence[dis.Instruction], end: int) -> tuple[tuple[str, ...], int]:
    """The outer name that the instructions up to `end` load, if any, and where they start."""
    start = end - 1
    while start > 0 and listed[start].opname == "LOAD_ATTR":
        start -= 1
    is_outer = listed[start].opname in ("LOAD_GLOBAL", "LOAD_DEREF")
    return tuple(x.argval for x in listed[start:end]) if is_outer else (), start


def _compared(listed: Sequence[dis.Instruction]) -> Iterator[tuple[str, ...]]:
    for i, x in enumerate(listed):
        if x.opname == "IS_OP" and listed[i - 1].opcode not in dis.hasconst:
            right, start = _name_before(listed, i)
            yield from filter(None, (right, _name_before(listed, start)[0]))


@functools.lru_cache(maxsize=1024)
def _facts(code: CodeType) -> _Facts:
    listed = [x for x in instructions(code) if x.opname != "EXTENDED_ARG"]
    assigned = frozenset(x.argval for x in listed if x.opname in ("STORE_DEREF", "DELETE_DEREF"))
    direct = (
        x.opname in _DIRECT or (x.opname == "LOAD_GLOBAL" and x.argval in _DIRECT_FUNCTIONS)
        for x in listed
    )
    return _Facts(assigned, any(direct), frozenset(_compared(listed)))


@functools.cache
def is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES.split()


class _StandIn:
    """It has the attributes and the class of the original, and is equal to it."""

    def __init__(
        self, original: Any, make: Callable[[], Any], replace: Callable[[Any], Any]
    ) -> None:
        object.__setattr__(self, "_own", (original, functools.cache(make), replace))

    def __getattribute__(self, name: str) -> Any:
        original, _, replace = own = object.__getattribute__(self, "_own")
        return own if name == "_own" else replace(getattr(original, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(original_of(self), name, value)

    def __eq__(self, other: object) -> bool:
        return bool(original_of(self) == original_of(other))

    def __hash__(self) -> int:
        return hash(original_of(self))

    def __repr__(self) -> str:
        return repr(original_of(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return original_of, (original_of(self),)


class _Callable(_StandIn):
    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._own[1]()(*args, **named)


def original_of(x: Any) -> Any:
    return x._own[0] if type(x) in (_StandIn, _Callable) else x


class _Globals(dict[str, Any]):
    def __init__(self, real: dict[str, Any], replace: Callable[[Any], Any], builtins: Any) -> None:
        super().__init__({x: real[x] for x in _KEPT if x in real}, __builtins__=builtins)
        self._real, self._replace = real, replace

    def __missing__(self, name: str) -> Any:
        return self._replace(self._real[name])


def _is_jitted(x: Any) -> bool:
    """The fused function is compiled anyway, and ``jax.jit`` would reject a traced array."""
    return type(x).__name__ == "PjitFunction" and hasattr(x, "__wrapped__")


class Rebinder:
    """For one call. The objects in `unchanged`, by their ids, get no stand-in."""

    def __init__(
        self,
        stand_ins: StandIns,
        own_builtins: Mapping[str, Any],
        unchanged: dict[int, Any] | None = None,
    ) -> None:
        self._stand_ins, self._own_builtins = stand_ins, own_builtins
        self._unchanged = {} if unchanged is None else unchanged
        self._made: dict[int, tuple[Any, Any]] = {}
        self.must_repeat = False
        """Whether ``is`` may have met a stand-in. `unchanged` has grown, for another call."""

    def replaced(self, x: Any) -> Any:
        """What a rebuilt function sees for x."""
        if not (callable(x) or type(x) is ModuleType) or id(x) in self._unchanged:
            return x
        if id(x) not in self._made:
            self._made[id(x)] = x, self._stand_in(x)
        return self._made[id(x)][1]

    def _stand_in(self, x: Any) -> Any:
        kind = type(x)
        if kind is ModuleType:
            return _StandIn(x, lambda: x, self.replaced)
        if issubclass(kind, _StandIn | type):
            return x
        module = getattr(x, "__module__", None)
        if is_library(module) and kind is not functools.partial:
            own = self._stand_ins(x, str(module))
            return x if own is None else _Callable(x, lambda: own, lambda member: member)
        if kind in (FunctionType, MethodType, functools.partial) or _is_jitted(x):
            return _Callable(x, lambda: self.rebuilt(x), lambda member: member)
        return x

    def rebuilt(self, function: Any) -> Any:
        """Any callable, to be called in its place."""
        kind = type(function := original_of(function))
        if kind is functools.partial:
            args, named = map(self.replaced, function.args), self.each_replaced(function.keywords)
            return functools.partial(self.rebuilt(function.func), *args, **named)
        if kind is MethodType:
            return functools.partial(self.rebuilt(function.__func__), function.__self__)
        if is_library(getattr(function, "__module__", None)):
            return self.replaced(function)
        if _is_jitted(function):
            return self.rebuilt(function.__wrapped__)
        if kind is not FunctionType:
            call = getattr(kind, "__call__", None)  # noqa: B004
            is_plain = type(call) is FunctionType and not is_library(call.__module__)
            return self.rebuilt(MethodType(call, function)) if is_plain else function  # type: ignore[arg-type]
        return self._with_other_scope(function)

    def each_replaced(self, named: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: self.replaced(x) for name, x in (named or {}).items()}

    def _with_other_scope(self, function: FunctionType) -> FunctionType:
        code, facts = function.__code__, _facts(function.__code__)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name, *members in facts.compared:
            with contextlib.suppress(KeyError, ValueError):  # It has no value yet.
                x = cells[name].cell_contents if name in cells else function.__globals__[name]
                self._keep(functools.reduce(_member, members, x))
        if facts.needs_real_globals:
            return function
        own = {name: x for name, x in self._own_builtins.items() if (name,) not in facts.compared}
        own["__import__"] = lambda *args, **named: self.replaced(__import__(*args, **named))
        scope = _Globals(function.__globals__, self.replaced, vars(builtins) | own)
        closure = tuple(x if name in facts.assigned else self._cell(x) for name, x in cells.items())
        defaults = tuple(map(self.replaced, function.__defaults__ or ()))
        made = FunctionType(code, scope, None, defaults, closure)
        made.__kwdefaults__ = self.each_replaced(function.__kwdefaults__)
        return made

    def _keep(self, x: Any) -> None:
        if id(x) not in self._unchanged:
            self._unchanged[id(x)] = x
            self.must_repeat |= self._made.get(id(x), (x, x))[1] is not x

    def _cell(self, cell: CellType) -> CellType:
        try:
            own = self.replaced(given := cell.cell_contents)
        except ValueError:  # The variable has no value yet.
            return cell
        return cell if own is given else CellType(own)


def _member(x: Any, name: str) -> Any:
    """Only modules hand out stand-ins, and another object's attribute might run code."""
    return getattr(x, name, None) if type(x) is ModuleType else None
