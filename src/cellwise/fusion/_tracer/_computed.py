"""Indexing by integers that differ between cells."""

import itertools
import math
from typing import Any

import numpy as np

from ..._model._errors import OUT_OF_RANGE
from ..._symbolic import Node
from ..._symbolic._axes import MOST_SELECTED
from ..._symbolic._graph import LONG
from ..._symbolic._typing import INTEGER, KINDS
from . import _in_memory as in_memory
from ._axes import broadcast, cell_of, checked, in_cell, places_of
from ._batch import CellNumbers, is_batch
from ._elementwise import clip
from ._items import ALL, Index, is_basic
from ._moves import broadcast_to, flattened, moveaxis, reshape
from ._state import refuse
from ._table import dtype_named, known, traced
from ._traced import Traced


def _in_range(index: Traced, size: int) -> Traced:
    """The index, with negative values counted from the end. If out of range, it fails its cell."""
    recorder = index.recorder
    if KINDS[index.dtype_name] != INTEGER:
        raise IndexError(f"an index must be an integer, not {index.dtype_name}")
    if size == 0:
        raise IndexError("an axis of size 0 cannot be indexed")
    wide = recorder.convert(index, recorder.promotion.defaults[INTEGER]).aliased()
    if recorder.bounds.get(index.position, math.inf) <= size:
        return wide
    is_signed = not index.dtype_name.startswith("u")
    counted = recorder.where(wide < 0, wide + size, wide) if is_signed else wide
    outside = (counted < 0) | (counted >= size)
    recorder.fail(outside, OUT_OF_RANGE)
    safe: Traced = recorder.where(outside, 0, counted)
    recorder.bounds[safe.position] = size
    return safe


def not_from_end(index: Any, size: int) -> Traced:
    """For the functions to which a negative index is out of range: it becomes `size`, which is."""
    recorder = (index := traced(index)).recorder
    if index.position in recorder.bounds:
        return index
    if (values := recorder.known(index)) is None:
        outside: Traced = recorder.where(index < 0, size, index)
        return outside
    if (values < 0).any():
        raise IndexError(f"this index cannot be negative, but holds {values.min()}")
    return index


def _along_last(x: Traced, index: Traced) -> Traced:
    recorder, axes = x.recorder, (*broadcast([x.axes[:-1], index.axes[:-1]]), index.axes[-1])
    x, index = broadcast_to(x, (*axes[:-1], x.axes[-1])), broadcast_to(index, axes)
    recorder.spend(math.prod(index.cell) * min(x.cell[-1], MOST_SELECTED))
    result = recorder.array(Node("take", x.dtype_name, (x.position, index.position)), axes, x.weak)
    if x.position in recorder.bounds:
        recorder.bounds[result.position] = recorder.bounds[x.position]
    return result


def _along_long(x: Traced, index: Traced) -> Traced:
    """`_along_last`, for an array that stays in memory."""
    recorder, axes = x.recorder, (*broadcast([x.axes[:-1], index.axes[:-1]]), index.axes[-1])
    others = enumerate(np.indices((*x.cell[:-1], 1), sparse=True)[:-1])
    given = {i: recorder.constant(at, "int64") for i, at in others if at.size > 1}
    given[x.ndim - 1] = recorder.convert(index, "int64")
    spread = {
        i: np.broadcast_to(np.arange(a.places.size).reshape(a.cell), cell_of(axes))
        for i, a in given.items()
    }
    indices = {i: recorder.move([given[i].position], at.ravel()) for i, at in spread.items()}
    node = in_memory.gather(recorder, x.store.position, x.places, indices)
    return Traced(recorder, recorder.reshape(node, cell_of(axes)), axes, x.weak)


