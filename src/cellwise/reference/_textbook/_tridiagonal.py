"""Gaussian elimination with partial pivoting, on a tridiagonal matrix.

Equation k is lₖ·xₖ₋₁ + dₖ·xₖ + uₖ·xₖ₊₁ = bₖ, and is held as its four numbers (l, d, u, b).

When xₖ is to be eliminated, only two equations still hold it: what is left of the earlier ones, and
equation k + 1. The one with the larger coefficient becomes row k of U, and a multiple of it is
subtracted from the other. So a step takes a fixed amount of work, and U has three diagonals. If no
step swaps, this is the Thomas algorithm.
"""

from .._cells import Array, Namespace, divide_exactly, magnitude


def eliminate_band(xp: Namespace, equations: Array) -> list[Array]:
    """Reduce equations of the shape (..., n, 4) to an upper triangle.

    Row k of the result holds the coefficients of xₖ, xₖ₊₁ and xₖ₊₂, and its right-hand side.
    """
    zero = xp.zeros_like(equations[..., 0, :1])

    def drop_first(e: Array) -> Array:
        """(0, p, q, b) as (p, q, 0, b): the same equation, starting from the next unknown."""
        return xp.concat([e[..., 1:3], zero, e[..., 3:]], axis=-1)

    rows, rest = [], drop_first(equations[..., 0, :])
    for k in range(1, equations.shape[-2]):
        # 1. Of the two equations, the one with the larger first coefficient is the pivot row.
        new = equations[..., k, :]
        swap = magnitude(xp, new[..., :1]) > magnitude(xp, rest[..., :1])
        pivot_row, other = xp.where(swap, new, rest), xp.where(swap, rest, new)
        rows.append(pivot_row)

        # 2. Subtract the multiple of it that makes the other's first coefficient zero.
        multiplier = divide_exactly(xp, other[..., :1], pivot_row[..., :1])
        rest = drop_first(other - multiplier * pivot_row)
    return [*rows, rest]


def back_substitute_band(xp: Namespace, rows: list[Array]) -> Array:
    """Solve the triangle that `eliminate_band` returns, from the last unknown to the first.

    >>> equations = np.array([[0.0, 0.0, 1.0, 2.0], [1.0, 2.0, 1.0, 8.0], [1.0, 2.0, 0.0, 8.0]])
    >>> back_substitute_band(np, eliminate_band(np, equations))
    array([1., 2., 3.])
    """
    backwards = []
    x1 = x2 = xp.zeros_like(rows[0][..., 0])  # xₖ₊₁ and xₖ₊₂, which are 0 beyond the end.
    for e in reversed(rows):
        x1, x2 = (e[..., 3] - e[..., 1] * x1 - e[..., 2] * x2) / e[..., 0], x1
        backwards.append(x1)
    return xp.stack(backwards[::-1], axis=-1)
