"""Running a function with stand-ins for some of the names that it uses.

``np.zeros((n, 3))`` and ``np.array([a, b])`` never ask their arguments what to do, so a traced
array cannot take such calls over. Patching NumPy would affect every thread. So the function is
rebuilt around the same code with other globals, and so is each helper that it names.
"""

import builtins
import contextlib
import functools
import sys
from collections.abc import Callable, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from ._tracer._bytecode import facts_of
from ._tracer._proxies import CallableStandIn, StandIn, original_of

# Their own functions are never rebuilt.
_LIBRARIES = """
    array_api_compat array_api_extra array_api_strict cellwise cupy cupyx dask jax jaxlib ml_dtypes
    numpy scipy torch
"""
_KEPT = ("__name__", "__package__", "__spec__", "__file__")
_ORDINARY = """
    __annotate_func__ __call__ __delattr__ __eq__ __getstate__ __hash__ __init__ __post_init__
    __replace__ __repr__ __setattr__ __setstate__
"""

# Given a library's function and the name of its module: its stand-in, or None.
StandIns = Callable[[Any, str], Any]


@functools.cache
def is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in (*_LIBRARIES.split(), *sys.stdlib_module_names)


class _Globals(dict[str, Any]):
    def __init__(self, real: dict[str, Any], replace: Callable[[Any], Any], builtins: Any) -> None:
        super().__init__({x: real[x] for x in _KEPT if x in real}, __builtins__=builtins)
        self._real, self._replace = real, replace

    def __missing__(self, name: str) -> Any:
        return self._replace(self._real[name])


@functools.lru_cache(maxsize=1024)
def _is_plain_class(kind: Any) -> bool:
    """Whether it is the user's, and has no operators or protocols that a stand-in would lack."""
    bases = [x for x in kind.__mro__[:-1] if x.__module__ not in ("abc", "typing")]
    special = (
        name.startswith("__") and callable(member) and name not in _ORDINARY.split()
        for base in bases
        for name, member in vars(base).items()
    )
    return bool(bases) and not any(is_library(x.__module__) for x in bases) and not any(special)


def _is_jitted(x: Any) -> bool:
    """The fused function is compiled anyway, and ``jax.jit`` would reject a traced array."""
    return type(x).__name__ == "PjitFunction" and hasattr(x, "__wrapped__")


class Rebinder:
    """For one call. The objects in `unchanged`, by their ids, get no stand-in.

    If it `reaches_methods`, the user's own objects get stand-ins too, whose methods are rebuilt.
    """

    def __init__(
        self,
        stand_ins: StandIns,
        own_builtins: Mapping[str, Any],
        unchanged: dict[int, Any] | None = None,
        reaches_methods: bool = False,
    ) -> None:
        self._stand_ins, self._own_builtins = stand_ins, own_builtins
        self._unchanged = {} if unchanged is None else unchanged
        self._made: dict[int, tuple[Any, Any]] = {}
        self._reaches_methods = reaches_methods
        self.has_met_objects = False
        """Whether reaching methods would make a difference."""
        self.is_doubtful = False
        """Whether ``is`` may have met the stand-in for an object, which nothing can prevent."""
        self.must_repeat = False
        """Whether ``is`` may have met a stand-in. `unchanged` has grown, for another call."""

    def replaced(self, x: Any) -> Any:
        """What a rebuilt function sees for x."""
        kind: Any = type(x)
        if _is_plain_class(kind):
            self.has_met_objects = True
            if not self._reaches_methods:
                return x
        elif not (callable(x) or kind is ModuleType) or id(x) in self._unchanged:
            return x
        if id(x) not in self._made:
            self._made[id(x)] = x, self._stand_in(x)
        return self._made[id(x)][1]

    def _stand_in(self, x: Any) -> Any:
        kind: Any = type(x)
        if kind is ModuleType or _is_plain_class(kind):
            return (CallableStandIn if callable(x) else StandIn)(
                x, lambda: self.rebuilt(x), self.replaced
            )
        if issubclass(kind, StandIn):
            return x
        module = getattr(x, "__module__", None)
        if is_library(module) and kind is not functools.partial:
            own = self._stand_ins(x, str(module))
            return x if own is None else CallableStandIn(x, lambda: own, lambda member: member)
        if kind in (FunctionType, MethodType, functools.partial) or _is_jitted(x):
            return CallableStandIn(x, lambda: self.rebuilt(x), lambda member: member)
        return x

    def rebuilt(self, function: Any) -> Any:
        """Any callable, to be called in its place."""
        kind = type(function := original_of(function))
        if kind is functools.partial:
            args, named = map(self.replaced, function.args), self.each_replaced(function.keywords)
            return functools.partial(self.rebuilt(function.func), *args, **named)
        if kind is MethodType:
            return functools.partial(
                self.rebuilt(function.__func__), self.replaced(function.__self__)
            )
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
        code, facts = function.__code__, facts_of(function.__code__)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        self.is_doubtful |= self._reaches_methods and bool(facts.compared)
        for name, *members in filter(None, facts.compared):
            with contextlib.suppress(KeyError, ValueError):  # It has no value yet.
                x = cells[name].cell_contents if name in cells else function.__globals__[name]
                self._keep(functools.reduce(_member, members, x))
        if facts.needs_real_globals:
            return function
        own = dict(self._own_builtins)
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
