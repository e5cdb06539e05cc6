"""Jacobi's method for the eigenvalues and eigenvectors of a Hermitian matrix.

1. One *rotation* J makes a 2×2 matrix diagonal. In a larger matrix, A ← Jᴴ·A·J on the rows and
   columns p and q makes the entry (p, q) zero, and keeps the eigenvalues.
2. A *sweep* does that for every pair (p, q). A later rotation fills an earlier zero in again. But
   a rotation keeps the sum of the squares of all entries, and moves 2·|A[p, q]|² of it onto the
   diagonal. So what is off the diagonal only falls, and in the end each sweep squares its size.
3. The sweeps *stop* when all that is left off the diagonal is negligible. The diagonal then holds
   the eigenvalues, and the product V of all the rotations holds the eigenvectors.
"""

import itertools
from typing import NamedTuple

from .._cells import Array, Namespace, adjoint, all_in_cell, conj, diagonal, indices, real
from .._iteration import is_finished
from .._pairs import Pairs
from .._vectors import epsilon, eye_like, smallest_normal, squared, take_columns

# 1. The rotation


class Rotation(NamedTuple):
    """The unitary matrix J = [[c, s], [-s̄, c]]. For real numbers, c = cos θ and s = sin θ."""

    c: Array
    s: Array
    shift: Array
    """What J moves along the diagonal that it was made for: α loses it, and β gains it."""


def rotation(xp: Namespace, alpha: Array, beta: Array, gamma: Array, skip: Array) -> Rotation:
    """The J for which Jᴴ·[[α, γ], [γ̄, β]]·J is diagonal; or, where `skip` is true, the identity.

    With t = s / c and δ = (β - α) / 2, the corner of that product is c²·(γ - 2·δ·t - γ̄·t²). It is
    zero for t = γ / (δ ± √(δ² + |γ|²)). Taking the sign of δ, nothing cancels in the sum, and
    |t| ≤ 1: this is the smaller of the two angles, which disturbs the other entries least. The
    diagonal of the product is then (α - t·γ̄, β + t·γ̄), and t·γ̄ is real.
    """
    delta = (beta - alpha) / 2
    root = xp.sqrt(xp.where(skip, 1.0, delta * delta + squared(xp, gamma)))
    t = xp.where(skip, 0.0, gamma / (delta + xp.copysign(root, delta)))
    c = 1 / xp.sqrt(1 + squared(xp, t))
    return Rotation(c, s=t * c, shift=real(xp, t * conj(xp, gamma)))


def rotate(xp: Namespace, x: Array, y: Array, j: Rotation) -> tuple[Array, Array]:
    """The two columns of [x, y]·J."""
    return j.c * x - conj(xp, j.s) * y, j.s * x + j.c * y


def rotate_columns(xp: Namespace, a: Array, pair: Pairs, j: Rotation) -> Array:
    """A·J, which mixes the columns p and q and leaves the others."""
    return pair.with_columns(a, *rotate(xp, *pair.columns(a), j))


# 2. The sweep


