"""The exponential, by scaling and squaring a Taylor polynomial.

The scaling comes from the norms of powers, as in Al-Mohy and Higham (2009): the 1-norm alone
over-scales a badly scaled cell. A stiff cell needs many squarings all the same, and each would
double the error of a slow mode, whose diagonal entry is 1 plus very little. So that 1 is kept apart
until the entry has decayed.

Two kinds of cell get more. One whose small entries the scaling would lose is balanced first. And
for a nilpotent one, whose squarings would blow rounding errors up, the series is summed as it is.
"""

import math

from ._balance import balance, entry_range
from ._cells import CELL, Array, Namespace, finite_cells, identity, magnitude, nan_where
from ._iteration import is_finished, read_all
from ._scaling import ldexp, max_exponent
from ._vectors import epsilon, product, top_exponent

# Where values cannot be read, every cell is offered this many squarings.
BLIND_SQUARINGS = 48
# Fewer squarings than this do too little harm to look for the two kinds.
_MANY_SQUARINGS = 5
# Undoing a balance magnifies what long paths contribute, so it is for huge cells only, and goes
# only as far as entries of 2**_BALANCED_EXPONENT.
_BALANCED_EXPONENT, _SQUARINGS_TO_BALANCE = 8.0, 16
_MOST_POWERS = 8  # Of a cell that may be nilpotent.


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


def _square(xp: Namespace, rest: Array, squarings: Array) -> Array:
    """I + rest, to the power 2**squarings."""
    # The exponential is ones + rest, where `ones` is diagonal and holds 1 or 0.
    ones, count, most = identity(xp, rest), 0, 2 * max_exponent(xp, rest)
    while not is_finished(xp, squarings <= count, count, blind=BLIND_SQUARINGS, most=most):
        decayed = xp.where(xp.abs(ones + rest) < 0.5, ones, 0.0)
        ones, rest = ones - decayed, rest + decayed
        held = xp.sum(ones, axis=-1, keepdims=True)
        square = rest * (held + held.mT) + product(xp, rest, rest)
        rest, count = xp.where(squarings > count, square, rest), count + 1
    return nan_where(xp, squarings > count, ones + rest)


def _may_be_nilpotent(xp: Namespace, a: Array) -> Array:
    """Whether the trace of a² vanishes by cancellation."""
    terms = a * a.mT
    bound = xp.sum(magnitude(xp, terms), axis=CELL, keepdims=True)
    trace = magnitude(xp, xp.sum(terms, axis=CELL, keepdims=True))
    return trace < 4 * a.shape[-1] * epsilon(xp, a) * bound


def _finite_series(xp: Namespace, a: Array, squarings: Array, wanted: Array) -> tuple[Array, Array]:
    """Taylor's series for a · 2**squarings, and the wanted cells in which it ends.

    It ends if all entries of a power are lost in their rounding, and nothing has underflowed.
    """
    n, tiny = a.shape[-1], float(xp.finfo(a.dtype).smallest_normal)
    least, _ = entry_range(xp, a)
    power, total, ended = a, identity(xp, a) + ldexp(xp, a, squarings), xp.zeros_like(wanted)
    for k in range(2, min(n, _MOST_POWERS) + 1):
        if read_all(xp, ended | ~wanted):
            break
        wanted = wanted & (ended | (entry_range(xp, power)[0] * least >= tiny))
        rounding = n * epsilon(xp, a) * product(xp, magnitude(xp, power), magnitude(xp, a))
        power = product(xp, power, a)
        power = xp.where(magnitude(xp, power) <= rounding, 0.0, power)
        total = total + ldexp(xp, power / math.factorial(k), k * squarings)
        ended = xp.all(xp.all(power == 0, axis=-1, keepdims=True), axis=-2, keepdims=True)
    return total, wanted & ended


def expm(xp: Namespace, a: Array) -> tuple[Array]:
    if 0 in a.shape:
        return (a + 0.0,)
    finite = finite_cells(xp, a)[..., None, None]
    a = xp.where(finite, a, 0.0)
    squarings = _count_squarings(xp, a)
    least, _ = entry_range(xp, a)
    many = squarings >= _MANY_SQUARINGS
    lost = ldexp(xp, least, -squarings) < float(xp.finfo(a.dtype).smallest_normal)
    graded = lost & (squarings >= _SQUARINGS_TO_BALANCE)
    a, shifts = balance(xp, a, graded, floor=_BALANCED_EXPONENT)
    if shifts is not None:
        # With fewer, the polynomial would leave out the longest paths.
        squarings, fewest = _count_squarings(xp, a), float(a.shape[-1].bit_length() + 1)
        squarings = xp.where(graded & (squarings < fewest), fewest, squarings)

    scaled = ldexp(xp, a, -squarings)
    result = _square(xp, _taylor_expm1(xp, scaled), squarings)
    wanted = many & ~graded & _may_be_nilpotent(xp, scaled)
    if not read_all(xp, ~wanted):
        series, ended = _finite_series(xp, scaled, squarings, wanted)
        result = xp.where(ended, series, result)
    if shifts is not None:
        result = ldexp(xp, result, shifts - shifts.mT)
    return (nan_where(xp, ~finite, result),)
