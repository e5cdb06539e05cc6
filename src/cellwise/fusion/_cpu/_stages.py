"""Cutting the work for each cell into stages.

Most kernels are not compiled again: the core's copies are as fast, and take no time to build.
The core also runs the loops and reaches the arrays, so each such instruction is a stage of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..._runtime._extension import core
from ..._symbolic._machine import TRANSCENDENTAL, Instruction, KernelUse
from ._order import reordered
from ._zeros import leaves_out

_LEAVES = ("input", "literal", "result")
ACCESSES = ("load", "store", "sum")
OF_CORE = (*ACCESSES, "loop", "repeat")
WITHOUT_VALUE = ("assign", "store", "sum", "loop", "repeat")

# A compiler's time grows faster than the length of a function, so long code is cut into several.
_LONGEST_STAGE = 700
# A program up to the first length compiles quickly anyway, and its stages may have the second.
_SHORT_PROGRAM, _LONGEST_STAGE_IF_SHORT = 4000, 1200
# Past this, the rest is interpreted. So much code has left the caches, and gains little.
_MOST_COMPILED = 30_000
# A compiled block keeps its arrays on the stack, and takes about as long to compile as this many
# instructions. Larger ones are left to the core's loops, since they are bound by memory anyway.
_LARGEST_BLOCK, _MOST_ON_STACK, _LENGTH_OF_LOOP, _LENGTH_OF_PRODUCT = 2048, 4096, 20, 150
_LENGTH_OF_CALL = 8  # All but the first few calls of long functions are not inlined.
_MOST_COLUMNS_INLINED = 8
_MOST_LIVE_IN_PAIRS = 44  # With more values at once, spilling two of each costs more than it gains.


class Stage(NamedTuple):
    positions: list[int]
    compiled: bool


def _is_inlined(x: Instruction, code: Sequence[Instruction]) -> bool:
    """Whether compiled code holds this kernel, and so need not pass its operands through memory."""
    use: KernelUse = x.values[0]
    kernel, elements = use.kernel, use.operands[0][0]
    if kernel.inlined is None or not 0 < elements <= kernel.most_inlined:
        return False
    if kernel.columns is None:
        # The core's forms of an iteration are not the same at all sizes, or for all processors.
        return kernel.effort <= 1 or (use.sizes[0] > 1 and core.has_constant_sizes())
    shared = not any(code[arg].varying for arg in use.split(x.args)[0])  # The core factors it once.
    return not shared and 0 < use.sizes[-1] <= _MOST_COLUMNS_INLINED


def length(x: Instruction) -> int:
    """Roughly how many of the processor's instructions it takes, for each result of a block."""
    if x.op == "kernel":
        use: KernelUse = x.values[0]
        n = max(use.sizes[0], 1) if use.kernel.inlined != "run" else 1
        return int(max(use.kernel.effort, 1) * (10 + n * (len(x.args) + x.results)))
    if x.op == "dot":
        return max(len(x.args) // 2 - x.slot, 1)
    if x.op == "product":
        return int(x.values[2])
    if x.op == "polynomial":
        return len(x.values)
    return 30 if x.op in TRANSCENDENTAL or x.op == "lookup" else 1


def time_of(x: Instruction) -> int:
    """`length`, for all of a block."""
    if x.op in ("store", "sum"):
        return len(x.args)
    return length(x) * (1 if x.op == "kernel" else x.results or 1)


def _can_compile(x: Instruction, code: Sequence[Instruction]) -> bool:
    if x.op == "kernel":
        return _is_inlined(x, code)
    return x.op not in ("lookup", *OF_CORE) and len(x.args) + x.results <= 2 * _LARGEST_BLOCK


def _code_length(x: Instruction) -> int:
    if x.op == "product":
        return _LENGTH_OF_PRODUCT
    own = _LENGTH_OF_CALL if x.op in TRANSCENDENTAL else length(x)
    return own + (_LENGTH_OF_LOOP if x.results and x.op != "kernel" else 0)


def prologue_of(code: Sequence[Instruction]) -> list[int]:
    """The work that is done once for a call."""
    return [i for i, x in enumerate(code) if not x.varying and x.op not in _LEAVES]


def stages_of(code: Sequence[Instruction], compiling: bool) -> list[Stage]:
    stages: list[Stage] = []
    own = total = on_stack = 0
    ops: set[str] = set()  # Of the last stage.
    work = [i for i, x in enumerate(code) if x.varying and x.op not in _LEAVES]
    is_short = sum(_code_length(code[i]) for i in work) <= _SHORT_PROGRAM
    longest = _LONGEST_STAGE_IF_SHORT if is_short else _LONGEST_STAGE
    for position in reordered(code, work):
        x = code[position]
        compiled = compiling and total < _MOST_COMPILED and _can_compile(x, code)
        is_full = compiled and (own > longest or on_stack > _MOST_ON_STACK)
        # A stage that gives up is done again, and must find its variables unchanged.
        op = "kernel" if leaves_out(x) else x.op
        clashes = compiled and {"assign", "kernel"} <= ops | {op}
        apart = x.op in OF_CORE or not ops.isdisjoint(OF_CORE)
        if not stages or stages[-1].compiled != compiled or is_full or clashes or apart:
            stages.append(Stage([], compiled))
            own, on_stack, ops = 0, 0, set()
        ops.add(op)
        stages[-1].positions.append(position)
        own, total = own + _code_length(x), total + compiled * _code_length(x)
        on_stack += x.results and x.results + len(set(x.args))
    return stages


def gains_from_pairs(stage: Stage, code: Sequence[Instruction]) -> bool:
    """Two vectors at a time hide the latency of long chains, but need twice the registers."""
    live: set[int] = set()
    waits = False
    for position in reversed(stage.positions):
        x = code[position]
        waits = waits or x.op in TRANSCENDENTAL or x.op in ("divide", "sqrt", "kernel")
        live.difference_update(x.made(position))
        live.update(arg for arg in x.args if arg >= stage.positions[0] and code[arg].varying)
        if len(live) + x.results > _MOST_LIVE_IN_PAIRS or (x.results and x.op != "kernel"):
            return False
    return waits
