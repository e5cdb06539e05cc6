"""Cutting a batch, so that a rule can run on a piece of it at a time.

The rule of `lstsq` needs a weighted matrix and a residual for each cell. If the matrix or the
right-hand sides are shared, those of a whole batch are far larger than the call's own arrays.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._primitive import Primitive
from .._typing import Array, Term
from ._change import batch_of, joint_batch

# The rule keeps about this many arrays of a piece's size at once.
_COPIES = 8
_SMALLEST_PIECE = 2**18


class Cut(NamedTuple):
    axis: int
    """Counted back from the end of the batch."""
    length: int
    size: int
    """That of each piece but the last."""

    def axis_of(self, x: Array | None, cell: Term) -> int | None:
        """The axis of `x` that is cut, or None if the pieces share it."""
        axis = self.axis - len(cell)
        return axis if x is not None and x.ndim >= -axis and x.shape[axis] != 1 else None

    def pieces(
        self, arrays: Sequence[Array | None], cells: Sequence[Term]
    ) -> Iterator[list[Array | None]]:
        axes = [*map(self.axis_of, arrays, cells)]
        for start in range(0, self.length, self.size):
            part = slice(start, start + self.size)
            yield [
                x if x is None or axis is None else x[(..., part, *[slice(None)] * (-axis - 1))]
                for x, axis in zip(arrays, axes, strict=True)
            ]


def cut_for(primitive: Primitive, inputs: Sequence[Array], results: Sequence[Array]) -> Cut | None:
    """None if the batch should run at once."""
    if primitive.has_own_modes or not primitive.name.startswith("lstsq"):
        return None
    pairs = zip(inputs, primitive.cells.inputs, strict=True)
    of_a, of_b, *others = (batch_of(x, len(cell)) for x, cell in pairs)
    batch = joint_batch(of_a, of_b, *others)
    scratch = sum(
        math.prod(cells) * math.prod(x.shape[len(own) :])
        for x, own, cells in [
            (inputs[0], of_a, joint_batch(of_a, *others)),
            (inputs[1], of_b, batch),
        ]
    )
    given = sum(math.prod(x.shape) for x in (*inputs, *results))
    if not batch or scratch <= 2 * given or scratch <= _SMALLEST_PIECE:
        return None
    length = max(batch)
    size = max(length * max(given // _COPIES, _SMALLEST_PIECE) // scratch, 1)
    return Cut(batch.index(length) - len(batch), length, size)
