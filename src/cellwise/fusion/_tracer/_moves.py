"""Functions that only rearrange elements. NumPy itself runs them, on the elements' places.

To see what one does to an axis of the batch, it runs again on a batch of two cells.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._axes import Axes, as_shape, broadcast, cell_of, in_cell, is_batch, mixes, places_of
from ._recorder import current
from ._table import FUNCTIONS, known, promoted, traced
from ._traced import Traced

_ADVICE = "Name axes of the cell, counted from the end, as in x[..., 0] or axis=-1"


def _followed(
    name: str, function: Callable[..., Any], operands: Sequence[Traced], given: list[Any], end: int
) -> tuple[np.ndarray, Axes]:
    """The places and the axes of the result. `given` has the operands' places, all below `end`."""
    places = np.asarray(function(*given))
    current().check_size(places.shape)
    axes = list(places.shape)
    for axis in dict.fromkeys(a for x in operands for a in x.axes if is_batch(a)):
        doubled, second = list(given), np.zeros(end, int)
        for i, x in enumerate(operands):
            if axis in x.axes:
                doubled[i] = np.concatenate([given[i], given[i] + end], x.axes.index(axis))
                second[given[i]] = end
        shapes = " and ".join(dict.fromkeys(str(x.axes) for x in operands))
        try:
            both = np.asarray(function(*doubled))
        except ValueError:
            raise ValueError(f"{name} cannot take the shapes {shapes}") from None
        grown = [i for i, (m, n) in enumerate(zip(both.shape, axes, strict=False)) if m != n]
        at = [i for i in grown if not is_batch(axes[i])]
        if not at or not np.array_equal(
            both, np.concatenate([places, places + second[places]], at[0])
        ):
            raise mixes(f"it applies {name} to the batch, in the shape {shapes}", _ADVICE)
        axes[at[0]] = axis
    return places, tuple(axes)


def selected(name: str, function: Callable[[Any], Any], x: Traced) -> Traced:
    """As a view, through which the store can be written."""
    size = math.prod(x.recorder.listed[x.store.position].shape)
    return x.view_of(*_followed(name, function, [x], [x.places], size))


def moved(name: str, function: Callable[[Any], Any], x: Any) -> Traced:
    """A view if NumPy would make one, and otherwise a copy."""
    view = selected(name, function, x := traced(x))
    return view if np.may_share_memory(view.places, x.places) else view.aliased(x.weak)


def joined(name: str, function: Callable[[list[Any]], Any], arrays: Any) -> Traced:
    recorder = current()
    operands = promoted(*map(traced, arrays))
    sizes = [math.prod(x.cell) for x in operands]
    ends = [*itertools.accumulate(sizes)]
    given = [
        np.arange(e - n, e).reshape(x.cell) for x, n, e in zip(operands, sizes, ends, strict=True)
    ]
    places, axes = _followed(name, lambda *x: function(list(x)), operands, given, sum(sizes))
    position = recorder.move([x.position for x in operands], places)
    return Traced(recorder, position, axes, all(x.weak for x in operands))


def _by_numpy(name: str, function: Callable[..., Any]) -> Callable[..., Traced]:
    def run(x: Any, /, *args: Any, **named: Any) -> Traced:
        return moved(name, lambda places: function(places, *args, **named), x)

    return run


def _joining(name: str, function: Callable[..., Any]) -> Callable[..., Traced]:
    def run(arrays: Any, /, *args: Any, dtype: Any = None, **named: Any) -> Traced:
        whole = joined(name, lambda parts: function(parts, *args, **named), arrays)
        return whole if dtype is None else FUNCTIONS["astype"](whole, dtype)

    return run


_MOVING = """
    atleast_1d atleast_2d diagonal flip fliplr flipud matrix_transpose moveaxis permute_dims ravel
    rollaxis rot90 swapaxes transpose
"""
_JOINING = "column_stack concat concatenate dstack hstack stack vstack"
FUNCTIONS.update({name: _by_numpy(name, getattr(np, name)) for name in _MOVING.split()})
FUNCTIONS.update({name: _joining(name, getattr(np, name)) for name in _JOINING.split()})
moveaxis, permute_dims, concat, stack = map(
    FUNCTIONS.__getitem__, ("moveaxis", "permute_dims", "concat", "stack")
)


