"""torch's functions and methods, where their names or their arguments are not NumPy's."""

import functools
import itertools
import math
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from ... import epilogues, linalg
from ..._symbolic._typing import EVERY_FUNCTION
from . import _composed, _computed, _copies, _creation, _linalg  # noqa: F401 - They fill the tables.
from ._axes import in_cell
from ._elementwise import apply, conjugated, where
from ._moves import broadcast_to, flattened, reshape
from ._special import SPECIAL
from ._statistics import log_softmax, logsumexp, softmax
from ._table import FUNCTIONS, LINALG, Table, dtype_named, entered, traced
from ._traced import Traced

TORCH: Table = {}
_torch = functools.partial(entered, TORCH)
_F = FUNCTIONS
_KEYWORDS = {"dim": "axis", "dims": "axis", "keepdim": "keepdims", "diagonal": "k"}
_KEYWORDS |= {"shifts": "shift", "steps": "num", "size": "shape"}
Chosen = namedtuple("Chosen", ["values", "indices"])

_SAME = """
    absolute arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh asarray
    atleast_1d atleast_2d broadcast_shapes broadcast_to clamp clip column_stack concat concatenate
    cumprod cumsum deg2rad diag diff dstack empty_like exp2 expit eye fix fmax fmin full
    full_like hstack isclose isneginf isposinf kron linspace matmul moveaxis mul
    neg ones_like outer rad2deg result_type roll sinc stack swapaxes
    tril triu true_divide vstack where zeros_like
"""
_RENAMED = {"cat": "concat", "movedim": "moveaxis", "unsqueeze": "expand_dims", "clone": "copy"}
_RENAMED |= {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_RENAMED |= {"ge": "greater_equal", "bitwise_not": "bitwise_invert", "as_tensor": "asarray"}
_RENAMED |= {"tensor": "array", "bmm": "matmul", "mm": "matmul", "mv": "matmul", "dot": "matmul"}


def renaming(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **named: function(
        *args, **{_KEYWORDS.get(k, k): x for k, x in named.items()}
    )


def _sizes(given: tuple[Any, ...]) -> Any:
    """torch takes a shape as several arguments too."""
    return given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, /, dim: Any = None, keepdim: bool = False, **named: Any) -> Any:
        axis, kept = named.pop("axis", dim), named.pop("keepdims", keepdim)
        several = isinstance(axis, list | tuple)
        return function(x, (tuple(axis) or None) if several else axis, keepdims=kept, **named)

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
        dim, unbiased = (None, dim) if type(dim) is bool else (dim, unbiased)
        named.setdefault("correction", int(unbiased))
        return _reduction(_F[name])(x, dim, keepdim, **named)

    return spread


def _creating(name: str) -> Callable[..., Any]:
    return lambda *size, **named: _F[name](named.pop("size", _sizes(size)), **named)


def _new(name: str) -> Callable[..., Any]:
    return lambda x, *args, dtype=None, **named: TORCH[name](*args, dtype=dtype or x.dtype, **named)


def _casting(dtype: str) -> Callable[..., Any]:
    return lambda x: _F["astype"](x, dtype, copy=False)


_CASTS = {"half": "float16", "float": "float32", "double": "float64"}
_CASTS |= {"bool": "bool", "int": "int32", "long": "int64"}
_REDUCTIONS = "all amax amin any argmax argmin count_nonzero mean nanmean nansum prod sum"
for _name in (*EVERY_FUNCTION, *_SAME.split(), *_RENAMED):
    TORCH[_name] = renaming(_F[_RENAMED.get(_name, _name)])
del TORCH["equal"]  # It gives one bool for the whole tensor.
TORCH.update(
    {name: _reduction(_F[name]) for name in _REDUCTIONS.split()},
    **{name: _extreme(name) for name in ("max", "min")},
    **{name: _spread(name) for name in ("std", "var")},
    **{name: _creating(name) for name in ("empty", "ones", "zeros")},
    **{f"new_{name}": _new(name) for name in ("empty", "full", "ones", "tensor", "zeros")},
    **dict.fromkeys(("reshape", "view"), lambda x, *shape: reshape(x, _sizes(shape))),
    **{name: _casting(dtype) for name, dtype in _CASTS.items()},
    **dict.fromkeys(("reshape_as", "view_as"), lambda x, other: reshape(x, other.shape)),
    adjoint=lambda x: x.mT.conj(),
    broadcast_tensors=_F["broadcast_arrays"],
    clamp_max=lambda x, max: _F["clip"](x, None, max),
    clamp_min=lambda x, min: _F["clip"](x, min),
    complex=_F["complex"],
    conj=conjugated,
    contiguous=lambda x: _F["asarray"](x, None, "C"),
    cross=lambda a, b, dim: linalg.cross(traced(a), traced(b), axis=dim),
    det=linalg.det,
    dim=lambda x: x.ndim,
    expand_as=lambda x, other: broadcast_to(x, other.shape),
    flip=lambda x, *places, dims=None: _F["flip"](x, tuple(dims or _sizes(places))).aliased(),
    index_select=lambda x, dim, index: _F["take"](x, index, dim),
    inverse=linalg.inv,
    is_complex=_F["iscomplexobj"],
    is_floating_point=lambda x: "float" in x.dtype_name,
    lerp=lambda start, end, weight: start + weight * (end - start),
    logdet=lambda x: apply("log", linalg.slogdet(x).sign) + linalg.slogdet(x).logabsdet,
    log_softmax=lambda x, dim: log_softmax(x, dim),
    logit=SPECIAL["logit"],
    xlogy=SPECIAL["xlogy"],
    addcmul=lambda x, a, b, value=1: x + value * a * b,
    nan_to_num=lambda x, nan=0.0, posinf=None, neginf=None: _F["nan_to_num"](
        x, True, nan or 0.0, posinf, neginf
    ),
    numel=_F["size"],
    repeat_interleave=lambda x, repeats, dim=None: _F["repeat"](x, repeats, dim),
    select=lambda x, dim, index: x[(*[slice(None)] * (dim % x.ndim), index)],
    logsumexp=_reduction(logsumexp),
    masked_fill=lambda x, mask, value: _F["astype"](where(mask, value, x), x.dtype),
    matrix_exp=linalg.expm,
    matrix_power=linalg.matrix_power,
    permute=lambda x, *order, dims=None: _F["permute_dims"](x, dims or _sizes(order)),
    relu=epilogues.relu,
    rsqrt=lambda x: 1 / apply("sqrt", x),
    sign=lambda x: x.aliased() if x.dtype_name == "bool" else where(x != x, 0, apply("sign", x)),
    heaviside=lambda x, values: where(x == 0, values, _F["astype"](x > 0, x.dtype)),
    size=lambda x, dim=None: x.shape if dim is None else x.axes[dim],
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
def diagonal(x: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Traced:
    """Unlike NumPy's, it can be written to."""
    view, is_writable = _F["diagonal"](x, offset, dim1, dim2), traced(x).places.flags.writeable
    return view.view_of(view.places.copy(), view.axes) if is_writable else view


@_torch()
def narrow(x: Any, dim: int, start: int, length: int) -> Traced:
    in_cell("narrow", (x := traced(x)).axes, [dim])
    n = x.axes[dim]
    first = start + n if start < 0 else start
    if not 0 <= first <= first + length <= n:
        raise ValueError(f"an axis of size {n} does not have {length} elements from {start} on")
    return x[(*[slice(None)] * (dim % x.ndim), slice(first, first + length))]


@_torch()
def take_along_dim(x: Any, indices: Any, dim: int | None = None) -> Any:
    """Unlike `take_along_axis`, it flattens both arrays by default."""
    return _F["take_along_axis"](x, flattened(indices) if dim is None else indices, dim)


@_torch()
def angle(x: Any) -> Any:
    """For a real -0 torch gives 0, and NumPy π."""
    return _F["angle"](x if _F["iscomplexobj"](x) else traced(x) + 0.0)


@_torch()
def topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return Chosen(*(narrow(y, dim, 0, k).aliased() for y in sort(x, dim, largest)))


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
    both = (_F[name](x, dim, descending=descending) for name in ("sort", "argsort"))
    return Chosen(*(y.aliased() for y in both))


@_torch()
def argsort(x: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Any:
    return _F["argsort"](x, dim, descending=descending)


@_torch()
def gather(x: Any, dim: int, index: Any) -> Any:
    """Unlike `take_along_axis` it does not broadcast, and reads only as far as the index goes."""
    x, index = traced(x), traced(index)
    reach = tuple(slice(None if i == dim % x.ndim else n) for i, n in enumerate(index.axes))
    return _F["take_along_axis"](x[reach], index, dim)


@_torch()
def split(x: Traced, sizes: Any, dim: int = 0) -> tuple[Traced, ...]:
    in_cell("split", x.axes, [dim])
    n = x.axes[dim]
    if type(sizes) is not int and sum(sizes) != n:
        raise ValueError(f"the sizes of a split must add up to {n}, but are {list(sizes)}")
    cuts = range(sizes, n, sizes) if type(sizes) is int else itertools.accumulate(sizes[:-1])
    return tuple(_F["split"](x, list(cuts), dim))


@_torch()
def chunk(x: Traced, chunks: int, dim: int = 0) -> tuple[Traced, ...]:
    return split(x, math.ceil(x.axes[dim] / chunks), dim)


@_torch()
def diag_embed(x: Traced, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Traced:
    in_cell("diag_embed", (x := traced(x)).axes, [-1])
    size = x.axes[-1] + abs(offset)
    matrices = _F["zeros"]((*x.axes[:-1], size, size), x.dtype)
    diagonal(matrices, offset, -2, -1)[...] = x
    return _F["moveaxis"](matrices, (-2, -1), (dim1, dim2))


@_torch()
def norm(x: Any, p: Any = "fro", dim: Any = None, keepdim: bool = False) -> Any:
    if p == "nuc":
        return LINALG["norm"](x, p, dim, keepdim)
    axis, order = tuple(dim) if type(dim) is list else dim, 2 if p == "fro" else p
    return LINALG["vector_norm"](x, axis=axis, keepdims=keepdim, ord=order)


def _operator(name: str) -> Callable[..., Any]:
    """A tensor's operator reaches a traced array on its right through torch's dispatch."""
    return lambda tensor, other: getattr(traced(tensor), name)(other)


_OPERATORS = "add and eq floordiv ge gt le lt matmul mod mul ne or pow sub truediv xor"
TENSOR_METHODS: Table = {
    f"__{x}__": _operator(f"__{x}__") for x in (*_OPERATORS.split(), "getitem")
}
TENSOR_METHODS["where"] = lambda x, condition, other: where(condition, x, other)
"""For a real tensor with a traced argument, where the method is not the function."""
