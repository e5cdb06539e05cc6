"""Sorting and searching along an axis of a cell."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._symbolic import Node
from ..._symbolic._typing import INTEGER
from ._elementwise import apply, where
from ._moves import flattened, moveaxis
from ._reductions import any_, count_true, in_rows, kept, ordered
from ._table import FUNCTIONS, dtype_named, known, promoted, traced
from ._traced import Traced


def _indices(op: str, rows: Traced, axes: tuple[Any, ...], bound: int = 0) -> Traced:
    recorder = rows.recorder
    found = recorder.array(Node(op, recorder.promotion.defaults[INTEGER], (rows.position,)), axes)
    recorder.bounds[found.position] = bound or rows.axes[-1]
    return found


def _place_of_extreme(name: str) -> Callable[..., Traced]:
    def place(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
        rows = in_rows(name, x := ordered(name, x), axis)
        if rows.axes[-1] == 0:
            raise ValueError(f"{name} needs at least one element")
        x.recorder.spend(4 * math.prod(rows.cell))
        return kept(_indices(name, rows, rows.axes[:-1]), x, axis, keepdims)

    return place


def _sorting(name: str) -> Callable[..., Traced]:
    def sort(
        x: Any, /, axis: Any = -1, kind: Any = None, *, descending: bool = False, stable: Any = None
    ) -> Traced:
        rows = in_rows(name, x := ordered(name, x), axis)
        n, recorder = rows.axes[-1], x.recorder
        recorder.spend(math.prod(rows.cell) * n.bit_length() ** 2 * (2 if name == "argsort" else 1))
        if descending:  # Reversing before and after keeps equal values in order.
            rows = rows[..., ::-1]
        if name == "sort":
            found = recorder.array(Node(name, x.dtype_name, (rows.position,)), rows.axes, x.weak)
        else:
            found = _indices(name, rows, rows.axes)
            found = n - 1 - found if descending else found
            recorder.bounds[found.position] = n
        return moveaxis(found[..., ::-1] if descending else found, -1, axis or 0)

    return sort


sort = _sorting("sort")
FUNCTIONS.update(
    {name: _place_of_extreme(name) for name in ("argmax", "argmin")},
    argsort=_sorting("argsort"),
    sort=sort,
)


@known()
def searchsorted(x1: Any, x2: Any, /, side: str = "left") -> Traced:
    """Bisection. Each step finds a bit of the result, by the edge that the bits so far pick."""
    if (x1 := traced(x1)).ndim != 1 or side not in ("left", "right"):
        raise ValueError(
            f'searchsorted takes a vector and the side "left" or "right", not {x1.axes} and '
            f"{side!r}. For each cell's own edges write xp.sum(edges < x[..., None], axis=-1)"
        )
    edges, values = promoted(ordered("searchsorted", flattened(x1)), x2)
    n, recorder = edges.axes[0], edges.recorder
    found = "int32" if recorder.host.has_jax_functions else recorder.promotion.defaults[INTEGER]
    if not n:
        return recorder.convert(count_true(edges < values[..., None], -1), found)
    # Counted in the lanes of the edges, since conversions would take most of the time.
    is_float = edges.dtype_name in ("float32", "float64")
    dtype = edges.dtype_name if is_float else recorder.promotion.defaults[INTEGER]
    passed, one = recorder.literal(0, dtype), recorder.literal(1, dtype)
    for step in range(depth := n.bit_length()):
        stride = 1 << (depth - 1 - step)  # The last edge stands in for those past the end.
        candidates = edges[np.minimum(np.arange(stride - 1, 1 << depth, 2 * stride), n - 1)]
        edge = candidates[_indices("index", passed, passed.axes, 1 << step) if step else 0]
        if side == "left":
            is_beyond = (edge < values) | ((values != values) & (edge == edge))
        else:
            is_beyond = (edge <= values) | (values != values)
        passed = where(is_beyond, passed + passed + one, passed + passed)
    places = _indices("index", apply("minimum", passed, n), passed.axes, n + 1)
    return recorder.convert(places, found)


@known()
def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Traced:
    found = any_(traced(x1)[..., None] == flattened(x2), -1)
    return ~found if invert else found


@known()
def digitize(x: Any, bins: Any, right: bool = False) -> Traced:
    bins = flattened(bins)
    rising = searchsorted(bins, x, "left" if right else "right")
    if not bins.axes[0]:
        return rising
    if (given := bins.recorder.known(bins)) is not None and not (
        (given[1:] >= given[:-1]).all() or (given[1:] <= given[:-1]).all() or np.isnan(given).any()
    ):
        raise ValueError("the bins of digitize must rise or fall")
    falling = bins.axes[0] - searchsorted(bins[::-1], x, "left" if right else "right")
    return where(bins[0] <= bins[-1], rising, falling)


def _is_known_finite(x: Traced) -> bool:
    return (values := x.recorder.known(x)) is not None and bool(np.isfinite(values).all())


@known()
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Traced:
    wide = dtype_named(float)
    x, knots = (FUNCTIONS["astype"](a, wide) for a in (x, flattened(xp)))
    values = flattened(fp) * x.recorder.literal(1, wide)
    if not knots.axes[0] or knots.axes != values.axes:
        raise ValueError(
            f"interp needs one value for each knot, not {values.axes} for {knots.axes}"
        )
    i = searchsorted(knots[1:-1], x, "right")
    later = slice(min(1, knots.axes[0] - 1), None)
    start, end, low, high = knots[i], knots[later][i], values[i], values[later][i]
    slope = (high - low) / (end - start)
    line = slope * (x - start) + low
    if not x.recorder.host.has_jax_functions and not all(map(_is_known_finite, (knots, values))):
        # Where an infinity gives NaN, NumPy starts from the other end, or sees a flat line.
        line = where(line == line, line, slope * (x - end) + high)
        line = where((line != line) & (low == high) & (x == x), low, line)
    inner = where(x == knots[-1], values[-1], where(x == start, low, line))
    inner = where(x < knots[0], values[0] if left is None else left, inner)
    return where(x > knots[-1], values[-1] if right is None else right, inner)
