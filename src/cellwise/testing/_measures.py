"""Errors of cells, measured in extended precision where the platform has it."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .._model._typing import Array
from ._cells import adjoint

THRESHOLD = 30  # LAPACK's own, in units of n·eps.

# What should hold, in words, and the relative error in it for each cell.
Errors: TypeAlias = Iterator[tuple[str, Array]]


def wide(x: Array) -> Array:
    """In extended precision, whose range also holds every product of two doubles."""
    x = np.asarray(x)
    return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)


def product(a: Array, b: Array) -> Array:
    """``a @ b``. Extended precision has no BLAS, and there NumPy's vecdot is the quicker loop."""
    rows, columns = np.ascontiguousarray(a), np.ascontiguousarray(adjoint(b))
    return np.vecdot(columns[..., None, :, :], rows[..., :, None, :])


def norm(x: Array) -> Array:
    """The 1-norm of each cell."""
    return np.abs(wide(x)).sum(axis=-2).max(axis=-1, initial=0)


def largest(x: Array) -> Array:
    """The largest modulus along the last axis."""
    return np.abs(x).max(axis=-1, initial=0)


def relative(error: Array, scale: Array) -> Array:
    """``error / scale``, where no error is 0 at any scale. NaN stays."""
    return np.where(error == 0, 0, error / scale)


def holds(condition: Array) -> Array:
    """The error in something that is either true or not."""
    return np.where(condition, 0, np.inf)


def before_rounding(x: Array, exact: Array, info: "np.finfo[Any]") -> Array:
    """Of the numbers that may overflow or underflow to `x`, the nearest to `exact`."""
    if x.dtype.kind == "c":
        real, imag = (before_rounding(part(x), part(exact), info) for part in (np.real, np.imag))
        return real + 1j * imag
    low = np.minimum(x - info.smallest_subnormal, info.max)
    high = np.maximum(x + info.smallest_subnormal, info.min)
    return np.clip(exact, low, high)


def distance(x: Array, expected: Array) -> Array:
    return relative(norm(x - expected), norm(expected))


def from_orthonormal(q: Array) -> Array:
    """How far the columns are from orthonormal; or the rows, if there are fewer of them."""
    q = q if q.shape[-2] >= q.shape[-1] else adjoint(q)
    return norm(product(adjoint(q), q) - np.eye(q.shape[-1]))
