"""Functions of an eigenvalue λ = x·2**e that is known by its scaled value x.

λ can be up to n times the largest entry, and so overflow where no entry does, or be subnormal and
lose digits. Its root or logarithm is in range all the same, so these avoid forming such a λ.
"""

import math

from ._cells import Array, Namespace
from ._scaling import exponent, ldexp, max_exponent


def sqrt_of_scaled(xp: Namespace, x: Array, e: Array) -> Array:
    """√λ = √(x·2**r)·2**h, for x ≥ 0, where e = 2·h + r and r is 0 or 1."""
    half = xp.floor(e / 2)
    return ldexp(xp, xp.sqrt(ldexp(xp, x, e - 2 * half)), half)


def log_of_scaled(xp: Namespace, x: Array, e: Array) -> Array:
    """log λ = log m + k·log 2, for x > 0, where λ = m·2**k.

    m is taken between 1/√2 and √2. Then k is 0 for a λ near 1, where the two terms would cancel.
    """
    shift = exponent(xp, x * math.sqrt(2))
    return xp.log(ldexp(xp, x, -shift)) + (shift + e) * math.log(2)


def half_power_of_scaled(xp: Namespace, x: Array, e: Array, p: Array) -> Array:
    """λ^(p/2), for x ≥ 0. From a λ at the edge of overflow, 2¹⁶ is split off and raised apart."""
    huge = exponent(xp, x) + e >= max_exponent(xp, x)
    apart = xp.where(huge, 16.0, xp.zeros_like(x))
    return ldexp(xp, x, e - apart) ** (p / 2) * 2.0 ** (apart * p / 2)
