"""Gathers and scatters as array code."""

import math
from typing import NamedTuple

import numpy as np

from .._model._memory import dense_strides
from .._model._shapes import Form, joint_batch
from .._model._typing import Array, Arrays, Shape
from .._symbolic._machine import Box
from ..frameworks._adapter import Adapter


class Piece(NamedTuple):
    """Values to add at places of a flat cell. Each has one axis after its batch."""

    places: Array
    values: Array


class Sparse(NamedTuple):
    """A sum of scatters, which is added up only when it is read."""

    form: Form
    pieces: list[Piece]


def integers(adapter: Adapter, values: np.ndarray, like: Array) -> Array:
    return adapter.constant(values, adapter.default_dtypes(like).integer, like)


def places_of(adapter: Adapter, box: Box, cell: Shape, indices: Arrays, like: Array) -> Array:
    """Where the box's elements are in the flat cell, for each entry of the `indices` in turn."""
    strides = dense_strides(cell, 1)
    places = integers(adapter, box.coordinates() @ np.array(strides, int), like)[None, :]
    for axis, index in zip(box.axes, indices, strict=True):
        places = places + adapter.xp.astype(index, places.dtype)[..., None] * strides[axis]
    return adapter.xp.reshape(places, (*places.shape[:-2], math.prod(places.shape[-2:])))


def gathered(adapter: Adapter, flat: Array, places: Array) -> Array:
    xp = adapter.xp
    if flat.ndim == 1:
        return xp.reshape(xp.take(flat, xp.reshape(places, (-1,)), axis=0), places.shape)
    batch = joint_batch(tuple(flat.shape[:-1]), tuple(places.shape[:-1]))
    flat, places = (xp.broadcast_to(x, (*batch, x.shape[-1])) for x in (flat, places))
    return xp.take_along_axis(flat, places, axis=-1)


def added_up(adapter: Adapter, x: Sparse, like: Array, batch: Shape | None = None) -> Array:
    """If a `batch` is given, it is summed along the axes where that has size 1."""
    xp, (cell, dtype), size = adapter.xp, x.form, math.prod(x.form.shape)
    own = joint_batch((), *(tuple(a.shape[:-1]) for piece in x.pieces for a in piece))
    batch = own if batch is None else batch
    total = xp.broadcast_to(adapter.constant(0, dtype, like), (math.prod(batch) * size,))
    if x.pieces:
        starts = integers(adapter, size * np.arange(math.prod(batch)).reshape(*batch, 1), like)
        whole = joint_batch(batch, own)
        places, values = (
            xp.concat([xp.broadcast_to(a, (*whole, a.shape[-1])) for a in column], axis=-1)
            for column in zip(*x.pieces, strict=True)
        )
        flat = (xp.reshape(a, (-1,)) for a in (places + starts, xp.astype(values, total.dtype)))
        total = adapter.added_at(total, *flat)
    return xp.reshape(total, (*batch, *cell))
