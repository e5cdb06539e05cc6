"""Tridiagonal systems, by Gaussian elimination with partial pivoting.

No entry of U grows past twice the largest of the matrix, so it is backward stable.
"""

from collections.abc import Callable

from ._cells import Array, Namespace, divide_exactly, finite_cells, magnitude, nan_where
from ._scaling import is_zero_pivot, ldexp, max_exponent
from ._triangular import solve_scaled
from ._vectors import top_exponent

# Takes finite equations, of shape (..., n, 4): the factors of x[k - 1], x[k] and x[k + 1], and the
# right-hand side. Returns x, and the cells that are singular.
BandSolver = Callable[[Namespace, Array], tuple[Array, Array]]


def eliminate_in_turn(xp: Namespace, equations: Array) -> tuple[Array, Array]:
    zero, finished = xp.zeros_like(equations[..., 0, :1]), []

    def without_first(e: Array) -> Array:
        return xp.concat([e[..., 1:3], zero, e[..., 3:]], axis=-1)

    own = without_first(equations[..., 0, :])
    for k in range(1, equations.shape[-2]):
        below = equations[..., k, :]
        swap = magnitude(xp, below[..., :1]) > magnitude(xp, own[..., :1])
        chosen, other = xp.where(swap, below, own), xp.where(swap, own, below)
        own = without_first(other - divide_exactly(xp, other[..., :1], chosen[..., :1]) * chosen)
        finished.append(chosen)
    finished.append(own)

    x = [zero[..., 0], zero[..., 0]]  # From the last unknown to the first, after two beyond them.
    for e in reversed(finished):
        x.append((e[..., 3] - e[..., 1] * x[-1] - e[..., 2] * x[-2]) / e[..., 0])
    pivots = xp.stack([e[..., 0] for e in finished], axis=-1)
    return xp.stack(x[:1:-1], axis=-1), xp.any(is_zero_pivot(xp, pivots), axis=-1)


def solve_tridiagonal(
    xp: Namespace,
    diagonal: Array,
    b: Array,
    lower: Array,
    upper: Array,
    solver: BandSolver = eliminate_in_turn,
) -> tuple[Array, Array]:
    if diagonal.shape[-1] == 0:
        x = diagonal + b + lower + upper
        return x, xp.any(x != x, axis=-1)
    lower, upper = (
        xp.concat([xp.zeros_like(xp.sum(x, axis=-1, keepdims=True)), x][::step], axis=-1)
        for x, step in ((lower, 1), (upper, -1))
    )
    band = xp.stack(xp.broadcast_arrays(lower, diagonal, upper), axis=-1)
    finite = finite_cells(xp, band)
    band = xp.where(finite[..., None, None], band, 0.0)

    # Extreme cells get rows of the same size.
    rows = top_exponent(xp, band, -1)
    extreme = xp.any(xp.abs(rows) > max_exponent(xp, band) // 4 - 1, axis=-2, keepdims=True)
    rows = xp.where(extreme, rows, 0.0)
    band, singular = ldexp(xp, band, -rows), []

    def solve(y: Array) -> Array:
        x, failed = solver(xp, xp.concat([xp.broadcast_to(band, (*y.shape[:-1], 3)), y], axis=-1))
        singular.append(failed & finite)
        return nan_where(xp, failed[..., None], x)[..., None]

    x = solve_scaled(xp, solve, b[..., None], rows, xp.zeros_like(rows[..., :1, :]), ~finite)
    return x[..., 0], singular[0]
