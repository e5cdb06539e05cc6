"""A step as tiny products, one per SIMD lane: cpp/cpu/contraction/chain.hpp."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._model._dtypes import FLOATING, ITEM_BYTES, real_of
from .._axes import Axis, by_stride, count
from .._cells import Division, divisions, slots
from .._steps import Step
from . import _costs
from . import _rates as rates
from ._tiles import divide_up

# The batch driver's limits.
MOST_ARRAYS, _MOST_CELL_AXES, _LONGEST_DENSE_RUN = 16, 8, 18
# In all the cells of one lane. With 64-byte vectors they fill a quarter of a megabyte.
_MOST_NUMBERS = 4096
_MOST_PRODUCTS = 1 << 16

Position = tuple[int, int, int]
_Cell = Mapping[Axis, int]  # The stride along each of its axes, in vectors.


class View(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    cell_rank: int


class Link(NamedTuple):
    a: int
    b: int
    c: int
    conjugate_a: bool
    conjugate_b: bool
    batch: tuple[Position, ...]
    rows: tuple[Position, ...]
    columns: tuple[Position, ...]
    summed: tuple[Position, ...]


class Chain(NamedTuple):
    step: Step
    batch: tuple[Axis, ...]
    views: Sequence[View]
    intermediates: Sequence[int]
    links: Sequence[Link]
    nanoseconds: float
    direct_cells: int = 0
    """If not 0, the cells stay where they lie, as `_direct` plans it."""

    def __str__(self) -> str:
        groups = ((x.batch, x.rows, x.columns, x.summed) for x in self.links)
        sizes = ("×".join(str(len(group)) for group in each) for each in groups)
        batch = ", ".join(map(str, self.batch))
        how = "cell by cell" if self.direct_cells else "one cell per lane"
        return f"{how} over ({batch}), products of G×M×N×K = {', '.join(sizes)}"


class Candidate(NamedTuple):
    division: Division
    nanoseconds: float

    def build(self, step: Step) -> Chain:
        return _build(step, self)


def candidates(step: Step, vector_bytes: int) -> Iterator[Candidate]:
    """Yield the ways to see a step as a batch of cells that the driver can take."""
    others = len(step.arrays) - step.factors
    for division in divisions(step) if _suits_driver(step) else ():
        cells = division.cells
        numbers = (division.numbers + others * count(cells[-1])) * _parts(step)
        fits = numbers <= _MOST_NUMBERS and max(map(len, cells)) <= _MOST_CELL_AXES
        if fits and division.products <= _MOST_PRODUCTS:
            cycles = _cycles(step, division, numbers, vector_bytes)
            yield Candidate(division, cycles / rates.CYCLES_PER_NANOSECOND)


def _suits_driver(step: Step) -> bool:
    """A tile has one floating type, and converts only to floating results."""
    types = {instruction.type for instruction in step.program.instructions}
    return (
        step.factors > 1
        and len(step.arrays) <= MOST_ARRAYS
        and step.type in FLOATING
        and types == {real_of(step.type)}
        and all(dtype in FLOATING for dtype in step.stored[-step.results :])
    )


def _parts(step: Step) -> int:
    return 1 if real_of(step.type) == step.type else 2


def _cycles(step: Step, division: Division, numbers: int, vector_bytes: int) -> float:
    batch, products, parts = division.batch, division.products, _parts(step)
    cells = [division.cells[i if i < step.factors else -1] for i in range(len(step.arrays))]
    lanes = vector_bytes * parts // ITEM_BYTES[step.type]
    inner = inner_axis(batch)
    long = inner is not None and inner.extent >= 4 * lanes
    pack = rates.CHAIN_TERM * products * parts**2 + count(cells[-1]) * _costs.epilogue(step)
    pack += rates.CHAIN_PRODUCT * len(step.pairs)
    for array, cell in enumerate(cells):
        item = run = ITEM_BYTES[step.stored[array]]
        for axis in reversed(by_stride(cell, array)):
            run *= axis.extent if abs(axis.strides[array]) == run else 1
        if inner is None or not inner.strides[array]:
            each = 0.0 if long else rates.MOVE_SHARED
        elif long and inner.strides[array] == run == item:
            each = rates.MOVE_STREAM if count(cell) <= 32 else rates.MOVE_MANY_STREAMS
        elif long and inner.strides[array] == run <= _LONGEST_DENSE_RUN * item // parts:
            each = rates.MOVE_DENSE if run == count(cell) * item else rates.MOVE_DENSE_PARTS
        else:
            each = rates.MOVE_RUNS if run * parts >= 4 * item else rates.MOVE_SCATTERED * lanes
        start = rates.CHAIN_ARRAY if long else rates.CHAIN_LANE * lanes
        pack += each * count(cell) * parts + start
    spill = 1 if numbers * vector_bytes < rates.CACHED_TILE else rates.SPILL
    computing = divide_up(count(batch), lanes) * pack * spill
    return rates.CHAIN + _costs.cells_memory(step, division) + computing


def _build(step: Step, candidate: Candidate) -> Chain:
    """Write out the loops of a division."""
    batch, cells, loops = candidate.division
    parts, arrays = _parts(step), len(step.arrays)
    layouts = [{x: parts * slot for x, slot in slots(cell).items()} for cell in cells]
    # A plain sum goes straight to the result's cell, if that has as many parts.
    direct = step.plain and (step.stored[-1] != real_of(step.stored[-1])) == (parts == 2)
    places = [*range(step.factors), *range(arrays, arrays + len(step.pairs))]
    places[-1] = arrays - 1 if direct else places[-1]

    links = []
    for result, (pair, axes) in enumerate(zip(step.pairs, loops, strict=True), step.factors):
        a, b = reversed(pair) if pair.right == step.conjugated else pair
        cell_a, cell_b, cell_c = layouts[a], layouts[b], layouts[result]
        groups: list[list[Axis]] = [[], [], [], []]  # The batch, the rows, the columns and the sum.
        for x in axes:
            in_a, in_b = x in cell_a, x in cell_b
            groups[3 if x not in cell_c else 0 if in_a == in_b else 1 if in_a else 2].append(x)
        listed = (positions(group, cell_a, cell_b, cell_c) for group in groups)
        conjugates = a == step.conjugated, False
        links.append(Link(places[a], places[b], places[result], *conjugates, *listed))

    views = []
    for array in range(arrays):
        cell = cells[array if array < step.factors else -1]
        axes = [*batch, *cell]
        shape, strides = tuple(x.extent for x in axes), tuple(x.strides[array] for x in axes)
        views.append(View(shape, strides, len(cell)))
    intermediates = [parts * count(cell) for cell in cells[step.factors : len(cells) - direct]]
    return Chain(step, batch, views, intermediates, links, candidate.nanoseconds)


def positions(axes: Sequence[Axis], a: _Cell, b: _Cell, c: _Cell) -> tuple[Position, ...]:
    """List where each step of these loops is in three cells."""
    listed = [(0, 0, 0)]
    for x in axes:
        da, db, dc = a.get(x, 0), b.get(x, 0), c.get(x, 0)
        listed = [
            (i + n * da, j + n * db, k + n * dc) for i, j, k in listed for n in range(x.extent)
        ]
    return tuple(listed)


def inner_axis(batch: Sequence[Axis]) -> Axis | None:
    """The driver runs along the axis that has the smallest stride."""
    return min(batch, key=lambda x: min(abs(s) for s in x.strides if s), default=None)
