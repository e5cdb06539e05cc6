"""``x[mask]`` for a mask that differs between cells.

The selection keeps every element, on an axis that counts as one of the batch. So whatever would
tell which elements it has is refused, and it can only be written back through the same mask.
"""

import math
from typing import Any

from ._axes import Axes, cell_of
from ._batch import BatchAxis
from ._items import ALL, Index, is_mask
from ._moves import broadcast_to, moveaxis
from ._state import refuse
from ._traced import Traced


def _regrouped(x: Traced, axes: Axes) -> Traced:
    """The same elements of a cell, in the same order."""
    return x.view_of(x.places.reshape(cell_of(axes)), axes).aliased(x.weak)


def _axis_of(mask: Traced) -> BatchAxis:
    """Masks that are computed alike share one."""
    recorder = mask.recorder
    if (key := (recorder.twin_of(mask.position), mask.axes)) not in recorder.selections:
        axis = recorder.selections[key] = BatchAxis(f"selected{len(recorder.selections) or ''}")
        axis.width = math.prod(mask.cell)
        axis.live = _regrouped(recorder.where_live(mask), (axis,))
    return recorder.selections[key]


class Selection:
    def __init__(self, x: Traced, index: Index) -> None:
        items = index.items
        at = next(i for i, item in enumerate(items) if is_mask(item))
        mask, others = items[at], items[:at] + items[at + 1 :]
        if not all(item is None or type(item) in (int, slice) for item in others):
            raise refuse(
                "it has a mask beside other arrays in one index. Index in two steps, or choose "
                "with xp.where(mask, a, b)"
            )
        self._whole = x[(*items[:at], *[ALL] * mask.ndim, *items[at + 1 :], ...)]
        self._at = start = sum(type(item) is not int for item in items[:at])
        before, after = self._whole.axes[:start], self._whole.axes[start + mask.ndim :]
        if self._whole.axes != (*before, *mask.axes, *after):
            raise IndexError(f"a mask of shape {mask.axes} does not fit the shape {x.axes}")
        self._chooser = mask.aliased()[(..., *[None] * len(after))]
        self._axes = (*before, _axis_of(mask), *after)
        self._shown_at = start if index.is_adjacent else 0

    def get(self) -> Traced:
        chosen = moveaxis(_regrouped(self._whole, self._axes), self._at, self._shown_at)
        return chosen.aliased(self._whole.weak)

    def put(self, value: Traced, combine: Any = None) -> None:
        shown = broadcast_to(value, self.get().axes)
        new = _regrouped(moveaxis(shown, self._shown_at, self._at), (old := self._whole).axes)
        old[...] = old.recorder.where(self._chooser, combine(old, new) if combine else new, old)
