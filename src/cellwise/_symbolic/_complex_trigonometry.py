"""The circular and hyperbolic functions of a complex number a + ib, in real instructions.

The forms of tanh and of the inverses are Kahan's. No sum in them cancels, and signed zeros put
the branch cuts where C and NumPy have them.
"""

import math
from collections.abc import Callable

from ._builder import Number
from ._complex_powers import choose_parts, largest_exponent, log, sqrt, times
from ._rules import Parts, either, is_finite, is_inf

_FAR = 2.0**30  # From here on, 1 is negligible beside z², which is still far from overflow.


def swapped(odd: Callable[[Number, Number], Parts], a: Number, b: Number) -> Parts:
    """Return -i·odd(iz): sin from sinh, or asinh from asin. That only swaps the parts."""
    imag, real = odd(b, a)
    return real, imag


def _hyperbolic_products(a: Number, p: Number, q: Number) -> Parts:
    """Return sinh(a)·p and cosh(a)·q, which may be finite where cosh(a) is not."""
    near, root = abs(a).if_less(largest_exponent(a)), (abs(a) * 0.5).apply("exp")
    odd = near.choose(a.apply("sinh"), (root * 0.5).apply("copysign", a))
    even, factor = near.choose(a.apply("cosh"), root * 0.5), near.choose(a.like(1), root)
    odd_product = a.if_equal(0, times(a, p), times(times(p, odd), factor))
    return odd_product, times(times(q, even), factor)


def _cosine(a: Number, b: Number) -> Number:
    """cos(b), or 1 if that is NaN beside an infinite a, which keeps the result infinite."""
    return is_inf(a).if_less_equal(is_finite(b), b.apply("cos"), 1)


def sinh(a: Number, b: Number) -> Parts:
    return _hyperbolic_products(a, _cosine(a, b), b.apply("sin"))


def cosh(a: Number, b: Number) -> Parts:
    imag, real = _hyperbolic_products(a, b.apply("sin"), _cosine(a, b))
    return real, imag


def tanh(a: Number, b: Number) -> Parts:
    tangent, sine = b.apply("tan"), a.apply("sinh")
    secant_squared = tangent * tangent + 1
    divisor = secant_squared * (sine * sine) + 1
    near = secant_squared * sine * a.apply("cosh") / divisor, tangent / divisor
    decay = (abs(a) * -2).apply("exp")
    far_imag = is_inf(a).if_less_equal(is_finite(b), tangent / secant_squared * 4 * decay, 0)
    far = far_imag.if_equal(far_imag, a.like(1).apply("copysign", a), far_imag), far_imag
    saturated = a.like(10 if a.type == "float32" else 20).if_less(abs(a))
    real, imag = choose_parts(saturated, far, near)
    return a.if_equal(0, a, real), b.if_equal(0, b, imag)


def _is_far(a: Number, b: Number) -> Number:
    return either(a.like(_FAR).if_less(abs(a)), a.like(_FAR).if_less(abs(b)))


def _arcs(a: Number, b: Number) -> tuple[Number, Number, Number]:
    """Return the real parts of asin(z) and acos(z), and the size of their imaginary parts."""
    y, far = abs(b), _is_far(a, b)
    (p, q), (r, s) = sqrt(-a + 1, y), sqrt(a + 1, y)
    sine = a.apply("atan2", far.choose(y, p * r + q * s))
    cosine = far.choose(y, p).apply("atan2", far.choose(a, r)) * far.if_equal(0, 2, 1)
    size = far.choose(log(a, b)[0] + math.log(2), (p * s + q * r).apply("asinh"))
    return a.if_equal(0, a, sine), a.if_equal(0, math.pi / 2, cosine), size


def asin(a: Number, b: Number) -> Parts:
    angle, _, size = _arcs(a, b)
    return angle, size.apply("copysign", b)


def acos(a: Number, b: Number) -> Parts:
    _, angle, size = _arcs(a, b)
    return angle, size.apply("copysign", -b)


def acosh(a: Number, b: Number) -> Parts:
    _, angle, size = _arcs(a, b)
    return size, angle.apply("copysign", b)


def atanh(a: Number, b: Number) -> Parts:
    x, y = abs(a), abs(b)
    gap = -x + 1
    real = (x * 4 / (gap * gap + y * y)).apply("log1p") * 0.25
    # Beside the pole, y² may underflow.
    beside_pole = (y.apply("log") - math.log(2)) * -0.5
    real = gap.if_equal(0, y.if_less(1 / _FAR, beside_pole, real), real)
    imag = (y + y).apply("atan2", gap * (x + 1) - y * y) * 0.5

    # Far out, atanh(z) = iπ/2 + 1/z.
    half_size = (x * 0.5).apply("hypot", y * 0.5)
    p, q = (half_size.if_equal(math.inf, 0, v * 0.25 / half_size / half_size) for v in (x, y))
    real, imag = choose_parts(_is_far(a, b), (p, y.if_equal(y, -q + math.pi / 2, y)), (real, imag))
    return x.if_equal(0, x, real).apply("copysign", a), imag.apply("copysign", b)
