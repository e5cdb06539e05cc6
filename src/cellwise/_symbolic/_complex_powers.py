"""Roots, logarithms and powers of a complex number a + ib, in real instructions.

Branch cuts are those of C and NumPy: on a cut, the sign of the zero chooses the side.
"""

import math

from ._builder import Number
from ._rules import Parts, complex_divide, complex_exp, complex_multiply, either, is_finite, is_inf

_WHOLE_POWERS = 100  # Below this, NumPy too multiplies out a whole exponent.


def choose_parts(condition: Number, if_true: Parts, if_false: Parts) -> Parts:
    return condition.choose(if_true[0], if_false[0]), condition.choose(if_true[1], if_false[1])


def times(p: Number, q: Number) -> Number:
    """Return p · q, which is zero where p is, even if q is infinite or NaN."""
    return p * p.if_equal(0, p.like(1).apply("copysign", q), q)


def largest_exponent(x: Number) -> float:
    """Return a bound on |x| within which exp(x) is a normal number."""
    return 87 if x.type == "float32" else 708


def _is_zero(a: Number, b: Number) -> Number:
    return (abs(a) + abs(b)).if_equal(0)


def sign(a: Number, b: Number) -> Parts:
    # Scaled, the modulus neither overflows nor loses digits as a subnormal number.
    scale = (abs(a) + abs(b)).if_less(1, 2.0**54, 0.25)
    x, y = a * scale, b * scale
    size, zero = x.apply("hypot", y), a.like(0)
    on_axis = is_inf(a).apply("copysign", a), is_inf(b).apply("copysign", b)
    value = choose_parts(is_inf(a).not_equal(is_inf(b)), on_axis, (x / size, y / size))
    return choose_parts(size.if_equal(0), (zero, zero), value)


def sqrt(a: Number, b: Number) -> Parts:
    """The larger part is √((|a| + |z|) / 2), which does not cancel. It gives the smaller one."""
    root_of_scale = (abs(a) + abs(b)).if_less(1, 2.0**27, 0.5)
    scale = root_of_scale * root_of_scale
    x, y = abs(a) * scale, abs(b) * scale
    large = ((x + x.apply("hypot", y)) * 0.5).apply("sqrt") / root_of_scale
    small = large.if_equal(0, 0, abs(b) / (large + large))
    large, small = y.if_equal(math.inf, y, large), y.if_equal(math.inf, y, small)
    return a.if_less(0, small, large), a.if_less(0, large, small).apply("copysign", b)


def _modulus(a: Number, b: Number) -> tuple[Number, Number]:
    """Return the larger part, and log(|z| / that part). Neither can overflow."""
    large, small = abs(a).apply("maximum", abs(b)), abs(a).apply("minimum", abs(b))
    ratio = small.if_equal(large, 1, small / large)
    infinite = either(is_inf(a), is_inf(b))
    rest = (ratio * ratio).apply("log1p") * 0.5
    return choose_parts(infinite, (a.like(math.inf), a.like(0)), (large, rest))


def log(a: Number, b: Number) -> Parts:
    large, rest = _modulus(a, b)
    return large.apply("log") + rest, b.apply("atan2", a)


def log_to_base(base: int, a: Number, b: Number) -> Parts:
    (large, rest), factor = _modulus(a, b), 1 / math.log(base)
    return large.apply(f"log{base}") + rest * factor, b.apply("atan2", a) * factor


def log1p(a: Number, b: Number) -> Parts:
    real, imag = log(a + 1, b)
    near_zero = (a * (a + 2) + b * b).apply("log1p") * 0.5
    return abs(a).apply("maximum", abs(b)).if_less(0.5, near_zero, real), imag


def expm1(a: Number, b: Number) -> Parts:
    real, imag = complex_exp(a, b)
    sine = (b * 0.5).apply("sin")  # cos(b) - 1 = -2 sin²(b / 2), which does not cancel.
    near_zero = a.apply("expm1") * b.apply("cos") - sine * sine * 2
    return abs(a).if_less(1, near_zero, real - 1), imag


def _whole_power(a: Number, b: Number, c: Number) -> Parts:
    """Repeated squaring, for a whole c of a size below _WHOLE_POWERS."""
    one = a.like(1), a.like(0)
    power, square, rest = one, (a, b), abs(c)
    for _ in range(_WHOLE_POWERS.bit_length()):
        half = (rest * 0.5).apply("floor")
        power = choose_parts(rest.if_equal(half + half), power, complex_multiply(*power, *square))
        square, rest = complex_multiply(*square, *square), half
    return choose_parts(c.if_less(0), complex_divide(*one, *power), power)


def _polar_power(a: Number, b: Number, c: Number, d: Number) -> Parts:
    """exp((c + id) log z). Where it can, the real pow takes the bulk of the modulus."""
    (large, rest), (log_size, angle) = _modulus(a, b), log(a, b)
    phase = c * angle + times(d, log_size)
    bulk, other = c * large.apply("log"), c * rest - d * angle
    reach, limit = abs(bulk) + abs(other), largest_exponent(a)
    # Near the ends of the range, the square root of the modulus is applied twice.
    share = reach.if_less(limit, 1, 0.5)
    factor = large.apply("pow", c * share) * (other * share).apply("exp")
    factor = reach.if_less(2 * limit, factor, ((bulk + other) * 0.5).apply("exp"))
    again = reach.if_less(limit, 1, factor)
    return factor * phase.apply("cos") * again, times(times(phase.apply("sin"), factor), again)


def power(a: Number, b: Number, c: Number, d: Number) -> Parts:
    """Return (a + ib)^(c + id). The error grows with |c| + |d log z|, as the sensitivity does."""
    whole = _whole_power(a, b, c)
    size = abs(whole[0]).apply("maximum", abs(whole[1]))
    applies = d.if_equal(0) * c.if_equal(c.apply("round")) * abs(c).if_less(_WHOLE_POWERS)
    usable = applies * is_finite(size) * size.not_equal(0)
    value = choose_parts(usable, whole, _polar_power(a, b, c, d))
    of_zero = c.like(0).if_less(c, 0, math.nan)
    value = choose_parts(_is_zero(a, b), (of_zero, of_zero), value)
    return choose_parts(_is_zero(c, d), (a.like(1), a.like(0)), value)
