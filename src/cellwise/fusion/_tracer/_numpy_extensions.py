"""Common functions of NumPy that the standard lacks, written with those that it has."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._computed import not_from_end, take_along_axis
from ._elementwise import apply, where
from ._moves import broadcast_arrays, concat, moveaxis, stack
from ._reductions import in_rows, kept, sum_
from ._sorting import sort
from ._state import current, refuse
from ._statistics import for_mean, nanmean
from ._table import FUNCTIONS, known, promoted, traced
from ._traced import Traced

_F = FUNCTIONS


def _between(low: Traced, high: Traced, weight: float) -> Any:
    return low + (high - low) * weight if weight < 0.5 else high - (high - low) * (1 - weight)


def _quantiles(name: str, whole: int) -> Callable[..., Traced]:
    def quantile(
        x: Any, /, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Traced:
        if method != "linear":
            raise refuse(f"it takes a {name} by the method {method!r}. Pick from xp.sort")
        if np.any(((shares := np.asarray(q) / whole) < 0) | ~(shares <= 1)):
            raise ValueError(f"q must be between 0 and {whole}, not {q}")
        on_numpy = current().host.gives_scalars
        # For an integer q, NumPy picks an element and keeps its dtype.
        picks = on_numpy and whole == 1 and np.asarray(q).dtype.kind in "biu"
        rows = sort(in_rows(name, x := traced(x) if picks else for_mean(x), axis))
        if on_numpy and not picks and type(q) not in (int, float):
            rows = promoted(rows, np.asarray(q))[0]

        def at(share: Any) -> Traced:
            if share.ndim:
                return stack([at(item) for item in share])
            weight, place = math.modf(share * (rows.axes[-1] - 1))
            low, last = rows[..., int(place)], rows[..., -1]
            # NumPy alone reads the next element at a weight of 0, and so gives NaN if it is inf.
            high = rows[..., min(int(place) + (on_numpy or weight > 0), rows.axes[-1] - 1)]
            between = low if picks else _between(low, high, weight)
            return kept(where(last != last, last, between), x, axis, keepdims)

        return at(shares)

    return quantile


def _spread_skipping_nan(x: Any, /, axis: Any = None, *, ddof: Any = 0, **named: Any) -> Traced:
    freedom = sum_((x := for_mean(x)) == x, axis, x.real.dtype_name, **named) - ddof
    squares = abs(x - nanmean(x, axis, keepdims=True)) ** 2
    return where(freedom > 0, sum_(where(x == x, squares, 0), axis, **named) / freedom, math.nan)


@known()
def trapezoid(y: Any, /, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Traced:
    rows = in_rows("trapezoid", y := traced(y), axis)
    sums = rows[..., 1:] + rows[..., :-1]
    if x is not None and traced(x).ndim == 1:
        return sum_(_F["diff"](x) * sums / 2.0, -1)
    steps = dx if x is None else _F["diff"](x, axis=axis)
    return sum_(steps * moveaxis(sums, -1, axis) / 2.0, axis)


@known()
def gradient(f: Any, /, spacing: Any = 1.0, *, axis: Any = None) -> Any:
    """Central differences, and one-sided ones at the ends."""
    f = for_mean(f)
    if np.ndim(spacing):
        raise refuse("it takes a gradient on an uneven grid. Divide slices of differences")
    found = []
    for place in range(f.ndim) if axis is None else np.ravel(axis).tolist():
        if (rows := in_rows("gradient", f, place)).axes[-1] < 2:
            raise ValueError("gradient needs at least two elements along an axis")
        steps = _F["diff"](rows)
        parts = [steps[..., :1], (rows[..., 2:] - rows[..., :-2]) / 2, steps[..., -1:]]
        found.append(moveaxis(_F["astype"](concat(parts, -1) / spacing, f.dtype), -1, place))
    return found[0] if len(found) == 1 else tuple(found)


@known()
def choose(a: Any, /, choices: Any) -> Traced:
    index, *options = broadcast_arrays(a, *promoted(*choices))
    index = not_from_end(_F["astype"](index, int), len(options))
    return take_along_axis(stack(options, -1), index[..., None])[..., 0]


@known()
def vander(x: Any, /, N: int | None = None, increasing: bool = False) -> Traced:
    if (x := traced(x)).ndim != 1:
        raise ValueError(f"vander takes a vector, not the shape {x.axes}")
    x = promoted(x, _F["zeros"]((), int))[0]
    factors = [_F["ones_like"](x), *[x] * ((len(x) if N is None else N) - 1)]
    powers = _F["cumprod"](stack(factors, -1), -1)[..., :N]
    return powers if increasing else powers[..., ::-1].aliased()


def running_extreme(op: str, x: Any, /, axis: int = 0) -> Traced:
    parts = _F["unstack"](in_rows(f"{op}.accumulate", traced(x), axis), axis=-1)
    extremes = itertools.accumulate(parts, lambda a, b: apply(op, a, b))
    return moveaxis(stack([*extremes], -1), -1, axis)


FUNCTIONS.update(
    hsplit=lambda x, sections: _F["split"](x, sections, min(1, traced(x).ndim - 1)),
    nanstd=lambda *args, **named: apply("sqrt", _spread_skipping_nan(*args, **named)),
    nanvar=_spread_skipping_nan,
    percentile=_quantiles("percentile", 100),
    quantile=_quantiles("quantile", 1),
    # The order within each part is not specified, so a full sort is a partition.
    argpartition=lambda x, kth, axis=-1: _F["argsort"](x, axis),
    partition=lambda x, kth, axis=-1: sort(x, axis),
)
