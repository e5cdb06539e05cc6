"""The LU factors as LAPACK packs them, and solving with them.

They are those of the cell itself, so unlike the factors of `_lu` they are never equilibrated.
"""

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
from ._lu import eliminate, swap_rows
from ._scaling import exponent, is_zero_pivot, ldexp, max_exponent, or_zero
from ._triangular import empty_solution, solve_scaled, substitute

# Takes finite cells, and returns the packed factors and the pivots.
Factoriser = Callable[[Namespace, Array], tuple[Array, Array]]


def factor_plainly(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """It also takes tall cells."""
    lu, swaps = eliminate(xp, a, a.shape[-1])
    return lu, xp.argmax(xp.astype(xp.concat(swaps, axis=-1), xp.int8), axis=-2)


def lu_factor(xp: Namespace, a: Array, solver: Factoriser = factor_plainly) -> tuple[Array, Array]:
    if a.shape[-1] == 0:
        return a, xp.sum(real(xp, a), axis=-1)
    a, finite = set_aside_nonfinite(xp, a)
    lu, pivots = solver(xp, a)
    return nan_where(xp, ~finite[..., None, None], lu), pivots


def permuted(xp: Namespace, b: Array, pivots: Array) -> Array:
    """Swap row k with row pivots[k], for each k in turn."""
    row, _ = indices(xp, b)
    order, pivots = row, xp.astype(pivots, row.dtype)
    for k in range(pivots.shape[-1]):
        order = swap_rows(xp, order, k, row == pivots[..., k, None, None])
    return xp.take_along_axis(*xp.broadcast_arrays(b, order), axis=-2)


def lu_solve(
    xp: Namespace, lu: Array, b: Array, pivots: Array, solver: Callable[..., Array] = substitute
) -> tuple[Array, Array]:
    n, finite, (row, _) = lu.shape[-1], finite_cells(xp, lu), indices(xp, lu)
    if n == 0:
        x, failed = empty_solution(xp, lu, b)
        return x + xp.astype(pivots, x.dtype)[..., None], failed
    steps = xp.astype(row[:, 0], pivots.dtype)
    in_range = (pivots >= steps) & (pivots < n)

    # One power of two for all of U commutes with L, and centres extreme pivots on 1.
    upper, most = xp.triu(set_aside_nonfinite(xp, lu)[0]), max_exponent(xp, lu)
    exponents = or_zero(xp, exponent(xp, diagonal(xp, upper)))
    centre = xp.round((xp.min(exponents, axis=-1) + xp.max(exponents, axis=-1)) / 2)
    shift = xp.maximum(centre, xp.max(exponent(xp, upper), axis=CELL) - (most - 8))
    shift = xp.where(xp.max(xp.abs(exponents), axis=-1) > most // 4, shift, 0.0)[..., None, None]
    upper = ldexp(xp, upper, -shift)

    singular, eye = xp.any(is_zero_pivot(xp, diagonal(xp, upper)), axis=-1), identity(xp, lu)
    lower = xp.where(finite[..., None, None], xp.tril(lu, k=-1), 0.0) + eye
    upper = xp.where(singular[..., None, None], eye, upper)

    def solve(y: Array) -> Array:
        y = permuted(xp, y, xp.where(in_range, pivots, steps))
        return solver(xp, upper, solver(xp, lower, y, upper=False), upper=True)

    failed = (singular | ~xp.all(in_range, axis=-1)) & finite
    return solve_scaled(xp, solve, b, shift, xp.zeros_like(shift), failed | ~finite), failed
