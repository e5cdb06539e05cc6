"""Seeing a step as a batch of tiny cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ._axes import Axis, by_stride, count, merge
from ._steps import Step


class Division(NamedTuple):
    """Which axes are the batch's, and which are within a cell."""

    batch: tuple[Axis, ...]
    cells: list[list[Axis]]
    """The axes of each factor's cell, then of each pair's product. The last is the result's."""
    loops: list[list[Axis]]
    """The axes over which each pair's product runs."""

    @property
    def numbers(self) -> int:
        return sum(map(count, self.cells))

    @property
    def products(self) -> int:
        return sum(map(count, self.loops))


def slots(cell: Sequence[Axis]) -> dict[Axis, int]:
    """Return the stride along each axis of a dense cell."""
    return {axis: count(cell[i + 1 :]) for i, axis in enumerate(cell)}


def divisions(step: Step) -> Iterator[Division]:
    """Yield ever smaller cells, as the result's longest and most shared axes go to the batch."""

    def importance(axis: Axis) -> int:
        return axis.extent * sum(map(bool, axis.strides[: step.factors])) ** 2

    kept, summed = sorted(merge(step.kept), key=importance, reverse=True), merge(step.summed, 0)
    for split in range(len(kept) + 1):
        batch, own = by_stride(kept[:split], -1), by_stride(kept[split:], -1)
        if any(x.extent % size == 0 for x in (*own, *summed) for size in step.stand_ins):
            continue  # A cell has a fixed size, so it cannot hold an open axis.
        cells = [[x for x in (*own, *summed) if x.strides[i]] for i in range(step.factors)]
        loops, live = [], set(range(step.factors))
        for pair in step.pairs[:-1]:
            live -= {*pair}
            needed = {*own, *(x for i in live for x in cells[i])}
            loops.append(list(dict.fromkeys(cells[pair.left] + cells[pair.right])))
            live.add(len(cells))
            cells.append([x for x in loops[-1] if x in needed])
        # The last product also runs over the axes along which every factor is broadcast.
        rest = [x for x in summed if not any(x.strides)]
        of_factors = (x for i in sorted(live) for x in cells[i])
        loops.append(list(dict.fromkeys([*own, *of_factors, *rest])))
        yield Division(batch, [*cells, list(own)], loops)
