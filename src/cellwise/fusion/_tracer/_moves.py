"""Functions that only rearrange elements. NumPy itself runs them, on the elements' places.

To see what one does to an axis of the batch, it runs again on a batch of two cells.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._axes import Axes, as_shape, broadcast, cell_of, in_cell, is_selection, places_of
from ._batch import is_batch, merged, mixes
from ._state import current
from ._table import FUNCTIONS, STANDARD, entered, known, promoted, traced
from ._traced import Traced

_ADVICE = "Name axes of the cell, counted from the end, as in x[..., 0] or axis=-1"


def _followed(
    name: str, function: Callable[..., Any], operands: Sequence[Traced], given: list[Any], end: int
) -> tuple[np.ndarray, Axes]:
    """The places and the axes of the result. `given` has the operands' places, all below `end`."""
    places = np.asarray(function(*given))
    current().check_size(places.shape if places.size > end else ())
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
        apart = bool(at) and places.shape[at[0]] == axis.width
        if not apart or not np.array_equal(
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


def _parts_of(name: str, arrays: Any) -> list[Any]:
    if not (parts := list(arrays)):
        raise ValueError(f"{name} needs at least one array")
    return parts


def joined(name: str, function: Callable[[list[Any]], Any], arrays: Any) -> Traced:
    recorder = current()
    operands = promoted(*map(traced, _parts_of(name, arrays)))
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
        if any(x is not None for x in args[1:]):
            raise current().refuse(f"it gives {name} its output by position. Write out=")
        whole = joined(name, lambda parts: function(parts, *args, **named), arrays)
        return whole if dtype is None else FUNCTIONS["astype"](whole, dtype)

    return run


def _on_each(function: Callable[..., Traced]) -> Callable[..., Any]:
    return lambda *arrays: function(*arrays) if len(arrays) == 1 else tuple(map(function, arrays))


_MOVING = """
    diagonal flip fliplr flipud matrix_transpose moveaxis permute_dims rollaxis rot90 swapaxes
    transpose
"""
_JOINING = "column_stack concat concatenate dstack hstack stack vstack"
FUNCTIONS.update({name: _by_numpy(name, getattr(np, name)) for name in _MOVING.split()})
for _name in ("atleast_1d", "atleast_2d"):
    FUNCTIONS[_name] = _on_each(_by_numpy(_name, getattr(np, _name)))
FUNCTIONS.update({name: _joining(name, getattr(np, name)) for name in _JOINING.split()})
moveaxis, permute_dims, concat, stack = map(
    FUNCTIONS.__getitem__, ("moveaxis", "permute_dims", "concat", "stack")
)


@entered(STANDARD, "flip")
def _standard_flip(x: Any, /, axis: Any = None) -> Traced:
    flipped = FUNCTIONS["flip"](x, axis)
    return flipped.aliased() if flipped.recorder.host.has_tensor_methods else flipped


@known()
def block(arrays: Any) -> Traced:
    leaves: list[Any] = []

    def outline(x: Any) -> Any:
        if type(x) is list:
            return [*map(outline, x)]
        leaves.append(x)
        return len(leaves) - 1

    def filled(x: Any, parts: list[Any]) -> Any:
        return [filled(item, parts) for item in x] if type(x) is list else parts[x]

    numbered = outline(arrays)
    return joined("block", lambda parts: np.block(filled(numbered, parts)), leaves)


@known()
def expand_dims(x: Any, /, axis: Any = 0) -> Traced:
    return moved("expand_dims", lambda places: np.expand_dims(places, axis), x)


@known()
def squeeze(x: Any, /, axis: Any = None) -> Traced:
    axes = (x := traced(x)).axes
    ones = tuple(i for i, n in enumerate(axes) if n == 1)
    in_cell("squeeze", axes, chosen := ones if axis is None else places_of(axis, len(axes)))
    return moved("squeeze", lambda places: np.squeeze(places, chosen), x)


def _check_order(x: Traced, order: Any) -> None:
    if order in ("A", "K", "a", "k") and sum(n != 1 for n in x.axes) > 1:
        raise current().refuse(
            f'it reads in the order {order!r}, which depends on a layout in memory. Name "C" or "F"'
        )


@known()
def ravel(x: Any, /, order: Any = "C") -> Traced:
    _check_order(x := traced(x), order)
    return moved("ravel", lambda places: np.ravel(places, order), x)


@known()
def reshape(x: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Traced:
    """Each axis of the batch must stay, with as many elements of a cell before it."""
    x, axes = traced(x), list(as_shape(shape))
    _check_order(x, order)
    kept = [part for axis in axes if is_batch(axis) for part in axis.parts]
    lost = [part for axis in x.axes if is_batch(axis) for part in axis.parts if part not in kept]
    if lost and -1 in axes:
        axes[axes.index(-1)], lost = merged(tuple(lost)) if len(lost) > 1 else lost[0], []
    if -1 not in axes and math.prod(cell_of(tuple(axes))) != math.prod(x.cell):
        if not any(map(is_batch, (*x.axes, *axes))):
            raise ValueError(f"the shape {x.axes} cannot be reshaped to {tuple(axes)}")
        lost = [None]

    def runs(shape: Sequence[Any]) -> list[Any]:
        sizes = itertools.accumulate(cell_of(tuple(shape)), operator.mul)
        pairs = zip(shape, sizes, strict=True)
        return [(part, size) for axis, size in pairs if is_batch(axis) for part in axis.parts]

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
    if (joint := broadcast([x.axes, axes])) != axes:
        if is_selection(x.axes):
            raise current().refuse(
                "it writes what a mask selects to other places. Write it back through the same "
                "mask, as in y[mask] = x[mask], or choose with xp.where(mask, a, b)"
            )
        if any(is_batch(axis) and axis not in axes for axis in joint):
            advice = "Give that array the batch too, as in xp.zeros((*x.shape[:-1], 3))"
            raise mixes(f"it puts the shape {x.axes} into the shape {axes}", advice)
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
