"""Kernels that give each cell a team, and a place in shared memory: the twin of cuda/shared.hpp."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._model._dtypes import C_TYPES, ITEM_BYTES
from ..._model._kernel import Kernel
from ..._model._scratch import aligned
from ..._model._typing import Shape
from . import _batch, _broadcast
from ._batch import WARP, Launch, Loop, Operand

FEWEST_LANES = 8
# Teams get more lanes until those of a warp fit in this, which leaves a processor several warps.
_WARP_BYTES = 24 << 10
_BANK_BYTES = 128  # Shared memory is this wide.
# A matrix of at least this many elements is used where it lies. A smaller one is copied.
_FEWEST_LENT = 100
# An H100 has this many processors, each with this much shared memory for at most so many blocks.
_PROCESSORS, _PROCESSOR_BYTES, _MOST_RESIDENT = 132, 228 << 10, 32


class Team(NamedTuple):
    lanes: int
    scratch_bytes: int

    @classmethod
    def fitting(cls, wanted: int, most_bytes: int, scratch_bytes: int) -> "Team":
        """For work that keeps `wanted` lanes busy. Sums depend on it, so the layout has no say."""
        lanes = 1 << (min(wanted, WARP) - 1).bit_length()
        while lanes < WARP and WARP // lanes * most_bytes > _WARP_BYTES:
            lanes *= 2
        return cls(lanes, scratch_bytes)

    @property
    def preamble(self) -> str:
        """It must come before any header."""
        return f'#define CW_TEAM_LANES {self.lanes}\n#include "cuda/shared.hpp"\n'


def most_bytes(cells: Iterable[tuple[Shape, str]], scratch_bytes: int) -> int:
    """A team's shared memory if it copies every cell, given their shapes and computing types."""
    return scratch_bytes + sum(aligned(math.prod(shape) * ITEM_BYTES[x]) for shape, x in cells)


def busy_lanes(kernel: Kernel, sizes: Sequence[int]) -> int:
    """How many lanes the kernel keeps busy at these sizes."""
    if kernel.is_linear:
        return 2  # One takes the steps, and the other helps to copy.
    sides = (size for name, size in kernel.named(sizes).items() if name in ("m", "n"))
    is_vector = kernel.sizes[0] == 1
    return FEWEST_LANES if is_vector else max(FEWEST_LANES, min(sides, default=1))


def why_not(needed: int, available: int) -> str | None:
    if needed <= available:
        return None
    return f"a cell needs {needed} bytes of shared memory, and the device has {available}"


@functools.lru_cache(maxsize=1024)
def launch_for(
    team: Team, preamble: str, body: str, operands: tuple[Operand, ...], extras: int = 0
) -> Launch:
    """Make a kernel that runs `body` on all the lanes of a team, for each cell.

    The body sees what a thread's does, and its scratch at ``work``. It must keep to the rules of
    cellwise/teamwork.hpp. A result may be written while the inputs are still being read.
    """
    merged = _batch.merge_axes(operands)
    types, block_bytes = _placed(team, merged, [False] * len(merged))
    cells = [f"{C_TYPES[x.computed]}* x{i}" for i, x in enumerate(merged)]
    given = ["cw::Index index", "char* work", *cells]
    loop = Loop("cw::cuda::for_each_shared", types, given, WARP, team.lanes, heavy=True)
    return loop.launch(team.preamble + preamble, body, merged, extras, block_bytes)


class Stages(NamedTuple):
    """A kernel of the table, at given sizes."""

    type: str
    """Its C++ type."""
    width: int
    """How many right-hand sides it takes at a time."""
    has_columns: tuple[bool, ...]
    """For each of its operands, whether the last axis counts those."""
    lanes: int
    """How many lanes it keeps busy."""
    scratch_bytes: int


def staged_launch_for(
    stages: Stages, preamble: str, body: str, operands: tuple[Operand, ...], extras: int
) -> Launch:
    """Make a kernel whose `body` runs ``problems``. It moves no operand past the kernel's own."""
    sharing = _broadcast.split(operands)
    merged = sharing.operands if sharing else _batch.merge_axes(operands)
    cells = [
        x._replace(cell_shape=(*x.cell_shape[:-1], stages.width)) if has else x
        for x, has in zip(merged, stages.has_columns, strict=False)
    ]
    most = most_bytes(((x.cell_shape, x.computed) for x in cells), stages.scratch_bytes)
    team = Team.fitting(stages.lanes, most, stages.scratch_bytes)
    types, block_bytes = _placed(team, cells, stages.has_columns)
    types.insert(0, stages.type)
    loop = Loop("cw::cuda::with_problems", types, ["auto problems"], WARP, team.lanes, heavy=True)
    launch = loop.launch(team.preamble + preamble, body, merged, extras, block_bytes)
    if sharing is None:
        return launch
    # Each block factors once, so there are only as many as a large device holds twice over.
    resident = min(_MOST_RESIDENT, _PROCESSOR_BYTES // max(block_bytes, 1))
    return launch._replace(groups=min(launch.groups, 2 * _PROCESSORS * max(resident, 1)))


def _placed(
    team: Team, cells: Sequence[Operand], has_columns: Sequence[bool]
) -> tuple[list[str], int]:
    """Return the C++ types of the team's memory and of each operand, and the bytes of a block."""
    types, offset = [], 0
    for index, (x, has) in enumerate(zip(cells, has_columns, strict=False)):
        if not has and _can_lend(x):
            types.append(f"cw::cuda::Lent<{index}, {C_TYPES[x.computed]}>")
            continue
        flags = (str(flag).lower() for flag in (x.is_output, has))
        arguments = ", ".join(map(str, [index, x.element, *flags, offset, *x.cell_shape]))
        types.append(f"cw::cuda::Copied<{arguments}>")
        offset += aligned(x.computed_bytes)
    size, teams = offset + team.scratch_bytes, WARP // team.lanes
    if teams > 1:  # The teams of a warp start in different banks.
        size += (_BANK_BYTES // teams - size) % _BANK_BYTES
    return [f"cw::cuda::TeamMemory<{size}, {team.scratch_bytes}>", *types], teams * size


def _can_lend(x: Operand) -> bool:
    """Only a matrix: a vector is often what one lane works through, step by step."""
    shape = x.cell_shape
    plain = x.stored == x.computed and x.aligned and x.stored_rows == 1
    repeated = any(
        n > 1 and not step for n, step in zip(x.batch_shape, x.batch_strides, strict=True)
    )
    return (
        plain
        and len(shape) > 1
        and math.prod(shape) >= _FEWEST_LENT
        and not (x.is_output and repeated)
    )
