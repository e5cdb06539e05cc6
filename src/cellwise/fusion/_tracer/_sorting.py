"""Sorting and searching along an axis of a cell."""

import math
from collections.abc import Callable
from typing import Any

from ..._symbolic import Node
from ..._symbolic._typing import INTEGER
from ._elementwise import where
from ._moves import flattened, moveaxis
from ._reductions import any_, count_true, in_rows, kept, ordered
from ._table import FUNCTIONS, dtype_named, known, promoted, traced
from ._traced import Traced


def _indices(op: str, rows: Traced, axes: tuple[Any, ...]) -> Traced:
    recorder = rows.recorder
    found = recorder.array(Node(op, recorder.promotion.defaults[INTEGER], (rows.position,)), axes)
    recorder.bounds[found.position] = rows.axes[-1]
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


sort = _sorting("sort")
FUNCTIONS.update(
    {name: _place_of_extreme(name) for name in ("argmax", "argmin")},
    argsort=_sorting("argsort"),
    sort=sort,
)


@known()
def searchsorted(x1: Any, x2: Any, /, side: str = "left") -> Traced:
    """Bisection, in which each step keeps the half of the edges that holds the value."""
    if (x1 := traced(x1)).ndim != 1 or side not in ("left", "right"):
        raise ValueError(
            f'searchsorted takes a vector and the side "left" or "right", not {x1.axes} and '
            f"{side!r}. For each cell's own edges write xp.sum(edges < x[..., None], axis=-1)"
        )
    edges, values = promoted(ordered("searchsorted", flattened(x1)), x2)
    values = values[..., None]

    def is_before(edge: Traced) -> Any:
        if side == "left":
            return (edge < values) | ((values != values) & (edge == edge))
        return (edge <= values) | (values != values)

    passed: Any = 0
    while (n := edges.axes[-1]) > 1:
        half = n // 2
        is_beyond = is_before(edges[..., half - 1 : half])
        edges = where(is_beyond, edges[..., half:], edges[..., : n - half])
        passed = passed + half * count_true(is_beyond, -1)
    found: Traced = passed + count_true(is_before(edges), -1)
    return found


@known()
def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Traced:
    found = any_(traced(x1)[..., None] == flattened(x2), -1)
    return ~found if invert else found


@known()
def digitize(x: Any, bins: Any, right: bool = False) -> Traced:
    bins = flattened(bins)
    rising = searchsorted(bins, x, "left" if right else "right")
    falling = bins.axes[0] - searchsorted(bins[::-1], x, "left" if right else "right")
    return where(bins[0] <= bins[-1], rising, falling)


@known()
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Traced:
    wide = dtype_named(float)
    x, knots = (FUNCTIONS["astype"](a, wide) for a in (x, flattened(xp)))
    values = flattened(fp) * x.recorder.literal(1, wide)
    if not knots.axes[0] or knots.axes != values.axes:
        raise ValueError(
            f"interp needs one value for each knot, not {values.axes} for {knots.axes}"
        )
    near, heights = knots, values
    while (intervals := near.axes[-1] - 1) > 1:  # Bisection, as in `searchsorted`.
        half = intervals // 2
        is_beyond = x[..., None] >= near[..., half : half + 1]
        near, heights = (where(is_beyond, a[..., half:], a[..., :-half]) for a in (near, heights))
    start, low = near[..., 0], heights[..., 0]
    line = (heights[..., -1] - low) / (near[..., -1] - start) * (x - start) + low
    inner = where(x == knots[-1], values[-1], where(x == start, low, line))
    inner = where(x < knots[0], values[0] if left is None else left, inner)
    return where(x > knots[-1], values[-1] if right is None else right, inner)
