"""Activations for use in a contraction's epilogue.

They are plain functions of a real array from any Array API library. None overflows, all have the
right limits at ±inf, and all pass NaN on.
"""

import math
from typing import Any

from array_api_compat import array_namespace

from . import _symbolic
from .frameworks import library_of
from .frameworks._elementwise import elementwise

__all__ = [
    "elu",
    "gelu",
    "gelu_tanh",
    "hardswish",
    "leaky_relu",
    "relu",
    "sigmoid",
    "silu",
    "softplus",
    "tanh",
]

# Chebyshev interpolants of (u + 4) Φ(-u) exp(u²/2) in s = (u - 4) / (u + 4), for u from 0 to
# where Φ(-u) underflows. That function is nearly flat, so the tail keeps its relative accuracy.
_TAIL_SINGLE = (
    *(0.00043493002115152843, 0.0016043128142426326, -0.0036826469880234876),
    *(-0.0075843328212627775, 0.06044051622464861, -0.18651061750149497),
    *(0.38713414845649313, -0.6078972049998124, 0.7552851725449823),
)
_TAIL_DOUBLE = (
    *(2.137304001281681e-09, 1.1627945885955583e-08, 7.351899004014276e-09),
    *(-7.503821538179396e-08, -1.4340795532318193e-07, 2.648837433367094e-07),
    *(1.0106593524647588e-06, -6.273715787514704e-07, -5.914153207769086e-06),
    *(7.164693602343691e-07, 3.514262282776373e-05, -1.908383391891129e-06),
    *(-0.00023109449502025509, 0.00013334435888957092, 0.0016308184012054894),
    *(-0.003479692374093425, -0.007540188962745412, 0.0603965748913666),
    *(-0.1865218579597869, 0.3871374007422045, -0.6078966419718909, 0.7552851304157515),
)


def _floating(x: Any) -> tuple[Any, Any]:
    """Return the namespace of ``x``, and ``x`` in a floating dtype."""
    xp = array_namespace(x)
    if not hasattr(x, "__cellwise_node__") and (adapter := library_of(x)) is not None:
        xp = adapter.xp  # It mends its library's faults.
    if x.dtype in (xp.float32, xp.float64):
        return xp, x
    if "complex" in str(x.dtype):
        raise TypeError(f"an activation needs a real array, but x has the dtype {x.dtype}")
    return xp, x if "float" in str(x.dtype) else x * 1.0


@elementwise
def relu(x: Any, /) -> Any:
    """Return ``max(x, 0)``. Integers stay integers.

    Examples
    --------
    >>> cw.epilogues.relu(np.array([-1.0, 2.0]))
    array([0., 2.])
    """
    return array_namespace(x).where(x <= 0, 0, x)


@elementwise
def leaky_relu(x: Any, /, negative_slope: float = 0.01) -> Any:
    """Return ``x`` where it is positive and ``negative_slope * x`` elsewhere.

    Examples
    --------
    >>> cw.epilogues.leaky_relu(np.array([-1.0, 2.0]), 0.25)
    array([-0.25,  2.  ])
    """
    xp, x = _floating(x)
    if isinstance(negative_slope, int | float) and negative_slope == 0:
        return relu(x)  # 0 * -inf would be NaN.
    positive = x > 0
    return xp.where(positive, x, negative_slope * xp.where(positive, 0.0, x))


@elementwise
def elu(x: Any, /, alpha: float = 1.0) -> Any:
    """Return ``x`` where it is positive and ``alpha * (exp(x) - 1)`` elsewhere.

    Examples
    --------
    >>> cw.epilogues.elu(np.array([-np.inf, 1000.0]))
    array([  -1., 1000.])
    """
    xp, x = _floating(x)
    positive = x > 0
    return xp.where(positive, x, alpha * xp.expm1(xp.where(positive, 0.0, x)))


@elementwise
def sigmoid(x: Any, /) -> Any:
    """Return ``1 / (1 + exp(-x))``.

    Examples
    --------
    >>> cw.epilogues.sigmoid(np.array([-1000.0, 0.0, 1000.0]))
    array([0. , 0.5, 1. ])
    """
    return _symbolic.sigmoid(_floating(x)[1])


