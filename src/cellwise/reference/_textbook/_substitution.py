"""Triangular systems, by substitution.

The first equation of a lower triangle has one unknown, so a division solves it. That unknown is
then substituted into all the other equations, which leaves a triangle that is smaller by one. An
upper triangle is solved in the same way, from the bottom. Each column of B takes n² operations.
"""

from .._cells import Array, Namespace
from .._parts import assign, at, column, entry, row


def forward_substitute(xp: Namespace, lower: Array, b: Array, *, unit: bool = False) -> Array:
    """Solve L·X = B, reading only the lower triangle. If `unit`, its diagonal counts as ones.

    >>> forward_substitute(np, np.array([[2.0, 0.0], [1.0, 4.0]]), np.array([[2.0], [9.0]]))
    array([[1.],
           [2.]])
    """
    for k in range(lower.shape[-1]):
        x_k = row(b, k) if unit else row(b, k) / entry(lower, k, k)  # xₖ = bₖ / lₖₖ
        b = assign(xp, b, at[k + 1 :, :], b - column(lower, k) * x_k)  # bᵢ ← bᵢ - lᵢₖ·xₖ, i > k
        b = assign(xp, b, at[k, :], x_k)  # X takes the place of B, row by row.
    return b


def back_substitute(xp: Namespace, upper: Array, b: Array) -> Array:
    """Solve U·X = B, reading only the upper triangle.

    >>> back_substitute(np, np.array([[2.0, 1.0], [0.0, 4.0]]), np.array([[4.0], [8.0]]))
    array([[1.],
           [2.]])
    """
    for k in reversed(range(upper.shape[-1])):
        x_k = row(b, k) / entry(upper, k, k)  # xₖ = bₖ / uₖₖ
        b = assign(xp, b, at[:k, :], b - column(upper, k) * x_k)  # bᵢ ← bᵢ - uᵢₖ·xₖ, i < k
        b = assign(xp, b, at[k, :], x_k)
    return b
