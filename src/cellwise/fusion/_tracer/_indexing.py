"""Reading and writing parts of a traced array, by constant or by computed indices."""

import math
from typing import Any

import numpy as np

from ..._symbolic import Node
from ..._symbolic._typing import COMPLEX, INTEGER, KINDS
from ._axes import broadcast, in_cell, is_batch, mixes, places_of
from ._moves import broadcast_to, flattened, moveaxis, moved, reshape, selected
from ._recorder import current
from ._table import known, traced
from ._traced import Traced, traced_in

_ALL = slice(None)


def _plain(item: Any) -> Any:
    """An item of an index, as NumPy takes it. One that depends on an argument stays traced."""
    if item is None or item is ... or type(item) in (int, bool):
        return item
    if type(item) is slice:
        whole = is_batch(item.stop) and item.start in (None, 0) and item.step in (None, 1)
        return _ALL if whole else item
    if isinstance(item, list | tuple | range) and not any(True for _ in traced_in(item)):
        return np.asarray(item, None if len(item) else int)
    x = traced(item)
    values = x.item() if x.is_number else x.recorder.known(x)
    return x if values is None else values


def _width(item: Any) -> int:
    """How many axes an item of an index uses up."""
    if item is None or item is ... or type(item) is bool:
        return 0
    is_mask = item.dtype_name == "bool" if type(item) is Traced else np.asarray(item).dtype == bool
    return int(item.ndim) if is_mask else 1


def _items(x: Traced, index: Any) -> list[Any]:
    """The index, checked to leave the batch whole."""
    items = [*map(_plain, index if type(index) is tuple else (index,))]
    rest, at = x.ndim - sum(map(_width, items)), 0
    if rest < 0:
        raise IndexError(f"too many indices for an array of shape {x.axes}")
    for item in items:
        width = rest if item is ... else _width(item)
        whole = item is ... or (type(item) is slice and item == _ALL) or _is_mask(item)
        if not whole and any(map(is_batch, x.axes[at : at + width])):
            advice = "Index a cell as in x[..., 0], or by a computed index with xp.take_along_axis"
            raise mixes(f"it indexes the batch of an array of shape {x.axes}", advice)
        at += width
    return items


def _is_mask(item: Any) -> bool:
    return type(item) is Traced and item.dtype_name == "bool"


def _spelled_out(x: Traced, items: list[Any]) -> list[Any]:
    """With slices in place of the ellipsis."""
    rest = [_ALL] * (x.ndim - sum(map(_width, items)))
    at = next((i for i, item in enumerate(items) if item is ...), len(items))
    return [*items[:at], *rest, *items[at + 1 :]]


def get(x: Traced, index: Any) -> Traced:
    items = _items(x, index)
    if not any(type(item) is Traced for item in items):
        return moved("an index", lambda places: places[tuple(items)], x)
    if any(map(_is_mask, items)):
        raise x.recorder.refuse(
            "it selects by a mask, which gives each cell another shape. Compute all the elements, "
            "and choose with xp.where(mask, a, b)"
        )
    # As in NumPy, the arrays of an index broadcast. Their axes go first, unless they are adjacent.
    items = _spelled_out(x, items)
    chosen = [i for i, item in enumerate(items) if item is not None and type(item) is not slice]
    rest = x[tuple(_ALL if i in chosen else item for i, item in enumerate(items))]
    rest, flat = moveaxis(rest, chosen, range(-len(chosen), 0)), None
    for i, size in zip(chosen, rest.axes[-len(chosen) :], strict=True):
        own = _in_range(traced(items[i]), size)
        flat = own if flat is None else flat * size + own
    rest = reshape(rest, (*rest.axes[: -len(chosen)], math.prod(rest.axes[-len(chosen) :])))
    assert flat is not None
    return _taken(rest, flat, chosen[0] if chosen[-1] - chosen[0] < len(chosen) else 0)


def _in_range(index: Traced, size: int) -> Traced:
    """Counted from the front. A cell with an index out of range fails."""
    recorder = index.recorder
    if KINDS[index.dtype_name] != INTEGER:
        raise IndexError(f"an index must be an integer, not {index.dtype_name}")
    if size == 0:
        raise IndexError("an axis of size 0 cannot be indexed")
    if recorder.bounds.get(index.position, math.inf) <= size:
        return index
    wide = recorder.convert(index, recorder.promotion.defaults[INTEGER]).aliased()
    counted = (
        wide if index.dtype_name.startswith("u") else recorder.where(wide < 0, wide + size, wide)
    )
    outside = (counted < 0) | (counted >= size)
    recorder.fail(outside, "indexed out of range")
    safe: Traced = recorder.where(outside, 0, counted)
    recorder.bounds[safe.position] = size
    return safe


def _along_last(x: Traced, index: Traced) -> Traced:
    recorder, axes = x.recorder, (*broadcast([x.axes[:-1], index.axes[:-1]]), index.axes[-1])
    x, index = broadcast_to(x, (*axes[:-1], x.axes[-1])), broadcast_to(index, axes)
    recorder.spend(math.prod(x.cell) * index.cell[-1])
    result = recorder.array(Node("take", x.dtype_name, (x.position, index.position)), axes, x.weak)
    if x.position in recorder.bounds:
        recorder.bounds[result.position] = recorder.bounds[x.position]
    return result


def _taken(x: Traced, index: Traced, place: int) -> Traced:
    """Index the last axis, and put the axes of the index at `place` among the others."""
    rank, spread = index.ndim, x[(..., *[None] * index.ndim, _ALL)]
    result: Traced = moveaxis(
        _along_last(spread, index[..., None])[..., 0], range(-rank, 0), range(place, place + rank)
    )
    return result.aliased(x.weak)


