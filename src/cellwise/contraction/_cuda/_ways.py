"""Chooses the way to run a step on CUDA."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._model._dtypes import ITEM_BYTES
from ...backends.cuda._launcher import group_count
from .._axes import Axis, Groups, classify, count, merge
from .._cells import Division, divisions
from .._steps import Step

BLOCK_THREADS = 256
CELL_THREADS = 96  # The most warps whose largest cells fit in shared memory together.
_SIDES = 4, 8, 16  # The sides that the square of threads which takes a tile may have.
_CELL_BYTES, _CELL_PRODUCTS = 512, 512  # What a thread's registers hold, and what compiles quickly.
_RESIDENT_THREADS = 1 << 16  # About what keeps a device busy.


class Way(NamedTuple):
    step: Step
    groups: Groups
    """With a division, the rows are the axes within a cell."""
    function: str
    """The function of cuda/contraction.hpp that runs it, with the template `parameters`."""
    parameters: tuple[int | bool, ...]
    division: Division | None = None

    def blocks(self, scale: Callable[[int], int]) -> int:
        """How many blocks cover the step, at the real sizes."""
        batch, rows, columns = (scale(count(axes)) for axes in self.groups[:3])
        if self.function == "contract_tiles":
            (down, across), squares = self.tile, BLOCK_THREADS // self.parameters[0] ** 2
            return group_count(batch * -(-rows // down) * -(-columns // across), squares)
        team = self.parameters[0] if self.function == "contract_sums" else 1
        return group_count(batch, self.threads // team)

    @property
    def axes(self) -> list[Axis]:
        """The axes of all the groups, in the order in which the kernel numbers them."""
        return [axis for group in self.groups for axis in group]

    @property
    def tile(self) -> tuple[int, int]:
        """The rows and columns that a square of threads takes."""
        side, down, across = self.parameters[:3]
        return side * down, side * across

    @property
    def threads(self) -> int:
        """How many threads a block has."""
        return BLOCK_THREADS if self.division is None else CELL_THREADS

    @property
    def stride_divisors(self) -> list[int]:
        """For each array, the greatest common divisor of its strides."""
        return [math.gcd(*(x.strides[i] for x in self.axes)) for i in range(len(self.step.arrays))]

    def __str__(self) -> str:
        if self.division is not None:
            batch, cell = (", ".join(map(str, axes)) for axes in self.groups[:2])
            return f"one thread per cell over ({batch}), with ({cell}) in registers"
        if self.function == "contract_sums":
            return f"{self.parameters[0]} threads per element over {self.groups}"
        tile = "×".join(map(str, self.tile))
        return f"shared-memory tiles of {tile} over {self.groups}"


def tiny_cells(step: Step) -> Division | None:
    """Return the largest cells that fit a thread's registers, if any do."""
    for x in divisions(step) if step.factors > 1 else ():
        if x.numbers * ITEM_BYTES[step.type] <= _CELL_BYTES and x.products <= _CELL_PRODUCTS:
            return x
    return None


def choose(step: Step) -> Way:
    if step.factors == 2:
        groups = classify(step.kept, step.summed)
        m, n, k = map(count, groups[1:])
        if min(m, n) >= 8 and k >= 4:
            return _tiles(step, groups)
    if (division := tiny_cells(step)) is not None:
        within = tuple(dict.fromkeys(axis for loop in division.loops for axis in loop))
        return Way(step, Groups(division.batch, within, (), ()), "contract_cells", (), division)
    return _sums(step)


def _nearest(axes: tuple[Axis, ...], array: int) -> float:
    return min((abs(x.strides[array]) for x in axes if x.strides[array]), default=float("inf"))


def _tiles(step: Step, groups: Groups) -> Way:
    if _nearest(groups.rows, -1) < _nearest(groups.columns, -1):  # Stores run along the columns.
        step, groups = step.exchanged(), groups.transposed()
    most = 2 if step.type == "complex128" else 4
    sizes = count(groups.rows), count(groups.columns)
    # A smaller square takes more turns over the sum, each of which waits for memory.
    extent = max(*sizes, count(groups.summed) // 4)
    side = next((side for side in _SIDES if extent <= most * side), _SIDES[-1])
    each = [min(most, 1 if size <= side else 2 if size <= 2 * side else 4) for size in sizes]
    along_sum = [_nearest(groups.summed, i) <= _nearest(groups[1 + i], i) for i in (0, 1)]
    return Way(step, groups, "contract_tiles", (side, *each, *along_sum))


def _sums(step: Step) -> Way:
    kept, summed = merge(step.kept), merge(step.summed, 0)
    outputs, depth = count(kept), count(summed)
    if depth >= 8 * BLOCK_THREADS and outputs * 32 < _RESIDENT_THREADS:
        team = BLOCK_THREADS
    elif depth >= 32 and (outputs < _RESIDENT_THREADS or _nearest(summed, 0) < _nearest(kept, 0)):
        team = 32
    else:
        team = 1
    return Way(step, Groups(kept, (), (), summed), "contract_sums", (team,))
