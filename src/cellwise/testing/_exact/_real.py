"""The elementwise functions of real numbers. NumPy decides only which results are special."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ._numbers import (
    Real,
    add,
    as_numpy_would,
    compare,
    divide,
    exponent,
    from_double,
    from_mpmath,
    gaps,
    is_finite,
    is_nan,
    is_negative,
    mp,
    mpf,
    multiply,
    stand_in,
    subtract,
    to_mpmath,
    trusted_bits,
)

_MOST_EXPONENT = 4096
"""A larger argument counts as infinite in `exp`, `sin` and their kin. Reducing it would take as
many bits as it has before its point, which for exp(1e9) is more than a billion."""


def bounded(x: Real) -> Real:
    is_huge = type(x) is mpf and exponent(x) > _MOST_EXPONENT
    return math.copysign(math.inf, stand_in(x)) if is_huge else x


def _snapped(x: Real, unit: Any = 1) -> Real:
    """The nearest multiple of the unit, if only noise parts it from that."""
    if type(x) is not mpf:
        return x
    nearest = from_mpmath(mp.nint(x / unit) * unit)
    return x if subtract(x, nearest) else nearest


def from_smooth(own: Callable[..., Any], numpys: Callable[..., Any]) -> Callable[..., Real]:
    """A function of one number, which mpmath can take whenever NumPy's result is ordinary."""
    has_series_in_reciprocal = numpys in (np.acosh, np.asinh, np.atan)

    def function(x: Real) -> Real:
        if type(x) is mpf:
            gaps.note(-2 * exponent(x))  # As in cos(x) = 1 - x²/2.
            gaps.note(2 * exponent(x) * has_series_in_reciprocal)
        elif type(model := as_numpy_would(numpys, x)) is not mpf:
            return model
        return from_mpmath(own(to_mpmath(x)))

    return function


def _periodic_or_growing(
    own: Callable[..., Any], numpys: Callable[..., Any]
) -> Callable[..., Real]:
    smooth = from_smooth(own, numpys)
    return lambda x: smooth(bounded(x))


def _wave(own: Callable[..., Any], numpys: Callable[..., Any]) -> Callable[[Real], Real]:
    """sin or cos. It is zero where only noise parts the argument from a root, as it does π."""
    plain = _periodic_or_growing(own, numpys)

    def function(x: Real) -> Real:
        if type(y := plain(x)) is not mpf or type(x) is not mpf:
            return y
        gaps.note(exponent(x))
        return y if exponent(y) > exponent(x) - trusted_bits() else 0.0

    return function


sin, cos = _wave(mp.sin, np.sin), _wave(mp.cos, np.cos)


def _within(low: float, high: float, own: Callable[..., Any], numpys: Any) -> Callable[..., Real]:
    """A function that is real between these ends. It may have a pole or a zero at 0 and ±1."""
    smooth = from_smooth(own, numpys)

    def function(x: Real) -> Real:
        if type(x) is not mpf:
            return smooth(x)
        if exponent(x) in (0, 1) and not subtract(abs(x), mp.one):
            x = mp.sign(x)
        return smooth(x) if low <= x <= high else math.nan

    return function


def _whole(own: Callable[..., Any], unit: float = 1) -> Callable[[Real], Real]:
    def function(x: Real) -> Real:
        if type(x) is not mpf:
            return x
        return from_mpmath(own(_snapped(x, unit))) or (-0.0 if x < 0 else 0.0)

    return function


floor, trunc = _whole(mp.floor), _whole(lambda x: mp.floor(x) if x > 0 else mp.ceil(x))
_exp, log = _periodic_or_growing(mp.exp, np.exp), _within(0, math.inf, mp.log, np.log)
log1p, sqrt = _within(-1, math.inf, mp.log1p, np.log1p), _within(0, math.inf, mp.sqrt, np.sqrt)


def exp(x: Real) -> Real:
    is_tiny = type(x) is mpf and -exponent(x) > max(gaps.MOST, mp.prec)
    return add(mp.one, x) if is_tiny else _exp(x)


def hypot(a: Real, b: Real) -> Real:
    if math.inf in (abs(a), abs(b)):
        return math.inf
    return sqrt(add(multiply(a, a), multiply(b, b)))


