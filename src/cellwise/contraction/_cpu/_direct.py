"""A step as tiny products, one after another and where they lie: cpp/cpu/contraction/direct.hpp."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._model._dtypes import COMPLEX, FLOATING, ITEM_BYTES
from .._axes import Axis, by_stride, count
from .._cells import Division, divisions, slots
from .._steps import Step
from . import _costs
from . import _rates as rates
from ._chain import MOST_ARRAYS, Chain, Link, View, inner_axis, positions
from ._tiles import divide_up

_SIDE = 4  # The most rows, and the most columns, of a block.
_MOST_PRODUCTS, _DEEPEST = 4096, 256
_FARTHEST = 1 << 20  # In bytes, along one axis of a cell.
# The cells that go through all blocks together are so few that the processor's own prefetching
# keeps ahead of every array.
_BYTES_TOGETHER = 4096

_Cell = Mapping[Axis, int]  # The stride along each of its axes, in bytes.


class _Product(NamedTuple):
    """One pair's loops. The operands are numbered as in `Division.cells`."""

    a: int
    b: int
    batch: Sequence[Axis]
    row: Sequence[Axis]
    column: Sequence[Axis]
    """Like `row`, one axis or none. It is contiguous in the result."""
    summed: Sequence[Axis]


class Candidate(NamedTuple):
    division: Division
    cells: Sequence[_Cell]
    products: Sequence[_Product]
    nanoseconds: float

    def build(self, step: Step) -> Chain:
        (batch, axes, _), cells, item = self.division, self.cells, ITEM_BYTES[step.type]
        arrays = len(step.arrays)
        places = [*range(step.factors), *range(arrays, arrays + len(step.pairs) - 1), arrays - 1]
        links = []
        for c, (a, b, *groups) in enumerate(self.products, step.factors):
            listed = (positions(group, cells[a], cells[b], cells[c]) for group in groups)
            conjugates = a == step.conjugated, b == step.conjugated
            links.append(Link(places[a], places[b], places[c], *conjugates, *listed))
        shape = tuple(x.extent for x in batch)
        views = [View(shape, tuple(x.strides[i] for x in batch), 0) for i in range(arrays)]
        intermediates = [item * count(cell) for cell in axes[step.factors : -1]]
        together = _cells_together(self.division, self.products, item)
        return Chain(step, batch, views, intermediates, links, self.nanoseconds, together)


def candidates(step: Step, vector_bytes: int) -> Iterator[Candidate]:
    """Yield the ways to see a step as a batch of cells. Nothing can be converted on the way."""
    is_plain = step.plain and {*step.stored} == {step.type} and step.type in FLOATING
    if not is_plain or step.factors < 2 or len(step.arrays) > MOST_ARRAYS:
        return
    item = ITEM_BYTES[step.type]
    for division in divisions(step):
        if division.products > _MOST_PRODUCTS or not _is_fixed(division, step.stand_ins):
            continue
        *given, result = (*division.cells[: step.factors], division.cells[-1])
        cells = [{x: x.strides[i] for x in cell} for i, cell in enumerate(given)]
        for cell in division.cells[step.factors : -1]:
            cells.append({x: item * slot for x, slot in slots(cell).items()})
        cells.append({x: x.strides[-1] for x in result})
        loops = enumerate(zip(step.pairs, division.loops, strict=True), step.factors)
        products = [_arrange(*pair, axes, cells, cells[c], item) for c, (pair, axes) in loops]
        if all(count(x.summed) <= _DEEPEST for x in products):
            cycles = _cycles(step, division, cells, products, vector_bytes)
            yield Candidate(division, cells, products, cycles / rates.CYCLES_PER_NANOSECOND)


def _is_fixed(division: Division, stand_ins: Sequence[int]) -> bool:
    """Whether the places within a cell are near, and the same for every size of the batch."""
    return all(
        abs(stride) * x.extent <= _FARTHEST and all(stride % size for size in stand_ins)
        for loop in division.loops
        for x in loop
        for stride in filter(None, x.strides)
    )


def _arrange(
    a: int, b: int, axes: Sequence[Axis], cells: Sequence[_Cell], result: _Cell, item: int
) -> _Product:
    alone = [x for x in axes if x in result and (x in cells[a]) != (x in cells[b])]
    column = [x for x in alone if result[x] == item][:1]
    if column and column[0] in cells[a]:
        a, b = b, a
    row = sorted((x for x in alone if x in cells[a]), key=lambda x: x.extent)[-1:]
    batch = [x for x in axes if x in result and x not in row + column]
    return _Product(a, b, batch, row, column, by_stride([x for x in axes if x not in result], 0))


def _cells_together(division: Division, products: Sequence[_Product], item: int) -> int:
    first, *others = products
    if (
        not others
        and not first.batch
        and count(first.row) <= _SIDE
        and count(first.column) * item <= 32
    ):
        return _BYTES_TOGETHER  # With one block there is nothing to keep in step.
    return max(4, _BYTES_TOGETHER // (division.numbers * item))


def _cycles(
    step: Step,
    division: Division,
    cells: Sequence[_Cell],
    products: Sequence[_Product],
    vector_bytes: int,
) -> float:
    item, parts = ITEM_BYTES[step.type], 2 if step.type in COMPLEX else 1
    inner = inner_axis(division.batch)
    # The driver lists the cells of short rows, and then each is a call of its own.
    is_listed = inner is None or (inner.extent < 32 and len(division.batch) > 1)
    together = 1 if is_listed else _cells_together(division, products, item)
    cell = 0.0
    for x in products:
        m, n, k = count(x.row), count(x.column), count(x.summed)
        strips, vectors = (
            divide_up(m, _SIDE),
            divide_up(n, min(_SIDE, min(vector_bytes, 32) // item)),
        )
        gathered = n * strips if any(cells[x.b][axis] != item for axis in x.column) else 0
        blocks, sums = strips * vectors, m * vectors * parts
        looping = 0 if k == n <= _SIDE else blocks  # A square matrix has no loop.
        term = (
            rates.DIRECT_STEP * looping + rates.DIRECT_TERM * sums + rates.DIRECT_GATHER * gathered
        )
        start = rates.DIRECT_BLOCK + rates.DIRECT_CALL / together
        cell += count(x.batch) * (k * term + rates.DIRECT_STORE * sums + start * blocks)
    for array in (*range(step.factors), -1):
        steps = [abs(x.strides[array]) for x in (*cells[array], *division.batch)]
        if min(filter(None, steps), default=0) >= 64:  # Each number takes a cache line.
            cell += rates.JUMP * count(cells[array])
    return rates.CHAIN + _costs.cells_memory(step, division) + count(division.batch) * cell
