"""Each elementwise function of the standard in terms of the machine's instructions."""

import math
from collections.abc import Callable
from typing import Any

from ._builder import Number

Rules = dict[str, Callable[..., Any]]
Parts = tuple[Number, Number]  # The real and the imaginary part.


def instructions(names: str) -> Rules:
    return {name: lambda x, *rest, op=name: x.apply(op, *rest) for name in names.split()}


def either(p: Number, q: Number) -> Number:
    return p.apply("maximum", q)


def is_nan(x: Number) -> Number:
    return x.not_equal(x)


def is_inf(x: Number) -> Number:
    return abs(x).if_equal(math.inf)


def is_finite(x: Number) -> Number:
    return abs(x).if_less(math.inf)


def _sign(x: Number) -> Number:
    return x.if_less(0, -1, x.like(0).if_less(x, 1, x + 0))


def _logaddexp(x: Number, y: Number) -> Number:
    gap = x.if_equal(y, 0, -abs(x - y))  # Equal infinities have no difference.
    return x.apply("maximum", y) + gap.apply("exp").apply("log1p")


def _divmod(x: Number, y: Number) -> tuple[Number, Number]:
    """Python's floored division, from C's exact, truncated remainder."""
    rest = x.apply("fmod", y)
    carry = (_sign(rest) * _sign(y)).if_less(0)
    quotient = ((x - rest) / y - carry).apply("round").apply("copysign", x / y)
    remainder = carry.if_equal(1, rest + y, rest).apply("copysign", y)
    return y.if_equal(0, x / y, quotient), remainder


_SHARED: Rules = {
    **instructions("add maximum minimum multiply negative subtract"),
    **dict.fromkeys(("conj", "positive", "real"), lambda x: x),
    "square": lambda x: x * x,
    "sign": _sign,
    "equal": Number.if_equal,
    "not_equal": Number.not_equal,
    "less": Number.if_less,
    "less_equal": Number.if_less_equal,
    "greater": lambda x, y: y.if_less(x),
    "greater_equal": lambda x, y: y.if_less_equal(x),
}

REAL_RULES: Rules = {
    **_SHARED,
    **instructions("acos acosh asin asinh atan atan2 atanh cos cosh sin sinh tan tanh"),
    **instructions("abs exp expm1 log log1p log2 log10 pow sqrt hypot divide sigmoid"),
    **instructions("ceil floor round trunc copysign nextafter"),
    "reciprocal": lambda x: x.like(1) / x,
    "imag": lambda x: x.like(0),
    "isnan": is_nan,
    "isinf": is_inf,
    "isfinite": is_finite,
    "signbit": lambda x: x.like(1).apply("copysign", x).if_less(0),
    "logaddexp": _logaddexp,
    "floor_divide": lambda x, y: _divmod(x, y)[0],
    "remainder": lambda x, y: _divmod(x, y)[1],
}

# For integers, and for booleans in any type.
INTEGER_RULES: Rules = {
    **_SHARED,
    **instructions("floor_divide remainder bitwise_and bitwise_or bitwise_xor"),
    **instructions("bitwise_left_shift bitwise_right_shift"),
    **dict.fromkeys(("ceil", "floor", "round", "trunc"), lambda x: x),
    **dict.fromkeys(("isinf", "isnan"), lambda x: x.like(0)),
    "isfinite": lambda x: x.like(1),
    "abs": lambda x: x.apply("maximum", -x),
    "bitwise_not": lambda x: x.apply("bitwise_xor", -1),
    "logical_and": lambda p, q: p * q,
    "logical_or": either,
    "logical_xor": Number.not_equal,
    "logical_not": lambda p: p.if_equal(0),
}


def complex_multiply(a: Number, b: Number, c: Number, d: Number) -> Parts:
    return a * c - b * d, a * d + b * c


def complex_divide(a: Number, b: Number, c: Number, d: Number) -> Parts:
    """Smith's division: scaling by the divisor's larger part avoids needless overflow."""
    swap = abs(c).if_less(abs(d))
    large, small = swap.choose(d, c), swap.choose(c, d)
    ratio = small.if_equal(0, 0, small / large)
    scale = large + small * ratio
    real = swap.choose(a * ratio + b, a + b * ratio)
    imag = swap.choose(b * ratio - a, b - a * ratio)
    return real / scale, imag / scale


def complex_exp(a: Number, b: Number) -> Parts:
    root = (a * 0.5).apply("exp")  # exp(a) may overflow where exp(a) cos(b) does not.
    return root * b.apply("cos") * root, b.if_equal(0, b, root * b.apply("sin") * root)


# These take the real and the imaginary part of each argument.
COMPLEX_RULES: Rules = {
    "add": lambda a, b, c, d: (a + c, b + d),
    "subtract": lambda a, b, c, d: (a - c, b - d),
    "multiply": complex_multiply,
    "divide": complex_divide,
    "square": lambda a, b: complex_multiply(a, b, a, b),
    "reciprocal": lambda a, b: complex_divide(a.like(1), a.like(0), a, b),
    "positive": lambda a, b: (a, b),
    "negative": lambda a, b: (-a, -b),
    "conj": lambda a, b: (a, -b),
    "real": lambda a, b: a,
    "imag": lambda a, b: b,
    "abs": lambda a, b: a.apply("hypot", b),
    "exp": complex_exp,
    "round": lambda a, b: (a.apply("round"), b.apply("round")),
    "equal": lambda a, b, c, d: a.if_equal(c) * b.if_equal(d),
    "not_equal": lambda a, b, c, d: either(a.not_equal(c), b.not_equal(d)),
    "isnan": lambda a, b: either(is_nan(a), is_nan(b)),
    "isinf": lambda a, b: either(is_inf(a), is_inf(b)),
    "isfinite": lambda a, b: is_finite(a) * is_finite(b),
}
