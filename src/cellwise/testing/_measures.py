"""Errors of cells, measured in extended precision where the platform has it."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .._model._typing import Array
from ._cells import adjoint, double

THRESHOLD = 30  # LAPACK's own, in units of n·eps.

# What should hold, in words, and the relative error in it for each cell.
Errors: TypeAlias = Iterator[tuple[str, Array]]


def wide(x: Array) -> Array:
    """In extended precision, whose range also holds every product of two doubles."""
    x = np.asarray(x)
    return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)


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
    """Of the columns, or of the rows if there are fewer of them."""
    q = q if q.shape[-2] >= q.shape[-1] else adjoint(q)
    return norm(adjoint(q) @ q - np.eye(q.shape[-1]))


def normalised(a: Array) -> tuple[Array, Array]:
    """Split wide cells into doubles that LAPACK can take, and a power of two for each."""
    scale = np.ldexp(np.longdouble(1), np.frexp(norm(a))[1])
    return (a / scale[..., None, None]).astype(double(a.dtype)), scale


def singular_values(a: Array) -> Array:
    unit, scale = normalised(a)
    return np.linalg.svd(unit, compute_uv=False) * scale[..., None]


def eigenvalues(a: Array) -> Array:
    unit, scale = normalised(a)
    return np.linalg.eigvalsh(unit) * scale[..., None]


def or_zero(x: Array) -> Array:
    """Without NaN and inf, on which LAPACK may hang. Some other identity reports them."""
    return np.where(np.isfinite(x), x, 0)


def determinant(a: Array) -> Array:
    """By Gaussian elimination with partial pivoting, in the precision of `a`."""
    cells = a.reshape(-1, *a.shape[-2:]).copy()
    result, each = np.ones(len(cells), a.dtype), np.arange(len(cells))
    for k in range(a.shape[-1]):
        best = k + np.abs(cells[:, k:, k]).argmax(axis=-1)
        row = cells[each, best]
        cells[each, best] = cells[:, k]
        result *= np.where(best == k, row[:, k], -row[:, k])
        pivot = np.where(row[:, k] == 0, 1, row[:, k])
        cells[:, k + 1 :] -= (cells[:, k + 1 :, k] / pivot[:, None])[..., None] * row[:, None]
    return result.reshape(a.shape[:-2])


def main_diagonal(x: Array) -> Array:
    return np.diagonal(x, axis1=-2, axis2=-1)


def semidefinite(name: str, p: Array) -> Errors:
    yield f"{name} is Hermitian", distance(adjoint(p), p)
    lowest = eigenvalues(or_zero(p))[..., 0]
    yield f"{name} is positive semidefinite", relative(np.maximum(-lowest, 0), norm(p))


def has_fixed_phases(vectors: Array, eps: float) -> Array:
    """For each cell. Several components of a column may be the largest, to within rounding."""
    size = np.abs(vectors)
    tied = size >= size.max(axis=-2, keepdims=True) * (1 - 8 * eps)
    return np.any(tied & (vectors.imag == 0) & (vectors.real > 0), axis=-2).all(axis=-1)


def phases(vectors: Array) -> Errors:
    fixed = has_fixed_phases(vectors, 2.0**-23)
    yield "the largest component of each vector is real and positive", holds(fixed)
