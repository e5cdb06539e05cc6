"""Attempts at the eigenproblems, and at functions of Hermitian cells. LAPACK scales for itself."""

from collections.abc import Callable

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
from ...frameworks._lapack import Lapack, cell_by_cell, scipy_routine
from ...frameworks._numpy import ADAPTER as NUMPY
from ._checks import (
    RANGES,
    Unusual,
    greatest,
    is_within,
    largest,
    least,
    require,
    require_finite,
    require_within,
)
from ._triangular import require_definite


def _finite_triangle(a: Array) -> Array:
    """What is above the diagonal is not read, so it must not change a cell's route and bits."""
    try:
        require_finite(a)
    except Unusual:
        require_finite(a := np.tril(a))
    return a


def _require_spectrum(values: Array) -> Array:
    """Returns the largest magnitude of the ascending values, as (..., 1)."""
    radius, limits = np.maximum(values[..., -1:], -values[..., :1]), RANGES[values.dtype]
    require_within(radius, limits.low, limits.high, or_zero=True)
    return radius


def _in_range(values: Array) -> Array:
    """The ascending values, with no negative zero."""
    limits = RANGES[values.dtype]
    if is_within(abs(values), limits.low, limits.high):
        return values
    _require_spectrum(values)
    return values + 0.0


def eigvalsh(lapack: Lapack, a: Array) -> tuple[Array]:
    return (_in_range(lapack.eigvalsh(_finite_triangle(a))),)


def eigh(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    values, vectors = lapack.eigh(_finite_triangle(a))
    values = _in_range(values)
    core.fix_phases(vectors)
    return values, vectors


def _generalised(a: Array, b: Array, job: str) -> tuple[Array, Array]:
    routine = scipy_routine("hegvd" if a.dtype.kind == "c" else "sygvd", a.dtype)

    def of_cell(a: Array, b: Array) -> tuple[Array, ...]:
        factor = np.array(b, order="F")
        values, vectors, info = routine(a, factor, jobz=job, overwrite_b=True)
        return values, vectors, factor, np.bool_(info == 0)

    limits, (a, b) = RANGES[a.dtype], (a, b) if a.shape == b.shape else np.broadcast_arrays(a, b)
    a, b = _finite_triangle(a), _finite_triangle(b)
    values, vectors, factor, solved = NUMPY.with_enough_stack(lambda: cell_by_cell(of_cell, a, b))
    require(solved)
    require_definite(b, factor)
    radius = _require_spectrum(values)
    # The reduction passes through numbers of the size of `a`, which is at most about this.
    sizes = radius * least(b.diagonal(0, -2, -1).real, -1, keepdims=True)
    require((sizes[..., 0] >= limits.low) & np.isfinite(values).all(-1))
    return values + 0.0, vectors


def generalised_eigh(lapack: Lapack, a: Array, b: Array) -> tuple[Array, Array]:
    values, vectors = _generalised(a, b, "V")
    core.fix_phases(vectors)
    return values, vectors


def generalised_eigvalsh(lapack: Lapack, a: Array, b: Array) -> tuple[Array]:
    return _generalised(a, b, "N")[:1]


def composed(lapack: Lapack, vectors: Array, images: Array) -> Array:
    """V·diag(images)·Vᴴ, exactly Hermitian."""
    half = lapack.matmul(vectors * (images[..., None, :] / 2), vectors.mT.conj())
    return half + half.mT.conj()


def _function(lapack: Lapack, a: Array, f: Callable[[Array, Array], Array]) -> tuple[Array]:
    """`f` takes the values, and how far rounding may have moved them. It gives NaN to refuse."""
    limits, (values, vectors) = RANGES[a.dtype], lapack.eigh(_finite_triangle(a))
    images = f(values, _require_spectrum(values) * (8 * a.shape[-1] * limits.eps))
    top = greatest(np.abs(images), -1, keepdims=True)
    require_within(top, limits.low, limits.high, or_zero=True)
    return (composed(lapack, vectors, images),)


def _not_negative(values: Array, noise: Array) -> Array:
    """Zero for a value that is negative only by rounding."""
    return values if least(values, None) > 0 else np.where(values < -noise, np.nan, values.clip(0))


def sqrtmh(lapack: Lapack, a: Array) -> tuple[Array]:
    return _function(lapack, a, lambda values, noise: np.sqrt(_not_negative(values, noise)))


def logmh(lapack: Lapack, a: Array) -> tuple[Array]:
    return _function(lapack, a, lambda values, noise: np.log(values))


def expmh(lapack: Lapack, a: Array) -> tuple[Array]:
    return _function(lapack, a, lambda values, noise: np.exp(values))


def powmh(lapack: Lapack, a: Array, p: Array) -> tuple[Array]:
    require(np.isfinite(p))
    p = p[..., None]

    def power(values: Array, noise: Array) -> Array:
        return np.where(p == np.floor(p), values, _not_negative(values, noise)) ** p

    return _function(lapack, a, power)


def _require_balanceable(a: Array) -> None:
    """LAPACK would scale a huge cell down before it balances, and lose its small entries."""
    limits = RANGES[a.dtype]
    require_within(largest(a)[..., None], limits.low, limits.moderate, or_zero=True)


def eigvals(lapack: Lapack, a: Array) -> tuple[Array]:
    _require_balanceable(a)
    values = lapack.eigvals(a)
    require_finite(values[..., None])
    rows = values.reshape(-1, a.shape[-1])  # NumPy sorts an array of at most 32 axes.
    rows[:, ::-1].sort()  # Descending by real part, and then by imaginary part.
    return (rows.reshape(values.shape) + 0.0,)


def eig(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    _require_balanceable(a)
    values, vectors = lapack.eig(a)
    require_finite(values[..., None])
    rows = values.reshape(-1, a.shape[-1])
    order = np.arange(len(rows))[:, None], (-rows).argsort(kind="stable")
    vectors = vectors.mT.reshape(-1, *a.shape[-2:])[order].reshape(a.shape).mT
    core.fix_phases(vectors)  # LAPACK has given them length 1.
    return rows[order].reshape(values.shape) + 0.0, vectors
