"""Numbers of any precision, with IEEE's special values.

mpmath has no negative zero, and raises where IEEE gives inf. So a real number here is an `mpf` if
it is finite and not zero, and else a Python float. A `Complex` is two of them.

The last eighth of the working precision counts as noise. A sum that cancels down to there is zero,
so that 3 * (1 / 3) equals 1 at every precision, and a pivot that should vanish does.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import mpmath
import numpy as np

from ..._model._dtypes import COMPLEX, FLOATING

mp = mpmath.MPContext()
"""A context of our own, since the precision of ``mpmath.mp`` is the user's."""
mpf, mpc = mp.mpf, mp.mpc
_lock = threading.RLock()

Real = Any
_HUGE, _TINY = 1e300, 1e-300


class Complex:
    __slots__ = ("imag", "real")

    def __init__(self, real: Real, imag: Real) -> None:
        self.real, self.imag = real, imag


class _Absent(float):
    """A zero of a derivative that stands for no term at all. Its product even with inf is zero."""

    def __neg__(self) -> float:
        return self

    def __add__(self, other: float) -> float:
        return other

    __abs__, __radd__ = __neg__, __add__


NO_TERM = _Absent()


class Gaps:
    """How far, in bits, a term has been below the one that it was added to.

    That many more bits keep the term, which matters if the larger one cancels later.

    A term more than `MOST` bits below is lost at every precision that is tried, so all would agree
    on a wrong answer for log(1 + exp(-1e6) - 1). If an evaluation `has_lost` one, a further one
    therefore `exaggerates` it, to just above the noise. That must change no result.
    """

    MOST, ABOVE_NOISE = 2**14, 128
    widest, has_lost, exaggerates = 0, False, False

    def note(self, bits: int) -> None:
        if self.widest < bits <= self.MOST:
            self.widest = bits

    def term(self, x: Any, bits: int) -> Any:
        """What to add for an x that is so many bits below the other term."""
        self.note(bits)
        if bits <= max(self.MOST, trusted_bits()):
            return x
        self.has_lost = True
        if not self.exaggerates:
            return x
        # The substitute rises with x, so that two lost terms stay different and in their order.
        level = exponent(x) + bits - trusted_bits() + self.ABOVE_NOISE
        with mp.workprec(self.ABOVE_NOISE):
            depth = bits - 2 * abs(mp.ldexp(x, -exponent(x)))
            return mp.ldexp(mp.sign(x) / mp.log(depth), level)


gaps = Gaps()


@contextmanager
def precision(bits: int, exaggerates: bool = False) -> Iterator[Gaps]:
    """For one thread at a time. Gives the gaps that are met in the block."""
    with _lock, mp.workprec(bits), np.errstate(all="ignore"):
        gaps.widest, gaps.has_lost, gaps.exaggerates = 0, False, exaggerates
        yield gaps


def trusted_bits() -> int:
    bits: int = mp.prec
    return bits - bits // 8


def noise() -> Any:
    """A relative difference that is no more than this counts as none."""
    return mp.ldexp(1, -trusted_bits())


def exponent(x: Any) -> int:
    """Of an `mpf` that is not zero: the least e with |x| < 2**e."""
    return x._mpf_[2] + x._mpf_[3]  # type: ignore[no-any-return]


def is_finite(x: Any) -> bool:
    if type(x) is Complex:
        return is_finite(x.real) and is_finite(x.imag)
    return type(x) is mpf or x == 0


def is_nan(x: Real) -> bool:
    return type(x) is not mpf and x != x


def is_negative(x: Real) -> bool:
    """Its sign bit."""
    return bool(x._mpf_[0]) if type(x) is mpf else math.copysign(1, x) < 0


def from_double(x: float) -> Real:
    return mpf(x) if x and math.isfinite(x) else float(x)


def from_mpmath(x: Any) -> Real:
    """An `mpf` of any value, or a Python number."""
    if type(x) is not mpf:
        return from_double(x)
    return x if x._mpf_[1] else float(x)


