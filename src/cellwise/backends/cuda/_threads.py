"""Kernels that give each cell a thread: the twin of cuda/threads.hpp."""

import functools
from collections.abc import Sequence

from ..._model._dtypes import C_TYPES
from . import _batch, _launcher, _movers
from ._batch import WARP, Launch, Loop, Operand
from ._broadcast import MIN_SHARERS, Sharing

# The shared memory for the factors of a block's matrices: over a hundred of 4 × 4 in float32.
_SLOT_BYTES = 16 * 1024

_ROLLED_LOOPS = """\
#include "cellwise/config.hpp"
#undef CW_UNROLL
#define CW_UNROLL _Pragma("unroll 1")
"""


@functools.lru_cache(maxsize=1024)
def launch_for(
    preamble: str,
    body: str,
    operands: tuple[Operand, ...],
    extras: int = 0,
    *,
    unroll: bool = True,
    heavy: bool = False,
) -> Launch:
    """Make a kernel that runs the statements `body` on each cell of the broadcast operands.

    The body sees ``x0``, ``x1``, ...: a pointer to each operand's cell, dense, row-major and of its
    computing type. It must write all of each output. It also sees the cell's row-major ``index`` in
    the batch, and `extras` words in ``batch.extra``. `preamble` holds its includes and definitions.
    Without `unroll`, loops stay loops and cells live in memory, which suits those too large for
    registers. A `heavy` body is bound by arithmetic, so it never spills to fit more threads.
    """
    merged = _batch.merge_axes(operands)
    types, warp_bytes = _movers.choose(merged, _launcher.DEFAULT_SHARED_BYTES, unroll)
    warps = _batch.warps_per_group(warp_bytes)
    preamble = f'{"" if unroll else _ROLLED_LOOPS}#include "cuda/threads.hpp"\n{preamble}'
    types.insert(0, str(warp_bytes))
    loop = Loop("cw::cuda::for_each_cell", types, pointers(merged), warps * WARP, heavy=heavy)
    return loop.launch(preamble, body, merged, extras, warps * warp_bytes)


def sharing_launch_for(
    preamble: str, prepare: str, body: str, sharing: Sharing, extras: int, *, heavy: bool
) -> Launch:
    """As `launch_for`, but the statements `prepare` run once in a block for each matrix.

    They see only ``x0``, and return a value. The body sees that as ``state``, in place of ``x0``.
    """
    merged, room = sharing.operands, _launcher.DEFAULT_SHARED_BYTES - _SLOT_BYTES
    movers, warp_bytes = _movers.choose(merged, room)
    warps = _batch.warps_per_group(warp_bytes, _SLOT_BYTES)
    index, matrix, *others = pointers(merged)
    loop = Loop(
        "cw::cuda::for_each_sharer",
        [str(sharing.axes), str(_SLOT_BYTES), str(warp_bytes), *movers],
        [index, "auto& state", *others],
        warps * WARP,
        heavy=heavy,
        first_stage=f"[&]({matrix}) {{\n{prepare}\n  }}",
        span=sharing.span(warps * WARP, WARP),
    )
    preamble = (
        f'#include "cuda/threads.hpp"\n{preamble}\n'
        f"static_assert(cw::cuda::kMinSharers == {MIN_SHARERS});"
    )
    return loop.launch(preamble, body, merged, extras, warps * warp_bytes)


def pointers(operands: Sequence[Operand]) -> list[str]:
    """The parameters of a body that has a thread to itself."""
    return ["cw::Index index", *(f"{C_TYPES[x.computed]}* x{i}" for i, x in enumerate(operands))]
