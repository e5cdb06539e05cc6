"""Chooses the CUDA kernel for a step."""

from typing import NamedTuple

from ..._dtypes import ITEM_BYTES
from ...backends.cuda._launcher import group_count
from .._axes import Axis, Groups, by_stride, classify, count, merge
from .._cells import Division, divisions
from .._steps import Step

BLOCK_THREADS = 256
_SIDE = 16
_CELL_BYTES, _CELL_PRODUCTS = 512, 512  # What a thread's registers hold, and what compiles quickly.
_RESIDENT_THREADS = 1 << 16  # About what keeps a device busy.


class Kernel(NamedTuple):
    step: Step
    groups: Groups
    """With a division, the rows are the axes within a cell."""
    function: str
    """Which function of the header."""
    parameters: tuple[int | bool, ...]
    blocks: int
    division: Division | None = None

    def __str__(self) -> str:
        if self.division is not None:
            batch, cell = (", ".join(map(str, axes)) for axes in self.groups[:2])
            return f"one thread per cell over ({batch}), with ({cell}) in registers"
        if self.function == "contract_sums":
            return f"{self.parameters[0]} threads per element over {self.groups}"
        tile = "×".join(str(_SIDE * each) for each in self.parameters[:2])
        return f"shared-memory tiles of {tile} over {self.groups}"


def tiny_cells(step: Step) -> Division | None:
    """Return the largest cells that fit a thread's registers, if any do."""
    fitting = (
        division
        for division in divisions(step)
        if division.numbers * ITEM_BYTES[step.type] <= _CELL_BYTES
        and division.products <= _CELL_PRODUCTS
    )
    return next(fitting, None) if step.factors > 1 else None


def choose(step: Step) -> Kernel:
    if step.factors == 2:
        groups = classify(step.kept, step.summed)
        m, n, k = map(count, groups[1:])
        if min(m, n) >= 8 and k >= 4:
            return _tiles(step, groups)
    if (division := tiny_cells(step)) is not None:
        within = tuple(dict.fromkeys(axis for loop in division.loops for axis in loop))
        blocks = group_count(count(division.batch), BLOCK_THREADS)
        return Kernel(
            step, Groups(division.batch, within, (), ()), "contract_cells", (), blocks, division
        )
    return _sums(step)


def _nearest(axes: tuple[Axis, ...], array: int) -> float:
    return min((abs(x.strides[array]) for x in axes if x.strides[array]), default=float("inf"))


def _tiles(step: Step, groups: Groups) -> Kernel:
    if _nearest(groups.rows, -1) < _nearest(groups.columns, -1):  # Stores run along the columns.
        step, groups = step.exchanged(), groups.transposed()
    most = 2 if step.type == "complex128" else 4
    sizes = count(groups.rows), count(groups.columns)
    each = [min(most, 1 if size <= _SIDE else 2 if size <= 2 * _SIDE else 4) for size in sizes]
    down, across = (-(-size // (_SIDE * n)) for size, n in zip(sizes, each, strict=True))
    along_sum = [_nearest(groups.summed, i) <= _nearest(groups[1 + i], i) for i in (0, 1)]
    blocks = group_count(count(groups.batch) * down * across, 1)
    return Kernel(step, groups, "contract_tiles", (*each, *along_sum), blocks)


def _sums(step: Step) -> Kernel:
    kept, summed = merge(step.kept), by_stride(merge(step.summed, 0), 0)
    outputs, depth = count(kept), count(summed)
    if depth >= 8 * BLOCK_THREADS and outputs * 32 < _RESIDENT_THREADS:
        team = BLOCK_THREADS
    elif depth >= 32 and (outputs < _RESIDENT_THREADS or _nearest(summed, 0) < _nearest(kept, 0)):
        team = 32
    else:
        team = 1
    blocks = group_count(outputs, BLOCK_THREADS // team)
    return Kernel(step, Groups(kept, (), (), summed), "contract_sums", (team,), blocks)
