"""torch's functions and methods, where their names or their arguments are not NumPy's."""

import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from ... import epilogues, linalg
from ..._symbolic._typing import EVERY_FUNCTION
from . import _composed, _computed, _copies, _creation, _linalg  # noqa: F401 - They fill the tables.
from ._elementwise import apply, conjugated, where
from ._special import SPECIAL
from ._statistics import log_softmax, logsumexp, softmax
from ._table import FUNCTIONS, LINALG, Table, dtype_named, entered, traced
from ._traced import Traced

TORCH: Table = {}
_torch = functools.partial(entered, TORCH)
_F = FUNCTIONS
_KEYWORDS = {"dim": "axis", "dims": "axis", "keepdim": "keepdims", "diagonal": "k"}
_KEYWORDS |= {"steps": "num", "size": "shape"}
Chosen = namedtuple("Chosen", ["values", "indices"])

_SAME = """
    absolute arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh asarray
    broadcast_shapes clamp clip column_stack concat concatenate cumprod cumsum deg2rad diag diff
    dstack empty_like exp2 expit eye fix float_power fmax fmin full full_like hstack inner isclose
    isin isneginf isposinf kron linspace matmul moveaxis mul neg ones_like outer rad2deg ravel
    result_type sinc stack swapaxes trace tril triu true_divide vdot vstack where zeros_like
"""
_RENAMED = {"cat": "concat", "movedim": "moveaxis", "unsqueeze": "expand_dims", "clone": "copy"}
_RENAMED |= {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_RENAMED |= {"ge": "greater_equal", "bitwise_not": "bitwise_invert", "as_tensor": "asarray"}
_RENAMED |= {"tensor": "array", "bmm": "matmul", "mm": "matmul", "mv": "matmul", "dot": "matmul"}


def renaming(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **named: function(
        *args, **{_KEYWORDS.get(k, k): x for k, x in named.items()}
    )


def sizes_of(given: tuple[Any, ...]) -> Any:
    """torch takes a shape as several arguments too."""
    return given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, /, dim: Any = None, keepdim: bool = False, **named: Any) -> Any:
        axis, kept = named.pop("axis", dim), named.pop("keepdims", keepdim)
        several = isinstance(axis, list | tuple)
        return function(x, (tuple(axis) or None) if several else axis, keepdims=kept, **named)

    return reduce


def _logical(function: Callable[..., Any]) -> Callable[..., Any]:
    """Unlike torch's other reductions, these reduce nothing for ``dim=()``. They keep uint8."""

    def logical(x: Any, /, dim: Any = None, keepdim: bool = False, **named: Any) -> Any:
        found = function(x, **{"axis": dim, "keepdims": keepdim} | named)
        return _F["astype"](found, "uint8") if traced(x).dtype_name == "uint8" else found

    return logical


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
        if named.get("correction") is None:
            named["correction"] = int(unbiased)
        return _reduction(_F[name])(x, dim, keepdim, **named)

    return spread


def _creating(name: str) -> Callable[..., Any]:
    return lambda *size, **named: _F[name](named.pop("size", sizes_of(size)), **named)


def _new(name: str) -> Callable[..., Any]:
    return lambda x, *args, dtype=None, **named: TORCH[name](*args, dtype=dtype or x.dtype, **named)


def _casting(dtype: str) -> Callable[..., Any]:
    return lambda x: _F["astype"](x, dtype, copy=False)


_CASTS = {"half": "float16", "float": "float32", "double": "float64"}
_CASTS |= {"bool": "bool", "int": "int32", "long": "int64"}
_REDUCTIONS = "amax amin argmax argmin count_nonzero mean nanmean nansum prod sum"
for _name in (*EVERY_FUNCTION, *_SAME.split(), *_RENAMED):
    TORCH[_name] = renaming(_F[_RENAMED.get(_name, _name)])
del TORCH["equal"]  # It gives one bool for the whole tensor.
TORCH.update(
    {name: _reduction(_F[name]) for name in _REDUCTIONS.split()},
    **{name: _logical(_F[name]) for name in ("all", "any")},
    **{name: _extreme(name) for name in ("max", "min")},
    **{name: _spread(name) for name in ("std", "var")},
    **{name: _creating(name) for name in ("empty", "ones", "zeros")},
    **{f"new_{name}": _new(name) for name in ("empty", "full", "ones", "tensor", "zeros")},
    **{name: _casting(dtype) for name, dtype in _CASTS.items()},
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
    inverse=linalg.inv,
    is_complex=_F["iscomplexobj"],
    is_floating_point=lambda x: "float" in x.dtype_name,
    logdet=lambda x: apply("log", linalg.slogdet(x).sign) + linalg.slogdet(x).logabsdet,
    log_softmax=lambda x, dim: log_softmax(x, dim),
    logit=SPECIAL["logit"],
    xlogy=SPECIAL["xlogy"],
    addcmul=lambda x, a, b, value=1: x + value * a * b,
    nan_to_num=lambda x, nan=0.0, posinf=None, neginf=None: _F["nan_to_num"](
        x, True, nan or 0.0, posinf, neginf
    ),
    numel=_F["size"],
    logsumexp=_reduction(logsumexp),
    matrix_exp=linalg.expm,
    matrix_power=linalg.matrix_power,
    relu=epilogues.relu,
    rsqrt=lambda x: 1 / apply("sqrt", x),
    sign=lambda x: x.aliased() if x.dtype_name == "bool" else where(x != x, 0, apply("sign", x)),
    heaviside=lambda x, values: where(x == 0, values, _F["astype"](x > 0, x.dtype)),
    size=lambda x, dim=None: x.shape if dim is None else x.axes[dim],
    softmax=lambda x, dim: softmax(x, dim),
    tensordot=lambda a, b, dims=2: _F["tensordot"](a, b, dims),
    type_as=lambda x, other: _F["astype"](x, other.dtype, copy=False),
)


@_torch()
def to(x: Traced, *args: Any, dtype: Any = None, device: Any = None) -> Any:
    """The device is that of the arguments, whichever is named."""
    for arg in args:
        if hasattr(arg, "dtype") or not isinstance(arg, str | type(x.device)):
            dtype = getattr(arg, "dtype", arg)
    return x if dtype is None else _F["astype"](x, dtype_named(dtype), copy=False)


@_torch()
def angle(x: Any) -> Any:
    """For a real -0 torch gives 0, and NumPy π."""
    return _F["angle"](x if _F["iscomplexobj"](x) else traced(x) + 0.0)


@_torch()
def lerp(start: Any, end: Any, weight: Any) -> Any:
    """It steps from the nearer end, so that a weight of 1 gives `end` exactly."""
    gap = end - start
    return where(abs(weight) < 0.5, start + weight * gap, end - gap * (1 - weight))


@_torch()
def masked_fill(x: Any, mask: Any, value: Any) -> Any:
    return where(mask, (x := traced(x)).recorder.as_dtype(value, x.dtype_name), x)


@_torch()
def sort(x: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Any:
    both = (_F[name](x, dim, descending=descending) for name in ("sort", "argsort"))
    return Chosen(*(y.aliased() for y in both))


@_torch()
def argsort(x: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Any:
    return _F["argsort"](x, dim, descending=descending)


@_torch()
def norm(x: Any, p: Any = "fro", dim: Any = None, keepdim: bool = False) -> Any:
    axis = (tuple(dim) or None) if isinstance(dim, list | tuple) else dim
    if p == "nuc":
        return LINALG["norm"](x, p, axis, keepdim)
    return LINALG["vector_norm"](x, axis=axis, keepdims=keepdim, ord=2 if p in ("fro", None) else p)


def _operator(name: str) -> Callable[..., Any]:
    """A tensor's operator reaches a traced array on its right through torch's dispatch."""
    return lambda tensor, other: getattr(traced(tensor), name)(other)


_OPERATORS = "add and eq floordiv ge gt le lt matmul mod mul ne or pow sub truediv xor"
TENSOR_METHODS: Table = {
    f"__{x}__": _operator(f"__{x}__") for x in (*_OPERATORS.split(), "getitem")
}
TENSOR_METHODS["where"] = lambda x, condition, other: where(condition, x, other)
"""For a real tensor with a traced argument, where the method is not the function."""
