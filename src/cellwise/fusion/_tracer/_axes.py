"""The shapes of traced arrays, in which an axis of the batch has no size."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ..._model._typing import Shape
from ..._symbolic import Untraceable


class BatchAxis:
    """Stands in a shape for the size of one axis of the batch. It is equal only to itself."""

    def __init__(self, distance: int) -> None:
        self.distance = distance
        """From the end of the batch. The last axis has 1."""

    def __repr__(self) -> str:
        return "batch" if self.distance == 1 else f"batch{self.distance}"

    def _refuse(self, *others: Any) -> NoReturn:
        raise Untraceable(
            "it computes with the size of the batch, which a cell does not know. Use it only in a "
            "shape, as in xp.zeros((*x.shape[:-1], 3)) or xp.reshape(x, (*x.shape[:-2], 9))"
        )

    __index__ = __int__ = __float__ = __bool__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = __pow__ = _refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __neg__ = _refuse

    def __mul__(self, other: Any) -> "BatchAxis":
        return self if type(other) is int and other == 1 else self._refuse()

    __rmul__ = __mul__


Axes: TypeAlias = tuple[Any, ...]  # Each is a size, or a `BatchAxis`.
batch_axis = functools.cache(BatchAxis)


def batch_of_rank(rank: int) -> Axes:
    return tuple(batch_axis(distance) for distance in range(rank, 0, -1))


def is_batch(axis: Any) -> bool:
    return type(axis) is BatchAxis


def cell_of(axes: Axes) -> Shape:
    """The shape for a batch of one cell, which is how the graph sees an array."""
    return tuple([1 if type(axis) is BatchAxis else axis for axis in axes])


def mixes(what: str, advice: str) -> Untraceable:
    return Untraceable(f"{what}, which mixes the cells of the batch. {advice}")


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
    batch = [*filter(is_batch, axes)]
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
    if any(is_batch(axes[place]) for place in places):
        own = tuple(i - len(axes) for i, axis in enumerate(axes) if not is_batch(axis))
        advice = f"Name axes of the cell, as in axis={own[0] if len(own) == 1 else own}"
        raise mixes(
            f"it applies {name} along the batch of an array of shape {axes}",
            advice if own else "Do that outside the fused function",
        )
