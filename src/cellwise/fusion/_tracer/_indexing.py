"""Reading and writing parts of a traced array."""

import functools
import math
from typing import Any

import numpy as np

from ..._model._dtypes import FLOATING
from ._axes import in_cell
from ._computed import Gather
from ._items import Index, is_mask, read
from ._masks import Selection
from ._moves import broadcast_to, moved, selected
from ._state import refuse
from ._table import known, traced
from ._traced import Traced


def _varying(x: Traced, index: Index) -> Gather | Selection:
    return (Selection if any(map(is_mask, index.items)) else Gather)(x, index)


def get(x: Traced, given: Any) -> Traced:
    x, index = read(x, given)
    if not index.is_constant:
        return _varying(x, index).get()
    found = moved("an index", lambda places: places[index.given], x)
    if found.is_scalar and any(item is ... for item in index.given):
        found.is_scalar = False
    return found


def put(x: Traced, given: Any, value: Any, op: str | None = None) -> None:
    """With `op` it combines the old and the new value, as often as the index names an element."""
    (x, index), recorder = read(x, given), x.recorder
    if x.store.is_foreign or not x.places.flags.writeable:
        raise refuse(
            "it writes to an argument, or to another array that must stay as it is. Write to a "
            "copy, xp.asarray(x, copy=True), or write x = x + y for x += y"
        )
    if x.store.root.number < recorder.oldest_writable:
        raise refuse(
            "the body of a loop writes to an array that was made outside it. Put it in the carry"
        )
    dtype = x.dtype_name
    if op is not None and dtype not in FLOATING:  # A float is combined first, and cut off after.
        dtype = recorder.promote([x, value])[0]
    value = recorder.as_dtype(value, dtype)
    combine = None if op is None else functools.partial(recorder.call, op)
    if not index.is_constant:
        return _varying(x, index).put(value, combine)
    target = selected("an index", lambda places: places[index.given], x)
    while value.ndim > target.ndim and value.axes[0] == 1:
        value = value[0]
    value = broadcast_to(value, target.axes).aliased()
    wanted, sources = target.places.ravel(), np.arange(target.places.size)
    while True:  # Each round combines one value into every element that still has some.
        new = combine(target, value) if combine else value
        now = np.unique(wanted, return_index=True)[1] if combine else np.arange(wanted.size)
        _overwrite(x, wanted[now], recorder.convert(new, x.dtype_name), sources[now])
        wanted, sources = np.delete(wanted, now), np.delete(sources, now)
        if not wanted.size:
            return None


def _overwrite(x: Traced, wanted: np.ndarray, value: Traced, sources: np.ndarray) -> None:
    """These places of the store get those elements of the value."""
    shape = x.recorder.listed[before := x.store.position].shape
    places = np.arange(size := math.prod(shape))
    places[wanted] = size + sources
    x.store.position = x.recorder.move([before, value.position], places.reshape(shape))


@known()
def copyto(dst: Any, src: Any, where: Any = True) -> None:
    dst = traced(dst)
    dst[...] = src if where is True else dst.recorder.where(where, src, dst)


@known()
def fill_diagonal(a: Any, val: Any) -> None:
    in_cell("fill_diagonal", (a := traced(a)).axes, range(a.ndim))
    a[(np.arange(min(a.axes)),) * a.ndim] = val


class At:
    """JAX's ``x.at[index].set(value)`` and its kin."""

    def __init__(self, x: Traced, index: Any = ...) -> None:
        self._x, self._index = x, index

    def __getitem__(self, index: Any) -> "At":
        return At(self._x, index)

    def _check(self, named: dict[str, Any]) -> None:
        if unknown := named.keys() - {"indices_are_sorted", "unique_indices"}:
            raise refuse(f"it gives .at the option {min(unknown)}. Clip the index with xp.clip")

    def get(self, **named: Any) -> Traced:
        self._check(named)
        return get(self._x, self._index)

    def _changed(self, op: str | None, values: Any, **named: Any) -> Traced:
        self._check(named)
        changed = self._x.aliased(self._x.weak)
        put(changed, self._index, values, op)
        return changed

    set = functools.partialmethod(_changed, None)
    add = functools.partialmethod(_changed, "add")
    subtract = functools.partialmethod(_changed, "subtract")
    multiply = mul = functools.partialmethod(_changed, "multiply")
    min = functools.partialmethod(_changed, "minimum")
    max = functools.partialmethod(_changed, "maximum")

    def _with_all_factors(self, op: str, values: Any, **named: Any) -> Traced:
        """JAX multiplies the values for an element first, and promotes as for the operator."""
        ones = broadcast_to(self._x.recorder.literal(1, self._x.dtype_name), self._x.axes)
        return self._x.recorder.call(op, self._x, At(ones, self._index).multiply(values, **named))

    divide = functools.partialmethod(_with_all_factors, "divide")
    power = functools.partialmethod(_with_all_factors, "pow")
