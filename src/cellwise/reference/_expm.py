"""The matrix exponential, and its guards for two kinds of cell that squaring serves badly."""

import math

from ._balance import balance, entry_range
from ._cells import CELL, Array, Namespace, all_in_cell, identity, magnitude, nan_where
from ._iteration import read_all
from ._scaling import ldexp
from ._textbook._scaling_and_squaring import count_squarings, scale_and_square
from ._vectors import epsilon, product, smallest_normal
from ._working_scale import zero_nonfinite

# Fewer squarings than this do a nilpotent cell too little harm to look for one.
_MANY_SQUARINGS = 5
# Undoing a balance magnifies what long paths contribute, so it is for huge cells only, and goes
# only as far as entries of 2**_BALANCED_EXPONENT.
_BALANCED_EXPONENT, _SQUARINGS_TO_BALANCE = 8.0, 16
_MOST_POWERS = 8  # The highest power that is tried of a cell that may be nilpotent.


def expm(xp: Namespace, a: Array) -> tuple[Array]:
    """Compute each matrix exponential, I + A + A²/2! + A³/3! + …, by scaling and squaring.

    exp(A) = exp(A / 2ˢ)^(2ˢ). With s large enough, Taylor's polynomial of degree 20, or 12 in
    single precision, gives exp(A / 2ˢ) to rounding, and s squarings follow.

    The series alone would lose its digits to cancellation. The squarings magnify errors too, so
    they are kept few: s comes from the norms of powers of A, as in Al-Mohy and Higham's method, and
    not from ‖A‖. And the 1 of each diagonal entry is kept apart until that entry has decayed, so a
    fast mode costs the slow ones nothing. Still the method is not backward stable for every cell,
    and for one that is far from normal the exponential is sensitive in itself.

    A cell whose small entries the division by 2ˢ would lose is balanced first. If one of the first
    8 powers of a large cell vanishes to rounding, its series ends, and is summed as it is. A cell
    with NaN or inf gives NaN, and a result that overflows holds inf or NaN.

    Examples
    --------
    >>> cw.reference.expm([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, 0.0]])
    array([[1. , 1. , 0.5],
           [0. , 1. , 1. ],
           [0. , 0. , 1. ]])
    """
    if 0 in a.shape:
        return (a + 0.0,)
    a, finite = zero_nonfinite(xp, a)
    a, squarings, graded, shifts = _balance_if_graded(xp, a, count_squarings(xp, a))
    result = scale_and_square(xp, a, squarings)
    result = _series_if_nilpotent(xp, a, squarings, ~graded, otherwise=result)
    if shifts is not None:
        result = ldexp(xp, result, shifts - shifts.mT)  # D·exp(D⁻¹·A·D)·D⁻¹
    return (nan_where(xp, ~finite, result),)


def _balance_if_graded(
    xp: Namespace, a: Array, squarings: Array
) -> tuple[Array, Array, Array, Array | None]:
    """Balance the *graded* cells: huge ones, in which an entry of A / 2**squarings would underflow.

    Returns the cells, the squarings that they now need, which were graded, and `balance`'s shifts.
    """
    least, _ = entry_range(xp, a)
    lost = ldexp(xp, least, -squarings) < smallest_normal(xp, a)
    graded = lost & (squarings >= _SQUARINGS_TO_BALANCE)
    a, shifts = balance(xp, a, graded, floor=_BALANCED_EXPONENT)
    if shifts is not None:
        # With fewer, the polynomial would leave out the longest paths between two indices.
        squarings, fewest = count_squarings(xp, a), float(a.shape[-1].bit_length() + 1)
        squarings = xp.where(graded & (squarings < fewest), fewest, squarings)
    return a, squarings, graded, shifts


def _may_be_nilpotent(xp: Namespace, a: Array) -> Array:
    """Whether the trace of A², the sum of the squared eigenvalues, vanishes by cancellation."""
    terms = a * a.mT
    bound = xp.sum(magnitude(xp, terms), axis=CELL, keepdims=True)
    trace = magnitude(xp, xp.sum(terms, axis=CELL, keepdims=True))
    return trace < 4 * a.shape[-1] * epsilon(xp, a) * bound


def _series_if_nilpotent(
    xp: Namespace, a: Array, squarings: Array, wanted: Array, otherwise: Array
) -> Array:
    """Taylor's series itself, for those of the `wanted` cells that are large and in which it ends.

    Rounding gives a nilpotent cell eigenvalues that are not zero, which squarings would blow up.
    The series ends if all entries of a power are lost in their rounding, and none has underflowed.
    The powers are taken of A / 2**squarings, so that they stay in range.
    """
    n, scaled = a.shape[-1], ldexp(xp, a, -squarings)
    wanted = wanted & (squarings >= _MANY_SQUARINGS) & _may_be_nilpotent(xp, scaled)
    if read_all(xp, ~wanted):
        return otherwise
    least, _ = entry_range(xp, scaled)
    power, total, ended = scaled, identity(xp, a) + a, xp.zeros_like(wanted)
    for k in range(2, min(n, _MOST_POWERS) + 1):
        if read_all(xp, ended | ~wanted):
            break
        wanted = wanted & (ended | (entry_range(xp, power)[0] * least >= smallest_normal(xp, a)))
        rounding = n * epsilon(xp, a) * product(xp, magnitude(xp, power), magnitude(xp, scaled))
        power = product(xp, power, scaled)
        power = xp.where(magnitude(xp, power) <= rounding, 0.0, power)
        total = total + ldexp(xp, power / math.factorial(k), k * squarings)
        ended = all_in_cell(xp, power == 0)[..., None, None]
    return xp.where(wanted & ended, total, otherwise)
