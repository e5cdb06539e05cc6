"""Gaussian elimination with partial pivoting, which factors P·A = L·U.

Step k subtracts multiples of row k from the rows below it, to make column k zero there. What is
left at the end is an upper triangle U. The multipliers, with ones on the diagonal, make a lower
triangle L, which records how to undo the steps. Each is stored where it has just made a zero.

The entry that a step divides by is its *pivot*. A tiny pivot would give huge multipliers, and the
rows below would be lost in the rounding of what is subtracted from them. Without a swap,

    ⎡ 1e-20  1 ⎤   becomes   ⎡ 1e-20      1    ⎤
    ⎣   1    1 ⎦             ⎣   0    1 - 1e20 ⎦

and 1 - 1e20 rounds to -1e20, as it would if that 1 had been 0 or 2. So each step first swaps up
the row with the largest entry in its column, and then no multiplier exceeds 1 (√2 if it is
complex). P is the product of those swaps.

The factors take about ⅔·n³ operations. Each right-hand side then takes only 2·n². The
code here does a few times as many, since it computes each update for the whole cell.
"""

from .._cells import Array, Namespace
from .._parts import assign, at, column, entry, row, swap_rows
from .._pivots import divide_by_pivot, pivot_size
from ._substitution import back_substitute, forward_substitute


def eliminate(xp: Namespace, a: Array, steps: int) -> tuple[Array, Array]:
    """Clear the first `steps` columns below the diagonal. All n of them give P·A = L·U.

    Returns L and U in one array, and the swaps: step k swapped row k with row ``swaps[..., k]``.

    Here step 0 swaps up the row (4, 4, 4), and subtracts ¼ and ½ of it from the others. That leaves
    (0, 1, 2) and (0, 2, 2). Step 1 swaps those two, and subtracts ½ of (0, 2, 2) from (0, 1, 2).

    >>> a = np.array([[1.0, 2.0, 3.0], [4.0, 4.0, 4.0], [2.0, 4.0, 4.0]])
    >>> lu, swaps = eliminate(np, a, 3)
    >>> lu
    array([[4.  , 4.  , 4.  ],
           [0.5 , 2.  , 2.  ],
           [0.25, 0.5 , 1.  ]])
    >>> swaps
    array([1, 2, 2])
    >>> L, U = np.tril(lu, -1) + np.eye(3), np.triu(lu)
    >>> np.array_equal(permute(np, a, swaps), L @ U)
    True
    """
    swaps = []
    for k in range(steps):
        # 1. Bring the largest entry of column k, from row k down, to the diagonal.
        p = pivot_row(xp, a, k)
        a = swap_rows(xp, a, k, p)
        swaps.append(p[..., 0, 0])

        # 2. The multipliers: lᵢₖ = aᵢₖ / aₖₖ, for i > k.
        multipliers = divide_by_pivot(xp, column(a, k), entry(a, k, k))

        # 3. Subtract lᵢₖ times row k from row i: aᵢⱼ ← aᵢⱼ - lᵢₖ·aₖⱼ, for i, j > k.
        a = assign(xp, a, at[k + 1 :, k + 1 :], a - multipliers * row(a, k))

        # 4. Column k would now be zero below the diagonal. Keep the multipliers there.
        a = assign(xp, a, at[k + 1 :, k], multipliers)
    return a, xp.stack(swaps, axis=-1)


def pivot_row(xp: Namespace, a: Array, k: int) -> Array:
    """The row p ≥ k with the largest |aₚₖ| in each cell, or the first of several such rows."""
    sizes = pivot_size(xp, column(a, k))
    sizes = assign(xp, sizes, at[:k, :], -1.0)  # The rows above are finished, and cannot win.
    return xp.argmax(sizes, axis=-2, keepdims=True)


def permute(xp: Namespace, b: Array, swaps: Array) -> Array:
    """P·B: make the swaps of an elimination in the rows of B, in the same order."""
    for k in range(swaps.shape[-1]):
        b = swap_rows(xp, b, k, swaps[..., k, None, None])
    return b


def solve_with_factors(xp: Namespace, lu: Array, swaps: Array, b: Array) -> Array:
    """Solve A·X = B. Since P·A = L·U, that is L·(U·X) = P·B: two triangular systems.

    >>> lu, swaps = eliminate(np, np.array([[1e-20, 1.0], [1.0, 1.0]]), 2)
    >>> solve_with_factors(np, lu, swaps, np.array([[1.0], [2.0]]))
    array([[1.],
           [1.]])
    """
    y = forward_substitute(xp, lu, permute(xp, b, swaps), unit=True)  # L·Y = P·B
    return back_substitute(xp, lu, y)  # U·X = Y


def determinant_factors(xp: Namespace, lu: Array, swaps: Array) -> list[Array]:
    """The n numbers ±uₖₖ whose product is det A.

    The determinant of a triangle is the product of its diagonal, so det L = 1. Each swap of two
    different rows changes the sign.
    """
    pivots = [lu[..., k, k] for k in range(lu.shape[-1])]
    return [xp.where(swaps[..., k] == k, u, -u) for k, u in enumerate(pivots)]
