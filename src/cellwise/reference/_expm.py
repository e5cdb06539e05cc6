"""The exponential, by scaling and squaring a Taylor polynomial.

The scaling comes from the norms of powers, as in Al-Mohy and Higham (2009): the 1-norm alone
over-scales a badly scaled cell. A stiff cell needs many squarings all the same, and each would
double the error of a slow mode, whose diagonal entry is 1 plus very little. So that 1 is kept apart
until the entry has decayed.
"""

import math

from ._cells import Array, Namespace, finite_cells, identity, nan_where
from ._iteration import is_finished
from ._scaling import ldexp, max_exponent
from ._vectors import epsilon, product, top_exponent

# Where values cannot be read, every cell is offered this many squarings.
BLIND_SQUARINGS = 48


def _count_squarings(xp: Namespace, a: Array) -> Array:
    """The least s for which the 4th and 5th powers of |a| / 2**s have 1-norms below 1.

    That bounds all powers from the 12th on, and their rounding errors too.
    """
    room = a.shape[-1].bit_length() + 3
    sizes = xp.abs(a / 2)
    row = xp.ones_like(sizes[..., :1, :])
    scale = squarings = xp.zeros_like(row[..., :1])  # The column sums are row · 2**scale.
    for power in range(1, 6):
        row = xp.sum(row.mT * 2.0**-room * sizes, axis=-2, keepdims=True)
        row = row + float(xp.finfo(row.dtype).smallest_normal)  # What underflowed is no larger.
        top = top_exponent(xp, row, -1)
        row, scale = ldexp(xp, row, -top), scale + top + (room + 1)
        if power >= 4:
            squarings = xp.maximum(squarings, xp.ceil((scale + 1) / power))
    return squarings


def _taylor_expm1(xp: Namespace, a: Array) -> Array:
    """exp(a) - I, by Paterson and Stockmeyer's scheme: Horner's rule in a⁴."""
    degree = 12 if epsilon(xp, a) > 1e-10 else 20
    square = product(xp, a, a)
    powers = [identity(xp, a), a, square, product(xp, square, a)]
    fourth = product(xp, square, square)
    total = fourth * (1 / math.factorial(degree))
    for first in range(degree - 4, -1, -4):
        for k in reversed(range(max(first, 1), first + 4)):
            total = total + powers[k - first] * (1 / math.factorial(k))
        if first > 0:
            total = product(xp, fourth, total)
    return total


def expm(xp: Namespace, a: Array) -> tuple[Array]:
    if a.shape[-1] == 0:
        return (a + 0.0,)
    finite = finite_cells(xp, a)[..., None, None]
    a = xp.where(finite, a, 0.0)
    squarings = _count_squarings(xp, a)
    # The exponential is ones + rest, where `ones` is diagonal and holds 1 or 0.
    ones, rest = identity(xp, a), _taylor_expm1(xp, ldexp(xp, a, -squarings))
    count, most = 0, 2 * max_exponent(xp, a)
    while not is_finished(xp, squarings <= count, count, blind=BLIND_SQUARINGS, most=most):
        decayed = xp.where(xp.abs(ones + rest) < 0.5, ones, 0.0)
        ones, rest = ones - decayed, rest + decayed
        held = xp.sum(ones, axis=-1, keepdims=True)
        square = rest * (held + held.mT) + product(xp, rest, rest)
        rest, count = xp.where(squarings > count, square, rest), count + 1
    return (nan_where(xp, ~finite | (squarings > count), ones + rest),)
