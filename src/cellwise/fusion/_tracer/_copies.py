"""Rearrangements that repeat, split, drop or fill in elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._axes import Axes, as_shape, in_cell, places_of
from ._batch import is_batch, mixes
from ._moves import broadcast_to, concat, flattened, joined, moveaxis, moved, reshape
from ._state import current
from ._table import FUNCTIONS, known, traced
from ._traced import Traced


def _along(name: str, function: Callable[..., Any], x: Any, amount: Any, axis: Any) -> Traced:
    """For a function whose effect on two cells does not tell its effect on more."""
    x = traced(x)
    distinct = axis if axis is None else [*{*np.ravel(axis).tolist()}]  # `roll` may repeat one.
    in_cell(name, x.axes, places_of(distinct, x.ndim))
    return moved(name, lambda places: function(places, amount, axis), x).aliased(x.weak)


@known()
def roll(x: Any, /, shift: Any, axis: Any = None) -> Traced:
    return _along("roll", np.roll, x, shift, axis)


@known()
def delete(x: Any, /, obj: Any, axis: Any = None) -> Traced:
    return _along("delete", np.delete, x, obj, axis)


def _spread(x: Traced, counts: Axes) -> tuple[Traced, Axes]:
    """Repeating an axis of size 1 as often as there are cells gives it the batch."""
    pairs = list(zip(x.axes, counts, strict=True))
    if any(is_batch(count) and axis != 1 for axis, count in pairs):
        raise mixes(f"it repeats the shape {x.axes} by {counts}", "Use xp.broadcast_to")
    spread = broadcast_to(x, [count if is_batch(count) else axis for axis, count in pairs])
    return spread, tuple(1 if is_batch(count) else count for count in counts)


@known()
def repeat(x: Any, /, repeats: Any, axis: Any = None) -> Traced:
    if is_batch(repeats) and axis is not None:
        (place,), x = places_of(axis, traced(x).ndim), traced(x)
        return _spread(x, tuple(repeats if i == place else 1 for i in range(x.ndim)))[0].aliased()
    counts = np.asarray(repeats)
    current().check_size((int(counts.max(initial=0)),))
    return _along("repeat", np.repeat, x, counts, axis)


@known()
def tile(x: Any, /, reps: Any) -> Traced:
    x, counts = traced(x), as_shape(reps)
    x = reshape(x, (1,) * (len(counts) - x.ndim) + x.axes)
    x, counts = _spread(x, (1,) * (x.ndim - len(counts)) + counts)
    x.recorder.check_size((*x.cell, *counts))
    return moved("tile", lambda places: np.tile(places, counts), x).aliased(x.weak)


@known()
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Traced, ...]:
    x = traced(x)
    in_cell("unstack", x.axes, places_of(axis, x.ndim))
    return tuple(moveaxis(x, axis, 0))


def _splitting(function: Callable[..., Any]) -> Callable[..., list[Traced]]:
    def split(x: Any, /, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
        x = traced(x)
        (place,) = places_of(axis, x.ndim)
        in_cell("split", x.axes, [place])
        pieces = function(np.arange(x.axes[place]), indices_or_sections)
        spans = [slice(p[0], p[-1] + 1) if p.size else slice(0) for p in pieces]
        return [x[(*[slice(None)] * place, span)] for span in spans]

    return split


FUNCTIONS.update(split=_splitting(np.split), array_split=_splitting(np.array_split))


@known()
def append(x: Any, /, values: Any, axis: int | None = None) -> Traced:
    parts = [x, values] if axis is not None else [flattened(x), flattened(values)]
    whole: Traced = concat(parts, axis or 0)
    return whole


def with_fill(name: str, function: Callable[[Any], Any], x: Any, fill: Any = None) -> Traced:
    """For a function that puts zeros among the elements. They become `fill`."""
    x = traced(x)
    zero = x.recorder.literal(0, x.dtype_name)
    filler = zero if fill is None else x.recorder.as_dtype(fill, x.dtype_name)
    return joined(name, lambda parts: function(parts[1]), [filler, x])


@known()
def tril(x: Any, /, k: int = 0) -> Traced:
    in_cell("tril", traced(x).axes, range(-min(2, traced(x).ndim), 0))
    return with_fill("tril", lambda places: np.tril(places, k), x)


@known()
def triu(x: Any, /, k: int = 0) -> Traced:
    in_cell("triu", traced(x).axes, range(-min(2, traced(x).ndim), 0))
    return with_fill("triu", lambda places: np.triu(places, k), x)


@known()
def diag(x: Any, /, k: int = 0) -> Traced:
    if any(map(is_batch, (x := traced(x)).axes)):
        advice = "Write v[..., None] * xp.eye(n), or xp.linalg.diagonal(m)"
        raise mixes(f"it applies diag to the shape {x.axes}", advice)
    return with_fill("diag", lambda places: np.diag(places, k), x)


@known()
def pad(x: Any, /, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Traced:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise current().refuse(f"it pads in the mode {mode!r}. Join the parts with xp.concat")
    if np.ndim(constant_values):
        raise current().refuse("it pads with several values. Join the parts with xp.concat")
    x, widths = traced(x), np.broadcast_to(pad_width, (traced(x).ndim, 2))
    in_cell("pad", x.axes, np.flatnonzero(widths.any(1)))
    x.recorder.check_size(tuple((x.cell + widths.sum(1)).tolist()))
    return with_fill("pad", lambda places: np.pad(places, widths, mode), x, constant_values)  # type: ignore[call-overload]
