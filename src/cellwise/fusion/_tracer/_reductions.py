"""Functions along axes of a cell: sums, extremes, statistics and sorting."""

import math
from collections.abc import Callable
from typing import Any

from ..._model import _dtypes
from ..._symbolic import Node
from ..._symbolic._typing import COMPLEX, INTEGER, KINDS
from ._axes import in_cell, places_of
from ._elementwise import apply, where
from ._moves import broadcast_to, concat, flattened, moveaxis, reshape
from ._table import FUNCTIONS, dtype_named, known, promoted, traced
from ._traced import Traced

_IDENTITIES = {"add": 0, "multiply": 1, "logical_or": 0, "logical_and": 1}


def _in_rows(name: str, x: Traced, axis: Any) -> Traced:
    """With these axes as one, and that last."""
    places = sorted(places_of(axis, x.ndim))
    in_cell(name, x.axes, places)
    kept = [n for i, n in enumerate(x.axes) if i not in places]
    moved = moveaxis(x, places, range(-len(places), 0)) if places != [x.ndim - 1] else x
    return (
        moved if len(places) == 1 else reshape(moved, (*kept, math.prod(x.cell[i] for i in places)))
    )


def _kept(result: Traced, x: Traced, axis: Any, keepdims: bool) -> Traced:
    places = places_of(axis, x.ndim)
    return (
        reshape(result, [1 if i in places else n for i, n in enumerate(x.axes)])
        if keepdims
        else result
    )


def reduced(name: str, op: str, x: Traced, axis: Any, keepdims: bool) -> Traced:
    rows, recorder = _in_rows(name, x, axis), x.recorder
    recorder.spend(math.prod(rows.cell))
    if rows.axes[-1] > 0:
        node = Node("reduce", x.dtype_name, (rows.position,), 0, op)
        return _kept(recorder.array(node, rows.axes[:-1], x.weak), x, axis, keepdims)
    if op not in _IDENTITIES:
        raise ValueError(f"{name} needs at least one element")
    empty = broadcast_to(recorder.literal(_IDENTITIES[op], x.dtype_name), rows.axes[:-1])
    return _kept(empty.aliased(), x, axis, keepdims)


def _widened(x: Any, dtype: Any) -> Traced:
    """In the dtype of its sum."""
    recorder = (x := traced(x)).recorder
    if dtype is None and x.dtype_name in _dtypes.FLOATING:
        return x
    name = recorder.sampled(recorder.promotion.xp.sum, x.aliased()) if dtype is None else dtype
    return FUNCTIONS["astype"](x, dtype_named(name), copy=False)


def _total(name: str, op: str) -> Callable[..., Traced]:
    def total(
        x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
    ) -> Traced:
        x = _widened(x, dtype)
        x = x if where is None else x.recorder.where(where, x, _IDENTITIES[op])
        own = {"add": "logical_or", "multiply": "logical_and"}[op] if x.dtype_name == "bool" else op
        return reduced(name, own, x, axis, keepdims)

    return total


def _ordered(name: str, x: Any) -> Traced:
    if KINDS[(x := traced(x)).dtype_name] == COMPLEX:
        raise x.recorder.refuse(
            f"it applies {name} to complex numbers. Use their xp.abs or xp.real"
        )
    return x


def _extreme(name: str, op: str) -> Callable[..., Traced]:
    def extreme(
        x: Any, /, axis: Any = None, *, keepdims: bool = False, initial: Any = None
    ) -> Traced:
        found = reduced(name, op, _ordered(name, x), axis, keepdims)
        return found if initial is None else apply(op, found, initial)

    return extreme


