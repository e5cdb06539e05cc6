"""The shapes of traced arrays, in which an axis of the batch has no size."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._model._typing import Shape
from ._batch import BatchAxis, batch_axis, is_batch, mixes
from ._state import refuse

Axes: TypeAlias = tuple[Any, ...]  # Each is a size, or a `BatchAxis`.


def batch_of_rank(rank: int) -> Axes:
    return tuple(batch_axis(distance) for distance in range(rank, 0, -1))


def cell_of(axes: Axes) -> Shape:
    """The shape for a batch of one cell, which is how the graph sees an array."""
    return tuple([axis.width if type(axis) is BatchAxis else axis for axis in axes])


def is_selection(axes: Iterable[Any]) -> bool:
    return any(is_batch(axis) and axis.live is not None for axis in axes)


def broadcast(shapes: Iterable[Axes]) -> Axes:
    distinct = list(dict.fromkeys(shapes))
    if len(distinct) == 1:
        return distinct[0]
    rank, listed = max(map(len, distinct)), " and ".join(map(str, distinct))
    joint: list[Any] = [1] * rank
    for shape in distinct:
        for place, axis in enumerate(shape, rank - len(shape)):
            if axis == 1 or axis == joint[place]:
                continue
            if joint[place] != 1 and is_selection([axis, joint[place]]):
                raise refuse(
                    f"it lines up what a mask selects with something else, in the shapes {listed}. "
                    "Select all with the same mask, as in z[mask] = x[mask] + y[mask]"
                )
            if joint[place] != 1 and (is_batch(axis) or is_batch(joint[place])):
                raise mixes(
                    f"it lines up the batch with another axis, in the shapes {listed}",
                    "Add axes as in s[..., None], and pass an array that has a value for each "
                    "cell as an argument",
                )
            if joint[place] != 1:
                raise ValueError(f"the shapes {listed} do not broadcast")
            joint[place] = axis
    return checked(joint, f"it broadcasts the shapes {listed}")


def checked(axes: Sequence[Any], what: str) -> Axes:
    """Refuse a shape that has one axis of the batch twice."""
    batch = [part for axis in axes if is_batch(axis) for part in axis.parts]
    if len(set(batch)) < len(batch):
        advice = "Add new axes after the batch; to index each cell, use xp.take_along_axis"
        raise mixes(f"{what} and so pairs every cell with every other", advice)
    return tuple(axes)


def as_shape(shape: Any) -> Axes:
    several = isinstance(shape, Iterable) and getattr(shape, "ndim", None) != 0
    sizes = shape if several else (shape,)
    return checked([x if is_batch(x) else operator.index(x) for x in sizes], "it makes a shape")


def places_of(axis: Any, rank: int) -> tuple[int, ...]:
    """One axis, several, or with None all, counted from the front."""
    if axis is None:
        return tuple(range(rank))
    return np.lib.array_utils.normalize_axis_tuple(axis, rank)


def in_cell(name: str, axes: Axes, places: Iterable[int]) -> None:
    """Refuse a function along an axis of the batch."""
    along = [axes[place] for place in places]
    if is_selection(along):
        raise refuse(
            f"it applies {name} along what a mask selects, whose length differs between cells. "
            "Replace the other elements instead, as in xp.sum(xp.where(mask, x, 0), axis=-1)"
        )
    if any(map(is_batch, along)):
        own = tuple(i - len(axes) for i, axis in enumerate(axes) if not is_batch(axis))
        advice = f"Name axes of the cell, as in axis={own[0] if len(own) == 1 else own}"
        raise mixes(
            f"it applies {name} along the batch of an array of shape {axes}",
            advice if own else "Do that outside the fused function",
        )
