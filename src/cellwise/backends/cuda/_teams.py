"""Kernels that give each cell a team of lanes, one for each row: the twin of cuda/team.hpp."""

import functools
import math

from ..._model._dtypes import C_TYPES, ITEM_BYTES
from . import _batch, _launcher
from ._batch import WARP, Launch, Operand

MAX_SIZE = WARP

_SOURCE = """\
#include "cuda/team.hpp"
{preamble}
{batch}
using Team = cw::cuda::Team<{value}, {n}>;
static_assert(Team::kLanes == {lanes} && Team::kWarpBytes == {warp_bytes});

extern "C" __global__ void __launch_bounds__({group_size}) kernel(const Batch batch) {{
  cw::cuda::for_each_team<Team,
      {operands}>(
      batch, [&](const Team& team, {parameters}) {{
{body}
  }});
}}
"""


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
    declaration, layout = _batch.describe(merged, extras)
    source = _SOURCE.format(
        preamble=preamble,
        batch=declaration,
        value=C_TYPES[value],
        n=n,
        lanes=lanes,
        warp_bytes=warp_bytes,
        group_size=warps * WARP,
        operands=",\n      ".join(
            f"cw::cuda::TeamOperand<{i}, {x.element}>" for i, x in enumerate(merged)
        ),
        parameters=", ".join(f"auto x{i}" for i in range(len(merged))),
        body=body,
    )
    groups = _launcher.group_count(math.prod(merged[0].batch_shape), warps * WARP // lanes)
    return Launch(_launcher.module(source, warps * warp_bytes), groups, warps * WARP, layout)
