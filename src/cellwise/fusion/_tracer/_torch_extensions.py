"""torch.linalg and torch.nn.functional."""

from collections.abc import Callable
from typing import Any

from ... import epilogues, linalg
from ._computed import not_from_end
from ._elementwise import where
from ._special import silu
from ._state import refuse
from ._statistics import log_softmax, softmax
from ._table import FUNCTIONS, LINALG, Table, entered, traced
from ._torch import norm, renaming
from ._torch_moves import diagonal

TORCH_LINALG: Table = {}
TORCH_FUNCTIONAL: Table = {x: getattr(epilogues, x) for x in ("elu", "leaky_relu", "relu")}
_F = FUNCTIONS


def _along(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(x: Any, dim: int, _stacklevel: int = 3, dtype: Any = None) -> Any:
        if dim is None:
            raise ValueError("name the axis of the softmax, as in dim=-1")
        return function(_F["asarray"](x, dtype), dim)

    return run


TORCH_FUNCTIONAL.update(log_softmax=_along(log_softmax), softmax=_along(softmax))
TORCH_FUNCTIONAL.update(silu=silu, sigmoid=_F["sigmoid"], tanh=_F["tanh"])


@entered(TORCH_FUNCTIONAL)
def softplus(x: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    return where(x * beta > threshold, x, epilogues.softplus(x * beta) / beta)


@entered(TORCH_FUNCTIONAL)
def one_hot(x: Any, num_classes: int) -> Any:
    if num_classes < 1:
        raise ValueError("give num_classes, which otherwise depends on the whole batch")
    return _F["take"](_F["eye"](num_classes, dtype="int64"), not_from_end(x, num_classes), 0)


@entered(TORCH_FUNCTIONAL)
def pad(x: Any, pad: Any, mode: str = "constant", value: Any = None) -> Any:
    """The widths start at the last axis."""
    if min(pad, default=0) < 0:
        raise refuse("it pads by a negative width. Cut those elements off with a slice")
    widths = [*zip(pad[::2], pad[1::2], strict=True)][::-1]
    widths = [(0, 0)] * (x.ndim - len(widths)) + widths
    own = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    return _F["pad"](x, widths, own, constant_values=0 if value is None else value)


@entered(TORCH_FUNCTIONAL)
def normalize(x: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Any:
    return x / _F["clip"](norm(x, p, dim, True), eps)


@entered(TORCH_FUNCTIONAL)
def linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = x @ traced(weight).T
    return product if bias is None else product + bias


@entered(TORCH_FUNCTIONAL)
def gelu(x: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise ValueError(f'approximate must be "none" or "tanh", not {approximate!r}')
    return epilogues.gelu_tanh(x) if approximate == "tanh" else epilogues.gelu(x)


def _solve(a: Any, b: Any) -> Any:
    """torch takes b for a batch of vectors if it has the shape of one."""
    return (linalg.solve_vector if b.shape == a.shape[:-1] else linalg.solve)(a, b)


def _lu_factor(x: Any) -> Any:
    """torch's pivots count from 1."""
    factors = linalg.lu_factor(x)
    return factors._replace(pivots=x.recorder.convert(factors.pivots + 1, "int32"))


def _matrix_norm(x: Any, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False) -> Any:
    return LINALG["norm"](x, ord, tuple(dim), keepdim)


_SAME_IN_LINALG = """
    cholesky cond cross det eig eigh eigvals eigvalsh inv matmul matrix_power matrix_rank multi_dot
    norm pinv qr slogdet solve_triangular svd svdvals vecdot
"""
TORCH_LINALG.update(
    {name: renaming(LINALG[name]) for name in _SAME_IN_LINALG.split()},
    diagonal=lambda x, *, offset=0, dim1=-2, dim2=-1: diagonal(x, offset, dim1, dim2),
    lu_factor=_lu_factor,
    lu_solve=lambda lu, pivots, b: linalg.lu_solve(lu, pivots - 1, b),
    matrix_exp=linalg.expm,
    matrix_norm=_matrix_norm,
    solve=_solve,
    vector_norm=lambda x, ord=2, dim=None, keepdim=False: norm(x, ord, dim, keepdim),
)
