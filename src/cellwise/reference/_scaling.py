"""Exact scaling by powers of two.

Multiplying by a power of two changes only a number's exponent, so it adds no rounding error. The
definitions use it to move a problem to where nothing overflows or underflows, and to move the
answer back. Exponents are whole numbers, held in a real floating dtype.
"""

import math

from ._cells import Array, Namespace, any_in_cell, magnitude

# Below the exponent of every number, even after two other exponents are subtracted.
EXPONENT_OF_ZERO = -16384.0

# Equilibrated entries stay this many bits below 1, so that no sum overflows before its result.
_HEADROOM = 8


def max_exponent(xp: Namespace, x: Array) -> int:
    """The e of the largest power 2**e in the dtype of x: 127 for float32, and 1023 for float64."""
    return math.frexp(float(xp.finfo(x.dtype).max))[1] - 1


def exponent(xp: Namespace, x: Array) -> Array:
    """⌊log₂ |x|⌋ to within 1, for a finite x. For 0 it is `EXPONENT_OF_ZERO`."""
    size = magnitude(xp, x)
    zero = size == 0
    return xp.where(zero, EXPONENT_OF_ZERO, xp.floor(xp.log2(xp.where(zero, 1.0, size))))


def or_zero(xp: Namespace, e: Array) -> Array:
    """The exponent e, but 0 where it is that of zeros, which no scaling would change."""
    return xp.where(e > EXPONENT_OF_ZERO / 2, e, 0.0)


def ldexp(xp: Namespace, x: Array, e: Array) -> Array:
    """x · 2**e, which is exact unless the result overflows or is subnormal.

    2**e itself may be out of range, so it is applied as three factors. Those reach from the
    smallest subnormal number to overflow.
    """
    step = float(max_exponent(xp, x) - 1)

    def clamp(v: Array) -> Array:
        """The nearest exponent whose power of two is a normal number."""
        return xp.where(v > step, step, xp.where(v < -step, -step, v))

    third = clamp(e)
    second = clamp(e - third)
    first = clamp(e - third - second)
    return x * 2.0**first * 2.0**second * 2.0**third


def is_extreme(xp: Namespace, a: Array) -> Array:
    """The cells with an entry so large or small that a product of a few might leave the range."""
    return any_in_cell(xp, xp.abs(or_zero(xp, exponent(xp, a))) > max_exponent(xp, a) // 4 - 1)


def equilibrate(
    xp: Namespace, a: Array, extreme: Array, *, columns_too: bool = True
) -> tuple[Array, Array, Array]:
    """Give the rows of each `extreme` cell, and then its columns, the same largest entry.

    Returns the scaled cells and the exponents, with a = 2**rows · scaled · 2**columns. No entry
    grows past the largest of its row, so a small backward error stays small in norm.
    """
    e, extreme = exponent(xp, a), extreme[..., None, None]

    def choose(e: Array, axis: int) -> Array:
        """The exponent to divide each row or column by. It is 0 in a cell that is not extreme."""
        return xp.where(extreme, or_zero(xp, xp.max(e, axis=axis, keepdims=True) + _HEADROOM), 0.0)

    rows = choose(e, -1)
    columns = choose(e - rows, -2) if columns_too else xp.zeros_like(rows.mT)
    return ldexp(xp, a, -(rows + columns)), rows, columns


def is_zero_pivot(xp: Namespace, pivot: Array) -> Array:
    """Whether a pivot is zero or subnormal.

    In an equilibrated cell, to call a subnormal pivot zero is a change far below rounding.
    """
    return magnitude(xp, pivot) < float(xp.finfo(pivot.dtype).smallest_normal)