@known()
def expand_dims(x: Any, /, axis: Any = 0) -> Traced:
    return moved("expand_dims", lambda places: np.expand_dims(places, axis), x)


@known()
def squeeze(x: Any, /, axis: Any = None) -> Traced:
    axes = (x := traced(x)).axes
    ones = tuple(i for i, n in enumerate(axes) if n == 1)
    in_cell("squeeze", axes, chosen := ones if axis is None else places_of(axis, len(axes)))
    return moved("squeeze", lambda places: np.squeeze(places, chosen), x)


@known()
def reshape(x: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Traced:
    """Each axis of the batch must stay, with as many elements of a cell before it."""
    x, axes = traced(x), list(as_shape(shape))
    lost = [axis for axis in x.axes if is_batch(axis) and axis not in axes]
    if len(lost) == 1 and -1 in axes and math.prod(cell_of(tuple(axes))) == -math.prod(x.cell):
        axes[axes.index(-1)] = lost.pop()

    def runs(shape: Sequence[Any]) -> list[Any]:
        sizes = itertools.accumulate(cell_of(tuple(shape)), operator.mul)
        return [(axis, size) for axis, size in zip(shape, sizes, strict=True) if is_batch(axis)]

    places = None if lost else x.places.reshape(cell_of(tuple(axes)), order=order)
    if places is not None:
        axes = [a if is_batch(a) else n for a, n in zip(axes, places.shape, strict=True)]
    if places is None or runs(axes) != runs(x.axes) or (order != "C" and runs(axes)):
        advice = "Keep the batch as it is, as in xp.reshape(x, (*x.shape[:-2], 9))"
        raise mixes(f"it reshapes {x.axes} to {as_shape(shape)}", advice)
    view = x.view_of(places, tuple(axes))
    return view if not copy and np.may_share_memory(places, x.places) else view.aliased(x.weak)


def flattened(x: Any) -> Traced:
    x = traced(x)
    in_cell("a function with no axis", x.axes, range(x.ndim))
    return reshape(x, (math.prod(x.cell),))


@known()
def broadcast_to(x: Any, /, shape: Any) -> Traced:
    x, axes = traced(x), as_shape(shape)
    if broadcast([x.axes, axes]) != axes:
        raise ValueError(f"the shape {x.axes} does not broadcast to {axes}")
    x.recorder.check_size(cell_of(axes))
    return x if axes == x.axes else x.view_of(np.broadcast_to(x.places, cell_of(axes)), axes)


@known()
def broadcast_shapes(*shapes: Any) -> Axes:
    return broadcast([(), *map(as_shape, shapes)])


@known()
def broadcast_arrays(*arrays: Any) -> tuple[Traced, ...]:
    given = [*map(traced, arrays)]
    return tuple(broadcast_to(x, broadcast_shapes(*(x.axes for x in given))) for x in given)


def _along(name: str, function: Callable[..., Any], x: Any, amount: Any, axis: Any) -> Traced:
    """For a function whose effect on two cells does not tell its effect on more."""
    x = traced(x)
    in_cell(name, x.axes, places_of(axis, x.ndim))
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
    return broadcast_to(x, [count if is_batch(count) else axis for axis, count in pairs]), cell_of(
        counts
    )


@known()
def repeat(x: Any, /, repeats: Any, axis: Any = None) -> Traced:
    if is_batch(repeats) and axis is not None:
        (place,), x = places_of(axis, traced(x).ndim), traced(x)
        return _spread(x, tuple(repeats if i == place else 1 for i in range(x.ndim)))[0].aliased()
    return _along("repeat", np.repeat, x, np.asarray(repeats), axis)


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
    filler = zero if fill is None else x.recorder.convert(traced(fill), x.dtype_name)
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
    return with_fill("pad", lambda places: np.pad(places, pad_width, mode), x, constant_values)  # type: ignore[call-overload]
