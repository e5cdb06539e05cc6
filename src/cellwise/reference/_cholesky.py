"""The Cholesky factor, from A = L·D·Lᴴ: backward stable without pivoting if A is definite."""

from ._cells import (
    Array,
    Namespace,
    adjoint,
    diagonal,
    divide_exactly,
    indices,
    nan_where,
    real,
    set_aside_nonfinite,
)
from ._scaling import exponent, ldexp, or_zero
from ._triangular import empty_solution, scaled_triangle, solve_scaled, substitute


def hermitian_from(xp: Namespace, a: Array, *, upper: bool = False) -> Array:
    """The Hermitian matrix that one triangle and the real part of the diagonal define."""
    row, column = indices(xp, a)
    mirrored = xp.where(row < column if upper else row > column, a, adjoint(xp, a))
    return xp.where(row == column, xp.astype(real(xp, a), a.dtype), mirrored)


def root_exponents(xp: Namespace, a: Array) -> Array:
    """Scaling rows and columns by these brings the diagonal near 1, and changes no rounding."""
    return xp.floor(or_zero(xp, exponent(xp, diagonal(xp, a))) / 2)[..., None]


def cholesky(xp: Namespace, a: Array, *, upper: bool) -> tuple[Array, Array]:
    a, finite = set_aside_nonfinite(xp, hermitian_from(xp, a, upper=upper))
    shift = root_exponents(xp, a)
    a = ldexp(xp, a, -(shift + shift.mT))

    row, column = indices(xp, a)
    factor, failed = xp.zeros_like(a), xp.zeros_like(finite)
    for k in range(a.shape[-1]):
        pivot = real(xp, a[..., k : k + 1, k : k + 1])
        failed = failed | ~(pivot[..., 0, 0] > 0)
        pivot = xp.where(pivot > 0, pivot, 1.0)
        below = xp.where(row > k, a[..., :, k : k + 1], 0.0)
        multipliers = divide_exactly(xp, below, xp.astype(pivot, a.dtype))
        a = a - multipliers * adjoint(xp, below)
        factor = xp.where(
            column == k, xp.where(row == k, 1.0, multipliers) * xp.sqrt(pivot), factor
        )

    factor = nan_where(xp, (failed | ~finite)[..., None, None], ldexp(xp, factor, shift))
    return adjoint(xp, factor) + 0.0 if upper else factor, failed


def cho_solve(xp: Namespace, factor: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    if factor.shape[-1] == 0:
        return empty_solution(xp, factor, b)
    lower = xp.tril(adjoint(xp, factor) if upper else factor)
    # The rows of L are the columns of Lᴴ, so one set of exponents serves both sides.
    lower, rows, _, finite, singular = scaled_triangle(xp, lower, columns_too=False)

    def solver(y: Array) -> Array:
        return substitute(xp, adjoint(xp, lower), substitute(xp, lower, y, upper=False), upper=True)

    return solve_scaled(xp, solver, b, rows, rows.mT, singular | ~finite), singular
