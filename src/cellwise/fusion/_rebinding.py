"""Running a function with stand-ins for some of the names that it uses.

``np.zeros((n, 3))`` and ``np.array([a, b])`` never ask their arguments what to do, so a traced
array cannot take such calls over. Patching NumPy would affect every thread. So the function is
rebuilt around the same code with other globals, and so is each helper that it names.
"""

import builtins
import dis
import functools
import itertools
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .._symbolic._type_tests import instructions

# Their own functions are never rebuilt.
_LIBRARIES = """
    array_api_compat array_api_extra array_api_strict builtins cellwise cmath collections contextlib
    copy cupy cupyx dask dataclasses enum functools itertools jax jaxlib logging math numpy operator
    os scipy sys torch typing warnings
"""
_KEPT = ("__name__", "__package__", "__spec__", "__file__")

# Given a library's function and the name of its module: its stand-in, or None.
StandIns = Callable[[Any, str], Any]


class _Facts(NamedTuple):
    assigned: frozenset[str]
    """The variables of enclosing functions that it assigns."""
    assigns_globals: bool
    compares_identities: bool
    """Other than with a constant. A stand-in would not be the function that it stands for."""


@functools.lru_cache(maxsize=1024)
def _facts(code: CodeType) -> _Facts:
    listed = list(instructions(code))
    assigned = frozenset(x.argval for x in listed if x.opname in ("STORE_DEREF", "DELETE_DEREF"))
    pairs = itertools.pairwise(listed)
    return _Facts(
        assigned,
        any(x.opname in ("STORE_GLOBAL", "DELETE_GLOBAL") for x in listed),
        any(x.opname == "IS_OP" and before.opcode not in dis.hasconst for before, x in pairs),
    )


@functools.cache
def is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES.split()


class _StandIn:
    """It is called in place of a function, and is equal to it."""

    def __init__(self, original: Any, make: Callable[[], Any]) -> None:
        vars(self).update(__wrapped__=original, _make=functools.cache(make))

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._make()(*args, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == getattr(other, "_original", other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    @property
    def _original(self) -> Any:
        return self.__wrapped__


class _Module(ModuleType):
    def __init__(self, module: ModuleType, replace: Callable[[Any], Any]) -> None:
        vars(self).update(_module=module, _replace=replace)

    def __getattr__(self, name: str) -> Any:
        return self._replace(getattr(self._module, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._module, name, value)


class _Globals(dict[str, Any]):
    def __init__(self, real: dict[str, Any], replace: Callable[[Any], Any], builtins: Any) -> None:
        super().__init__(
            {name: real[name] for name in _KEPT if name in real}, __builtins__=builtins
        )
        self._real, self._replace = real, replace

    def __missing__(self, name: str) -> Any:
        return self._replace(self._real[name])


class Rebinder:
    """For one call."""

    def __init__(self, stand_ins: StandIns, own_builtins: Mapping[str, Any]) -> None:
        self._stand_ins, self._own_builtins = stand_ins, own_builtins
        self._made: dict[tuple[int, bool], tuple[Any, Any]] = {}

    def replaced(self, x: Any, careful: bool = False) -> Any:
        """What a rebuilt function sees for x. If `careful`, only libraries' functions change."""
        if not callable(x) and type(x) is not ModuleType:
            return x
        if (key := (id(x), careful)) not in self._made:
            self._made[key] = x, self._stand_in(x, careful)
        return self._made[key][1]

    def _stand_in(self, x: Any, careful: bool) -> Any:
        kind, module = type(x), getattr(x, "__module__", None)
        if kind is ModuleType:
            return _Module(x, functools.partial(self.replaced, careful=careful))
        if is_library(module) and not isinstance(x, type) and kind is not functools.partial:
            own = self._stand_ins(x, str(module))
            return x if own is None else _StandIn(x, lambda: own)
        if careful or kind not in (FunctionType, MethodType, functools.partial):
            return x
        return _StandIn(x, lambda: self.rebuilt(x))

    def rebuilt(self, function: Any) -> Any:
        """Any callable, to be called in its place."""
        kind = type(function)
        if kind is functools.partial:
            return functools.partial(
                self.rebuilt(function.func), *function.args, **function.keywords
            )
        if kind is MethodType:
            return functools.partial(self.rebuilt(function.__func__), function.__self__)
        if is_library(getattr(function, "__module__", None)):
            return self.replaced(function)
        if kind is not FunctionType:
            call = getattr(kind, "__call__", None)  # noqa: B004
            is_plain = type(call) is FunctionType and not is_library(call.__module__)
            return self.rebuilt(MethodType(call, function)) if is_plain else function  # type: ignore[arg-type]
        code = function.__code__
        facts = _facts(code)
        if facts.assigns_globals:  # They would go to the stand-in for its globals.
            return function
        replace = functools.partial(self.replaced, careful=facts.compares_identities)
        cells = [
            cell if name in facts.assigned else _with_stand_in(cell, replace)
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        ]
        own = {"__import__": lambda *args: replace(__import__(*args)), **self._own_builtins}
        scope = _Globals(function.__globals__, replace, vars(builtins) | own)
        made = FunctionType(code, scope, None, function.__defaults__, tuple(cells))
        made.__kwdefaults__ = function.__kwdefaults__
        return made


def _with_stand_in(cell: CellType, replace: Callable[[Any], Any]) -> CellType:
    try:
        own = replace(given := cell.cell_contents)
    except ValueError:  # The variable has no value yet.
        return cell
    return cell if own is given else CellType(own)