def round_robin(n: int) -> list[list[tuple[int, int]]]:
    """Every pair p < q of n indices once, in rounds within which no index comes twice.

    The rotations of one round do not disturb each other's 2×2 blocks, so array code can do them
    all at once. As in a tournament, the players sit face to face, and after each round all but
    the first move on by one seat. If n is odd, whoever faces the empty seat, n, has a rest.

    >>> round_robin(4)
    [[(0, 3), (1, 2)], [(0, 1), (2, 3)], [(0, 2), (1, 3)]]
    """
    seats, rounds = list(range(n + n % 2)), []
    for _ in range(len(seats) - 1 if n > 1 else 0):
        facing = zip(seats[: len(seats) // 2], reversed(seats), strict=False)
        rounds.append([(min(p, q), max(p, q)) for p, q in facing if n not in (p, q)])
        seats = [seats[0], *seats[2:], seats[1]]
    return rounds


def sweep(
    xp: Namespace, values: Array, off: Array, v: Array, rounds: list[Pairs]
) -> tuple[Array, Array, Array]:
    """Rotate every pair once: A ← Jᴴ·A·J and V ← V·J, where A = diag(values) + off.

    The diagonal is kept apart, as a row, because the rotation's own formula gives its new entries
    with less rounding than the products would. For the same reason the entry (p, q) is set to zero.
    `pair` stands for all the pairs of one round. Read ``pair.columns(a)`` as ``a[:, p], a[:, q]``,
    and ``pair.entry(a)`` as ``a[p, q]``.

    Each sweep at least doubles the digits, once the entries off the diagonal are small:

    >>> a = np.array([[4.0, 1.0, 2.0], [1.0, 3.0, 1.0], [2.0, 1.0, 5.0]])
    >>> values, off, v = np.diag(a)[None], a - np.diag(np.diag(a)), np.eye(3)
    >>> rounds = [Pairs(np, pairs, a) for pairs in round_robin(3)]
    >>> for _ in range(3):
    ...     values, off, v = sweep(np, values, off, v, rounds)
    ...     print(values.round(7), f"{np.linalg.norm(off):.0e}")
    [[2.391596  2.5682373 7.0401668]] 3e-01
    [[2.3079785 2.6431065 7.048915 ]] 5e-03
    [[2.3079785 2.6431041 7.0489173]] 4e-14
    """
    for pair in rounds:
        (alpha, beta), gamma = pair.columns(values), pair.entry(off)
        skip = is_negligible(xp, alpha, beta, gamma, epsilon(xp, off))
        j = rotation(xp, alpha, beta, gamma, skip)
        values = pair.with_columns(values, alpha - j.shift, beta + j.shift)
        off = adjoint(xp, rotate_columns(xp, off, pair, j))  # (A·J)ᴴ = Jᴴ·A, as A is Hermitian.
        off = pair.with_zero_block(rotate_columns(xp, off, pair, j))  # Jᴴ·A·J
        v = rotate_columns(xp, v, pair, j)
    return values, off, v


# 3. The stopping rule


def is_negligible(
    xp: Namespace, alpha: Array, beta: Array, gamma: Array, tolerance: float
) -> Array:
    """Whether |γ| ≤ tolerance·√|α·β|, or γ is so small that its square underflows.

    γ is measured against its own two diagonal entries, and not against the whole matrix. So a
    small eigenvalue is worked on until it is as accurate, for its size, as a large one.
    """
    return squared(xp, gamma) <= tolerance**2 * xp.abs(alpha * beta) + smallest_normal(xp, gamma)


def is_diagonal(xp: Namespace, values: Array, off: Array) -> Array:
    """The cells in which every entry off the diagonal is negligible."""
    return all_in_cell(xp, is_negligible(xp, values.mT, values, off, epsilon(xp, off)))


def enough_sweeps(n: int) -> int:
    """How many sweeps to make under a tracer, which cannot test for the end: a rule of thumb."""
    return 1 + 3 * (n - 1).bit_length() + n // 2


def jacobi_eigh(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    """A = V·diag(λ)·Vᴴ. Returns the ascending λ as a row (..., 1, n), V, and which cells converged.

    >>> values, v, _ = jacobi_eigh(np, np.array([[2.0, 1.0], [1.0, 2.0]]))
    >>> values
    array([[1., 3.]])
    >>> v.round(3)
    array([[ 0.707,  0.707],
           [-0.707,  0.707]])
    """
    n, (row, column) = a.shape[-1], indices(xp, a)
    values, off = real(xp, diagonal(xp, a))[..., None, :], xp.where(row == column, 0.0, a)
    v, rounds = eye_like(xp, a, n, n), [Pairs(xp, pairs, a) for pairs in round_robin(n)]

    for sweeps in itertools.count():
        converged = is_diagonal(xp, values, off)
        if is_finished(xp, converged, sweeps, blind=enough_sweeps(n), most=100):
            break
        values, off, v = sweep(xp, values, off, v, rounds)

    order = xp.argsort(values, axis=-1, stable=True)
    return take_columns(xp, values, order), take_columns(xp, v, order), converged
