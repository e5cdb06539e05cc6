"""Hooking a function that is written in Python.

The interpreter enters such a function without reading its call pointer, so its code is swapped
instead. It stays the same object, and names that were imported earlier are reached.
"""

import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

# `warnings` skips the frames of files with such a name, and so still points at the caller's line.
_FILE = "<cellwise.accelerate, skipped as importlib._bootstrap is>"


def copy_of(function: FunctionType) -> FunctionType:
    """A function that keeps the code which this one has now."""
    parts = function.__globals__, function.__name__, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, *parts)
    copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
    vars(copy).update(vars(function))
    return copy


@functools.cache
def _template(free_variables: int) -> CodeType:
    """Code can replace only code with as many free variables."""
    names = ", ".join(f"free{i}" for i in range(free_variables))
    source = f"""def outer({names}):
        def detour(*args, _cellwise_hook, **kwargs):
            if False: ({names})
            return _cellwise_hook(*args, **kwargs)
    """
    outer = next(x for x in compile(source, _FILE, "exec").co_consts if isinstance(x, CodeType))
    return next(x for x in outer.co_consts if isinstance(x, CodeType))


class Detour:
    """While it is open, a function calls a hook, which has a copy of it to call in turn."""

    def __init__(self, function: Any, copy: FunctionType, hook: Callable[..., Any]) -> None:
        self._function, self._copy = function, copy
        self._code = _template(len(copy.__code__.co_freevars)).replace(co_name=copy.__name__)
        self._defaults = (copy.__kwdefaults__ or {}) | {"_cellwise_hook": hook}
        # `inspect` finds the source and the signature through these.
        looks = {"__wrapped__": copy, "__signature__": inspect.signature(copy)}
        self._attributes = {} if hasattr(function, "__wrapped__") else looks

    def open(self) -> None:
        vars(self._function).update(self._attributes)
        self._function.__kwdefaults__ = self._defaults
        self._function.__code__ = self._code

    def close(self) -> None:
        self._function.__code__ = self._copy.__code__
        self._function.__kwdefaults__ = self._copy.__kwdefaults__
        for name in self._attributes:
            vars(self._function).pop(name, None)
