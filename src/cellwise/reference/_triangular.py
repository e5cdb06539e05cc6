"""Triangular systems, by substitution, which is backward stable entry by entry."""

from collections.abc import Callable

from ._cells import Array, Namespace, diagonal, indices, nan_where, set_aside_nonfinite
from ._scaling import equilibrate, exponent, is_extreme, is_zero_pivot, ldexp, max_exponent, or_zero


def substitute(xp: Namespace, t: Array, b: Array, *, upper: bool, unit: bool = False) -> Array:
    """Solve with one triangle of `t`, whose diagonal is taken for ones if `unit`."""
    n = t.shape[-1]
    row, _ = indices(xp, t)
    for k in reversed(range(n)) if upper else range(n):
        solved = b[..., k : k + 1, :]
        if not unit:
            pivot = t[..., k : k + 1, k : k + 1]
            solved = solved / xp.where(is_zero_pivot(xp, pivot), 1.0, pivot)
        pending = row < k if upper else row > k
        b = xp.where(row == k, solved, xp.where(pending, b - t[..., :, k : k + 1] * solved, b))
    return b


def solve_scaled(
    xp: Namespace,
    solver: Callable[[Array], Array],
    b: Array,
    rows: Array,
    columns: Array,
    unusable: Array,
) -> Array:
    """Solve 2**rows · S · 2**columns · x = b, given a solver for S.

    A column of b that holds NaN or inf gives NaN, and so does a cell that is `unusable`.
    """
    finite = xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    b = xp.where(finite, b, 0.0)
    top = or_zero(xp, xp.max(exponent(xp, b) - rows, axis=-2, keepdims=True))
    # A tiny column is brought up to 1. A huge one is only given room to grow, to keep its tail.
    ceiling = max_exponent(xp, b) * 3 // 4
    shift = xp.where(top < 0, top, xp.where(top > ceiling, top - ceiling, 0.0))
    x = ldexp(xp, solver(ldexp(xp, b, -(rows + shift))), shift - columns.mT)
    return nan_where(xp, unusable[..., None, None] | ~finite, x)


def empty_solution(xp: Namespace, a: Array, b: Array) -> tuple[Array, Array]:
    """The solution of 0×0 systems, and that none failed."""
    return b + xp.sum(a, axis=-1, keepdims=True), xp.any(a != a, axis=(-2, -1))


def scaled_triangle(
    xp: Namespace, t: Array, *, columns_too: bool
) -> tuple[Array, Array, Array, Array, Array]:
    """Equilibrate; return the triangle, its exponents, and which cells are finite and singular."""
    t, finite = set_aside_nonfinite(xp, t)
    t, rows, columns = equilibrate(xp, t, is_extreme(xp, t), columns_too=columns_too)
    return t, rows, columns, finite, xp.any(is_zero_pivot(xp, diagonal(xp, t)), axis=-1)


def solve_triangular(xp: Namespace, a: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    if a.shape[-1] == 0:
        return empty_solution(xp, a, b)
    triangle = xp.triu(a) if upper else xp.tril(a)
    t, rows, columns, finite, singular = scaled_triangle(xp, triangle, columns_too=True)
    x = solve_scaled(
        xp, lambda y: substitute(xp, t, y, upper=upper), b, rows, columns, singular | ~finite
    )
    return x, singular
