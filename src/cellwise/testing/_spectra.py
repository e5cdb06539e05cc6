"""What the oracle can only know of a cell by factoring it, and checks of factors."""

import numpy as np

from .._model._typing import Array
from ._cells import adjoint, double
from ._measures import Errors, distance, holds, norm, relative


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
        multipliers = cells[:, k + 1 :, k] / pivot[:, None]
        cells[:, k + 1 :, k + 1 :] -= multipliers[..., None] * row[:, None, k + 1 :]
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
