"""Batches in which many cells share their matrix, operand 0: the twin of cuda/broadcast.hpp."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ._batch import Operand, merge_axes

# With fewer cells to a matrix, the barriers and the slots cost about what they save.
MIN_SHARERS = 4
# A block takes more than one round of cells only once there are this many blocks, which is a few
# times what a large device holds at once.
_GROUPS = 4096
# By then the factoring is a small part of a block's work.
_MAX_ROUNDS = 64


class Sharing(NamedTuple):
    """A batch as (matrices) × (sharers)."""

    operands: Sequence[Operand]
    """As `merge_axes` gives them, but the cells may be in another order."""
    axes: int
    """How many axes, at the end of the batch, the matrix is broadcast over."""

    @property
    def matrices(self) -> int:
        return math.prod(self.operands[0].batch_shape[: -self.axes])

    @property
    def sharers(self) -> int:
        return math.prod(self.operands[0].batch_shape[-self.axes :])

    def span(self, at_once: int, run: int = 1) -> int:
        """How many cells to give a block that works on `at_once` at a time, a multiple of `run`."""
        rounds = self.matrices * self.sharers // (_GROUPS * at_once)
        span = at_once * min(max(rounds, 1), _MAX_ROUNDS)
        # If a block can end where a matrix does, no other need factor that matrix again.
        return span - span % math.lcm(self.sharers, run) or span


def split(operands: Sequence[Operand], reorder: bool = True) -> Sharing | None:
    """Group the cells by their matrix, or return None if too few share one.

    Without `reorder` the cells keep their order, and so only neighbours can share.
    """
    merged = merge_axes(operands)
    if reorder:
        steps = merged[0].batch_strides
        order = sorted(range(len(steps)), key=lambda axis: steps[axis] == 0)
        merged = merge_axes([_transposed(x, order) for x in merged])
    steps = merged[0].batch_strides
    axes = next((i for i, step in enumerate(reversed(steps)) if step), len(steps))
    sharing = Sharing(merged, axes)
    return sharing if axes and sharing.sharers >= MIN_SHARERS else None


def _transposed(x: Operand, order: Sequence[int]) -> Operand:
    shape, strides = (tuple(row[i] for i in order) for row in (x.batch_shape, x.batch_strides))
    return x._replace(batch_shape=shape, batch_strides=strides)
