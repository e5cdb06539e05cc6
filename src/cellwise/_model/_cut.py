"""A cut of one batch axis into pieces, which a derivative rule takes one at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ._typing import Array, Arrays, Term


class Cut(NamedTuple):
    axis: int
    """Counted back from the end of the batch."""
    length: int
    size: int
    """The length of each piece but the last."""

    def axis_of(self, x: Array | None, cell: Term) -> int | None:
        """The axis of `x` that is cut, or None if the pieces share it."""
        axis = self.axis - len(cell)
        return axis if x is not None and x.ndim >= -axis and x.shape[axis] != 1 else None

    def pieces(self, arrays: Arrays, cells: Sequence[Term]) -> Iterator[list[Array]]:
        axes = [*map(self.axis_of, arrays, cells)]
        for start in range(0, self.length, self.size):
            part = slice(start, start + self.size)
            yield [
                x if x is None or axis is None else x[(..., part, *[slice(None)] * (-axis - 1))]
                for x, axis in zip(arrays, axes, strict=True)
            ]
