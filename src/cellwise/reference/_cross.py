"""The cross product."""

from ._cells import Array, Namespace
from ._scaling import max_exponent


def plain_cross(xp: Namespace, a: Array, b: Array) -> Array:
    pairs = ((1, 2), (2, 0), (0, 1))
    return xp.stack([a[..., j] * b[..., k] - b[..., j] * a[..., k] for j, k in pairs], axis=-1)


def cross(xp: Namespace, a: Array, b: Array) -> tuple[Array]:
    """The products may overflow although their difference does not; at a smaller scale neither."""
    unit = 2.0 ** (max_exponent(xp, a) // 2 + 3)
    plain, small = plain_cross(xp, a, b), plain_cross(xp, a * (1 / unit), b * (1 / unit))
    overflowed = ~xp.isfinite(plain) & xp.isfinite(small)
    # The second factor is an array, or a compiler might fold the two into an infinite one.
    return (xp.where(overflowed, small * unit * xp.where(overflowed, unit, small * 0), plain),)