class Gather:
    """As in NumPy, the arrays of an index broadcast, to the *joint* shape.

    The array is seen with three groups of axes: those that slices keep, the joint ones, and those
    that are indexed. It has only such joint axes as `CellNumbers` index; the others are 1.
    """

    def __init__(self, x: Traced, index: Index) -> None:
        items = index.items
        if any(
            np.asarray(item).dtype == bool for item in items if type(item) in (bool, np.ndarray)
        ):
            raise refuse("it has a mask beside other arrays in one index. Index in two steps")
        places = [i for i, item in enumerate(items) if not is_basic(item)]
        cells = [i for i in places if type(items[i]) is CellNumbers]
        arrays = {i: traced(items[i]) for i in places if i not in cells}
        self._joint = broadcast(
            [*(items[i].axes for i in cells), *(a.axes for a in arrays.values())]
        )
        cells.sort(key=lambda i: self._joint.index(items[i].axis))
        rest = x[tuple(ALL if i in places else item for i, item in enumerate(items))]
        rest = moveaxis(rest, [*cells, *arrays], range(-len(places), 0))
        self._kept, self._sizes = rest.axes[: -len(places)], rest.axes[rest.ndim - len(arrays) :]
        own = [ALL if any(items[i].axis is a for i in cells) else None for a in self._joint]
        self._whole = rest[(*[ALL] * len(self._kept), *own, ...)]
        flat = [_in_range(a, size) for a, size in zip(arrays.values(), self._sizes, strict=True)]
        self._each, self._flat = flat, flat[0] if flat else traced(0)
        for further, size in zip(flat[1:], self._sizes[1:], strict=True):
            self._flat = self._flat * size + further
        rank, first = len(self._joint), places[0] if index.is_adjacent else 0
        self._last, self._shown_at = range(-rank, 0), range(first, first + rank)

    def _in_memory(self) -> Traced | None:
        """Each cell reads its own elements of a long argument, which is so never copied."""
        x, joint, recorder = self._whole, self._joint, self._whole.recorder
        first, last = len(self._kept), len(self._kept) + len(joint)
        if math.prod(self._sizes) <= MOST_SELECTED or math.prod(x.cell[first:last]) > 1:
            return None
        root = in_memory.root_of(recorder, x.store.position)
        if not in_memory.is_in_memory(recorder, root) or not x.places.size:
            return None
        wide = (broadcast_to(recorder.convert(a, "int64"), joint) for a in self._each)
        indices = {last + i: in_memory.as_vector(recorder, a.position) for i, a in enumerate(wide)}
        node = in_memory.gather(recorder, x.store.position, x.places, indices)
        axes = checked((*self._kept, *joint), "it indexes")
        places = np.arange(math.prod(cell_of(axes))).reshape(-1, math.prod(x.cell[:first])).T
        return Traced(recorder, recorder.move([node], places.reshape(cell_of(axes))), axes, x.weak)

    def get(self) -> Traced:
        if (found := self._in_memory()) is not None:
            return moveaxis(found, self._last, self._shown_at).aliased(self._whole.weak)
        # The index's axes after its batch all pick from one row, which is so not repeated.
        joint = self._joint
        rank = max((i + 1 for i, axis in enumerate(joint) if is_batch(axis)), default=0)
        lead = self._whole.axes[: len(self._kept) + rank]
        rows = reshape(self._whole, (*lead, math.prod(self._sizes)))
        index = reshape(broadcast_to(self._flat, joint), (*joint[:rank], math.prod(joint[rank:])))
        found = _along_last(rows, index)
        found = reshape(found, (*found.axes[:-1], *joint[rank:]))
        return moveaxis(found, self._last, self._shown_at).aliased(self._whole.weak)

    def put(self, value: Traced, combine: Any = None) -> None:
        """One place of the index at a time, so that the last write to an element stays."""
        x, first, spread = self._whole, self._shown_at.start, (..., *[None] * len(self._sizes))
        shown = (*self._kept[:first], *self._joint, *self._kept[first:])
        value = moveaxis(broadcast_to(value, shown), self._shown_at, self._last).aliased()
        flat = broadcast_to(self._flat, self._joint)
        numbers = np.arange(math.prod(self._sizes)).reshape(self._sizes)
        spans = [[ALL] if is_batch(a) else [slice(i, i + 1) for i in range(a)] for a in self._joint]
        for at in itertools.product([...], *spans):
            new = combine(x, value[at][spread]) if combine else value[at][spread]
            x[...] = x.recorder.where(flat[at][spread] == numbers, new, x)


@known()
def take(x: Any, /, indices: Any, axis: int | None = None, *, mode: Any = None) -> Traced:
    x = flattened(x) if axis is None else traced(x)
    (place,) = places_of(axis or 0, x.ndim)
    if mode in ("clip", "wrap"):
        in_cell("take", x.axes, [place])
        wide, size = x.recorder.as_dtype(indices, dtype_named(int)), x.axes[place]
        indices = wide % size if mode == "wrap" else clip(wide, 0, size - 1)
    elif mode not in (None, "raise"):
        raise refuse(f"it takes in the mode {mode!r}. Clip the index, and fill in with xp.where")
    if (dtype := traced(indices).dtype_name) == "bool":
        raise TypeError("take needs integers, not a mask; write x[..., mask]")
    if dtype == "uint8":  # A subscript of a tensor would read it as a mask.
        indices = x.recorder.as_dtype(indices, "int32")
    return x[(*[ALL] * place, indices)].aliased(x.weak)


def _in_rows(name: str, x: Any, indices: Any, axis: int | None) -> tuple[Traced, Traced, int]:
    x, index = flattened(x) if axis is None else traced(x), traced(indices)
    if x.ndim != index.ndim:
        raise ValueError(f"the indices must have as many axes as the array, not {index.axes}")
    (place,) = places_of(axis or 0, x.ndim)
    in_cell(name, x.axes, [place])
    in_cell(name, index.axes, [place])
    return moveaxis(x, place, -1), _in_range(moveaxis(index, place, -1), x.axes[place]), place


@known()
def take_along_axis(x: Any, /, indices: Any, axis: int | None = -1) -> Traced:
    rows, index, place = _in_rows("take_along_axis", x, indices, axis)
    root = in_memory.root_of(rows.recorder, rows.store.position)
    is_long = rows.axes[-1] > LONG and in_memory.is_in_memory(rows.recorder, root)
    return moveaxis((_along_long if is_long else _along_last)(rows, index), -1, place)


@known()
def put_along_axis(x: Any, /, indices: Any, values: Any, axis: int | None) -> None:
    rows, index, place = _in_rows("put_along_axis", x, indices, axis)
    axes = [*broadcast([rows.axes[:-1], index.axes[:-1]])]
    axes.insert(place, index.axes[-1])
    values = broadcast_to(rows.recorder.as_dtype(values, rows.dtype_name), axes)
    write_rows(rows, index, moveaxis(values, place, -1).aliased())


def write_rows(rows: Traced, index: Traced, values: Traced, combine: Any = None) -> None:
    """Along the last axis, and in order, so that the last write to an element stays."""
    for i in range(index.axes[-1]):
        chosen, new = index[..., i, None] == np.arange(rows.axes[-1]), values[..., i, None]
        rows[...] = rows.recorder.where(chosen, combine(rows, new) if combine else new, rows)
