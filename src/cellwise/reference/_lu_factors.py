"""The LU factors as LAPACK packs them, and solving with them."""

from collections.abc import Callable

from ._cells import (
    CELL,
    Array,
    Namespace,
    diagonal,
    finite_cells,
    identity,
    indices,
    nan_where,
    real,
    set_aside_nonfinite,
)
from ._right_sides import empty_solution, solve_scaled
from ._scaling import exponent, is_zero_pivot, ldexp, max_exponent, or_zero
from ._textbook._elimination import eliminate, permute
from ._triangular import substitute

# Takes finite cells, and returns the packed factors and the pivots.
Factoriser = Callable[[Namespace, Array], tuple[Array, Array]]


def factor_plainly(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The textbook's `Factoriser`: `eliminate` every column. It also takes tall cells."""
    return eliminate(xp, a, a.shape[-1])


def lu_factor(xp: Namespace, a: Array, solver: Factoriser = factor_plainly) -> tuple[Array, Array]:
    """Factor each matrix, by Gaussian elimination with partial pivoting.

        P·A = L·U

    Step k swaps row k with the row at or below it that has the largest entry in column k, which is
    row ``pivots[k]``. Then it subtracts multiples of row k from the rows below. U is what remains,
    and L holds the multipliers below a diagonal of ones. The two are returned in one array.

    The computed L·U differs from P·A by about n · eps · |L|·|U| at most, entry by entry. Pivoting
    keeps the entries of L at most 1 (√2 if they are complex), so the factors are backward stable
    unless U grows far beyond A. See `solve` for that growth factor.

    The factors must be those of A itself, so unlike `solve` this scales nothing, and U can overflow
    if A is near the largest number. A singular cell has factors too, with a zero on the diagonal of
    U, or rounding noise. A cell that holds NaN or inf gives NaN.

    Examples
    --------
    >>> LU, pivots = cw.reference.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> LU
    array([[2. , 4. ],
           [0.5, 1. ]])
    >>> pivots
    array([1, 1])
    """
    if a.shape[-1] == 0:
        return a, xp.sum(real(xp, a), axis=-1)
    a, finite = set_aside_nonfinite(xp, a)
    lu, pivots = solver(xp, a)
    return nan_where(xp, ~finite[..., None, None], lu), pivots


def lu_solve(
    xp: Namespace, lu: Array, b: Array, pivots: Array, solver: Callable[..., Array] = substitute
) -> tuple[Array, Array]:
    """Solve A·X = B for each cell, given the factors P·A = L·U of `lu_factor`.

    That is the swaps of P, and then two triangular systems, which substitution solves:

        L·Y = P·B,   U·X = Y

    Substitution is backward stable, so the solution is as good as the factors are. A right-hand
    side takes 2·n² operations, where factoring again would take ⅔·n³.

    If the diagonal of U is huge or tiny, U is scaled by a power of two. A cell fails if that
    diagonal holds a zero, or if a pivot names a row that its step could not have chosen.

    Examples
    --------
    >>> factors = cw.reference.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> cw.reference.lu_solve(*factors, [7.0, 10.0])
    array([1., 2.])
    """
    if lu.shape[-1] == 0:
        x, failed = empty_solution(xp, lu, b)
        return x + xp.astype(pivots, x.dtype)[..., None], failed
    finite, (pivots, possible) = finite_cells(xp, lu), checked_pivots(xp, lu, pivots)
    lower = xp.where(finite[..., None, None], xp.tril(lu, k=-1), 0.0) + identity(xp, lu)
    upper, shift, singular = scaled_upper(xp, lu)

    def solve(b: Array) -> Array:
        """Solve L·Y = P·B and U·X = Y, with the scaled U."""
        y = solver(xp, lower, permuted(xp, b, pivots), upper=False)
        return solver(xp, upper, y, upper=True)

    failed = (singular | ~possible) & finite
    return solve_scaled(xp, solve, b, shift, xp.zeros_like(shift), failed | ~finite), failed


def checked_pivots(xp: Namespace, lu: Array, pivots: Array) -> tuple[Array, Array]:
    """Pivot k must be one of k to n - 1. Replace any other by k, and say which cells had none."""
    steps = xp.astype(indices(xp, lu)[0][:, 0], pivots.dtype)
    in_range = (pivots >= steps) & (pivots < lu.shape[-1])
    return xp.where(in_range, pivots, steps), xp.all(in_range, axis=-1)


def scaled_upper(xp: Namespace, lu: Array) -> tuple[Array, Array, Array]:
    """U / 2**shift, the shift, and which cells are singular. The identity stands for those.

    Scaling the rows of U one by one would change L, but one power of two for all commutes with it.
    The shift is 0 unless a pivot is extreme. Then it centres the pivots on 1, as far as it can
    without an overflow elsewhere in U.
    """
    upper, most = xp.triu(set_aside_nonfinite(xp, lu)[0]), max_exponent(xp, lu)
    exponents = or_zero(xp, exponent(xp, diagonal(xp, upper)))
    centre = xp.round((xp.min(exponents, axis=-1) + xp.max(exponents, axis=-1)) / 2)
    shift = xp.maximum(centre, xp.max(exponent(xp, upper), axis=CELL) - (most - 8))
    shift = xp.where(xp.max(xp.abs(exponents), axis=-1) > most // 4, shift, 0.0)[..., None, None]
    upper = ldexp(xp, upper, -shift)
    singular = xp.any(is_zero_pivot(xp, diagonal(xp, upper)), axis=-1)
    return xp.where(singular[..., None, None], identity(xp, lu), upper), shift, singular


def permuted(xp: Namespace, b: Array, pivots: Array) -> Array:
    """P·B. The swaps are made in a column of row numbers, so that each row of B moves only once."""
    rows, _ = indices(xp, b)
    order = permute(xp, rows, xp.astype(pivots, rows.dtype))
    return xp.take_along_axis(*xp.broadcast_arrays(b, order), axis=-2)
