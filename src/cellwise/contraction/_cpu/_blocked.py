"""A step as a cache-blocked matrix product: cpp/cpu/contraction/blocked.hpp."""

import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

from ..._model._dtypes import ITEM_BYTES
from .._axes import Groups, by_stride, classify, count, merge
from .._steps import Step
from . import _costs
from ._layouts import Layout, lay_out, strides_in_place
from ._rates import CYCLES_PER_NANOSECOND
from ._registers import ports
from ._tiles import COLUMNS, SUMMED, Method, TiledAxis, budgets, cut, divide_up, tile_sizes

_TASK_CYCLES = 100_000
_ENOUGH_TILES, _MOST_TASKS = 32, 256
_PARTIAL_SUM_BYTES = 2 << 20


class Blocked(NamedTuple):
    step: Step
    method: Method
    groups: Groups
    axes: tuple[TiledAxis, ...]
    a: Layout
    b: Layout
    c: Layout
    weighted: int
    """Which of A and B is multiplied by a third factor as it is packed, or -1."""
    splits: int
    nanoseconds: float

    @property
    def rows(self) -> list[Layout]:
        """For each array, whether the epilogue can use long rows of it where they lie."""
        type_of = {port.array: port.type for port in ports(self.step)}
        layouts, is_wide = (
            [],
            tile_sizes(self.axes)[COLUMNS] >= 128 and self.method is not Method.ACROSS,
        )
        for array, dtype in enumerate(self.step.stored):
            strides = None
            if is_wide and type_of.get(array) == dtype:
                strides = strides_in_place(self.axes, array, COLUMNS, ITEM_BYTES[dtype])
            layouts.append(Layout(strides is not None, strides or (0,) * 4, 0))
        return layouts

    def __str__(self) -> str:
        tile = "×".join(map(str, tile_sizes(self.axes)))
        layouts = zip("ABC", (self.a, self.b, self.c), strict=True)
        packed = ", ".join(name for name, layout in layouts if not layout.in_place) or "nothing"
        along = {Method.OUTER: "N", Method.DOT: "K", Method.ACROSS: "G"}.get(self.method)
        if along is None:
            return f"copy over {self.groups}, tile {tile}"
        split = f", K split {self.splits} ways" if self.splits > 1 else ""
        weights = f", {'AB'[self.weighted]} weighted" if self.weighted >= 0 else ""
        how = f"tile {tile}, vectors along {along}, {packed} packed{weights}{split}"
        return f"blocked product over {self.groups}, {how}"

    @property
    def streams(self) -> bool:
        """Whether the kernel itself walks memory in order, which the processor foresees."""
        _, m, n, k = tile_sizes(self.axes)
        if self.method is Method.OUTER and m <= 2 and self.b.in_place and self.step.plain:
            return True  # A few rows of B are read side by side, and only once.
        if self.weighted >= 0 and m * n == 1:
            return True
        if not (self.step.plain and (self.c.in_place or m * n <= 16)):
            return False
        if self.method is Method.ACROSS:
            return self.a.in_place and self.b.in_place and m * n * k <= 27
        if self.method is Method.DOT:
            return self.a.in_place and (self.b.in_place or not self.groups.batch)
        narrow = n * ITEM_BYTES[self.step.type] <= 128 and (k <= 12 or m <= 8)
        return narrow and self.a.in_place and (self.b.in_place or not self.groups.batch)


def candidates(step: Step, vector_bytes: int) -> Iterator[Blocked]:
    """Yield the sensible ways to run a step, if it is one product."""
    if step.factors == 1:
        # The kernel expects two operands, so it gets this one twice.
        axes = [x._replace(strides=(x.strides[0], *x.strides)) for x in step.kept]
        arrays, stored = (step.arrays[0], *step.arrays), (step.stored[0], *step.stored)
        twice = step._replace(arrays=arrays, stored=stored, factors=2)
        yield _tiled(twice, Method.COPY, Groups((), (), merge(axes), ()), vector_bytes)
        return
    if step.factors > 2:
        if (ordered := _with_weights_last(step)) is None:
            return
        step = ordered
    groups = classify(step.kept, step.summed)
    seen = set()
    orders = (step, groups), (step.exchanged(), groups.transposed())
    for first, (own_step, own_groups) in enumerate(orders):
        weighted = first if step.factors > 2 else -1
        for way in _ways(own_step, own_groups, vector_bytes):
            if way not in seen:
                seen.add(way)
                yield _tiled(own_step, *way, vector_bytes, weighted)
                if way[0] is Method.ACROSS and len(groups.batch) > 1:
                    # A tile that spans only the innermost batch axis may need no packing.
                    yield _tiled(own_step, *way, vector_bytes, weighted, narrow=True)


