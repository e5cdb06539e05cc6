"""The functions of scipy.special, jax.nn and jax.lax that a trace knows."""

from collections.abc import Callable
from typing import Any

from ... import epilogues
from ..._model._dtypes import ITEM_BYTES
from ..._symbolic import irrational
from . import _composed  # noqa: F401 - It fills the table.
from ._elementwise import apply, floating, where
from ._state import refuse
from ._statistics import log_softmax, logsumexp, softmax
from ._table import FUNCTIONS, Table, entered, promoted, traced

_F = FUNCTIONS
SPECIAL: Table = {
    name: _F[name] for name in ("cbrt", "erf", "erfc", "exp2", "expit", "expm1", "log1p")
}
SPECIAL.update(
    log_softmax=lambda x, axis=None: log_softmax(floating(x), axis),
    logsumexp=logsumexp,
    softmax=lambda x, axis=None: softmax(floating(x), axis),
)


@entered(SPECIAL)
def logit(x: Any, /) -> Any:
    """Near 1/2 the quotient is close to 1, and its logarithm would lose digits."""
    x = floating(x)
    near = 2 * apply("atanh", 2 * x - 1)
    return where(abs(x - 0.5) < 0.25, near, apply("log", x / (1 - x)))


@entered(SPECIAL)
def ndtr(x: Any, /) -> Any:
    return 0.5 * apply("erfc", (x := floating(x)) * -irrational("sqrt", 0.5, x))


@entered(SPECIAL)
def xlogy(x: Any, y: Any, /) -> Any:
    x, y = map(floating, promoted(x, y))
    return where((x == 0) & (y == y), 0, x * apply("log", y))


def _on_wide_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(x: Any, /, *args: Any, **named: Any) -> Any:
        if ITEM_BYTES[dtype := traced(x).dtype_name] < 4:
            raise refuse(f"it gives {dtype} to SciPy. Convert it to float32 or float64 with astype")
        return function(x, *args, **named)

    return run


def silu(x: Any, /) -> Any:
    return x * apply("sigmoid", x)


SCIPY: Table = {name: _on_wide_types(function) for name, function in SPECIAL.items()}
SCIPY["log_softmax"] = _on_wide_types(lambda x, axis=None: log_softmax(floating(x), axis, False))
JAX_NN: Table = {x: getattr(epilogues, x) for x in ("elu", "leaky_relu", "relu", "softplus")}
JAX_NN.update(
    gelu=lambda x, approximate=True: (epilogues.gelu_tanh if approximate else epilogues.gelu)(x),
    log_softmax=lambda x, axis=-1: log_softmax(x, axis),
    sigmoid=_F["sigmoid"],
    silu=silu,
    softmax=lambda x, axis=-1: softmax(x, axis),
)

_SAME_IN_LAX = "abs atan2 cos erf erfc exp expm1 log log1p sin sqrt square tanh"
JAX_LAX: Table = {name: _F[name] for name in _SAME_IN_LAX.split()}
JAX_LAX.update(complex=_F["complex"], rsqrt=lambda x: 1 / apply("sqrt", x), select=where)
