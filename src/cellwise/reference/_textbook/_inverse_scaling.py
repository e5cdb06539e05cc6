"""The logarithm of an upper triangular matrix, by inverse scaling and squaring.

A series gives log T only near the identity. But each square root halves the logarithm, and so
brings T nearer to it: log T = 2ᵏ·log(T^(1/2ᵏ)).
"""

import itertools

from .._cells import Array, Namespace, diagonal, identity, nan_where, real
from .._diagonals import with_diagonal
from .._iteration import is_finished
from .._scaling import ldexp, max_exponent
from .._vectors import is_single, product
from ._substitution import back_substitute
from ._triangular_recurrences import triangle_root

SERIES_RADIUS = 0.2


def log1p_series(xp: Namespace, y: Array) -> Array:
    """log(I + Y) for a triangle Y, accurate to rounding if its 1-norm is at most `SERIES_RADIUS`.

    With S = (2·I + Y)⁻¹·Y, it is 2·atanh(S) = 2·(S + S³/3 + S⁵/5 + …). Since ‖S‖ ≤ 1/9, each term
    gains nearly two digits, where one of Y - Y²/2 + Y³/3 - … would gain less than one.
    """
    eye = identity(xp, y)
    s = back_substitute(xp, 2 * eye + y, y)
    square, series = product(xp, s, s), xp.zeros_like(y)
    for k in reversed(range(4 if is_single(xp, y) else 9)):  # Horner's rule in S².
        series = product(xp, square, series) + eye * (2 / (2 * k + 1))
    return product(xp, s, series)


def is_beyond_series(xp: Namespace, y: Array) -> Array:
    """The cells whose 1-norm, the largest sum down a column, is too large; as (..., 1, 1)."""
    return xp.any(xp.sum(xp.abs(y), axis=-2) > SERIES_RADIUS, axis=-1)[..., None, None]


def triangle_logarithm(xp: Namespace, t: Array, roots: Array) -> Array:
    """log T. `roots` are square roots of T's diagonal, and so choose the branch.

    The series needs Y = T - I. Subtracting 1 from a diagonal that the roots have brought near 1
    would cancel a bit for each root. So Y's diagonal is carried along by a formula in which nothing
    cancels: √λ - 1 = (λ - 1) / (√λ + 1). A cell that the loop does not finish gives NaN.

    >>> triangle_logarithm(np, np.array([[1.0, 3.0], [0.0, 1.0]]), np.ones(2))
    array([[0., 3.],
           [0., 0.]])
    """
    excess = diagonal(xp, t) - 1
    k = xp.zeros_like(real(xp, t[..., :1, :1]))  # Each cell takes only the roots that it needs.
    for steps in itertools.count():
        y = with_diagonal(xp, t, 0, excess)
        far = is_beyond_series(xp, y)
        if is_finished(xp, ~far, steps, blind=12, most=2 * max_exponent(xp, t)):
            break
        t, k = xp.where(far, triangle_root(xp, t, roots), t), xp.where(far, k + 1, k)
        excess = xp.where(far[..., 0], excess / (roots + 1), excess)
        roots = xp.sqrt(diagonal(xp, t))
    return nan_where(xp, far, ldexp(xp, log1p_series(xp, y), k))
