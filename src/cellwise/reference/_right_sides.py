"""The guards that all solvers share: for right-hand sides of any scale, and for empty systems."""

from collections.abc import Callable

from ._cells import Array, Namespace, any_in_cell, nan_where
from ._scaling import exponent, ldexp, max_exponent, or_zero


def scale_right_side(xp: Namespace, b: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Scale the rows of b as those of its matrix were, and bring each column to a safe size.

    Returns y and a shift for each column, with b = 2**rows · y · 2**shift, and which columns are
    finite. The others become zero.
    """
    finite = xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    b = xp.where(finite, b, 0.0)
    top = or_zero(xp, xp.max(exponent(xp, b) - rows, axis=-2, keepdims=True))
    # A tiny column is brought up to 1. A huge one is only given room to grow, so that its small
    # entries do not underflow.
    ceiling = max_exponent(xp, b) * 3 // 4
    shift = xp.where(top < 0, top, xp.where(top > ceiling, top - ceiling, 0.0))
    return ldexp(xp, b, -(rows + shift)), shift, finite


def solve_scaled(
    xp: Namespace,
    solver: Callable[[Array], Array],
    b: Array,
    rows: Array,
    columns: Array,
    unusable: Array,
) -> Array:
    """Solve A·x = b where A = 2**rows · S · 2**columns, given a solver for S.

    A column of b that holds NaN or inf gives NaN, and so does a cell that is `unusable`.
    """
    y, shift, finite = scale_right_side(xp, b, rows)
    x = ldexp(xp, solver(y), shift - columns.mT)
    return nan_where(xp, unusable[..., None, None] | ~finite, x)


def empty_solution(xp: Namespace, a: Array, b: Array) -> tuple[Array, Array]:
    """The solution of 0×0 systems, and that none failed. The sums only broadcast the batches."""
    return b + xp.sum(a, axis=-1, keepdims=True), any_in_cell(xp, a != a)
