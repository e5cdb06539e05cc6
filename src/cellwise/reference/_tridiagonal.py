"""Tridiagonal systems."""

from collections.abc import Callable

from ._cells import Array, Namespace, finite_cells, nan_where
from ._right_sides import scale_right_side
from ._scaling import is_zero_pivot, ldexp, max_exponent
from ._textbook._tridiagonal import back_substitute_band, eliminate_band
from ._vectors import top_exponent

# Takes finite equations, of shape (..., n, 4): the coefficients of x[k - 1], x[k] and x[k + 1], and
# the right-hand side. Returns x, and the cells that are singular.
BandSolver = Callable[[Namespace, Array], tuple[Array, Array]]


def solve_band(xp: Namespace, equations: Array) -> tuple[Array, Array]:
    """The textbook's `BandSolver`. A cell is singular if it has a zero pivot."""
    rows = eliminate_band(xp, equations)
    pivots = xp.stack([row[..., 0] for row in rows], axis=-1)
    return back_substitute_band(xp, rows), xp.any(is_zero_pivot(xp, pivots), axis=-1)


def solve_tridiagonal(
    xp: Namespace,
    diagonal: Array,
    b: Array,
    lower: Array,
    upper: Array,
    solver: BandSolver = solve_band,
) -> tuple[Array, Array]:
    """Solve each tridiagonal system, by Gaussian elimination with partial pivoting.

    Equation k links only three unknowns:

        lower[k-1]·x[k-1] + diagonal[k]·x[k] + upper[k]·x[k+1] = b[k]

    So each step of the elimination chooses between two rows, and time and memory are linear in n.

    For a real matrix no entry of U grows past twice the largest of the matrix, however long it is.
    So the method is backward stable, without the caveat of `solve`. The Thomas algorithm, which
    never swaps, needs more of the matrix, such as a dominant diagonal.

    A cell with huge or tiny rows has them scaled by powers of two. A cell with a zero pivot fails
    as singular, and one that holds NaN or inf gives NaN.

    Examples
    --------
    The first entry of this diagonal is 0, so the first step must swap.

    >>> cw.reference.solve_tridiagonal([1.0, 1.0], [0.0, 2.0, 2.0], [1.0, 1.0], [2.0, 8.0, 8.0])
    array([1., 2., 3.])
    """
    if diagonal.shape[-1] == 0:
        x = diagonal + b + lower + upper  # The sum only broadcasts the batches.
        return x, xp.any(x != x, axis=-1)
    band, rows, finite = scaled_band(xp, lower, diagonal, upper)
    y, shift, b_is_finite = scale_right_side(xp, b[..., None], rows)
    x, singular = solver(xp, xp.concat([xp.broadcast_to(band, (*y.shape[:-1], 3)), y], axis=-1))
    unusable = (singular | ~finite)[..., None] | ~b_is_finite[..., 0]
    return nan_where(xp, unusable, ldexp(xp, x, shift[..., 0])), singular & finite


def scaled_band(
    xp: Namespace, lower: Array, diagonal: Array, upper: Array
) -> tuple[Array, Array, Array]:
    """The three coefficients of each equation, as (..., n, 3), divided by 2**rows.

    Also returns `rows`, which is 0 unless the cell is extreme, and which cells are finite. The
    others become zero.
    """

    def zero(x: Array) -> Array:
        """For the first equation's missing lower coefficient, and the last one's upper."""
        return xp.zeros_like(xp.sum(x, axis=-1, keepdims=True))

    lower = xp.concat([zero(lower), lower], axis=-1)
    upper = xp.concat([upper, zero(upper)], axis=-1)
    band = xp.stack(xp.broadcast_arrays(lower, diagonal, upper), axis=-1)
    finite = finite_cells(xp, band)
    band = xp.where(finite[..., None, None], band, 0.0)

    rows = top_exponent(xp, band, -1)
    extreme = xp.any(xp.abs(rows) > max_exponent(xp, band) // 4 - 1, axis=-2, keepdims=True)
    rows = xp.where(extreme, rows, 0.0)
    return ldexp(xp, band, -rows), rows, finite
