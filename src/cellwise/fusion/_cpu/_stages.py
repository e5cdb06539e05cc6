"""Cutting the work for each cell into stages.

Straight-line code can be compiled. Blocks and most kernels need not be: the core has loops for
them, which are as fast and take no time to build.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..._model._dtypes import COMPLEX
from ..._symbolic._machine import TRANSCENDENTAL, Instruction, KernelUse

LEAVES = ("input", "literal", "result")

# A compiler's time grows faster than the length of a function, so long code is cut into several.
_LONGEST_STAGE = 700
# Past this, the rest is interpreted. So much code has left the caches, and gains little.
_MOST_COMPILED = 60_000
_LARGEST_INLINED, _MOST_COLUMNS_INLINED, _MOST_ELEMENTS_INLINED = 4, 8, 16


class Stage(NamedTuple):
    positions: list[int]
    compiled: bool


def is_inlined(x: Instruction, code: Sequence[Instruction]) -> bool:
    """Whether compiled code holds this kernel, and so need not pass its operands through memory."""
    use: KernelUse = x.values[0]
    if use.kernel.inlined is None or use.dtype in COMPLEX:
        return False
    if use.kernel.inlined == "run":
        return use.operands[0][0] <= _MOST_ELEMENTS_INLINED
    shared = not any(code[arg].varying for arg in use.split(x.args)[0])  # The core factors it once.
    small = 0 < use.sizes[0] <= _LARGEST_INLINED and max(use.sizes) <= _MOST_COLUMNS_INLINED
    return small and not shared


def length(x: Instruction) -> int:
    """Roughly, in the processor's instructions, for one result if it is a block."""
    if x.op == "kernel":
        use: KernelUse = x.values[0]
        n = max(use.sizes[0], 1) if use.kernel.inlined != "run" else 1
        return int(max(use.kernel.effort, 1) * (10 + n * (len(x.args) + x.results)))
    if x.op in ("dot", "product", "polynomial"):
        return {"dot": len(x.args) // 2, "polynomial": len(x.values)}.get(x.op) or int(x.values[2])
    return 30 if x.op in TRANSCENDENTAL else 1


def stages_of(code: Sequence[Instruction], compiling: bool) -> list[Stage]:
    stages: list[Stage] = []
    own = total = 0
    for position, x in enumerate(code):
        if not x.varying or x.op in LEAVES:
            continue
        straight = not x.results or (x.op == "kernel" and is_inlined(x, code))
        compiled = compiling and straight and total < _MOST_COMPILED
        if not stages or stages[-1].compiled != compiled or (compiled and own > _LONGEST_STAGE):
            stages.append(Stage([], compiled))
            own = 0
        stages[-1].positions.append(position)
        own, total = own + length(x), total + compiled * length(x)
    return stages
