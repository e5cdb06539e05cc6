"""One-sided Jacobi (Hestenes' method) for the singular value decomposition. Read `_jacobi` first.

If A = U·S·Vᴴ, then V holds the eigenvectors of AᴴA. But forming AᴴA would square the condition
number, and lose the small singular values. So Jacobi's method runs on AᴴA without forming it: an
entry of AᴴA is the inner product of two columns of A, and Jᴴ·(AᴴA)·J belongs to A·J.

Each rotation thus makes two columns of A orthogonal. When all are, A·V = U·S: the lengths of the
columns are the singular values, and their directions are U.
"""

import itertools
import math

from .._cells import Array, Namespace, all_in_cell, conj, place
from .._iteration import is_finished
from .._pairs import Pairs
from .._vectors import column_sums, epsilon, eye_like, length, squared, take_columns
from ._jacobi import enough_sweeps, is_negligible, rotate, rotate_columns, rotation, round_robin


def sweep(
    xp: Namespace, a: Array, v: Array, rounds: list[Pairs], noise: Array
) -> tuple[Array, Array, Array]:
    """Make each pair of columns orthogonal in turn: A ← A·J and V ← V·J.

    Also returns the cells in which every pair was orthogonal already, as far as the rounding of an
    inner product lets one tell. For that test, `noise` is added to each squared length.
    """
    tolerance = 2 * math.sqrt(a.shape[-2]) * epsilon(xp, a)
    orthogonal = xp.ones(a.shape[:-2], dtype=xp.bool, device=place(a))
    for pair in rounds:
        (x, y), (noise_x, noise_y) = pair.columns(a), pair.columns(noise)
        # [[α, γ], [γ̄, β]] is the block of AᴴA for these two columns.
        alpha, beta = column_sums(xp, squared(xp, x)), column_sums(xp, squared(xp, y))
        gamma = column_sums(xp, conj(xp, x) * y)
        skip = is_negligible(xp, alpha + noise_x, beta + noise_y, gamma, tolerance)
        j = rotation(xp, alpha, beta, gamma, skip)
        a, v = pair.with_columns(a, *rotate(xp, x, y, j)), rotate_columns(xp, v, pair, j)
        orthogonal = orthogonal & all_in_cell(xp, skip)
    return a, v, orthogonal


def one_sided_jacobi(xp: Namespace, a: Array) -> tuple[Array, Array, Array, Array]:
    """A·V = U·S, for m ≥ n. Returns U·S, the descending S as a row, V, and which cells converged.

    The sweeps stop after one in which nothing had to be rotated.

    >>> us, s, v, _ = one_sided_jacobi(np, np.array([[3.0, 0.0], [4.0, 5.0]]))
    >>> s**2
    array([[45.,  5.]])
    """
    n = a.shape[-1]
    v, rounds = eye_like(xp, a, n, n), [Pairs(xp, pairs, a) for pairs in round_robin(n)]
    # A column that depends on the others shrinks until it holds only rounding errors, which may
    # never become orthogonal to the rest. They need not, once below eps times its starting length.
    noise = (epsilon(xp, a) / 16) ** 2 * column_sums(xp, squared(xp, a))

    for sweeps in itertools.count(1):
        a, v, converged = sweep(xp, a, v, rounds, noise)
        if is_finished(xp, converged, sweeps, blind=enough_sweeps(n), most=100):
            break

    values = length(xp, a, -2)
    order = xp.argsort(-values, axis=-1, stable=True)
    a, values, v = (take_columns(xp, x, order) for x in (a, values, v))
    return a, values, v, converged
