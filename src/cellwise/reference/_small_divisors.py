"""Guards for the triangular recurrences, whose divisors vanish where eigenvalues meet."""

from ._cells import Array, Namespace
from ._vectors import squared


def at_least(xp: Namespace, gaps: Array, rounding: Array) -> Array:
    """The gaps between eigenvalues, with `rounding` in place of those that are smaller.

    That moves an eigenvalue by about its own error, so the vector still has a small residual.
    """
    return xp.where(xp.abs(gaps) < rounding, xp.astype(rounding, gaps.dtype), gaps)


def quotient_unless_noise(
    xp: Namespace, entry: Array, divisor: Array, noise: Array | float
) -> Array:
    """entry / divisor; but 0 if |divisor|² ≤ |entry| ≤ noise. A negative `noise` turns that off.

    The divisor is a sum of two square roots of eigenvalues. If both values are zero but for
    rounding, and so is the entry, the quotient is 0 / 0 in disguise. Any number would solve the
    equation, and 0 gives the root that is a function of the matrix.
    """
    vanishes = (xp.abs(entry) <= noise) & (squared(xp, divisor) <= xp.abs(entry))
    return xp.where(vanishes, 0.0, entry / divisor)
