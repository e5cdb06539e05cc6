"""Reading an index: its items, and whether they leave the batch whole."""

from typing import Any, NamedTuple

import numpy as np

from ._batch import CellNumbers, is_batch, mixes
from ._table import operand
from ._traced import Traced, holds_traced

ALL = slice(None)


class Index(NamedTuple):
    given: tuple[Any, ...]
    """As NumPy takes it. An item that differs between cells is traced."""
    items: list[Any]
    """With slices in place of the ellipsis, and for every axis."""
    is_adjacent: bool
    """Whether the arrays stand together. If not, their axes go first in the result."""

    @property
    def is_constant(self) -> bool:
        return not any(type(item) in (Traced, CellNumbers) for item in self.items)


def is_mask(item: Any) -> bool:
    return type(item) is Traced and item.dtype_name == "bool"


def is_basic(item: Any) -> bool:
    return item is None or item is ... or type(item) is slice


def _plain(item: Any) -> Any:
    if item is None or item is ... or type(item) in (int, bool, CellNumbers):
        return item
    if type(item) is slice:
        whole = is_batch(item.stop) and item.start in (None, 0) and item.step in (None, 1)
        return ALL if whole else item
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, list | tuple | range) and not holds_traced(item):
        return np.asarray(item, None if len(item) else int)
    x = operand(item)
    if x.dtype_name == "uint8" and x.recorder.host.has_tensor_methods:  # To torch it is a mask.
        x = x.recorder.convert(x, "bool")
    values = x.item() if x.is_number else x.recorder.known(x)
    if isinstance(values, np.ndarray) and not values.ndim and values.dtype.kind in "iu":
        is_view = x.is_scalar or x.recorder.host.has_tensor_methods
        return int(values) if is_view else values
    return x if values is None else values


def _width(item: Any) -> int:
    """How many axes an item uses up."""
    if item is None or item is ... or type(item) is bool:
        return 0
    return (
        int(item.ndim) if is_mask(item) or (type(item) is np.ndarray and item.dtype == bool) else 1
    )


def _takes_every_cell(item: Any, axis: Any) -> bool:
    if type(item) is CellNumbers:
        return item.axis is axis or item.refuse()
    return is_mask(item) or not is_batch(axis) or (type(item) is slice and item == ALL)


def read(x: Traced, index: Any) -> tuple[Traced, Index]:
    """The array to index, which may be a view of x, and the index."""
    given = tuple(map(_plain, index if isinstance(index, tuple) else (index,)))
    if (rest := x.ndim - sum(map(_width, given))) < 0:
        raise IndexError(f"too many indices for an array of shape {x.axes}")
    at, *further = [i for i, item in enumerate(given) if item is ...] or [len(given)]
    if further:
        raise IndexError("an index can have only one ellipsis")
    items = [*given[:at], *[ALL] * rest, *given[at + 1 :]]
    by_axis = [item for item in items for _ in range(_width(item))]
    if not all(map(_takes_every_cell, by_axis, x.axes)):
        advice = "Index a cell as in x[..., 0], or by a computed index with xp.take_along_axis"
        raise mixes(f"it indexes the batch of an array of shape {x.axes}", advice)

    is_torchs = x.recorder.host.has_tensor_methods
    kinds = {type(item) is int for item in items if not is_basic(item)}
    if is_torchs and len(kinds) == 2:  # torch takes integers first; NumPy counts them as arrays.
        x = x[tuple(item if type(item) is int else ALL for item in by_axis)]
        return read(x, tuple(item for item in items if type(item) is not int))
    places = [i for i, item in enumerate(items if is_torchs else given) if not is_basic(item)]
    is_adjacent = not places or places[-1] - places[0] < len(places)
    return x, Index(tuple(items) if is_torchs else given, items, is_adjacent)
