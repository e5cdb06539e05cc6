"""Sorting and searching along an axis of a cell."""

import math
from collections.abc import Callable
from typing import Any

from ..._symbolic import Node
from ..._symbolic._typing import INTEGER
from ._elementwise import apply, where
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
    """The count of the elements that sort before each value."""
    if (x1 := traced(x1)).ndim != 1 or side not in ("left", "right"):
        raise ValueError(
            f'searchsorted takes a vector and the side "left" or "right", not {x1.axes} and '
            f"{side!r}. For each cell's own edges write xp.sum(edges < x[..., None], axis=-1)"
        )
    edges, values = promoted(ordered("searchsorted", flattened(x1)), x2)
    values = values[..., None]
    if side == "left":
        return count_true((edges < values) | ((values != values) & (edges == edges)), -1)
    return count_true((edges <= values) | (values != values), -1)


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
    after = searchsorted(knots, x, "right")
    i, j = apply("maximum", after - 1, 0), apply("minimum", after, knots.axes[0] - 1)
    x.recorder.bounds.update({i.position: knots.axes[0], j.position: knots.axes[0]})
    start, low = knots[i], values[i]
    line = (values[j] - low) / (knots[j] - start) * (x - start) + low
    inner = where(x == start, low, line)
    inner = where(x < knots[0], values[0] if left is None else left, inner)
    return where(x > knots[-1], values[-1] if right is None else right, inner)
