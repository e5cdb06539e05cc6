"""Small tools for whole batches of cells."""

import math
from typing import Any, TypeAlias

from array_api_compat import device

Array: TypeAlias = Any
Namespace: TypeAlias = Any

CELL = (-2, -1)


def is_complex(xp: Namespace, x: Array) -> bool:
    return bool(xp.isdtype(x.dtype, "complex floating"))


def real(xp: Namespace, x: Array) -> Array:
    return xp.real(x) if is_complex(xp, x) else x


def conj(xp: Namespace, x: Array) -> Array:
    return xp.conj(x) if is_complex(xp, x) else x


def adjoint(xp: Namespace, x: Array) -> Array:
    return conj(xp, xp.matrix_transpose(x))


def magnitude(xp: Namespace, x: Array) -> Array:
    """The larger of the two parts: within √2 of the modulus, and it cannot overflow."""
    return xp.maximum(xp.abs(xp.real(x)), xp.abs(xp.imag(x))) if is_complex(xp, x) else xp.abs(x)


def place(x: Array) -> Any:
    """The device for a constant beside x. For a sharded x, None: its split fits no other shape."""
    where = device(x)
    return None if hasattr(where, "shard_shape") else where


def indices(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The row and column numbers of a cell, shaped to broadcast against it."""
    rows, columns = (xp.arange(n, device=place(a)) for n in a.shape[-2:])
    return rows[:, None], columns[None, :]


def identity(xp: Namespace, a: Array) -> Array:
    return xp.eye(a.shape[-1], dtype=a.dtype, device=place(a))


def diagonal(xp: Namespace, a: Array) -> Array:
    row, column = indices(xp, a)
    return xp.sum(xp.where(row == column, a, 0.0), axis=-1)


def finite_cells(xp: Namespace, a: Array) -> Array:
    return xp.all(xp.all(xp.isfinite(a), axis=-1), axis=-1)


def set_aside_nonfinite(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """Replace square cells that hold NaN or inf by the identity; also return which are finite."""
    finite = finite_cells(xp, a)
    return xp.where(finite[..., None, None], a, identity(xp, a)), finite


def nan_where(xp: Namespace, mask: Array, x: Array) -> Array:
    return xp.where(mask, complex(math.nan, math.nan) if is_complex(xp, x) else math.nan, x)


def divide_exactly(xp: Namespace, x: Array, pivot: Array) -> Array:
    """x / pivot, and exactly 1 where they are equal, so that equal rows cancel.

    Complex division and compilers that multiply by reciprocals do not promise that. A constant 1
    would lose the derivative.
    """
    return xp.where(x == pivot, 1 + (x - pivot) / pivot, x / pivot)