@known()
def take(x: Any, indices: Any, /, axis: int | None = None) -> Traced:
    x = flattened(x) if axis is None else traced(x)
    (place,) = places_of(axis or 0, x.ndim)
    return get(x, (*[_ALL] * place, indices)).aliased(x.weak)


@known()
def take_along_axis(x: Any, indices: Any, /, axis: int | None = -1) -> Traced:
    x, index = flattened(x) if axis is None else traced(x), traced(indices)
    if x.ndim != index.ndim:
        raise ValueError(f"the indices must have as many axes as the array, not {index.axes}")
    (place,) = places_of(axis or 0, x.ndim)
    in_cell("take_along_axis", x.axes, [place])
    in_cell("take_along_axis", index.axes, [place])
    index = _in_range(moveaxis(index, place, -1), x.axes[place])
    result: Traced = moveaxis(_along_last(moveaxis(x, place, -1), index), -1, place)
    return result


def put(x: Traced, index: Any, value: Any) -> None:
    recorder, items = x.recorder, _items(x, index)
    if x.store.is_argument or not x.places.flags.writeable:
        raise recorder.refuse(
            "it writes to an argument, or to another array that must stay as it is. Write to a "
            "copy, xp.asarray(x, copy=True), or write x = x + y for x += y"
        )
    _, (value,) = recorder.promote([value])
    if KINDS[traced(value).dtype_name] == COMPLEX and KINDS[x.dtype_name] != COMPLEX:
        raise TypeError(f"complex values cannot be written to {x.dtype_name}; take the real part")
    value = recorder.convert(value, x.dtype_name)
    if any(type(item) is Traced for item in items):
        items, value = _as_choice(x, _spelled_out(x, items), value)
    target = selected("an index", lambda places: places[tuple(items)], x)
    while value.ndim > target.ndim and value.axes[0] == 1:
        value = value[0]
    value = broadcast_to(value, target.axes)
    before = recorder.listed[x.store.position].shape
    places = np.arange(size := math.prod(before))
    places[target.places] = size + np.arange(target.places.size).reshape(target.cell)
    x.store.position = recorder.move([x.store.position, value.position], places.reshape(before))


def _as_choice(x: Traced, items: list[Any], value: Traced) -> tuple[list[Any], Traced]:
    """A write through a mask or a computed index, as one of the whole with ``where``."""
    recorder = x.recorder
    at, *others = [i for i, item in enumerate(items) if type(item) is Traced]
    chooser, basic = items[at], all(i is None or type(i) in (int, slice, Traced) for i in items)
    simple = basic and not others and (_is_mask(chooser) or chooser.ndim == 0)
    whole = [*items[:at], *[_ALL] * _width(chooser), *items[at + 1 :]]
    after = sum(type(item) is not int for item in items[at + 1 :])
    if not simple or (_is_mask(chooser) and any(n != 1 for n in value.axes[: value.ndim - after])):
        raise recorder.refuse(
            "it writes values to places that differ between cells. Compute all the elements, and "
            "choose with xp.where(mask, new, x), where a mask may be xp.arange(n) == i[..., None]"
        )
    before = x[tuple(whole)]
    if not _is_mask(chooser):
        size = before.axes[-after - 1]
        chooser = _in_range(chooser, size) == np.arange(size)
        value = value[(..., None, *[_ALL] * after)] if value.ndim >= after else value
    elif before.axes[before.ndim - after - chooser.ndim : before.ndim - after] != chooser.axes:
        raise IndexError(f"a mask of shape {chooser.axes} does not fit the shape {x.axes}")
    return whole, recorder.where(chooser[(..., *[None] * after)], value, before)


@known()
def put_along_axis(x: Any, indices: Any, values: Any, axis: int) -> None:
    recorder, (place,) = current(), places_of(axis, x.ndim)
    in_cell("put_along_axis", x.axes, [place])
    index, target = moveaxis(traced(indices), place, -1), moveaxis(x, place, -1)
    values = moveaxis(
        broadcast_to(recorder.convert(traced(values), x.dtype_name), traced(indices).axes),
        place,
        -1,
    )
    index = _in_range(index, size := x.axes[place])
    for i in range(index.axes[-1]):
        chosen = index[..., i, None] == np.arange(size)
        target[...] = recorder.where(chosen, values[..., i, None], target)


class At:
    """JAX's ``x.at[index].set(value)`` and its kin."""

    def __init__(self, x: Traced, index: Any = ...) -> None:
        self._x, self._index = x, index

    def __getitem__(self, index: Any) -> "At":
        return At(self._x, index)

    def get(self) -> Traced:
        return get(self._x, self._index)

    def set(self, value: Any) -> Traced:
        changed = self._x.aliased(self._x.weak)
        put(changed, self._index, value)
        return changed

    def __getattr__(self, name: str) -> Any:
        names = {"min": "minimum", "max": "maximum", "power": "pow"}
        if name not in ("add", "subtract", "multiply", "divide", *names):
            raise AttributeError(name)
        return lambda value: self._updated(names.get(name, name), value)

    def _updated(self, op: str, value: Any) -> Traced:
        x, items = self._x, _items(self._x, self._index)
        if not any(type(item) is Traced for item in items):
            places = x.aliased().places[tuple(items)]
            if np.unique(places).size < np.size(places):
                raise x.recorder.refuse("it updates an element several times at once. Use a loop")
        return self.set(x.recorder.call(op, self.get(), value))
