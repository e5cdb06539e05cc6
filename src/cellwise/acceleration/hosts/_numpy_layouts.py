"""The order in memory that NumPy gives a result. It follows that of the inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._model._typing import Array, Shape


def order_of(x: Array) -> Shape | None:
    """Its axes from the outermost in memory to the innermost. None for C's order."""
    if x.flags.c_contiguous:
        return None
    return tuple(sorted(range(x.ndim), key=lambda axis: -x.strides[axis]))


def batch_order(inputs: Sequence[tuple[Array, int]]) -> Shape | None:
    """`order_of` the batch axes of a ufunc's results. Each input has the rank of its cells."""
    if all(x.flags.c_contiguous or x.ndim - rank < 2 for x, rank in inputs):
        return None
    corners = [x[(*[slice(2)] * (x.ndim - rank), *[0] * rank, ...)] for x, rank in inputs]
    dtypes = [*[None] * len(corners), np.uint8]
    return order_of(np.nditer([*corners, None], ["zerosize_ok"], op_dtypes=dtypes).operands[-1])


def empty(shape: Shape, dtype: Any, order: Shape) -> Array:
    """The axes that `order` leaves out come last. Like NumPy's result, it owns its memory."""
    strides, step = [0] * len(shape), np.dtype(dtype).itemsize
    for axis in reversed((*order, *range(len(order), len(shape)))):
        strides[axis] = step
        step *= shape[axis]
    return np.ndarray(shape, dtype, strides=strides)


def copied(x: Array, dtype: Any, order: Shape) -> Array:
    copy = empty(x.shape, dtype, order)
    copy[...] = x
    return copy
