"""torch's functions and methods, where their names or their arguments are not NumPy's."""

import functools
import math
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from ... import epilogues, linalg
from ..._symbolic._typing import EVERY_FUNCTION
from ._elementwise import apply, where
from ._moves import broadcast_to, reshape
from ._reductions import logsumexp, softmax
from ._table import FUNCTIONS, LINALG, Table, dtype_named, entered, traced
from ._traced import Traced

TORCH: Table = {}
TORCH_LINALG: Table = {}
_torch = functools.partial(entered, TORCH)
_F = FUNCTIONS
_KEYWORDS = {"dim": "axis", "dims": "axis", "keepdim": "keepdims", "diagonal": "k"}
Chosen = namedtuple("Chosen", ["values", "indices"])

_SAME = """
    absolute angle arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh argsort asarray
    atleast_1d atleast_2d broadcast_shapes broadcast_to clamp clip column_stack concat concatenate
    cumprod cumsum deg2rad diag diff dstack einsum empty_like exp2 expit eye fix flip fmax fmin full
    full_like heaviside hstack isclose isneginf isposinf kron linspace matmul moveaxis mul
    nan_to_num neg ones_like outer rad2deg result_type roll sinc stack sub swapaxes
    tensordot tril triu true_divide vstack where zeros_like
"""
_RENAMED = {"cat": "concat", "movedim": "moveaxis", "unsqueeze": "expand_dims", "clone": "copy"}
_RENAMED |= {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_RENAMED |= {"ge": "greater_equal", "bitwise_not": "bitwise_invert", "as_tensor": "asarray"}
_RENAMED |= {"tensor": "array", "take_along_dim": "take_along_axis", "div": "divide"}
_RENAMED |= {"bmm": "matmul", "mm": "matmul", "mv": "matmul", "dot": "matmul"}


def _renaming(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **named: function(
        *args, **{_KEYWORDS.get(k, k): x for k, x in named.items()}
    )


def _sizes(given: tuple[Any, ...]) -> Any:
    """torch takes a shape as several arguments too."""
    return given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, /, dim: Any = None, keepdim: bool = False, **named: Any) -> Any:
        axis, kept = named.pop("axis", dim), named.pop("keepdims", keepdim)
        return function(x, tuple(axis) if type(axis) is list else axis, keepdims=kept, **named)

    return reduce


def _extreme(name: str) -> Callable[..., Any]:
    def extreme(x: Any, /, dim: Any = None, keepdim: bool = False, **named: Any) -> Any:
        if hasattr(dim, "shape"):
            return apply(f"{name}imum", x, dim)
        values, indices = (TORCH[f"{a}{name}"](x, dim, keepdim, **named) for a in ("a", "arg"))
        return values if dim is None and "axis" not in named else Chosen(values, indices)

    return extreme


def _spread(name: str) -> Callable[..., Any]:
    def spread(
        x: Any, /, dim: Any = None, unbiased: Any = True, keepdim: Any = False, **named: Any
    ) -> Any:
        named.setdefault("correction", int(unbiased))
        return _reduction(_F[name])(x, dim, keepdim, **named)

    return spread


def _creating(name: str) -> Callable[..., Any]:
    return lambda *size, **named: _F[name](named.pop("size", _sizes(size)), **named)


def _new(name: str) -> Callable[..., Any]:
    return lambda x, *args, dtype=None, **named: TORCH[name](*args, dtype=dtype or x.dtype, **named)


_REDUCTIONS = "all amax amin any argmax argmin count_nonzero mean nanmean nansum prod sum"
for _name in (*EVERY_FUNCTION, *_SAME.split(), *_RENAMED):
    TORCH[_name] = _renaming(_F[_RENAMED.get(_name, _name)])
del TORCH["equal"]  # It gives one bool for the whole tensor.
TORCH.update(
    {name: _reduction(_F[name]) for name in _REDUCTIONS.split()},
    **{name: _extreme(name) for name in ("max", "min")},
    **{name: _spread(name) for name in ("std", "var")},
    **{name: _creating(name) for name in ("empty", "ones", "zeros")},
    **{f"new_{name}": _new(name) for name in ("empty", "full", "ones", "tensor", "zeros")},
    **{
        name: getattr(epilogues, name) for name in ("relu", "silu", "softplus", "elu", "leaky_relu")
    },
    **dict.fromkeys(("reshape", "view"), lambda x, *shape: reshape(x, _sizes(shape))),
    adjoint=lambda x: x.mT.conj(),
    broadcast_tensors=_F["broadcast_arrays"],
    clamp_max=lambda x, max: _F["clip"](x, None, max),
    clamp_min=lambda x, min: _F["clip"](x, min),
    complex=lambda real, imag: where(imag == 0, real + 0j, real + 1j * imag),
    contiguous=lambda x: x,
    cross=lambda a, b, dim: linalg.cross(traced(a), traced(b), axis=dim),
    det=linalg.det,
    diagonal=lambda x, offset=0, dim1=0, dim2=1: _F["diagonal"](x, offset, dim1, dim2),
    dim=lambda x: x.ndim,
    double=lambda x: _F["astype"](x, "float64", copy=False),
    expand_as=lambda x, other: broadcast_to(x, other.shape),
    flip=lambda x, *places, dims=None: _F["flip"](x, tuple(dims or _sizes(places))).aliased(),
    float=lambda x: _F["astype"](x, "float32", copy=False),
    bool=lambda x: _F["astype"](x, "bool", copy=False),
    int=lambda x: _F["astype"](x, "int32", copy=False),
    index_select=lambda x, dim, index: _F["take"](x, index, dim),
    inverse=linalg.inv,
    is_complex=_F["iscomplexobj"],
    is_floating_point=lambda x: "float" in x.dtype_name,
    lerp=lambda start, end, weight: start + weight * (end - start),
    logdet=lambda x: apply("log", linalg.slogdet(x).sign) + linalg.slogdet(x).logabsdet,
    logsumexp=_reduction(logsumexp),
    long=lambda x: _F["astype"](x, "int64", copy=False),
    masked_fill=lambda x, mask, value: _F["astype"](where(mask, value, x), x.dtype),
    matrix_exp=linalg.expm,
    matrix_power=linalg.matrix_power,
    permute=lambda x, *order, dims=None: _F["permute_dims"](x, dims or _sizes(order)),
    rsqrt=lambda x: 1 / apply("sqrt", x),
    sign=lambda x: where(x != x, 0, apply("sign", x)),
    size=lambda x, dim=None: x.axes if dim is None else x.axes[dim],
    softmax=lambda x, dim: softmax(x, dim),
    t=lambda x: _F["transpose"](x),
    tensordot=lambda a, b, dims=2: _F["tensordot"](a, b, dims),
    transpose=lambda x, dim0, dim1: _F["swapaxes"](x, dim0, dim1),
    type_as=lambda x, other: _F["astype"](x, other.dtype, copy=False),
    unbind=lambda x, dim=0: _F["unstack"](x, axis=dim),
    **dict.fromkeys(("repeat", "tile"), lambda x, *counts: _F["tile"](x, _sizes(counts))),
)


@_torch()
def to(x: Traced, *args: Any, dtype: Any = None, device: Any = None) -> Any:
    """The device is that of the arguments, whichever is named."""
    for arg in args:
        if hasattr(arg, "dtype") or not isinstance(arg, str | type(x.device)):
            dtype = getattr(arg, "dtype", arg)
    return x if dtype is None else _F["astype"](x, dtype_named(dtype), copy=False)


@_torch()
def expand(x: Traced, *sizes: Any) -> Traced:
    wanted = enumerate(shape := _sizes(sizes), -len(shape))
    return broadcast_to(x, [x.axes[i] if size == -1 else size for i, size in wanted])


@_torch()
def squeeze(x: Traced, dim: Any = None) -> Any:
    return x if type(dim) is int and x.axes[dim] != 1 else _F["squeeze"](x, dim)


@_torch()
def flatten(x: Traced, start_dim: int = 0, end_dim: int = -1) -> Traced:
    first, end = start_dim % x.ndim, end_dim % x.ndim + 1
    return reshape(x, (*x.axes[:first], math.prod(x.axes[first:end]), *x.axes[end:]))


@_torch()
def unflatten(x: Traced, dim: int, sizes: Any) -> Traced:
    return reshape(x, (*x.axes[: dim % x.ndim], *sizes, *x.axes[dim % x.ndim + 1 :]))


@_torch()
def sort(x: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Any:
    return Chosen(*(_F[name](x, dim, descending=descending) for name in ("sort", "argsort")))


@_torch()
def argsort(x: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Any:
    return sort(x, dim, descending).indices


@_torch()
def gather(x: Any, dim: int, index: Any) -> Any:
    """Unlike `take_along_axis` it does not broadcast, and reads only as far as the index goes."""
    x, index = traced(x), traced(index)
    reach = tuple(slice(None if i == dim % x.ndim else n) for i, n in enumerate(index.axes))
    return _F["take_along_axis"](x[reach], index, dim)


@_torch()
def split(x: Traced, sizes: Any, dim: int = 0) -> tuple[Traced, ...]:
    n = x.axes[dim]
    cuts = (
        range(sizes, n, sizes)
        if type(sizes) is int
        else [sum(sizes[:i]) for i in range(1, len(sizes))]
    )
    return tuple(_F["split"](x, list(cuts), dim))


@_torch()
def chunk(x: Traced, chunks: int, dim: int = 0) -> tuple[Traced, ...]:
    return split(x, math.ceil(x.axes[dim] / chunks), dim)


@_torch()
def diag_embed(x: Traced) -> Traced:
    return where(_F["eye"](x.axes[-1], dtype=bool), x[..., None], 0)


@_torch()
def norm(x: Any, p: Any = "fro", dim: Any = None, keepdim: bool = False) -> Any:
    if p == "nuc":
        return LINALG["norm"](x, p, dim, keepdim)
    axis, order = tuple(dim) if type(dim) is list else dim, 2 if p == "fro" else p
    return LINALG["vector_norm"](x, axis=axis, keepdims=keepdim, ord=order)


@_torch()
def normalize(x: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Any:
    return x / _F["clip"](norm(x, p, dim, True), eps)


@_torch()
def linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = x @ traced(weight).mT
    return product if bias is None else product + bias


@_torch()
def gelu(x: Any, approximate: str = "none") -> Any:
    return epilogues.gelu_tanh(x) if approximate == "tanh" else epilogues.gelu(x)


def _solve(a: Any, b: Any) -> Any:
    """torch takes b for a batch of vectors if it has the shape of one."""
    return (linalg.solve_vector if b.shape == a.shape[:-1] else linalg.solve)(a, b)


def _matrix_norm(x: Any, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False) -> Any:
    return LINALG["norm"](x, ord, tuple(dim), keepdim)


_SAME_IN_LINALG = """
    cholesky cond cross det eig eigh eigvals eigvalsh inv matmul matrix_power matrix_rank multi_dot
    norm pinv qr slogdet solve_triangular svd svdvals vecdot
"""
TORCH_LINALG.update(
    {name: _renaming(LINALG[name]) for name in _SAME_IN_LINALG.split()},
    matrix_exp=linalg.expm,
    matrix_norm=_matrix_norm,
    solve=_solve,
    vector_norm=lambda x, ord=2, dim=None, keepdim=False: norm(x, ord, dim, keepdim),
)


def _operator(name: str) -> Callable[..., Any]:
    """A tensor's operator reaches a traced array on its right through torch's dispatch."""
    return lambda tensor, other: getattr(traced(tensor), name)(other)


_OPERATORS = "add and eq floordiv ge gt le lt matmul mod mul ne or pow sub truediv xor"
TORCH.update({f"__{name}__": _operator(f"__{name}__") for name in _OPERATORS.split()})
TORCH["__getitem__"] = _operator("__getitem__")
