"""Exact scaling by powers of two. Exponents are whole numbers in a real floating dtype."""

import math

from ._cells import CELL, Array, Namespace, magnitude

# Below the exponent of every number, even after two other exponents are subtracted.
EXPONENT_OF_ZERO = -16384.0

# Equilibrated entries stay this many bits below 1, so that no sum overflows before its result.
_HEADROOM = 8


def max_exponent(xp: Namespace, x: Array) -> int:
    return math.frexp(float(xp.finfo(x.dtype).max))[1] - 1


def exponent(xp: Namespace, x: Array) -> Array:
    """About log2 |x|, for a finite x."""
    size = magnitude(xp, x)
    zero = size == 0
    return xp.where(zero, EXPONENT_OF_ZERO, xp.floor(xp.log2(xp.where(zero, 1.0, size))))


def or_zero(xp: Namespace, e: Array) -> Array:
    """The exponent by which to scale: 0 where it came from zeros alone."""
    return xp.where(e > EXPONENT_OF_ZERO / 2, e, 0.0)


def ldexp(xp: Namespace, x: Array, e: Array) -> Array:
    """x · 2**e. Three factors reach from the smallest subnormal to overflow."""
    step = float(max_exponent(xp, x) - 1)

    def clamp(v: Array) -> Array:
        return xp.where(v > step, step, xp.where(v < -step, -step, v))

    third = clamp(e)
    second = clamp(e - third)
    first = clamp(e - third - second)
    return x * 2.0**first * 2.0**second * 2.0**third


def is_extreme(xp: Namespace, a: Array) -> Array:
    """The cells with an entry so large or small that a product of a few might leave the range."""
    return xp.any(xp.abs(or_zero(xp, exponent(xp, a))) > max_exponent(xp, a) // 4 - 1, axis=CELL)


def equilibrate(
    xp: Namespace, a: Array, extreme: Array, *, columns_too: bool = True
) -> tuple[Array, Array, Array]:
    """Give the rows of each `extreme` cell, and then its columns, the same largest entry.

    Returns the scaled cells and the exponents, with a = 2**rows · scaled · 2**columns. No entry
    grows past the largest of its row, so a small backward error stays small in norm.
    """
    e, extreme = exponent(xp, a), extreme[..., None, None]

    def choose(e: Array, axis: int) -> Array:
        return xp.where(extreme, or_zero(xp, xp.max(e, axis=axis, keepdims=True) + _HEADROOM), 0.0)

    rows = choose(e, -1)
    columns = choose(e - rows, -2) if columns_too else xp.zeros_like(rows.mT)
    return ldexp(xp, a, -(rows + columns)), rows, columns


def is_zero_pivot(xp: Namespace, pivot: Array) -> Array:
    """After equilibration a subnormal pivot counts as zero: the change is far below rounding."""
    return magnitude(xp, pivot) < float(xp.finfo(pivot.dtype).smallest_normal)
