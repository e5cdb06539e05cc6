"""Cuts the axes of a blocked product into tiles."""

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

from .._axes import Groups, count

BATCH, ROWS, COLUMNS, SUMMED = range(4)
_KB = 1024
_LINE = 16  # Elements that fill a cache line, if they have four bytes or more.


class Method(enum.IntEnum):
    """What runs along the SIMD lanes. It mirrors cpp/cpu/contraction/blocked.hpp."""

    OUTER = 0  # N
    DOT = 1  # K
    ACROSS = 2  # G
    COPY = 3


class TiledAxis(NamedTuple):
    group: int
    extent: int
    tile: int
    strides: tuple[int, ...]


def budgets(method: Method, groups: Groups, item: int, tasks: int, is_weighted: bool) -> list[int]:
    """Return the most elements of each group in a tile, such that there are about `tasks` tiles.

    A strip of A stays in the first-level cache, and the tiles of B and C in the second.
    """
    whole = g, m, n, k = [count(axes) for axes in groups]
    # A weighted tile is written just before it is read, so it should stay in the first-level cache.
    most = (16 if is_weighted else 128) * _KB
    # The smallest that are still efficient.
    least = [1, 32 if k <= 384 else 64, 512 // item, 0]
    if method is Method.COPY:
        n, least[COLUMNS] = min(n, 32 * _KB // item), 8 * _KB // item
    elif method is Method.DOT:
        k = min(k, 16 * _KB // item)
        n = min(n, max(2, 128 * _KB // (k * item)), 64)
        m, least[ROWS] = min(m, max(1 if is_weighted else 4, most // (k * item)), 8192 // n), 4
    elif method is Method.ACROSS:
        m, n = min(m, 8), min(n, 8)
        k = min(k, _streamed_depth(g * item) if m * n == 1 else 64)
        budget = (256 if m * n == 1 else 64) * _KB
        g = min(g, max(3 * _LINE, budget // ((m * k + k * n + m * n) * item)))
        least[BATCH] = 4 * _KB // item
    elif m <= 8 and n * item >= 256 and abs(groups.columns[-1].strides[1]) <= item:
        k = min(k, _streamed_depth(n * item))
        n, least[COLUMNS] = min(n, 64 * _KB // (max(m, 4) * item)), 4 * _KB // item
    else:
        # One or two vectors of sums take four turns, each with a quarter of the terms.
        k = k if k <= 384 else 1024 if m <= 2 and n * item <= 32 else 256
        if min(m, n) >= 32 and whole[SUMMED] > (127 if _is_column_major(groups, item) else 1023):
            k = _shallow_depth(groups, item)
        if min(m, n) >= 32 and whole[SUMMED] >= 4 * max(m, n):
            least[ROWS] = least[COLUMNS] = 128  # Splitting K makes tasks with no more packing.
        # Several axes need room for long runs in both B and C. A short sum needs them in C.
        widest = 1024 if k < 8 else 512 if len(groups.columns) > 1 else 256
        n = min(n, widest, max(4 * _LINE, 256 * _KB // (k * item)))
        # While K has one tile, B stays packed from one task to the next.
        m = min(m, 256 if k < whole[SUMMED] else max(24, 48 * _KB // (max(n, k) * item)))
    if method is not Method.ACROSS:
        # An array whose batch axis is innermost is transposed, in tiles that hold whole lines.
        for array, own in (0, (ROWS, SUMMED)), (1, (COLUMNS, SUMMED)), (-1, (ROWS, COLUMNS)):
            is_inner = any(abs(axis.strides[array]) == item for axis in groups.batch)
            if is_inner and any(whole[group] > 1 for group in own):
                least[BATCH], m, n, k = _LINE, min(m, 64), min(n, 64), min(k, 64)
        g = min(g, max(least[BATCH], 48 * _KB // ((m * k + k * n + m * n) * item)))

    sizes = [g, m, n, k]
    while math.prod(map(divide_up, whole[:SUMMED], sizes)) < tasks:
        room, group = max((sizes[i] / least[i], i) for i in (BATCH, ROWS, COLUMNS))
        if room < 2:
            break
        sizes[group] = divide_up(sizes[group], 2)
    return sizes


def tile_sizes(axes: Sequence[TiledAxis]) -> list[int]:
    """Return the elements of each group in a tile."""
    return [math.prod(x.tile for x in axes if x.group == group) for group in range(4)]


def divide_up(a: int, b: int) -> int:
    return -(-a // b)


def _is_column_major(groups: Groups, item: int) -> bool:
    return any(abs(axis.strides[0]) == item for axis in groups.rows)


def _shallow_depth(groups: Groups, item: int) -> int:
    """Return the depth at which a strip of A stays in the first-level cache while B passes.

    In a column-major A the strip takes a cache line for each term. The rounding error is least if a
    tile has as many terms as a partial sum has tiles, so a very long sum keeps deeper tiles.
    """
    g, m, n, k = map(count, groups)
    splits = min(8, divide_up(1024 * _KB, g * m * n * item))
    least = 64 if len(groups.summed) == 1 else 96  # Several axes fill a tile only in coarse steps.
    if min(m, n) > 256 and not _is_column_major(groups, item):
        least = 128  # Whole tiles of C are large, so they should be visited less often.
    return min(256, max(least, math.isqrt(k // splits)))


def _streamed_depth(row_bytes: int) -> int:
    """Return how many rows to read side by side, where each is read only once."""
    return min(256, max(16, 32 * _KB // row_bytes))


def cut(
    groups: Groups, sizes: Sequence[int], arrays: Sequence[int], item: int
) -> tuple[TiledAxis, ...]:
    """Choose a tile for each axis, within its group's size, so that `arrays` move in long runs."""
    axes = [(group, axis) for group, members in enumerate(groups) for axis in members]
    tiles, used = [1] * len(axes), [1] * len(groups)

    def widen(i: int, wanted: int) -> bool:
        group, axis = axes[i]
        room = tiles[i] * sizes[group] // used[group]
        # A whole axis is worth going a little over.
        tile = axis.extent if axis.extent <= min(wanted, room) * 1.5 else min(wanted, room)
        if tile <= tiles[i]:
            return False
        used[group], tiles[i] = used[group] // tiles[i] * tile, tile
        return True

    for i, (group, axis) in enumerate(axes):
        if len(groups[group]) == 1 or count(groups[group]) <= sizes[group]:
            widen(i, axis.extent)

    # Each array's axes, from the one that is contiguous in it.
    by_stride = (sorted((abs(x.strides[a]), i) for i, (_, x) in enumerate(axes)) for a in arrays)
    orders = [[i for stride, i in each if stride] for each in by_stride]

    def run(order: list[int]) -> tuple[int, int | None]:
        length = 1
        for i in order:
            length *= tiles[i]
            if tiles[i] < axes[i][1].extent:
                return length, i
        return length, None

    while orders:
        order = min(orders, key=lambda order: run(order)[0])
        _, limiting = run(order)
        if limiting is None or not widen(limiting, 2 * tiles[limiting]):
            orders.remove(order)
    for i in reversed(range(len(axes))):
        if used[axes[i][0]] * 2 <= sizes[axes[i][0]]:
            widen(i, axes[i][1].extent)
    return tuple(
        TiledAxis(group, axis.extent, _even_out(axis.extent, tile, item), axis.strides)
        for (group, axis), tile in zip(axes, tiles, strict=True)
    )


def _even_out(extent: int, tile: int, item: int) -> int:
    """Return a tile that cuts the axis into as many pieces, of whole vectors and near one size."""
    even = divide_up(extent, divide_up(extent, tile))
    unit = max(_LINE, 64 // item)
    return min(extent, divide_up(even, unit) * unit) if tile >= unit else even
