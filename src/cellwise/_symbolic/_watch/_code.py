"""What a function's bytecode names, together with that of the functions defined in it."""

import dis
import functools
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

from .._type_tests import instructions
from ._names import COMPARING, CONSTRUCTING, FORMATTING, STORING

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_CONSTANT_LOADS = ("LOAD_CONST", "LOAD_SMALL_INT")
_ONE_VALUE_LOADS = frozenset(
    [*_CONSTANT_LOADS, "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW"]
)
_FILLERS = ("EXTENDED_ARG", "PRECALL", "NOP")


class Facts(NamedTuple):
    globals: frozenset[str]
    names: frozenset[str]
    """The attributes that it may use: also its strings, and special methods that it implies."""
    loads: frozenset[tuple[str | None, str]]
    """For each ``a.b``, the pair of names. The first is None where ``a`` is no mere name."""
    stores: frozenset[str]
    strings: frozenset[str]
    imports: frozenset[tuple[str, int]]
    """The name of a module, and the number of leading dots."""
    literal: frozenset[str]
    """Those of ``getattr`` and ``hasattr`` that it calls only with constant names."""
    matches_class: bool


@functools.lru_cache(maxsize=2048)
def facts_of(code: CodeType) -> Facts:
    steps = [x for x in instructions(code) if x.opname not in _FILLERS]
    loaded, implied, loads, stores, imports = set(), set[str](), set(), set(), set()
    literal, imported = {"getattr", "hasattr"}, None
    for i, step in enumerate(steps):
        if step.opname in _GLOBAL_LOADS:
            loaded.add(step.argval)
            if step.argval in ("getattr", "hasattr"):
                if (load := _constant_lookup(steps[i + 1 : i + 12])) is not None:
                    loads.add(load)
                else:
                    literal.discard(step.argval)
        elif step.opname in _ATTRIBUTE_LOADS:
            loads.add((_name_loaded(steps[i - 1]), step.argval))
        elif step.opname == "IMPORT_FROM":
            loads.add((imported, step.argval))
        elif step.opname in ("STORE_ATTR", "DELETE_ATTR"):
            stores.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            imports.add((step.argval, steps[i - 2].argval))
            imported = step.argval.rpartition(".")[2]
        implied |= _implied(step, steps[i - 1])
    strings = frozenset(_strings(code))
    names = {name for _, name in loads} | stores | strings
    if code.co_name in CONSTRUCTING:
        # Its class is known to be constructed. The names would count for every other class too.
        names -= CONSTRUCTING
    return Facts(
        frozenset(loaded),
        frozenset(names | implied),
        frozenset(loads),
        frozenset(stores),
        strings,
        frozenset(imports),
        frozenset(literal),
        any(step.opname == "MATCH_CLASS" for step in steps),
    )


def _strings(constant: Any) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType | tuple | frozenset):
        for x in constant.co_consts if isinstance(constant, CodeType) else constant:
            yield from _strings(x)


def _name_loaded(step: dis.Instruction) -> str | None:
    # From Python 3.13 one instruction may handle two variables.
    name = (
        step.argval[-1] if "FAST_LOAD_FAST" in step.opname.replace("_BORROW", "") else step.argval
    )
    return name if isinstance(name, str) else None


def _implied(step: dis.Instruction, previous: dis.Instruction) -> frozenset[str]:
    """The special methods that are followed only on demand, and that an instruction may call."""
    name = step.opname
    if name in ("STORE_ATTR", "DELETE_ATTR"):
        return STORING
    if name.startswith("FORMAT_") or (name == "BINARY_OP" and "%" in step.argrepr):
        return FORMATTING
    is_equality = name == "COMPARE_OP" and step.argval in ("==", "!=")
    if is_equality or name in ("CONTAINS_OP", "BUILD_SET", "BUILD_MAP", "MAP_ADD"):
        # An object that compares all its attributes never equals a constant.
        return frozenset() if previous.opname in _CONSTANT_LOADS else COMPARING
    return frozenset()


def _constant_lookup(steps: Sequence[dis.Instruction]) -> tuple[str | None, str] | None:
    """``("b", "c")`` if the steps finish the call ``f(a.b, "c")``, perhaps with a default."""
    if not steps or steps[0].opname not in _ONE_VALUE_LOADS:
        return None
    owner, *rest = steps
    while rest and rest[0].opname == "LOAD_ATTR":
        owner = rest.pop(0)
    if not rest or rest[0].opname != "LOAD_CONST":
        return None
    for count, step in enumerate(rest, start=1):
        if step.opname not in _ONE_VALUE_LOADS:
            is_call = step.opname == "CALL" and step.arg == count
            return (_name_loaded(owner), str(rest[0].argval)) if is_call else None
    return None
