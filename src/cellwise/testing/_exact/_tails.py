"""The real functions that, for a large argument, are a main term and an exponentially small tail.

mpmath would drop the tail of tanh(1000) = 1 - 2·exp(-2000) + … unseen, at each precision alike, and
log(1 - tanh(1000)) would be -inf. Here `add` joins the two, and so notes the gap between them.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._numbers import Real, add, divide, exponent, mp, mpf, multiply, subtract
from ._real import bounded, exp, from_smooth

_LARGE = 4


def _with_tail(own: Any, numpys: Any, as_sum: Callable[[Any], Real]) -> Callable[[Real], Real]:
    plain = from_smooth(own, numpys)

    def function(x: Real) -> Real:
        x = bounded(x)
        return as_sum(x) if type(x) is mpf and abs(x) > _LARGE else plain(x)

    return function


def _large_erfc(x: Any) -> Real:
    if x < 0:
        return subtract(mpf(2), _tail_of_erf(-x))
    if exponent(x) <= 256:
        return mp.erfc(x)
    # mpmath's would overflow a double on the way.
    return multiply(exp(-x * x), mp.hyp2f0(0.5, 1, -1 / (x * x)) / (x * mp.sqrt(mp.pi)))


def _tail_of_erf(x: Any) -> Real:
    """erfc(x), to only the bits that a sum with 1 keeps, since more are slow. It is below 2^-x²."""
    with mp.workprec(max(mp.prec - int(1.44 * min(x, mp.prec) ** 2), 64)):
        return _large_erfc(x)


def _large_tanh(x: Any) -> Real:
    tail = divide(mpf(2), add(exp(2 * abs(x)), mp.one))
    return mp.sign(x) * subtract(mp.one, tail)


def _large_erf(x: Any) -> Real:
    return mp.sign(x) * subtract(mp.one, _tail_of_erf(abs(x)))


cosh = _with_tail(mp.cosh, np.cosh, lambda x: add(exp(x), exp(-x)) / 2)
sinh = _with_tail(mp.sinh, np.sinh, lambda x: subtract(exp(x), exp(-x)) / 2)
expm1 = _with_tail(mp.expm1, np.expm1, lambda x: subtract(exp(x), mp.one))

FUNCTIONS = {
    "cosh": cosh,
    "erf": _with_tail(mp.erf, math.erf, _large_erf),
    "erfc": _with_tail(mp.erfc, math.erfc, _large_erfc),
    "expm1": expm1,
    "sinh": sinh,
    "tanh": _with_tail(mp.tanh, np.tanh, _large_tanh),
}
