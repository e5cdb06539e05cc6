"""Positive definite matrices: the Cholesky factor, and solving with it."""

from ._cells import (
    Array,
    Namespace,
    adjoint,
    diagonal,
    indices,
    nan_where,
    real,
    set_aside_nonfinite,
)
from ._right_sides import empty_solution, solve_scaled
from ._scaling import exponent, ldexp, or_zero
from ._textbook._cholesky import outer_product_cholesky
from ._triangular import scaled_triangle, substitute


def cholesky(xp: Namespace, a: Array, *, upper: bool) -> tuple[Array, Array]:
    """Factor each Hermitian positive definite matrix, by Cholesky's method.

        A = L·Lᴴ,   with L lower triangular and its diagonal positive

    Each step takes one column of L, and subtracts its outer product from the rest of the matrix.

    It is backward stable without pivoting. Since aᵢᵢ = Σⱼ |lᵢⱼ|², no entry of L can exceed √aᵢᵢ, so
    nothing grows. The computed L·Lᴴ differs from aᵢⱼ by about n · eps · √(aᵢᵢ·aⱼⱼ) at most. A cell
    fails if a pivot is not positive. That can also happen to a definite matrix within that distance
    of one that is not.

    Only one triangle is read. The rows and columns are scaled by the powers of two that bring the
    diagonal near 1, so that nothing overflows or underflows. NaN or inf gives NaN.

    Examples
    --------
    >>> cw.reference.cholesky([[4.0, 2.0], [2.0, 10.0]])
    array([[2., 0.],
           [1., 3.]])
    """
    a, finite = set_aside_nonfinite(xp, hermitian_from(xp, a, upper=upper))
    shift = root_exponents(xp, a)
    lower, definite = outer_product_cholesky(xp, ldexp(xp, a, -(shift + shift.mT)))
    lower = nan_where(xp, ~(definite & finite)[..., None, None], ldexp(xp, lower, shift))
    return adjoint(xp, lower) + 0.0 if upper else lower, ~definite  # Adding 0 makes -0 plain.


def cho_solve(xp: Namespace, factor: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    """Solve A·X = B, given the Cholesky factor of A.

    With A = L·Lᴴ that is two triangular systems, which substitution solves:

        L·Y = B,   Lᴴ·X = Y

    Both are backward stable, and the entries of L are bounded by the diagonal of A. So the whole
    solution is backward stable, with no growth factor.

    A factor with huge or tiny entries has its rows scaled by powers of two. A cell fails if its
    diagonal holds a zero. NaN or inf in the triangle that is read gives NaN.

    Examples
    --------
    >>> factor = cw.reference.cholesky([[4.0, 2.0], [2.0, 10.0]])
    >>> cw.reference.cho_solve(factor, [8.0, 22.0])
    array([1., 2.])
    """
    if factor.shape[-1] == 0:
        return empty_solution(xp, factor, b)
    t = scaled_triangle(xp, xp.tril(adjoint(xp, factor) if upper else factor), columns_too=False)

    def solver(b: Array) -> Array:
        """Solve L·Y = B and Lᴴ·X = Y, with the scaled L."""
        y = substitute(xp, t.cells, b, upper=False)
        return substitute(xp, adjoint(xp, t.cells), y, upper=True)

    # The rows of L are the columns of Lᴴ, so one set of exponents serves both sides.
    return solve_scaled(xp, solver, b, t.rows, t.rows.mT, t.singular | ~t.finite), t.singular


def hermitian_from(xp: Namespace, a: Array, *, upper: bool = False) -> Array:
    """The Hermitian matrix that one triangle and the real part of the diagonal define."""
    row, column = indices(xp, a)
    mirrored = xp.where(row < column if upper else row > column, a, adjoint(xp, a))
    return xp.where(row == column, xp.astype(real(xp, a), a.dtype), mirrored)


def root_exponents(xp: Namespace, a: Array) -> Array:
    """About log₂ √aᵢᵢ, as a column.

    Dividing row i and column i by that power of two brings aᵢᵢ near 1, and changes no rounding.
    """
    return xp.floor(or_zero(xp, exponent(xp, diagonal(xp, a))) / 2)[..., None]
