"""The matrix exponential, by scaling and squaring.

Taylor's series I + A + A²/2! + … always converges. But for a large A its terms first grow huge, and
then cancel, which leaves only their rounding errors. So A is divided by 2ˢ until the terms fall
from the start, and the result is squared s times: exp(A) = exp(A / 2ˢ)^(2ˢ).
"""

import math

from .._cells import Array, Namespace, identity, nan_where
from .._iteration import is_finished
from .._power_norms import log2_power_norms
from .._scaling import ldexp, max_exponent
from .._vectors import is_single, product


def count_squarings(xp: Namespace, a: Array) -> Array:
    """The least s ≥ 0 that gives |A / 2ˢ|⁴ and |A / 2ˢ|⁵ 1-norms below 1, as (..., 1, 1).

    |A| holds the moduli of the entries. Every power from the 12th on is a product of 4th and 5th
    powers, so this bounds all the terms that the polynomial leaves out. Asking for ‖A / 2ˢ‖ < 1
    would do so too, but for a cell such as [[1, 10⁹], [0, 1]] with far more squarings.
    """
    *_, fourth, fifth = log2_power_norms(xp, a, 5)
    squarings = xp.ceil(xp.maximum(fourth / 4, fifth / 5))
    return xp.where(squarings > 0, squarings, 0.0)


def taylor_expm1(xp: Namespace, a: Array) -> Array:
    """exp(A) - I = A + A²/2! + A³/3! + …, to a degree d for which 1 / (d + 1)! is below eps.

    Paterson and Stockmeyer's scheme takes the terms in groups of four, B₀ + A⁴·(B₁ + A⁴·(B₂ + …)),
    where each B is a sum of multiples of I, A, A² and A³. Degree 20 then takes 7 products, not 19.
    """
    degree = 12 if is_single(xp, a) else 20
    square = product(xp, a, a)
    powers = [identity(xp, a), a, square, product(xp, square, a)]
    fourth = product(xp, square, square)
    total = fourth * (1 / math.factorial(degree))
    for first in range(degree - 4, -1, -4):
        for k in reversed(range(max(first, 1), first + 4)):  # The term for k = 0 is left out.
            total = total + powers[k - first] * (1 / math.factorial(k))
        if first > 0:
            total = product(xp, fourth, total)
    return total


def square_repeatedly(xp: Namespace, rest: Array, squarings: Array) -> Array:
    """(I + rest)^(2**squarings). A cell that the loop does not finish gives NaN.

    A slow mode beside a fast one has a diagonal entry of 1 + tiny. Stored as one number, it would
    lose the tiny part's digits, and each squaring would double that error. So the matrix is kept
    as D + rest, where the diagonal D holds the 1s, and (D + rest)² = D + (D·rest + rest·D + rest²).
    An entry that decays would cancel against its 1 instead, so below 1/2 it takes the 1 in.
    """
    ones, count = identity(xp, rest), 0
    while not is_finished(xp, squarings <= count, count, blind=48, most=2 * max_exponent(xp, rest)):
        decayed = xp.where(xp.abs(ones + rest) < 0.5, ones, 0.0)
        ones, rest = ones - decayed, rest + decayed
        d = xp.sum(ones, axis=-1, keepdims=True)  # The diagonal of D, as a column.
        square = rest * (d + d.mT) + product(xp, rest, rest)
        rest, count = xp.where(squarings > count, square, rest), count + 1
    return nan_where(xp, squarings > count, ones + rest)


def scale_and_square(xp: Namespace, a: Array, squarings: Array) -> Array:
    """exp(A), with at least as many `squarings` as `count_squarings` asks for.

    >>> a = np.array([[0.0, -np.pi], [np.pi, 0.0]])  # Half a turn.
    >>> scale_and_square(np, a, count_squarings(np, a)).round(12) + 0.0
    array([[-1.,  0.],
           [ 0., -1.]])
    """
    return square_repeatedly(xp, taylor_expm1(xp, ldexp(xp, a, -squarings)), squarings)
