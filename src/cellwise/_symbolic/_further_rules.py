"""The rules that fused functions have beyond those of a contraction's epilogue."""

from functools import partial

from . import _complex_powers as powers
from . import _complex_trigonometry as trigonometry
from ._builder import Number
from ._rules import INTEGER_RULES, Rules, instructions

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1

FURTHER_REAL_RULES: Rules = {**instructions("cbrt erf erfc fmod"), "complex": lambda a, b: (a, b)}

# These take the real and the imaginary part of each argument.
FURTHER_COMPLEX_RULES: Rules = {
    "sign": powers.sign,
    "sqrt": powers.sqrt,
    "pow": powers.power,
    "expm1": powers.expm1,
    "log": powers.log,
    "log1p": powers.log1p,
    "log2": partial(powers.log_to_base, 2),
    "log10": partial(powers.log_to_base, 10),
    "sinh": trigonometry.sinh,
    "cosh": trigonometry.cosh,
    "tanh": trigonometry.tanh,
    "sin": partial(trigonometry.swapped, trigonometry.sinh),
    "cos": lambda a, b: trigonometry.cosh(-b, a),
    "tan": partial(trigonometry.swapped, trigonometry.tanh),
    "asin": trigonometry.asin,
    "acos": trigonometry.acos,
    "atan": partial(trigonometry.swapped, trigonometry.atanh),
    "asinh": partial(trigonometry.swapped, trigonometry.asin),
    "acosh": trigonometry.acosh,
    "atanh": trigonometry.atanh,
}

FURTHER_INTEGER_RULES: Rules = {
    **instructions("pow"),
    # NumPy divides in floating point, and x86 converts the infinity to the lowest integer.
    "reciprocal": lambda x: x.if_equal(0, _LOWEST, x.if_equal(-1, x, x.if_equal(1))),
    "signbit": lambda x: x.if_less(0),
    "imag": lambda x: x.like(0),
}


def ordered(x: Number) -> Number:
    """Return an int64 whose order is that of the uint64. It is its own inverse."""
    return x.apply("bitwise_xor", _LOWEST)


def _compare(name: str, x: Number, y: Number) -> Number:
    result: Number = INTEGER_RULES[name](ordered(x), ordered(y))
    return result


def _halve(x: Number) -> Number:
    return x.apply("bitwise_right_shift", 1).apply("bitwise_and", _HIGHEST)


def _right_shift(x: Number, count: Number) -> Number:
    return count.if_equal(0, x, _halve(x).apply("bitwise_right_shift", count - 1))


def _quotient(x: Number, y: Number) -> Number:
    """Twice the quotient of x // 2, which fits an int64, is right or one too small."""
    estimate = y.if_less(0, 0, _halve(x).apply("floor_divide", y) * 2)
    return y.if_equal(0, 0, estimate + _compare("less_equal", y, x - estimate * y))


def _power(x: Number, y: Number) -> Number:
    """Modulo 2⁶⁴, powers beyond the 64th repeat with a period that divides 2⁶²."""
    reduced = y.apply("bitwise_and", _HIGHEST).apply("bitwise_or", 2**62)
    return x.apply("pow", y.if_less(0, reduced, y))


# For a uint64 in the bits of an int64. Every other integer rule serves it as it is.
UINT64_RULES: Rules = {
    **{
        name: partial(_compare, name) for name in ("less", "less_equal", "greater", "greater_equal")
    },
    "maximum": lambda x, y: ordered(x).if_less(ordered(y), y, x),
    "minimum": lambda x, y: ordered(x).if_less(ordered(y), x, y),
    "abs": lambda x: x,
    "sign": lambda x: x.not_equal(0),
    "signbit": lambda x: x.like(0),
    "reciprocal": lambda x: x.if_equal(1),
    "bitwise_right_shift": _right_shift,
    "floor_divide": _quotient,
    "remainder": lambda x, y: y.if_equal(0, 0, x - _quotient(x, y) * y),
    "pow": _power,
}


def uint64_to_float(x: Number, type: str) -> Number:
    """Round correctly. A large number is halved, and keeps its last bit so that no tie arises."""
    half = _halve(x).apply("bitwise_or", x.apply("bitwise_and", 1))
    return x.if_less(0, half, x).cast(type) * x.if_less(0, 2, 1).cast(type)


def float_to_uint64(x: Number) -> Number:
    """Truncate. A negative number wraps around, as in NumPy on x86."""
    return x.if_less(2.0**63, x, x - 2.0**64).cast("int64")
