"""The layers of a small network in torch.nn.functional and jax.nn, beyond the commonest ones."""

import functools
from collections.abc import Sequence
from typing import Any

from ... import epilogues
from ._elementwise import apply, clip, floating, where
from ._special import JAX_NN, silu
from ._state import refuse
from ._statistics import logsumexp, mean, var
from ._table import FUNCTIONS, entered, traced
from ._torch import norm
from ._torch_extensions import TORCH_FUNCTIONAL

_F = FUNCTIONS
_layer = functools.partial(entered, TORCH_FUNCTIONAL)
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _by_channel(values: Any, x: Any) -> Any:
    """One value for each place along axis 1 of x."""
    return None if values is None else traced(values)[(..., *[None] * (x.ndim - 2))]


@_layer()
def layer_norm(
    x: Any, normalized_shape: Sequence[int], weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    axes = tuple(range(-len(normalized_shape), 0))
    if tuple(x.shape[axes[0] :]) != tuple(normalized_shape):
        raise ValueError(f"the shape {x.shape} must end with {tuple(normalized_shape)}")
    spread = apply("sqrt", var(x, axes, keepdims=True) + eps)
    return _affine((x - mean(x, axes, keepdims=True)) / spread, weight, bias)


@_layer()
def batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    if training:
        raise refuse("it normalises over the batch, which mixes cells. Call eval() on the module")
    centre, variance, *affine = (
        _by_channel(values, x) for values in (running_mean, running_var, weight, bias)
    )
    return _affine((x - centre) / apply("sqrt", variance + eps), *affine)


@_layer()
def dropout(x: Any, p: float = 0.5, training: bool = True) -> Any:
    if training and p:
        raise refuse("it draws random numbers for dropout. Call eval() on the module")
    return x


@_layer()
def cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    a, b = (x / clip(norm(x, 2, dim, True), eps) for x in _F["broadcast_arrays"](x1, x2))
    return _F["sum"](a * b, dim)


def _log_sigmoid(x: Any) -> Any:
    return -epilogues.softplus(-floating(x))


def _one_hot(x: Any, num_classes: int, *, dtype: Any = float, axis: int = -1) -> Any:
    """Unlike torch's, JAX's gives zeros for a class that is out of range."""
    chosen = traced(x)[..., None] == _F["arange"](num_classes)
    return _F["moveaxis"](_F["astype"](chosen, dtype), -1, axis)


_IN_BOTH = {
    "mish": lambda x: x * apply("tanh", epilogues.softplus(x)),
    "selu": lambda x: _SELU_SCALE * epilogues.elu(x, _SELU_ALPHA),
}
TORCH_FUNCTIONAL.update(
    _IN_BOTH,
    hardswish=epilogues.hardswish,
    hardtanh=lambda x, min_val=-1.0, max_val=1.0: clip(x, min_val, max_val),
    logsigmoid=_log_sigmoid,
    prelu=lambda x, weight: where(x > 0, x, _by_channel(weight, x) * x),
    relu6=lambda x: clip(x, 0, 6),
    softsign=lambda x: x / (1 + abs(x)),
)
JAX_NN.update(_IN_BOTH, log_sigmoid=_log_sigmoid, logsumexp=logsumexp, one_hot=_one_hot, swish=silu)
JAX_NN.update(relu6=lambda x: clip(x, 0, 6.0))  # It makes floats of integers.