def _logical(name: str, op: str) -> Callable[..., Traced]:
    def logical(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
        return reduced(name, op, traced(x).recorder.convert(traced(x), "bool"), axis, keepdims)

    return logical


def _indices(op: str, rows: Traced, axes: tuple[Any, ...]) -> Traced:
    recorder = rows.recorder
    found = recorder.array(Node(op, recorder.promotion.defaults[INTEGER], (rows.position,)), axes)
    recorder.bounds[found.position] = rows.axes[-1]
    return found


def _place_of_extreme(name: str) -> Callable[..., Traced]:
    def place(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
        rows = _in_rows(name, x := _ordered(name, x), axis)
        if rows.axes[-1] == 0:
            raise ValueError(f"{name} needs at least one element")
        x.recorder.spend(4 * math.prod(rows.cell))
        return _kept(_indices(name, rows, rows.axes[:-1]), x, axis, keepdims)

    return place


def _sorting(name: str) -> Callable[..., Traced]:
    def sort(
        x: Any, /, axis: Any = -1, kind: Any = None, *, descending: bool = False, stable: Any = None
    ) -> Traced:
        rows = _in_rows(name, x := _ordered(name, x), axis)
        n, recorder = rows.axes[-1], x.recorder
        recorder.spend(math.prod(rows.cell) * n.bit_length() ** 2 * (2 if name == "argsort" else 1))
        rows = (
            rows[..., ::-1] if descending else rows
        )  # Reversing twice keeps equal values in order.
        if name == "sort":
            found = recorder.array(Node(name, x.dtype_name, (rows.position,)), rows.axes, x.weak)
        else:
            found = _indices(name, rows, rows.axes)
            found = n - 1 - found if descending else found
            recorder.bounds[found.position] = n
        return moveaxis(found[..., ::-1] if descending else found, -1, axis or 0)

    return sort


def _running(name: str, op: str) -> Callable[..., Traced]:
    def running(
        x: Any, /, axis: Any = None, dtype: Any = None, *, include_initial: bool = False
    ) -> Traced:
        rows = _in_rows(name, _widened(x, dtype), axis)
        recorder, node = rows.recorder, Node("accumulate", rows.dtype_name, (rows.position,), 0, op)
        totals = recorder.array(node, rows.axes) if rows.axes[-1] else rows.aliased()
        if include_initial:
            first = recorder.literal(_IDENTITIES[op], rows.dtype_name)
            totals = concat([broadcast_to(first, (*rows.axes[:-1], 1)), totals], -1)
        return moveaxis(totals, -1, axis or 0)

    return running


sum_, max_, min_ = _total("sum", "add"), _extreme("max", "maximum"), _extreme("min", "minimum")
sort, any_ = _sorting("sort"), _logical("any", "logical_or")
FUNCTIONS.update(
    dict.fromkeys(("cumulative_sum", "cumsum"), _running("cumulative_sum", "add")),
    **dict.fromkeys(("cumulative_prod", "cumprod"), _running("cumulative_prod", "multiply")),
    **dict.fromkeys(("max", "amax"), max_),
    **dict.fromkeys(("min", "amin"), min_),
    **{name: _place_of_extreme(name) for name in ("argmax", "argmin")},
    all=_logical("all", "logical_and"),
    any=any_,
    argsort=_sorting("argsort"),
    prod=_total("prod", "multiply"),
    sort=sort,
    sum=sum_,
)


def _for_mean(x: Any, dtype: Any = None) -> Traced:
    recorder = (x := traced(x)).recorder
    if dtype is None and x.dtype_name not in _dtypes.FLOATING:
        dtype = recorder.sampled(recorder.promotion.xp.mean, x.aliased())
    return _widened(x, dtype)


@known()
def mean(x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    count = _in_rows("mean", x := _for_mean(x, dtype), axis).axes[-1]
    return sum_(x, axis, keepdims=keepdims) / count


@known()
def var(
    x: Any, /, axis: Any = None, *, ddof: float = 0, correction: float = 0, keepdims: bool = False
) -> Traced:
    count = _in_rows("var", x := _for_mean(x), axis).axes[-1]
    gap = x - mean(x, axis, keepdims=True)
    squares = gap.real**2 + gap.imag**2 if KINDS[x.dtype_name] == COMPLEX else gap**2
    return sum_(squares, axis, keepdims=keepdims) / max(count - ddof - correction, 0)


@known()
def std(x: Any, /, axis: Any = None, **named: Any) -> Traced:
    return apply("sqrt", var(x, axis, **named))


@known()
def average(x: Any, /, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, weights = promoted(_for_mean(x), weights)
    if weights.axes != x.axes:
        weights = moveaxis(reshape(weights, (1,) * (x.ndim - 1) + weights.axes), -1, axis)
    return sum_(x * weights, axis, keepdims=keepdims) / sum_(weights, axis, keepdims=keepdims)


@known()
def median(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    rows = sort(_in_rows("median", x := _for_mean(x), axis))
    n, last = rows.axes[-1], rows[..., -1]
    middle = mean(rows[..., (n - 1) // 2 : n // 2 + 1], -1)
    return _kept(where(last != last, last, middle), x, axis, keepdims)


@known()
def count_nonzero(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return sum_(traced(x) != 0, axis, keepdims=keepdims)


@known()
def ptp(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return max_(x, axis, keepdims=keepdims) - min_(x, axis, keepdims=keepdims)


@known()
def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Traced:
    rows = _in_rows("diff", x := traced(x), axis)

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


@known()
def searchsorted(x1: Any, x2: Any, /, side: str = "left") -> Traced:
    """The count of the elements that sort before each value."""
    edges, values = promoted(flattened(x1), x2)
    values = values[..., None]
    if side == "left":
        return sum_((edges < values) | ((values != values) & (edges == edges)), -1)
    return sum_((edges <= values) | (values != values), -1)


@known()
def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Traced:
    found = any_(traced(x1)[..., None] == flattened(x2), -1)
    return ~found if invert else found


def _without_nan(x: Any, value: float) -> Traced:
    x = traced(x)
    return where(x != x, value, x) if x.dtype_name in _dtypes.FLOATING else x


@known()
def nansum(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return sum_(_without_nan(x, 0), axis, keepdims=keepdims)


@known()
def nanmean(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = sum_((x := _for_mean(x)) == x, axis, x.dtype_name, keepdims=keepdims)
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
    top = max_(x, axis, keepdims=True)
    top = where(apply("isfinite", top), top, 0)
    total = apply("log", sum_(apply("exp", x - top), axis, keepdims=True)) + top
    return total if keepdims else FUNCTIONS["squeeze"](total, places_of(axis, total.ndim))


def softmax(x: Any, /, axis: Any) -> Any:
    weights = apply("exp", x - max_(x, axis, keepdims=True))
    return weights / sum_(weights, axis, keepdims=True)
