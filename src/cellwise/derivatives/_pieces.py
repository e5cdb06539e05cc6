"""Running a rule on a piece of the batch at a time.

The rule of `lstsq` needs a weighted matrix and a residual for each cell. If the matrix or the
right-hand sides are shared, those of a whole batch are far larger than the call's own arrays.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._primitive import Primitive
from .._typing import Array, Term
from ..frameworks import adapter_for
from ._change import batch_of, joint_batch

# The rule keeps about this many arrays of a piece's size at once.
_COPIES = 8
_SMALLEST_PIECE = 2**18


class Piece(NamedTuple):
    axis: int
    """Counted back from the end of the batch."""
    part: slice

    def cuts(self, x: Array, cell: Term) -> bool:
        """False for an array that the pieces share."""
        axis = self.axis - len(cell)
        return bool(x.ndim >= -axis and x.shape[axis] != 1)

    def of(self, arrays: Sequence[Array | None], cells: Sequence[Term]) -> list[Array | None]:
        return [
            x[(..., self.part, *[slice(None)] * (len(cell) - self.axis - 1))]
            if x is not None and self.cuts(x, cell)
            else x
            for x, cell in zip(arrays, cells, strict=True)
        ]


def pieces(
    primitive: Primitive, inputs: Sequence[Array], results: Sequence[Array]
) -> Iterator[Piece] | None:
    """None if the batch should run at once. A traced one does: its pieces would all be compiled."""
    if not primitive.name.startswith("lstsq"):
        return None
    adapter = adapter_for(primitive.name, "", inputs[0])
    if any(adapter.specify(x).traced for x in (*inputs, *results)):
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
    if not batch or scratch <= max(2 * given, _SMALLEST_PIECE):
        return None
    length = max(batch)
    size = max(length * max(given // _COPIES, _SMALLEST_PIECE) // scratch, 1)
    axis = batch.index(length) - len(batch)
    return (Piece(axis, slice(start, start + size)) for start in range(0, length, size))