@elementwise
def silu(x: Any, /) -> Any:
    """Return ``x * sigmoid(x)``, also known as swish.

    Examples
    --------
    >>> cw.epilogues.silu(np.array([-np.inf, 1000.0]))
    array([  -0., 1000.])
    """
    xp, x = _floating(x)
    return xp.clip(x, min=-1000.0) * sigmoid(x)  # The bound keeps -inf * 0 away.


@elementwise
def softplus(x: Any, /) -> Any:
    """Return ``log(1 + exp(x))``.

    Examples
    --------
    >>> cw.epilogues.softplus(np.array([-1000.0, 1000.0]))
    array([   0., 1000.])
    """
    xp, x = _floating(x)
    negative = x < 0
    return xp.where(negative, 0.0, x) + xp.log1p(xp.exp(xp.where(negative, x, -x)))


@elementwise
def tanh(x: Any, /) -> Any:
    """Return the hyperbolic tangent.

    Examples
    --------
    >>> cw.epilogues.tanh(np.array([-1000.0, 0.0]))
    array([-1.,  0.])
    """
    xp, x = _floating(x)
    return xp.tanh(x)


@elementwise
def hardswish(x: Any, /) -> Any:
    """Return ``x * clip(x + 3, 0, 6) / 6``.

    Examples
    --------
    >>> cw.epilogues.hardswish(np.array([-1.5, 4.0]))
    array([-0.375,  4.   ])
    """
    xp, x = _floating(x)
    x = xp.clip(x, min=-3.0)
    return x * (xp.clip(x + 3.0, max=6.0) / 6.0)


@elementwise
def gelu(x: Any, /) -> Any:
    """Return ``x * Φ(x)``, where Φ is the normal distribution function: GELU in its erf form.

    Examples
    --------
    >>> cw.epilogues.gelu(np.array([-1.0, 1.0]))
    array([-0.15865525,  0.84134475])
    """
    xp, x = _floating(x)
    if _symbolic.is_unrounded(x):  # The polynomials below have only the dtype's digits.
        twice = xp.erfc(-x / _symbolic.irrational("sqrt", 2, x))
        return xp.where(x == -math.inf, 0.0, x * twice / 2)
    if x.dtype not in (xp.float32, xp.float64):
        return xp.astype(gelu(xp.astype(x, xp.float32)), x.dtype)
    coefficients, last = (_TAIL_SINGLE, 15.0) if x.dtype == xp.float32 else (_TAIL_DOUBLE, 40.0)
    negative = x < 0
    # Not abs, whose slope of 0 at 0 would spoil the gradient there.
    u = xp.clip(xp.where(negative, -x, x), max=last)
    ratio = u / (u + 4.0)
    flat = _symbolic.polynomial(_symbolic.polynomial(ratio, (2.0, -1.0)), coefficients)
    tail = ratio * flat * xp.exp(_symbolic.polynomial(u, (-0.5, 0.0, 0.0)))  # u Φ(-u)
    return xp.where(negative, 0.0, x) - tail


@elementwise
def gelu_tanh(x: Any, /) -> Any:
    """Return ``x / 2 * (1 + tanh(sqrt(2 / π) * (x + 0.044715 * x³)))``: GELU in its tanh form.

    Examples
    --------
    >>> cw.epilogues.gelu_tanh(np.array([-1.0, 1.0]))
    array([-0.15880801,  0.84119199])
    """
    xp, x = _floating(x)
    x = xp.clip(x, min=-30.0)
    bounded = xp.clip(x, max=30.0)
    if _symbolic.is_unrounded(x):
        inner = bounded + 0.044715 * bounded**3
        return x * sigmoid(inner * xp.sqrt(8 / _symbolic.irrational("acos", -1, x)))
    scale = 2 * math.sqrt(2 / math.pi)
    # (1 + tanh(z)) / 2 = sigmoid(2z), which does not cancel for negative z.
    return x * sigmoid(_symbolic.polynomial(bounded, (0.044715 * scale, 0.0, scale, 0.0)))


def __dir__() -> list[str]:
    return __all__
