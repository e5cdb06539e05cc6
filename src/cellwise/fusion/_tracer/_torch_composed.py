"""Functions and methods of torch that are made of several steps."""

import contextlib
import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from ... import linalg
from ..._model import _dtypes
from ..._model._errors import OUT_OF_RANGE
from . import _numpy_extensions  # noqa: F401 - It fills the table.
from ._axes import places_of
from ._computed import write_rows
from ._elementwise import apply, complex_, floating
from ._moves import moveaxis
from ._reductions import in_rows
from ._state import current
from ._table import FUNCTIONS, entered, promoted, traced
from ._torch import TORCH, norm
from ._traced import Traced

_F = FUNCTIONS
_torch = functools.partial(entered, TORCH)
Factors = namedtuple("Factors", ["U", "S", "V"])


def _scaling(op: str) -> Callable[..., Any]:
    def scaling(x: Any, other: Any, *, alpha: Any = None) -> Any:
        if alpha is None:
            return apply(op, x, other)
        if current().promote([x, other])[0] == "bool":
            return apply(op, x, apply("logical_and", alpha, other))
        return apply(op, x, alpha * other)

    return scaling


@_torch("divide")
def div(x: Any, other: Any, *, rounding_mode: str | None = None) -> Any:
    if rounding_mode not in (None, "floor", "trunc"):
        raise ValueError(f'rounding_mode must be None, "floor" or "trunc", not {rounding_mode!r}')
    if rounding_mode != "trunc":
        return apply("floor_divide" if rounding_mode else "divide", x, other)
    x, other = promoted(x, other)
    if x.dtype_name in _dtypes.FLOATING:
        return apply("trunc", x / other)
    return (x - _F["fmod"](x, other)) // other


@_torch()
def einsum(*args: Any, **named: Any) -> Any:
    """torch takes the operands as one list too, and widens the small integers that it sums."""
    is_listed = len(args) == 2 and isinstance(args[0], str) and isinstance(args[1], list | tuple)
    args = (args[0], *args[1]) if is_listed else args
    dtypes = {x.dtype_name for x in args if type(x) is Traced}
    if not named and dtypes.isdisjoint({"int64", *_dtypes.FLOATING}):
        xp = current().promotion.xp
        ones = (xp.ones(x.cell, dtype=x.dtype) if type(x) is Traced else x for x in args)
        with contextlib.suppress(RuntimeError):  # cellwise's own also multiplies bools.
            named = {"dtype": "int64"} if xp.einsum(*ones).dtype == xp.int64 else {}
    return _F["einsum"](*args, **named)


@_torch()
def gradient(x: Any, *, spacing: Any = 1.0, dim: Any = None) -> tuple[Traced, ...]:
    """It gives a tuple for one axis too."""
    places = places_of(dim, traced(x).ndim)
    return tuple(_F["gradient"](x, spacing, axis=place) for place in places)


@_torch()
def quantile(x: Any, q: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return _F["quantile"](x, q, dim, keepdims=keepdim)


@_torch()
def trapezoid(y: Any, x: Any = None, *, dx: Any = 1.0, dim: int = -1) -> Any:
    return _F["trapezoid"](floating(y), x, dx, dim)


@_torch("baddbmm addmv")
def addmm(x: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    """With a beta of 0, torch ignores even a NaN in x."""
    product = alpha * _F["matmul"](a, b)
    return product if beta == 0 else product + beta * x


def _scattering(combine: Callable[[Any, Any], Any] | None) -> Callable[..., Traced]:
    def scatter(x: Any, dim: int, index: Any, src: Any = None, *, value: Any = None) -> Traced:
        """As `gather` does, it goes only as far as the index goes."""
        result, index = traced(x).aliased(), traced(index)
        values = result.recorder.as_dtype(value if src is None else src, result.dtype_name)
        reach = [slice(n) for n in index.axes]
        values = values[tuple(reach)] if values.ndim else _F["broadcast_to"](values, index.axes)
        reach[dim] = slice(None)
        rows = in_rows("scatter", result[tuple(reach)], dim)
        index, values = in_rows("scatter", index, dim), moveaxis(values, dim, -1)
        result.recorder.fail((index < 0) | (index >= rows.axes[-1]), OUT_OF_RANGE)
        write_rows(rows, index, values, combine)
        return result

    return scatter


@_torch()
def cdist(x1: Any, x2: Any, p: float = 2.0, compute_mode: Any = None) -> Any:
    return norm(traced(x1)[..., :, None, :] - traced(x2)[..., None, :, :], p, -1)


@_torch()
def svd(x: Any, some: bool = True) -> Factors:
    u, s, vh = linalg.svd(x, full_matrices=not some)
    return Factors(u, s, vh.mT.conj())


@_torch()
def cholesky_solve(b: Any, factor: Any, upper: bool = False) -> Any:
    return linalg.cho_solve(traced(factor).mT.conj() if upper else factor, b)


@_torch()
def searchsorted(edges: Any, x: Any, *, right: bool = False, side: str | None = None) -> Any:
    return _F["searchsorted"](edges, x, side or ("right" if right else "left"))


TORCH.update(
    dict.fromkeys(("sub", "subtract"), _scaling("subtract")),
    add=_scaling("add"),
    addcdiv=lambda x, a, b, value=1: x + value * a / b,
    bucketize=lambda x, boundaries, *, right=False: searchsorted(boundaries, x, right=right),
    frac=lambda x: x - apply("trunc", x),
    hsplit=_F["hsplit"],
    polar=lambda abs, angle: complex_(abs * apply("cos", angle), abs * apply("sin", angle)),
    scatter=_scattering(None),
    scatter_add=_scattering(lambda old, new: old + new),
    vander=_F["vander"],
)
