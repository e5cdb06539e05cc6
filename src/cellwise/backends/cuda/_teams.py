"""Kernels that give each cell a team of lanes, one for each row: the twin of cuda/team.hpp."""

import functools

from ..._model._dtypes import C_TYPES, ITEM_BYTES
from . import _batch
from ._batch import WARP, Launch, Loop, Operand

MAX_SIZE = WARP


@functools.lru_cache(maxsize=1024)
def launch_for(preamble: str, body: str, operands: tuple[Operand, ...], extras: int = 0) -> Launch:
    """Make a kernel that runs `body` on all the lanes of a team, for each cell.

    Operand 0 is a square matrix, and gives the team its size and type. The body sees ``team``, a
    ``Global`` for each operand in ``x0``, ``x1``, ..., and `extras` words in ``batch.extra``.
    """
    merged = _batch.merge_axes(operands)
    n, value = merged[0].cell_shape[0], merged[0].computed
    lanes = max(8, 1 << (n - 1).bit_length())
    warp_bytes = WARP // lanes * n * (n | 1) * ITEM_BYTES[value]
    warps = _batch.warps_per_group(warp_bytes)
    team = f"cw::cuda::Team<{C_TYPES[value]}, {n}>"
    preamble = (
        f'#include "cuda/team.hpp"\n{preamble}\nusing Team = {team};\n'
        f"static_assert(Team::kLanes == {lanes} && Team::kWarpBytes == {warp_bytes});"
    )
    types = [f"cw::cuda::TeamOperand<{i}, {x.element}>" for i, x in enumerate(merged)]
    given = ["const Team& team", *(f"auto x{i}" for i in range(len(merged)))]
    loop = Loop("cw::cuda::for_each_team", ["Team", *types], given, warps * WARP, lanes)
    return loop.launch(preamble, body, merged, extras, warps * warp_bytes)
