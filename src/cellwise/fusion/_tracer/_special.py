"""The functions of scipy.special, jax.nn and jax.lax that a trace knows."""

import math
from typing import Any

from ... import epilogues
from ._elementwise import apply, floating, where
from ._statistics import log_softmax, logsumexp, softmax
from ._table import FUNCTIONS, Table, entered, promoted

_F = FUNCTIONS
SPECIAL: Table = {
    name: _F[name] for name in ("cbrt", "erf", "erfc", "exp2", "expit", "expm1", "log1p")
}
SPECIAL.update(
    log_softmax=lambda x, axis=None: log_softmax(floating(x), axis),
    logsumexp=logsumexp,
    ndtr=lambda x: 0.5 * apply("erfc", floating(x) * -math.sqrt(0.5)),
    softmax=lambda x, axis=None: softmax(floating(x), axis),
)


@entered(SPECIAL)
def logit(x: Any, /) -> Any:
    """Near 1/2 the quotient is close to 1, and its logarithm would lose digits."""
    x = floating(x)
    near = 2 * apply("atanh", 2 * x - 1)
    return where(abs(x - 0.5) < 0.25, near, apply("log", x / (1 - x)))


@entered(SPECIAL)
def xlogy(x: Any, y: Any, /) -> Any:
    x, y = map(floating, promoted(x, y))
    return where((x == 0) & (y == y), 0, x * apply("log", y))


JAX_NN: Table = {
    x: getattr(epilogues, x) for x in ("elu", "leaky_relu", "relu", "silu", "softplus")
}
JAX_NN.update(
    gelu=lambda x, approximate=True: (epilogues.gelu_tanh if approximate else epilogues.gelu)(x),
    log_softmax=lambda x, axis=-1: log_softmax(x, axis),
    sigmoid=_F["sigmoid"],
    softmax=lambda x, axis=-1: softmax(x, axis),
)

_SAME_IN_LAX = "abs atan2 cos erf erfc exp expm1 log log1p sin sqrt square tanh"
JAX_LAX: Table = {name: _F[name] for name in _SAME_IN_LAX.split()}
JAX_LAX.update(complex=_F["complex"], rsqrt=lambda x: 1 / apply("sqrt", x), select=where)
