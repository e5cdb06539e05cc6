"""The cross product."""

from ._cells import Array, Namespace
from ._scaling import max_exponent
from ._textbook._cross_product import plain_cross


def cross(xp: Namespace, a: Array, b: Array) -> tuple[Array]:
    """Compute the cross product of each pair of 3-vectors.

        a × b = (a₁·b₂ - a₂·b₁,  a₂·b₀ - a₀·b₂,  a₀·b₁ - a₁·b₀)

    Each component errs by about eps times its two products, so the whole errs by about
    eps · ‖a‖·‖b‖. For vectors that are nearly parallel the products cancel, and that error is large
    beside the result.

    Two products may overflow although their difference does not. Such a component is taken from a
    second computation, on vectors that are scaled down by a power of two. Integers need no guard,
    and go straight to the formula.

    Examples
    --------
    >>> cw.reference.cross([1.0, 0.0, 0.0], [0.0, 1.0, 0.0])
    array([0., 0., 1.])
    >>> cw.reference.cross([1e200, 1e200, 0.0], [1e200, 1e200, 1.0])
    array([ 1.e+200, -1.e+200,  0.e+000])
    """
    unit = 2.0 ** (max_exponent(xp, a) // 2 + 3)
    plain, small = plain_cross(xp, a, b), plain_cross(xp, a * (1 / unit), b * (1 / unit))
    overflowed = ~xp.isfinite(plain) & xp.isfinite(small)
    # small · unit². The second factor is an array, or a compiler might fold the two into inf.
    restored = small * unit * xp.where(overflowed, unit, small * 0)
    return (xp.where(overflowed, restored, plain),)
