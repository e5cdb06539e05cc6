"""Attempts at cholesky, and at solving with triangles.

Substitution reads each entry once, so a pass to check the matrix would double its time. But NaN and
inf reach the solution, and underflow can matter only if the diagonal or the solution is tiny.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._model._typing import Array
from ...frameworks._lapack import Lapack
from .._library import with_shared_matrix
from ..routines._cholesky import has_singular_pair
from ._checks import (
    RANGES,
    Unusual,
    divisor_range,
    is_within,
    least,
    require,
    require_solution,
    require_within,
)


def require_definite(a: Array, factor: Array) -> None:
    """Given LAPACK's factor of the lower triangle. NaN or inf in a row has reached its pivot."""
    limits, entries = RANGES[a.dtype], a.diagonal(0, -2, -1).real
    require_within(entries, limits.low, limits.high)
    kept = factor.diagonal(0, -2, -1).real ** 2 / entries
    if not is_within(kept, 4 * a.shape[-1] * limits.eps, math.inf):  # A pivot may be only rounding.
        require((kept > 0).all(-1) & ~has_singular_pair(np, a))


def cholesky(lapack: Lapack, a: Array, *, upper: bool) -> tuple[Array]:
    a = a.mT if upper else a  # Aᵀ = L·Lᴴ is A = (Lᵀ)ᴴ·Lᵀ.
    factor = lapack.cholesky(a)
    require_definite(a, factor)
    return (factor.mT if upper else factor,)


def _solved(t: Array, b: Array, solver: Callable[..., Array], divisions: int = 1) -> tuple[Array]:
    """`divisions` is how often the solver divides by the diagonal of `t`."""
    pivots, (low, high) = np.abs(t.diagonal(0, -2, -1)), divisor_range(t)
    require_within(pivots, low, high)
    smallest = float(least(pivots, None))
    x, floor = with_shared_matrix(np, solver, t, b), RANGES[t.dtype].low
    for _ in range(divisions):
        floor /= min(smallest, 1.0)
    require_solution(x, b, floor, t)
    return (x,)


def solve_triangular(lapack: Lapack, a: Array, b: Array, *, upper: bool) -> tuple[Array]:
    return _solved(a, b, lambda t, y: lapack.solve_triangular(t, y, upper))


def cho_solve(lapack: Lapack, factor: Array, b: Array, *, upper: bool) -> tuple[Array]:
    def solver(lower: Array, y: Array) -> Array:
        """Tᴴ·x = y is Tᵀ·x̄ = ȳ, which conjugates no matrix. With `upper`, Tᵀ is the first."""
        y = lapack.solve_triangular(lower, y.conj() if upper else y, False)
        x = lapack.solve_triangular(lower.mT, y.conj(), True)
        return x if upper else x.conj()

    return _solved(factor.mT if upper else factor, b, solver, divisions=2)


def lu_solve(lapack: Lapack, lu: Array, b: Array, pivots: Array) -> tuple[Array]:
    if pivots.shape[:-1] != lu.shape[:-2]:
        raise Unusual
    n = lu.shape[-1]
    require(np.logical_and.reduce((pivots >= np.arange(n)) & (pivots < n), -1))
    swaps = pivots.astype(np.int32)
    return _solved(lu, b, lambda lu, y: lapack.lu_solve(lu, y, swaps.reshape(lu.shape[:-1])))