def _with_weights_last(step: Step) -> Step | None:
    """Reorder three factors as A, B and weights, if the first product only scales A's elements."""
    if step.factors != 3:
        return None
    axes, (first, _) = step.kept + step.summed, step.pairs
    (b,) = {0, 1, 2} - {*first}
    for a, weights in first, reversed(first):
        is_within = all(x.strides[a] for x in axes if x.strides[weights])
        if is_within and all(x.strides[b] for x in step.summed if x.strides[a]):
            order = operator.itemgetter(a, b, weights, *range(3, len(step.arrays)))
            kept, summed = (
                tuple(x._replace(strides=order(x.strides)) for x in own)
                for own in (step.kept, step.summed)
            )
            arrays, stored = order(step.arrays), order(step.stored)
            return step._replace(arrays=arrays, stored=stored, kept=kept, summed=summed)
    return None


def _ways(step: Step, groups: Groups, vector_bytes: int) -> Iterator[tuple[Method, Groups]]:
    batch, rows, columns, summed = groups
    m, n, k = count(rows), count(columns), count(summed)
    lanes = vector_bytes // ITEM_BYTES[step.type]
    if n > 1 or m == 1:
        for row_order in (rows, by_stride(rows, 0)):
            for column_order in (columns, by_stride(columns, 1)):
                yield Method.OUTER, Groups(batch, row_order, column_order, by_stride(summed, 0))
    if len(columns) > 1:  # As a batch of products with a shared A, B may need no packing.
        yield Method.OUTER, Groups(by_stride(batch + columns[:-1], -1), rows, columns[-1:], summed)
    if len(rows) > 1 and n > 1:  # And with a shared B, C may need none.
        *outer, inner = by_stride(rows, 0)
        yield Method.OUTER, Groups(by_stride([*batch, *outer], 0), (inner,), columns, summed)
    # For a tall matrix times a vector, even a part of a vector along K is better than a transpose.
    is_tall = n == 1 and m >= 32 and k > 1 and ITEM_BYTES[step.type] >= 4
    if is_tall or (k >= lanes and n <= min(m, lanes)):
        yield Method.DOT, Groups(batch, by_stride(rows, 0), columns, by_stride(summed, 0))
    if batch and m >= n:
        yield Method.ACROSS, Groups(by_stride(batch, 0), rows, columns, summed)


def _tiled(
    step: Step,
    method: Method,
    groups: Groups,
    vector_bytes: int,
    weighted: int = -1,
    narrow: bool = False,
) -> Blocked:
    item = ITEM_BYTES[step.type]
    # Nothing here depends on the number of threads, so neither does the order of a sum.
    tasks = min(_MOST_TASKS, int(_costs.least_cycles(groups, item, vector_bytes) / _TASK_CYCLES))
    spanned = groups._replace(batch=groups.batch[-1:]) if narrow else groups
    wanted = min(tasks, _ENOUGH_TILES) * count(spanned.batch) // count(groups.batch)
    sizes = budgets(method, spanned, item, wanted, weighted >= 0)
    axes = cut(groups, sizes, (len(step.arrays) - 1, 0, 1), item)
    a, b, c = lay_out(step, method, axes, weighted)

    tiles, depth = (
        math.prod(divide_up(x.extent, x.tile) for x in axes if (x.group == SUMMED) == summed)
        for summed in (False, True)
    )
    splits = 1
    if 2 * tiles <= min(tasks, _ENOUGH_TILES) and depth > 1:
        buffer = lay_out(step, method, axes, weighted, split=True)[2]
        splits = max(1, min(depth, tasks // tiles, _PARTIAL_SUM_BYTES // (tiles * buffer.bytes)))
        c = buffer if splits > 1 else c
    buffers = [None if x.in_place else x.strides for x in (a, b, c)]
    time = (
        _costs.blocked(step, method, axes, buffers, weighted, vector_bytes) / CYCLES_PER_NANOSECOND
    )
    return Blocked(step, method, groups, axes, a, b, c, weighted, splits, time)
