"""What a function's code does that a stand-in for one of its names would upset."""

import dis
import functools
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import NamedTuple

from ..._symbolic._type_tests import instructions

# These reach the dict of globals directly, where a stand-in has next to nothing.
_DIRECT = ("STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME")
_DIRECT_FUNCTIONS = ("globals", "eval", "exec")


class Facts(NamedTuple):
    assigned: frozenset[str]
    """The variables of enclosing functions that it assigns."""
    needs_real_globals: bool
    compared: frozenset[tuple[str, ...]]
    """The outer names, each with its attributes, that stand beside ``is``. () is anything else."""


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
            yield from (right, _name_before(listed, start)[0])


@functools.lru_cache(maxsize=1024)
def facts_of(code: CodeType) -> Facts:
    listed = [x for x in instructions(code) if x.opname != "EXTENDED_ARG"]
    assigned = frozenset(x.argval for x in listed if x.opname in ("STORE_DEREF", "DELETE_DEREF"))
    direct = (
        x.opname in _DIRECT or (x.opname == "LOAD_GLOBAL" and x.argval in _DIRECT_FUNCTIONS)
        for x in listed
    )
    return Facts(assigned, any(direct), frozenset(_compared(listed)))
