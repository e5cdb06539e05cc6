"""The cross product."""

import numpy as np

from .._engine._call import call
from .._engine._operation import declare
from .._model._dtypes import FLOATING
from .._model._kernel import Kernel
from .._model._options import integer
from .._model._shapes import broadcast_batches, hint
from .._model._typing import Array
from ..frameworks._opaque import opaque
from ..reference import _cross as reference
from ..reference._textbook._cross_product import plain_cross
from ._arguments import Given, axis_of
from ._one_launch import fused, is_worth_fusing

__all__ = ["cross"]

CROSS = declare(
    "cross: x1(3), x2(3) -> product(3)",
    reference.cross,
    "_cross:cross",
    Kernel("cross", "Cross", (3,), inlined="run"),
    lambda library, x1, x2: reference.cross(library.xp, x1, x2),
)


def _cross(x1: Array, x2: Array) -> Array:
    return cross(x1, x2)


@opaque
def cross(x1: Array, x2: Array, /, *, axis: int = -1, out: Array | None = None) -> Array:
    """Compute the cross product of each pair of 3-vectors.

    Integers stay integers, and wrap around if they overflow, as in NumPy.

    Parameters
    ----------
    x1, x2 : array
        Their other axes broadcast.
    axis : int, default -1
        The axis of length 3. It must be negative if the arrays differ in rank.
    out : array, optional
        As for `inv`.

    Returns
    -------
    array

    Examples
    --------
    >>> cw.linalg.cross([[1, 0, 0], [0, 0, 2]], [0, 1, 0])
    array([[ 0,  0,  1],
           [-2,  0,  0]])
    """
    given = Given("cross", ["x1", "x2"], x1, x2)
    xp, shapes = given.xp, [spec.shape for spec in given.specs]
    if integer("cross", "axis", axis) >= 0 and len(shapes[0]) != len(shapes[1]):
        raise ValueError(f"cross: axis must be negative for arrays of different ranks, not {axis}")
    axis = axis_of("cross", axis, min(map(len, shapes)))
    for name, shape in zip(("x1", "x2"), shapes, strict=True):
        if shape[axis] != 3:
            raise ValueError(
                f"cross: {name} must have length 3 on axis {axis}, not shape {shape}{hint(shape)}"
            )
    x1, x2 = (x if axis == -1 else xp.moveaxis(x, axis, -1) for x in given.arrays)

    dtypes = {spec.dtype for spec in given.specs}
    if dtypes.isdisjoint(FLOATING) and dtypes != {"bool"}:
        broadcast_batches({"x1": tuple(x1.shape[:-1]), "x2": tuple(x2.shape[:-1])})
        if axis == -1 and is_worth_fusing(given, 1):
            return fused("cross", "x1(3), x2(3)", _cross)(x1, x2, out=out)
        x1, x2 = given.aligned(x1, x2)
        # The components of one vector are 0-d, and torch does not promote to the dtype of those.
        dtype = xp.result_type(x1.dtype, x2.dtype)
        # NumPy warns when its scalars wrap, but not its arrays.
        with np.errstate(over="ignore"), given.adapter.placed(x1):
            x1, x2 = (xp.astype(x, dtype, copy=False) for x in (x1, x2))
            product = plain_cross(xp, x1, x2)
    elif axis == -1:
        return call(CROSS, (x1, x2), out=out)
    else:
        product = call(CROSS, (x1, x2))
    return given.deliver(xp.moveaxis(product, -1, axis), out)