def power(a: Real, b: Real) -> Real:
    b = _snapped(bounded(b))
    if type(b) is not mpf:
        return as_numpy_would(np.power, a, b)
    is_whole = mp.isint(b)
    sign = -1 if is_negative(a) and is_whole and not mp.isint(b / 2) else 1
    if type(a) is not mpf:
        return sign * (abs(a) if b > 0 else divide(mp.one, abs(a)))
    if a < 0 and not is_whole:
        return math.nan
    if is_whole and exponent(b) < 64:
        return a**b
    with mp.extraprec(max(exponent(b), 0) + 16):
        return sign * exp(multiply(b, log(abs(a))))


def _remainder(rounding: Callable[[Real], Real], numpys: Any) -> Callable[[Real, Real], Real]:
    def function(a: Real, b: Real) -> Real:
        if type(a) is mpf and abs(b) == math.inf:
            return a if rounding is trunc or (a < 0) == (b < 0) else b
        if type(a) is not mpf or type(b) is not mpf:
            return as_numpy_would(numpys, a, b)
        if (gap := exponent(a) - exponent(b)) > gaps.MOST:
            return math.nan  # As for inf.
        gaps.note(gap)
        rest = subtract(a, multiply(rounding(a / b), b))
        return rest or (-0.0 if (a if rounding is trunc else b) < 0 else 0.0)

    return function


def _floor_divide(a: Real, b: Real) -> Real:
    is_regular = type(a) is mpf and type(b) is mpf
    return floor(a / b) if is_regular else as_numpy_would(np.floor_divide, a, b)


def maximum(a: Real, b: Real) -> Real:
    return a if is_nan(a) or compare(a, b) > 0 else b


def minimum(a: Real, b: Real) -> Real:
    return a if is_nan(a) or compare(a, b) < 0 else b


def _logaddexp(a: Real, b: Real) -> Real:
    high, low = maximum(a, b), minimum(a, b)
    return add(high, log1p(exp(subtract(low, high)))) if is_finite(high) else high


def _atan2(a: Real, b: Real) -> Real:
    if type(a) is mpf and type(b) is mpf:
        return mp.atan2(a, b)
    angle = float(np.atan2(stand_in(a), stand_in(b)))  # A multiple of π/4.
    return multiply(from_double(round(4 * angle / math.pi)), mp.pi / 4) if abs(angle) > 0 else angle


def _ordering(holds: Callable[[float, int], bool]) -> Callable[[Real, Real], bool]:
    return lambda a, b: holds(compare(a, b), 0)


_IN_MPMATH = {
    **{name: from_smooth(getattr(mp, name), getattr(np, name)) for name in ("asinh", "atan")},
    **{n: _within(-1, 1, getattr(mp, n), getattr(np, n)) for n in ("acos", "asin", "atanh")},
}
_ORDERINGS = {"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le"}
_ORDERINGS |= {"greater": "gt", "greater_equal": "ge"}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_IN_MPMATH,
    **{name: _ordering(getattr(operator, own)) for name, own in _ORDERINGS.items()},
    **dict.fromkeys(("conj", "positive", "real"), lambda x: x),
    "abs": abs,
    "acosh": _within(1, math.inf, mp.acosh, np.acosh),
    "add": add,
    "atan2": _atan2,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)) if type(x) is mpf else x,
    "ceil": _whole(mp.ceil),
    "copysign": lambda a, b: -abs(a) if is_negative(b) else abs(a),
    "cos": cos,
    "divide": divide,
    "exp": exp,
    "floor": floor,
    "floor_divide": _floor_divide,
    "fmod": _remainder(trunc, np.fmod),
    "hypot": hypot,
    "imag": lambda x: 0.0,
    "isfinite": is_finite,
    "isinf": lambda x: abs(x) == math.inf,
    "isnan": is_nan,
    "log": log,
    "log10": lambda x: divide(log(x), +mp.ln10),
    "log1p": log1p,
    "log2": lambda x: divide(log(x), +mp.ln2),
    "logaddexp": _logaddexp,
    "maximum": maximum,
    "minimum": minimum,
    "multiply": multiply,
    "negative": operator.neg,
    "pow": power,
    "reciprocal": lambda x: divide(mp.one, x),
    "remainder": _remainder(floor, np.remainder),
    "round": _whole(mp.nint, 0.5),
    "sigmoid": lambda x: divide(mp.one, add(mp.one, exp(-x))),
    "sign": lambda x: as_numpy_would(np.sign, x),
    "signbit": is_negative,
    "sin": sin,
    "sqrt": sqrt,
    "square": lambda x: multiply(x, x),
    "subtract": subtract,
    "tan": lambda x: divide(sin(x), cos(x)),
    "trunc": trunc,
}
