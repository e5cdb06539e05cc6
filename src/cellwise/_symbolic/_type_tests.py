"""Noticing that a function could tell a symbol from an array, and so take another branch on it.

``isinstance`` asks an object of the wrong type for its ``__class__``, so a symbol sees that test
wherever it is made. ``type(x)``, ``hasattr`` and ``except`` leave no such sign, so the function's
code, and that of the helpers that it names, is searched for them.
"""

import contextlib
import dis
import functools
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

# Their functions test types only to dispatch, and a symbol refuses what it cannot follow.
_LIBRARIES = frozenset(["cellwise", "array_api_compat", "numpy", "torch", "jax", "cupy"])
_BLIND_TESTS = ("type", "hasattr", "dir")
_SEEN_TESTS = frozenset(["isinstance", "getattr", "__class__", "__name__"])


class _Facts(NamedTuple):
    """About a function's code, and that of the functions defined in it."""

    blind_test: str | None
    has_seen_test: bool
    globals: frozenset[str]
    names: frozenset[str]
    """The attributes too."""


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


@functools.lru_cache(maxsize=1024)
def _facts(code: CodeType) -> _Facts:
    listed = list(instructions(code))
    operations = [each.opname for each in listed]
    loaded = frozenset(each.argval for each in listed if each.opname == "LOAD_GLOBAL")
    names = frozenset(each.argval for each in listed if each.opcode in dis.hasname)
    tests = sorted([*loaded.intersection(_BLIND_TESTS), *filter(_is_library_test, names)])
    blind = f"it calls {tests[0]}" if tests else None
    if operations.count("PUSH_EXC_INFO") > operations.count("WITH_EXCEPT_START"):
        blind = "it has a try statement"
    seen = "MATCH_CLASS" in operations or not _SEEN_TESTS.isdisjoint(names)
    return _Facts(blind, seen, loaded, names)


@functools.lru_cache(maxsize=1024)
def _in_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def is_type_test(frame: FrameType) -> bool:
    """Whether this frame's look at a symbol may be a test, and no mere dispatch of a function."""
    while frame.f_code.co_name == "__instancecheck__" and frame.f_back is not None:
        frame = frame.f_back
    if _in_library(frame.f_globals.get("__name__")):
        return frame.f_code.co_name == "is_tensor" or _is_library_test(frame.f_code.co_name)
    return _facts(frame.f_code).has_seen_test


def find_blind_test(function: Any) -> str | None:
    """How a callable might tell a symbol from an array unnoticed. It is asked at every call."""
    pending, visited = [function], set()
    while pending:
        x = pending.pop()
        if not callable(x) or id(x) in visited:
            continue
        visited.add(id(x))
        kind = type(x)
        if kind is FunctionType and not _in_library(x.__globals__.get("__name__")):
            facts = _facts(x.__code__)
            if facts.blind_test is not None:
                return facts.blind_test
            used = [*map(x.__globals__.get, facts.globals), *_closed_over(x)]
            pending += _with_members(used, facts.names)
        elif kind is FunctionType:
            if _is_library_test(x.__name__):
                return f"it calls {x.__name__}"
            # A library's wrapper may hold the user's function.
            if not _in_library(x.__module__) or "<locals>" in x.__qualname__:
                pending += _closed_over(x)
        elif kind is functools.partial:
            pending += [x.func, *x.args, *x.keywords.values()]
        elif kind is MethodType:
            pending += [x.__func__, x.__self__]
        elif x is contextlib.suppress:
            return "it suppresses exceptions"
        elif not isinstance(x, type):  # An object to call, such as a torch module.
            pending += [getattr(kind, name, None) for name in ("__call__", "forward")]
    return None


def _with_members(objects: list[Any], names: frozenset[str]) -> list[Any]:
    """Add the members of these names, of each module among them that is not a library's."""
    visited = set()
    for x in objects:
        if type(x) is ModuleType and not _in_library(x.__name__) and x not in visited:
            visited.add(x)
            objects += map(vars(x).get, names)
    return objects


def _is_library_test(name: str) -> bool:
    """Such as array-api-compat's is_numpy_array, which uses ``type``."""
    return name.startswith("is_") and name.endswith(("_array", "_namespace"))


def _closed_over(function: FunctionType) -> list[Any]:
    values = list(function.__defaults__ or ())
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # The variable has no value yet.
            continue
    return values
