"""Means, spreads and differences along axes of a cell."""

import math
from collections.abc import Callable
from typing import Any

from ..._model import _dtypes
from ..._symbolic._typing import COMPLEX, KINDS
from ._axes import in_cell, places_of
from ._elementwise import apply, floating, where
from ._moves import broadcast_to, concat, moveaxis, reshape
from ._reductions import any_, count_true, in_rows, kept, max_, min_, sum_, widened
from ._sorting import sort
from ._table import FUNCTIONS, known, promoted, traced
from ._traced import Traced


def for_mean(x: Any, dtype: Any = None) -> Traced:
    return widened(x, dtype, "mean")


@known()
def mean(
    x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Traced:
    count = in_rows("mean", x := for_mean(x, dtype), axis).axes[-1]
    if where is not None:
        count = sum_(broadcast_to(where, x.axes), axis, for_mean(x).dtype_name, keepdims=keepdims)
    total = sum_(x, axis, dtype, keepdims=keepdims, where=where)
    return x.recorder.convert(total / count, x.dtype_name)


@known()
def var(
    x: Any, /, axis: Any = None, *, ddof: float = 0, correction: float = 0, keepdims: bool = False
) -> Traced:
    count = in_rows("var", x := for_mean(x), axis).axes[-1]
    gap = x - mean(x, axis, keepdims=True)
    squares = gap.real**2 + gap.imag**2 if KINDS[x.dtype_name] == COMPLEX else gap**2
    if (freedom := count - ddof - correction) <= 0:
        freedom = math.nan if gap.recorder.host.has_jax_functions else 0
    return sum_(squares, axis, keepdims=keepdims) / freedom


@known()
def std(x: Any, /, axis: Any = None, **named: Any) -> Traced:
    return apply("sqrt", var(x, axis, **named))


@known()
def average(x: Any, /, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, weights = promoted(for_mean(x), weights)
    if weights.axes != x.axes:
        in_cell("average", x.axes, places := places_of(axis, x.ndim))
        along = tuple(x.axes[i] for i in places)
        if weights.axes != along:
            raise ValueError(
                f"the weights must have the array's shape {x.axes}, or the shape {along} of the "
                f"axes to average over, not {weights.axes}"
            )
        last = reshape(weights, (1,) * (x.ndim - len(along)) + along)
        weights = moveaxis(last, range(-len(along), 0), places)
    return sum_(x * weights, axis, keepdims=keepdims) / sum_(weights, axis, keepdims=keepdims)


@known()
def median(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    rows = sort(in_rows("median", x := for_mean(x), axis))
    n, last = rows.axes[-1], rows[..., -1]
    middle = mean(rows[..., (n - 1) // 2 : n // 2 + 1], -1)
    return kept(where(last != last, last, middle), x, axis, keepdims)


@known()
def count_nonzero(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return count_true(traced(x).recorder.convert(traced(x), "bool"), axis, keepdims)


@known()
def ptp(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return max_(x, axis, keepdims=keepdims) - min_(x, axis, keepdims=keepdims)


@known()
def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Traced:
    rows = in_rows("diff", x := traced(x), axis)
    if n < 0:
        raise ValueError(f"the order of a difference cannot be negative, but is {n}")
    if n == 0:
        return x.aliased() if x.recorder.host.has_tensor_methods else x

    def end(given: Any) -> Any:
        own = traced(given)
        return moveaxis(own, axis, -1) if own.ndim else broadcast_to(own, (*rows.axes[:-1], 1))

    parts = [*([] if prepend is None else [end(prepend)]), rows]
    rows = concat([*parts, *([] if append is None else [end(append)])], -1)
    for _ in range(n):
        rows = apply(
            "not_equal" if rows.dtype_name == "bool" else "subtract", rows[..., 1:], rows[..., :-1]
        )
    return moveaxis(rows, -1, axis)


def _without_nan(x: Any, value: float) -> Traced:
    x = traced(x)
    return where(x != x, value, x) if x.dtype_name in _dtypes.FLOATING else x


@known()
def nansum(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return sum_(_without_nan(x, 0), axis, keepdims=keepdims)


@known()
def nanmean(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = sum_((x := for_mean(x)) == x, axis, x.dtype_name, keepdims=keepdims)
    return nansum(x, axis, keepdims=keepdims) / count


def _skipping_nan(extreme: Callable[..., Traced], filler: float) -> Callable[..., Traced]:
    def function(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
        found = extreme(_without_nan(x := traced(x), filler), axis, keepdims=keepdims)
        if x.dtype_name not in _dtypes.FLOATING:
            return found
        return where(any_(x == x, axis, keepdims=keepdims), found, math.nan)

    return function


FUNCTIONS.update(nanmax=_skipping_nan(max_, -math.inf), nanmin=_skipping_nan(min_, math.inf))


def logsumexp(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    top = max_(x := floating(x), axis, keepdims=True)
    top = where(apply("isfinite", top), top, 0)
    total = apply("log", sum_(apply("exp", x - top), axis, keepdims=True)) + top
    return total if keepdims else FUNCTIONS["squeeze"](total, places_of(axis, total.ndim))


def softmax(x: Any, /, axis: Any) -> Any:
    weights = apply("exp", x - max_(x, axis, keepdims=True))
    return weights / sum_(weights, axis, keepdims=True)


def log_softmax(x: Any, /, axis: Any, shifts_by_infinity: bool = True) -> Any:
    top = max_(x, axis, keepdims=True)
    shifted = x - (top if shifts_by_infinity else where(apply("isfinite", top), top, 0))
    return shifted - apply("log", sum_(apply("exp", shifted), axis, keepdims=True))
