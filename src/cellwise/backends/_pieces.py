"""Cutting a batch into pieces, so that the scratch of array code does not grow with it."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._model._binding import Binding
from .._model._dtypes import ITEM_BYTES
from .._model._shapes import Shapes
from .._model._typing import Array, Arrays, Namespace, Shape

# The inputs and results of one piece. On the host its temporaries then stay near the cache; on a
# device a piece must be worth the hundreds of launches that it can take.
_HOST_BYTES, _DEVICE_BYTES = 2**21, 2**28
# A piece may always hold this many times what all pieces share, such as a matrix that each factors.
_SHARED_MULTIPLE = 8
# The cells may be the columns of an array, and then a few make a strip too narrow to read quickly.
_STREAMED_CELLS = 512
# What is streamed has no temporaries of its size, unless it must be converted first.
_STREAMED_BYTES = 2**25
# An attempt has few temporaries. Up to this many pieces' worth it takes whole, which saves a copy.
_ATTEMPTED_WHOLE = 8

Index = tuple[slice, ...]
# Takes a piece's index. Returns its results, each with the piece's whole batch shape.
Compute = Callable[[Index], Arrays]


class Pieces(NamedTuple):
    batch: Shape
    piece: Shape
    """The batch shape of each piece, but for those at an edge."""

    def _slices(self, axis: int) -> list[slice]:
        size, step = self.batch[axis], self.piece[axis]
        return [slice(start, min(start + step, size)) for start in range(0, size, step)]

    def write(self, compute: Compute, results: Arrays) -> None:
        for index in itertools.product(*map(self._slices, range(len(self.batch)))):
            for result, part in zip(results, compute(index), strict=True):
                result[(*index, ...)] = part

    def join(self, xp: Namespace, compute: Compute, index: Index = ()) -> Arrays:
        """Concatenate the results, for arrays that cannot be written. It doubles the memory."""
        axis = len(index)
        if axis == len(self.batch):
            return compute(index)
        parts = [self.join(xp, compute, (*index, part)) for part in self._slices(axis)]
        return [xp.concat(list(each), axis=axis) for each in zip(*parts, strict=True)]


def cut_into_pieces(
    binding: Binding, shapes: Shapes, on_host: bool, streams: bool, attempts: bool = False
) -> Pieces | None:
    """None if the whole batch is small enough. `streams` is `Operation.library_streams`.

    With `attempts`, the routine tries one of ``attempts/`` first.
    """
    batch = shapes.batch
    operands = []  # The batch shape of each, at full rank, and the bytes of its cell.
    every_shape = *shapes.inputs, *shapes.results
    for (argument, _), shape in zip(binding.operands, every_shape, strict=True):
        rank = len(shape) - len(argument.axes)
        cell_bytes = math.prod(shape[rank:]) * ITEM_BYTES[binding.computing_type_of(argument)]
        operands.append(((1,) * (len(batch) - rank) + tuple(shape[:rank]), cell_bytes))

    def piece_bytes(piece: Sequence[int]) -> int:
        return sum(size * math.prod(map(min, own, piece)) for own, size in operands)

    first_batch, first_bytes = operands[0]
    most = _HOST_BYTES if on_host else _DEVICE_BYTES
    if first_batch != batch:
        most = max(most, _SHARED_MULTIPLE * first_bytes)
    if streams and on_host:
        most = max(most, _STREAMED_CELLS * piece_bytes([1] * len(batch)))
        if all(form.dtype == binding.computing_type for form in binding.inputs):
            most = max(most, _STREAMED_BYTES)

    if attempts and piece_bytes(batch) <= _ATTEMPTED_WHOLE * _HOST_BYTES:
        return None
    piece = list(batch)
    # The axes along which the first input is shared are cut last, so that it is factored seldom.
    for axis in sorted(range(len(batch)), key=lambda axis: first_batch[axis] == 1):
        while piece[axis] > 1 and piece_bytes(piece) > most:
            piece[axis] = (piece[axis] + 1) // 2
    return None if tuple(piece) == batch else Pieces(batch, tuple(piece))


def piece_of(x: Array, cell_rank: int, index: Index) -> Array:
    """The part of an operand that a piece reads. An axis that broadcasts stays as it is."""
    own = x.shape[: x.ndim - cell_rank]
    pairs = zip(own, index[len(index) - len(own) :], strict=True)
    return x[(*(slice(None) if size == 1 else part for size, part in pairs), ...)]
