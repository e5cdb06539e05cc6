"""The elementwise functions of complex numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _numbers, _real
from ._numbers import (
    Complex,
    Real,
    compare,
    exponent,
    from_double,
    from_mpmath,
    gaps,
    is_finite,
    is_nan,
    mp,
    mpf,
    stand_in,
    to_mpmath,
)
from ._real import cos, exp, sin
from ._tails import cosh, expm1, sinh

_plus, _minus, _times, _over = _numbers.add, _numbers.subtract, _numbers.multiply, _numbers.divide
ONE = Complex(mp.one, 0.0)


def _stand_in(z: Complex) -> np.complex128:
    return np.complex128(complex(stand_in(z.real), stand_in(z.imag)))


def _as_numpy_would(function: Callable[..., Any], *args: Complex) -> Complex:
    found = complex(function(*map(_stand_in, args)))
    return Complex(from_double(found.real), from_double(found.imag))


def _is_zero(z: Complex) -> bool:
    return not z.real and not z.imag


def add(a: Complex, b: Complex) -> Complex:
    return Complex(_plus(a.real, b.real), _plus(a.imag, b.imag))


def subtract(a: Complex, b: Complex) -> Complex:
    return Complex(_minus(a.real, b.real), _minus(a.imag, b.imag))


def multiply(a: Complex, b: Complex) -> Complex:
    return Complex(
        _minus(_times(a.real, b.real), _times(a.imag, b.imag)),
        _plus(_times(a.real, b.imag), _times(a.imag, b.real)),
    )


def conj(z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def divide(a: Complex, b: Complex) -> Complex:
    if not (is_finite(a) and is_finite(b)) or _is_zero(b):
        return _as_numpy_would(np.divide, a, b)
    top, size = multiply(a, conj(b)), multiply(b, conj(b)).real
    return Complex(_over(top.real, size), _over(top.imag, size))


def modulus(z: Complex) -> Real:
    return _real.hypot(z.real, z.imag)


def _signed(part: Any, model: Real) -> Real:
    """NumPy knows the sign of a zero, and so which side of a cut is meant."""
    own = from_mpmath(part)
    takes_sign = type(model) is mpf if own else not model
    return _real.FUNCTIONS["copysign"](own, model) if takes_sign else own


def _with_cut(name: str) -> Callable[[Complex], Complex]:
    own, numpys = getattr(mp, name), getattr(np, name)

    def function(z: Complex) -> Complex:
        if not is_finite(z):
            return _as_numpy_would(numpys, z)
        # mpmath's error is relative to the modulus, or to 1. A part may be much smaller.
        sizes = [abs(exponent(x)) for x in (z.real, z.imag) if x]
        gaps.note(2 * sum(sizes))
        with mp.extraprec(min(2 * sum(sizes), mp.prec)):
            found = own(to_mpmath(z))
        if z.real and z.imag:
            return Complex(from_mpmath(found.real), from_mpmath(found.imag))
        model = _as_numpy_would(numpys, z)
        if not mp.isfinite(found):
            return model
        return Complex(_signed(found.real, model.real), _signed(found.imag, model.imag))

    return function


def _expm1(x: Real, y: Real) -> tuple[Real, Real]:
    half = sin(_over(y, mpf(2)))
    drop = _times(mpf(2), _times(half, half))  # 1 - cos(y)
    return _minus(_times(expm1(x), cos(y)), drop), _times(exp(x), sin(y))


def _tanh(x: Real, y: Real) -> tuple[Real, Real]:
    sinh_x, cos_y = sinh(x), cos(y)
    size = _plus(_times(sinh_x, sinh_x), _times(cos_y, cos_y))
    return _over(_times(sinh_x, cosh(x)), size), _over(_times(sin(y), cos_y), size)


_PARTS: dict[str, Callable[[Real, Real], tuple[Real, Real]]] = {
    "cos": lambda x, y: (_times(cos(x), cosh(y)), -_times(sin(x), sinh(y))),
    "cosh": lambda x, y: (_times(cosh(x), cos(y)), _times(sinh(x), sin(y))),
    "exp": lambda x, y: (_times(exp(x), cos(y)), _times(exp(x), sin(y))),
    "expm1": _expm1,
    "sin": lambda x, y: (_times(sin(x), cosh(y)), _times(cos(x), sinh(y))),
    "sinh": lambda x, y: (_times(sinh(x), cos(y)), _times(cosh(x), sin(y))),
    "tan": lambda x, y: _tanh(y, x)[::-1],
    "tanh": _tanh,
}
"""The functions of x + i·y that have no cut. The real functions keep small terms and find exact
zeros, so exp(i·π) is -1, and noise does not choose the side of a cut that it meets later."""


def _by_parts(name: str) -> Callable[[Complex], Complex]:
    def function(z: Complex) -> Complex:
        z = Complex(_real.bounded(z.real), _real.bounded(z.imag))
        if not is_finite(z):
            return _as_numpy_would(getattr(np, name), z)
        return Complex(*_PARTS[name](z.real, z.imag))

    return function


_exp, _log = _by_parts("exp"), _with_cut("log")


def _power(a: Complex, b: Complex) -> Complex:
    if not (is_finite(a) and is_finite(b)) or _is_zero(a) or _is_zero(b):
        return _as_numpy_would(np.power, a, b)
    if b.imag or not mp.isint(b.real) or exponent(b.real) > 64:
        return _exp(multiply(b, _log(a)))
    total = ONE
    for digit in f"{abs(int(b.real)):b}":
        total = multiply(total, total)
        total = multiply(total, a) if digit == "1" else total
    return total if b.real > 0 else divide(ONE, total)


def _log_to(base: int) -> Callable[[Complex], Complex]:
    def function(z: Complex) -> Complex:
        found, unit = _log(z), mp.log(base)
        return Complex(_over(found.real, unit), _over(found.imag, unit))

    return function


def _sign(z: Complex) -> Complex:
    if not is_finite(z) or _is_zero(z):
        return _as_numpy_would(np.sign, z)
    return Complex(_over(z.real, size := modulus(z)), _over(z.imag, size))


def _reciprocal(z: Complex) -> Complex:
    return _as_numpy_would(np.reciprocal, z) if _is_zero(z) or not is_finite(z) else divide(ONE, z)


def _equal(a: Complex, b: Complex) -> bool:
    return compare(a.real, b.real) == 0 == compare(a.imag, b.imag)


_round = _real.FUNCTIONS["round"]
_WITH_CUTS = ("acos", "acosh", "asin", "asinh", "atan", "atanh", "log", "log1p", "sqrt")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _with_cut(name) for name in _WITH_CUTS},
    **{name: _by_parts(name) for name in _PARTS},
    "abs": modulus,
    "add": add,
    "conj": conj,
    "divide": divide,
    "equal": _equal,
    "imag": lambda z: z.imag,
    "isfinite": is_finite,
    "isinf": lambda z: math.inf in (abs(z.real), abs(z.imag)),
    "isnan": lambda z: is_nan(z.real) or is_nan(z.imag),
    "log10": _log_to(10),
    "log2": _log_to(2),
    "multiply": multiply,
    "negative": lambda z: Complex(-z.real, -z.imag),
    "not_equal": lambda a, b: not _equal(a, b),
    "positive": lambda z: z,
    "pow": _power,
    "real": lambda z: z.real,
    "reciprocal": _reciprocal,
    "round": lambda z: Complex(_round(z.real), _round(z.imag)),
    "sign": _sign,
    "square": lambda z: multiply(z, z),
    "subtract": subtract,
}
