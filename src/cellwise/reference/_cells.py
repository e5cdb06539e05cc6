"""Small tools for whole batches of cells.

A *cell* is one matrix of a batch: the last two axes of an array. `xp` is the namespace of the
array's library, such as NumPy, of which only the functions in the Array API standard are used.
"""

import math
from typing import Any, TypeAlias

from array_api_compat import device

Array: TypeAlias = Any
Namespace: TypeAlias = Any

CELL = (-2, -1)  # The axes of a cell.


def is_complex(xp: Namespace, x: Array) -> bool:
    """Whether x has a complex dtype."""
    return bool(xp.isdtype(x.dtype, "complex floating"))


def real(xp: Namespace, x: Array) -> Array:
    """The real part. A real x is returned as it is."""
    return xp.real(x) if is_complex(xp, x) else x


def conj(xp: Namespace, x: Array) -> Array:
    """The complex conjugate. A real x is returned as it is."""
    return xp.conj(x) if is_complex(xp, x) else x


def adjoint(xp: Namespace, x: Array) -> Array:
    """Aᴴ, the conjugate transpose of each cell."""
    return conj(xp, xp.matrix_transpose(x))


def magnitude(xp: Namespace, x: Array) -> Array:
    """|x|, or for a complex x its larger part: that is within √2 of |x|, and cannot overflow."""
    return xp.maximum(xp.abs(xp.real(x)), xp.abs(xp.imag(x))) if is_complex(xp, x) else xp.abs(x)


def place(x: Array) -> Any:
    """The device on which to make a constant that will meet x.

    It is None if x is sharded over several, since the way that x is split fits no other shape.
    """
    where = device(x)
    return None if hasattr(where, "shard_shape") else where


def indices(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The row and column numbers of a cell, shaped to broadcast against it."""
    rows, columns = (xp.arange(n, device=place(a)) for n in a.shape[-2:])
    return rows[:, None], columns[None, :]


def identity(xp: Namespace, a: Array) -> Array:
    """One identity matrix, with the columns and the dtype of a. It broadcasts over the batch."""
    return xp.eye(a.shape[-1], dtype=a.dtype, device=place(a))


def diagonal(xp: Namespace, a: Array) -> Array:
    """The entries aᵢᵢ of each square cell, with the shape (..., n)."""
    row, column = indices(xp, a)
    return xp.sum(xp.where(row == column, a, 0.0), axis=-1)


def all_in_cell(xp: Namespace, mask: Array) -> Array:
    """Which cells are true throughout. It takes one axis at a time, since for two at once
    array-api-compat flattens a tensor, which torch's vectorised Jacobians cannot batch."""
    return xp.all(xp.all(mask, axis=-1), axis=-1)


def any_in_cell(xp: Namespace, mask: Array) -> Array:
    """Which cells are true somewhere."""
    return xp.any(xp.any(mask, axis=-1), axis=-1)


def finite_cells(xp: Namespace, a: Array) -> Array:
    """Which cells hold neither NaN nor inf, with the shape of the batch."""
    return all_in_cell(xp, xp.isfinite(a))


def set_aside_nonfinite(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """Replace square cells that hold NaN or inf by the identity, and say which cells are finite.

    An algorithm then meets only numbers. Its caller makes the results of the other cells NaN.
    """
    finite = finite_cells(xp, a)
    return xp.where(finite[..., None, None], a, identity(xp, a)), finite


def nan_where(xp: Namespace, mask: Array, x: Array) -> Array:
    """x with NaN wherever the mask is true. A complex NaN has it in both parts."""
    return xp.where(mask, complex(math.nan, math.nan) if is_complex(xp, x) else math.nan, x)


def divide_exactly(xp: Namespace, x: Array, pivot: Array) -> Array:
    """x / pivot, and exactly 1 where they are equal, so that equal rows cancel.

    Complex division and compilers that multiply by reciprocals do not promise that. A constant 1
    would lose the derivative.
    """
    return xp.where(x == pivot, 1 + (x - pivot) / pivot, x / pivot)
