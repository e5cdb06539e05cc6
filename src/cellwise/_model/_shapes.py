"""Shapes: broadcasting them, labelling their axes, and sizes that are not known yet."""

import operator
from collections.abc import Callable, Mapping, Sequence
from math import nan, prod
from typing import Any, NamedTuple

import numpy as np

from ._dtypes import COMPLEX, ITEM_BYTES
from ._typing import Shape, Term

MAX_BATCH_RANK = 32
# Each size up to this may be that of a tiny cell. If a call has just one longer size, a job may
# leave it open, and so serve any batch. cpp/bindings/numpy.cpp has both numbers too.
LONGEST_SHORT_AXIS, OPEN = 32, -1


class Form(NamedTuple):
    shape: Shape
    dtype: str

    @property
    def real_numbers(self) -> int:
        return prod(self.shape) * (1 + (self.dtype in COMPLEX))

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * ITEM_BYTES[self.dtype]


class Shapes(NamedTuple):
    """The shapes of one call's arrays, and of the batch that they broadcast to."""

    inputs: Sequence[Shape]
    results: Sequence[Shape]
    batch: Shape


class Labels(NamedTuple):
    """A label for each axis of each array. Axes of one label have one size, or else size 1."""

    inputs: tuple[Term, ...]
    outputs: tuple[Term, ...]


def batch_labels(count: int) -> Term:
    """Labels for axes that broadcast against others from the right: ``...2``, ``...1``."""
    return tuple(f"...{distance}" for distance in range(count, 0, -1))


def with_batch_labels(cells: Sequence[Term], ranks: Sequence[int]) -> tuple[Term, ...]:
    """Label all the axes of arrays of these ranks, given the labels of their last axes."""
    pairs = zip(cells, ranks, strict=True)
    return tuple((*batch_labels(rank - len(cell)), *cell) for cell, rank in pairs)


def is_unknown(size: Any) -> bool:
    """Whether a lazy array does not know this size yet. The standard has None, and Dask NaN."""
    return size is None or isinstance(size, float)


def same_size(first: Any, second: Any) -> bool:
    """Two unknown sizes count as equal. They are compared once they are known."""
    return bool(first == second) or (is_unknown(first) and is_unknown(second))


def hint(*shapes: Shape) -> str:
    """The end of a message about these shapes: the remedy, if a size in them is unknown."""
    if not any(is_unknown(size) for shape in shapes for size in shape):
        return ""
    return "; for a Dask array, call compute_chunk_sizes() first"


def broadcast(*shapes: Sequence[int]) -> Shape | None:
    """The shape that these broadcast to, or None if they do not."""
    rank = max(map(len, shapes), default=0)
    result = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and not same_size(size, result[axis]):
                return None
    return tuple(result)


def broadcasts_to(own: Shape, shape: Shape) -> bool:
    joint = broadcast(shape, own)
    return joint is not None and len(joint) == len(shape) and all(map(same_size, joint, shape))


def broadcast_batches(batches: Mapping[str, Shape]) -> Shape:
    """Broadcast the batch shapes of the named arguments, or raise ValueError."""
    for name, batch in batches.items():
        if len(batch) > MAX_BATCH_RANK:
            raise ValueError(f"{name} has {len(batch)} batch axes; the limit is {MAX_BATCH_RANK}")
    if (joint := broadcast(*batches.values())) is None:
        listed = " and ".join(f"{shape} of {name}" for name, shape in batches.items())
        raise ValueError(f"the batch shapes {listed} do not broadcast{hint(*batches.values())}")
    return joint


def is_one(size: object) -> bool:
    """A size that is symbolic or unknown counts as long."""
    return type(size) is int and size == 1


def joint_batch(first: Shape, *others: Shape) -> Shape:
    """`broadcast_batches` for arrays that have no names."""
    if all(not batch or batch == first for batch in others):
        return first
    return broadcast_batches({f"input {i}": tuple(x) for i, x in enumerate((first, *others))})


def size_classes(most: int) -> Mapping[Any, Any]:
    """A table whose ``get`` tells sizes apart up to `most`, and gives None for any larger one."""
    return {size: size for size in range(most + 1)} | dict.fromkeys([None, np.nan], nan)


class Resizer:
    """Derives the results' shapes for other inputs, from a call that was checked in full.

    The other inputs must have the same ranks, and size 1 on the same axes. Then they pass the same
    checks exactly if the axes of each label still agree.
    """

    def __init__(self, labels: Labels, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> None:
        # A place is an index into all the inputs' sizes, followed by the constants.
        axes = [*zip(sum(labels.inputs, ()), sum(map(tuple, inputs), ()), strict=True)]
        source: dict[str, int] = {}
        self._equal = [
            (source[label], place)
            for place, (label, size) in enumerate(axes)
            if size != 1 and source.setdefault(label, place) != place
        ]
        self._constants: list[int] = []

        def place_of(label: str, size: int) -> int:
            if size != 1 and label in source:
                return source[label]
            self._constants.append(size)
            return len(axes) + len(self._constants) - 1

        pairs = zip(labels.outputs, outputs, strict=True)
        self._getters = [_tuple_getter([*map(place_of, term, shape)]) for term, shape in pairs]

    def __call__(self, inputs: Sequence[Shape]) -> list[Shape] | None:
        """The shape of each output, or None if the inputs do not agree."""
        sizes: list[int] = []
        for shape in inputs:
            sizes += shape
        sizes += self._constants
        for first, second in self._equal:
            if sizes[first] != sizes[second]:
                return None
        return [getter(sizes) for getter in self._getters]


def _tuple_getter(places: Sequence[int]) -> Callable[[Sequence[int]], Shape]:
    """``itemgetter`` is quick, but gives a tuple only for two places or more."""
    if len(places) > 1:
        return operator.itemgetter(*places)
    return (lambda sizes: (sizes[places[0]],)) if places else lambda sizes: ()
