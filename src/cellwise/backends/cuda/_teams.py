"""Kernels that give each cell a team of lanes, one for each row: the twin of cuda/team.hpp."""

import functools
from collections.abc import Sequence

from ..._model._dtypes import C_TYPES, ITEM_BYTES
from . import _batch
from ._batch import WARP, Launch, Loop, Operand
from ._broadcast import Sharing

MAX_SIZE = WARP
# The shared memory for the factors of a block's matrices, unless a single one needs more.
_SLOTS_BYTES = 12 * 1024


@functools.lru_cache(maxsize=1024)
def launch_for(preamble: str, body: str, operands: tuple[Operand, ...], extras: int = 0) -> Launch:
    """Make a kernel that runs `body` on all the lanes of a team, for each cell.

    Operand 0 is a square matrix, and gives the team its size and type. The body sees ``team``, a
    ``Global`` for each operand in ``x0``, ``x1``, ..., and `extras` words in ``batch.extra``.
    """
    merged = _batch.merge_axes(operands)
    lanes, warp_bytes = _geometry(merged[0])
    warps = _batch.warps_per_group(warp_bytes)
    given = ["const Team& team", *(f"auto x{i}" for i in range(len(merged)))]
    loop = Loop("cw::cuda::for_each_team", _types(merged), given, warps * WARP, lanes, heavy=True)
    return loop.launch(_with_team(preamble, merged[0]), body, merged, extras, warps * warp_bytes)


def sharing_launch_for(
    preamble: str, prepare: str, body: str, sharing: Sharing, extras: int
) -> Launch:
    """As `launch_for`, but the statements `prepare` run once in a block for each matrix.

    They see ``team`` and ``x0``, and return a lane's row of the factors. The body sees that as
    ``state``, in place of ``x0``.
    """
    merged = sharing.operands
    lanes, warp_bytes = _geometry(merged[0])
    n, item = merged[0].cell_shape[0], ITEM_BYTES[merged[0].computed]
    slot_bytes = n * ((n + 4) * item + 40)  # At most: a row, a few more numbers, and padding.
    slots = max(_SLOTS_BYTES // slot_bytes, 1) if sharing.matrices > 1 else 1
    slots = min(slots, 4 * WARP // lanes)
    warps = _batch.warps_per_group(warp_bytes, slots * slot_bytes)
    loop = Loop(
        "cw::cuda::for_each_sharing_team",
        [str(sharing.axes), str(slots), str(slot_bytes), *_types(merged)],
        ["const Team& team", "const auto& state", *(f"auto x{i}" for i in range(1, len(merged)))],
        warps * WARP,
        lanes,
        heavy=True,
        first_stage=f"[&](const Team& team, auto x0) {{\n{prepare}\n  }}",
        span=sharing.span(warps * WARP // lanes),
    )
    return loop.launch(_with_team(preamble, merged[0]), body, merged, extras, warps * warp_bytes)


def _geometry(matrix: Operand) -> tuple[int, int]:
    """Return the lanes of a team, and the shared memory of a warp."""
    n = matrix.cell_shape[0]
    lanes = max(8, 1 << (n - 1).bit_length())
    return lanes, WARP // lanes * n * (n | 1) * ITEM_BYTES[matrix.computed]


def _with_team(preamble: str, matrix: Operand) -> str:
    lanes, warp_bytes = _geometry(matrix)
    team = f"cw::cuda::Team<{C_TYPES[matrix.computed]}, {matrix.cell_shape[0]}>"
    return (
        f'#include "cuda/team.hpp"\n{preamble}\nusing Team = {team};\n'
        f"static_assert(Team::kLanes == {lanes} && Team::kWarpBytes == {warp_bytes});"
    )


def _types(merged: Sequence[Operand]) -> list[str]:
    square = merged[0].cell_shape
    wide = (str(x.has_vector_cells and x.cell_shape == square).lower() for x in merged)
    pairs = enumerate(zip(merged, wide, strict=True))
    return ["Team", *(f"cw::cuda::TeamOperand<{i}, {x.element}, {w}>" for i, (x, w) in pairs)]
