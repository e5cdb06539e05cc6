"""Eigenvectors, square roots and Sylvester's equation, for upper triangular matrices.

The Schur form reduces each general problem to one of these. Written out entry by entry, each
equation has just one unknown, if the entries are taken in the right order.
"""

from .._cells import Array, Namespace, diagonal, indices
from .._diagonals import diagonal_of_product, lines, with_diagonal
from .._small_divisors import at_least, quotient_unless_noise
from .._vectors import eye_like, last_place, length, product


def triangle_eigenvectors(xp: Namespace, t: Array) -> Array:
    """The upper triangle X with T·X = X·diag(λ) and unit columns, where λ is T's diagonal.

    Column j starts as the unit vector eⱼ. Row i of T·x = λⱼ·x then gives, from the bottom up,

        x[i] = Σ T[i, k]·x[k] / (λⱼ - λᵢ),  summed over k > i.

    >>> triangle_eigenvectors(np, np.array([[1.0, 3.0], [0.0, 5.0]]))
    array([[1. , 0.6],
           [0. , 0.8]])
    """
    n, (row, column) = t.shape[-1], indices(xp, t)
    x, values, rounding = eye_like(xp, t, n, n), diagonal(xp, t)[..., None, :], last_place(xp, t)
    for i in reversed(range(n - 1)):
        gaps = at_least(xp, values - values[..., i : i + 1], rounding)
        x = xp.where((row == i) & (column > i), product(xp, t[..., i : i + 1, :], x) / gaps, x)
        x = x / length(xp, x, -2)  # At every step, since tiny gaps would soon make x overflow.
    return x


def triangle_root(xp: Namespace, t: Array, roots: Array, noise: Array | float = -1.0) -> Array:
    """The upper triangle U with U·U = T, given its diagonal: Björck and Hammarling's recurrence.

    `roots` are square roots of T's diagonal. Entry (i, j) of U·U = T gives

        U[i, j] = (T[i, j] - Σ U[i, k]·U[k, j]) / (U[i, i] + U[j, j]),  summed over i < k < j.

    The sum needs only entries nearer to the diagonal, so U is filled in one superdiagonal at a
    time. Where there is no root, U holds NaN or inf. `noise` is for singular cells: see
    `quotient_unless_noise`.

    >>> triangle_root(np, np.array([[4.0, 5.0], [0.0, 9.0]]), np.array([2.0, 3.0]))
    array([[2., 1.],
           [0., 3.]])
    """
    u = with_diagonal(xp, xp.zeros_like(t), 0, roots)
    for offset in range(1, t.shape[-1]):
        i, j = lines(t.shape, offset)
        known = diagonal_of_product(xp, u, u, i, j)  # The unknown entries of U are still zero.
        rest, divisor = diagonal(xp, t[..., i, j]) - known, roots[..., i] + roots[..., j]
        u = with_diagonal(xp, u, offset, quotient_unless_noise(xp, rest, divisor, noise))
    return u


def triangle_sylvester(xp: Namespace, a: Array, b: Array, q: Array) -> Array:
    """The X with A·X + X·B = Q, for upper triangles A and B: Bartels and Stewart's substitution.

    Entry (i, j) of the equation gives

        X[i, j] = (Q[i, j] - Σ A[i, k]·X[k, j] - Σ X[i, l]·B[l, j]) / (A[i, i] + B[j, j]),

    summed over k > i and l < j. That needs only the entries below and to the left, so X is filled
    in one diagonal at a time, from the bottom left corner.

    >>> a, b = np.array([[1.0, 2.0], [0.0, 3.0]]), np.array([[1.0]])
    >>> triangle_sylvester(np, a, b, np.array([[6.0], [8.0]]))
    array([[1.],
           [2.]])
    """
    x, (m, n) = xp.zeros_like(q), q.shape[-2:]
    of_a, of_b = diagonal(xp, a), diagonal(xp, b)
    for offset in range(1 - m, n):
        i, j = lines(q.shape, offset)
        known = diagonal_of_product(xp, a, x, i, j) + diagonal_of_product(xp, x, b, i, j)
        rest, divisor = diagonal(xp, q[..., i, j]) - known, of_a[..., i] + of_b[..., j]
        x = with_diagonal(xp, x, offset, rest / divisor)
    return x