def to_mpmath(x: Any) -> Any:
    if type(x) is Complex:
        return mpc(x.real, x.imag)
    return x if type(x) is mpf else mpf(x)


def to_double(x: Real) -> float:
    """Rounded once. mpmath's own conversion rounds a subnormal number twice."""
    if type(x) is not mpf:
        return float(x)
    # Without the noise, a number that is halfway between two doubles is seen to be so.
    sign, digits, shift, length = mp.fadd(x, 0, prec=trusted_bits())._mpf_
    try:
        if not -1100 < shift + length < 1100:
            size = math.inf if shift + length > 0 else 0.0
        else:  # Python rounds a quotient of integers correctly.
            size = (int(digits) << max(shift, 0)) / (1 << max(-shift, 0))
    except OverflowError:
        size = math.inf
    return -size if sign else size


def stand_in(x: Real) -> np.float64:
    """A double of the same sign and class, from which NumPy can tell a special result."""
    if type(x) is not mpf:
        return np.float64(x)
    size = min(max(abs(to_double(x)), _TINY), _HUGE)
    if size == 1 and (excess := add(abs(x), -mp.one)):
        size = math.nextafter(1, 2 * (excess > 0))
    return np.float64(-size if x < 0 else size)


def as_numpy_would(function: Callable[..., Any], *args: Real) -> Real:
    return from_double(float(function(*map(stand_in, args))))


def _sign(x: Real) -> float:
    """Enough of a factor to decide a product that is special."""
    return x if type(x) is not mpf else -1.0 if x._mpf_[0] else 1.0


def add(a: Real, b: Real) -> Real:
    if type(a) is mpf and type(b) is mpf:
        if (size := exponent(a)) < (other := exponent(b)):
            a, b, size, other = b, a, other, size
        total = a + (b if size - other <= gaps.widest else gaps.term(b, size - other))
        return total if total and exponent(total) > size - trusted_bits() else 0.0
    if type(a) is mpf or type(b) is mpf:
        regular, special = (a, b) if type(a) is mpf else (b, a)
        return special or regular
    return a + b


def subtract(a: Real, b: Real) -> Real:
    return add(a, -b)


def multiply(a: Real, b: Real) -> Real:
    if type(a) is mpf and type(b) is mpf:
        return a * b
    return NO_TERM if a is NO_TERM or b is NO_TERM else _sign(a) * _sign(b)


def divide(a: Real, b: Real) -> Real:
    if type(a) is mpf and type(b) is mpf:
        return a / b
    return a if a is NO_TERM else float(np.float64(_sign(a)) / _sign(b))


def compare(a: Real, b: Real) -> float:
    """Has the sign of a - b, and is NaN if they have no order."""
    if type(a) is not mpf and type(b) is not mpf and a == b:
        return 0.0
    return _sign(subtract(a, b))


def each(function: Callable[..., Any], *arrays: Any) -> np.ndarray:
    """An object array of the function's values. The arrays broadcast."""
    spread = np.broadcast(*arrays)
    values = (
        (function(*own) for own in spread)
        if len(arrays) > 1
        else map(function, np.asarray(arrays[0]).flat)
    )
    return np.fromiter(values, object, spread.size).reshape(spread.shape)


def from_numpy(x: np.ndarray, dtype: str) -> np.ndarray:
    """The same values, as a node of this dtype holds them. Integers and bools stay NumPy's."""
    if dtype not in FLOATING:
        return np.array(x, dtype, order="C")
    if x.dtype.kind not in "biu":
        x = x.astype("complex128" if x.dtype.kind == "c" else "float64")
    if dtype in COMPLEX:
        return each(lambda z: Complex(from_double(z.real), from_double(z.imag)), x.astype(object))
    return each(from_double, x.astype(object))


def to_numpy(x: np.ndarray, dtype: str) -> np.ndarray:
    """Rounded to float64 or complex128."""
    if dtype in COMPLEX:
        return each(lambda z: complex(to_double(z.real), to_double(z.imag)), x).astype(complex)
    return each(to_double, x).astype(float) if dtype in FLOATING else x
