"""Decides which tiles of a blocked product are used in place, and how the others are packed."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ..._model._dtypes import ITEM_BYTES
from .._steps import Step
from ._registers import needs_program
from ._tiles import BATCH, COLUMNS, ROWS, SUMMED, Method, TiledAxis, divide_up, tile_sizes


class Layout(NamedTuple):
    in_place: bool
    strides: tuple[int, ...]
    """For each group, in bytes."""
    bytes: int


def lay_out(
    step: Step, method: Method, axes: Sequence[TiledAxis], weighted: int, split: bool = False
) -> tuple[Layout, Layout, Layout]:
    item = ITEM_BYTES[step.type]
    size = tile_sizes(axes)

    def in_place(array: int, contiguous: int | None) -> Layout | None:
        strides = strides_in_place(axes, array, contiguous, item)
        same_type = step.stored[array].replace("uint64", "int64") == step.type
        is_as_stored = same_type and (array < 0 or array != weighted)
        return Layout(True, strides, 0) if is_as_stored and strides is not None else None

    def packed(array: int, *order: int, row: int = -1) -> Layout:
        """Lay out a buffer with these groups, outermost first. A row ends with ``order[row]``."""
        moves = any(x.strides[array] for x in axes if x.group == BATCH)
        shared = array >= 0 and order[0] == BATCH and not moves
        strides, span = [0] * 4, item
        for group in reversed(order[shared:]):
            strides[group] = span
            span *= size[group]
            if group == order[row] and array >= 0:
                span = _padded(span)
        return Layout(False, tuple(strides), divide_up(span, 64) * 64)

    def near(layout: Layout | None) -> Layout | None:
        """Keep a layout only if the walk along K stays within few pages or few streams."""
        if layout and size[SUMMED] > 16 and abs(layout.strides[SUMMED]) * size[SUMMED] > 64 << 10:
            return None
        return layout

    def nearest(array: int) -> int:
        """Return the group of an array's smallest stride."""
        strides = ((abs(x.strides[array]), x.group) for x in axes if x.strides[array])
        return min(strides, default=(0, SUMMED))[1]

    direct = not split and not needs_program(step)
    if method is Method.ACROSS:
        return (
            near(in_place(0, BATCH)) or packed(0, ROWS, SUMMED, BATCH),
            near(in_place(1, BATCH)) or packed(1, COLUMNS, SUMMED, BATCH),
            (direct and in_place(-1, BATCH)) or packed(-1, ROWS, COLUMNS, BATCH),
        )
    c = (direct and in_place(-1, COLUMNS)) or packed(-1, BATCH, ROWS, COLUMNS)
    if method is Method.COPY:
        return Layout(True, (0,) * 4, 0), Layout(True, (0,) * 4, 0), c
    if method is Method.DOT:
        b = in_place(1, SUMMED) or packed(1, BATCH, COLUMNS, SUMMED)
        return in_place(0, SUMMED) or packed(0, BATCH, ROWS, SUMMED), b, c
    # A is packed in its own order, which needs no transposing.
    order = (SUMMED, ROWS) if nearest(0) == ROWS else (ROWS, SUMMED)
    a = near(in_place(0, None)) or packed(0, BATCH, *order)
    # Packing aligns the rows of B, which pays if they are long and are read often.
    is_reused = size[ROWS] >= 64 and size[COLUMNS] * item >= 512
    if not is_reused and (b_in_place := near(in_place(1, COLUMNS))):
        return a, b_in_place, c
    several = any(x.group == BATCH and x.tile > 1 and x.strides[1] for x in axes)
    if nearest(1) == SUMMED and several:
        # Small matrices are transposed all as one, which fills the vectors.
        return a, packed(1, SUMMED, BATCH, COLUMNS, row=1), c
    return a, packed(1, BATCH, SUMMED, COLUMNS), c


def _padded(row_bytes: int) -> int:
    """Return an odd number of cache lines for a long row, so that rows use all cache sets."""
    return row_bytes if row_bytes <= 64 else 64 * (divide_up(row_bytes, 64) | 1)


def strides_in_place(
    axes: Sequence[TiledAxis], array: int, contiguous: int | None, item: int
) -> tuple[int, ...] | None:
    """Return one stride for each group, if they reach all of an array's tile."""
    strides = [item if group == contiguous else 0 for group in range(4)]
    for group in range(4):
        members = [x for x in reversed(axes) if x.group == group and x.tile > 1]
        for inner, outer in itertools.pairwise(members):
            moves = inner.strides[array] or outer.strides[array]
            adjoin = outer.strides[array] == inner.extent * inner.strides[array]
            if moves and (inner.tile < inner.extent or not adjoin):
                return None
        if members:
            strides[group] = members[0].strides[array]
    return tuple(strides) if contiguous is None or strides[contiguous] == item else None
