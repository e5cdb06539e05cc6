"""Sums, products and extremes along axes of a cell."""

import math
from collections.abc import Callable
from typing import Any

from ..._model import _dtypes
from ..._symbolic import Node
from ..._symbolic._typing import COMPLEX, INTEGER, KINDS
from ._axes import in_cell, places_of
from ._moves import broadcast_to, concat, moveaxis, reshape
from ._promotion import OF_BOOLS
from ._state import current
from ._table import FUNCTIONS, dtype_named, traced
from ._traced import Traced

_IDENTITIES = {"add": 0, "multiply": 1, "logical_or": 0, "logical_and": 1}


def in_rows(name: str, x: Traced, axis: Any) -> Traced:
    """x with these axes merged into one, which becomes the last."""
    places = sorted(places_of(axis, x.ndim))
    in_cell(name, x.axes, places)
    kept = [n for i, n in enumerate(x.axes) if i not in places]
    moved = moveaxis(x, places, range(-len(places), 0)) if places != [x.ndim - 1] else x
    if len(places) == 1:
        return moved
    return reshape(moved, (*kept, math.prod(x.cell[i] for i in places)))


def kept(result: Traced, x: Traced, axis: Any, keepdims: bool) -> Traced:
    places = places_of(axis, x.ndim)
    shape = [1 if i in places else n for i, n in enumerate(x.axes)]
    return reshape(result, shape) if keepdims else result


def reduced(name: str, op: str, x: Traced, axis: Any, keepdims: bool) -> Traced:
    rows, recorder = in_rows(name, x, axis), x.recorder
    recorder.spend(math.prod(rows.cell))
    if rows.axes[-1] > 0:
        node = Node("reduce", x.dtype_name, (rows.position,), 0, op)
        return kept(recorder.array(node, rows.axes[:-1], x.weak), x, axis, keepdims)
    if op not in _IDENTITIES:
        raise ValueError(f"{name} needs at least one element")
    empty = broadcast_to(recorder.literal(_IDENTITIES[op], x.dtype_name), rows.axes[:-1])
    return kept(empty.aliased(), x, axis, keepdims)


def widened(x: Any, dtype: Any, function: str = "sum") -> Traced:
    """x in the dtype that this function of the library sums it in."""
    recorder = (x := traced(x)).recorder
    if dtype is None and x.dtype_name in _dtypes.FLOATING:
        return x
    own = getattr(recorder.promotion.xp, function)
    name = recorder.sampled(own, x.aliased()) if dtype is None else dtype
    return FUNCTIONS["astype"](x, dtype_named(name), copy=False)


def _for(x: Traced, op: str) -> str:
    return OF_BOOLS.get(op, op) if x.dtype_name == "bool" else op


def _total(name: str, op: str) -> Callable[..., Traced]:
    def total(
        x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
    ) -> Traced:
        x = widened(x, dtype)
        if where is not None:
            x = x.recorder.where(where, x, x.recorder.literal(_IDENTITIES[op], x.dtype_name))
        return reduced(name, _for(x, op), x, axis, keepdims)

    return total


def count_true(mask: Traced, axis: Any, keepdims: bool = False) -> Traced:
    ones = mask.recorder.convert(mask, mask.recorder.promotion.defaults[INTEGER])
    return reduced("a count", "add", ones.aliased(), axis, keepdims)


def ordered(name: str, x: Any) -> Traced:
    if KINDS[(x := traced(x)).dtype_name] == COMPLEX:
        raise x.recorder.refuse(
            f"it applies {name} to complex numbers. Use their xp.abs or xp.real"
        )
    return x


def _extreme(name: str, op: str) -> Callable[..., Traced]:
    def extreme(
        x: Any,
        /,
        axis: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
    ) -> Traced:
        recorder = (x := ordered(name, x)).recorder
        if initial is None:
            if where is not None:
                raise ValueError(f"{name} needs an initial value if it is given a mask")
            return reduced(name, op, x, axis, keepdims)
        first = recorder.as_dtype(initial, x.dtype_name)
        rows = in_rows(name, x if where is None else recorder.where(where, x, first), axis)
        rows = concat([broadcast_to(first, (*rows.axes[:-1], 1)), rows], -1)
        return kept(reduced(name, op, rows, -1, False), x, axis, keepdims)

    return extreme


def _logical(name: str, op: str) -> Callable[..., Traced]:
    def logical(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Traced:
        return reduced(name, op, traced(x).recorder.convert(traced(x), "bool"), axis, keepdims)

    return logical


def _running(name: str, op: str) -> Callable[..., Traced]:
    def running(
        x: Any, /, axis: Any = None, dtype: Any = None, *, include_initial: bool = False
    ) -> Traced:
        # JAX's cumsum keeps a small integer dtype, which its sum widens.
        widening = "cumsum" if current().host.has_jax_functions else "sum"
        rows = in_rows(name, widened(x, dtype, widening), axis)
        node = Node("accumulate", rows.dtype_name, (rows.position,), 0, _for(rows, op))
        recorder = rows.recorder
        totals = recorder.array(node, rows.axes, rows.weak) if rows.axes[-1] else rows.aliased()
        if include_initial:
            first = recorder.literal(_IDENTITIES[op], rows.dtype_name)
            totals = concat([broadcast_to(first, (*rows.axes[:-1], 1)), totals], -1)
        return moveaxis(totals, -1, axis or 0)

    return running


sum_, max_, min_ = _total("sum", "add"), _extreme("max", "maximum"), _extreme("min", "minimum")
any_ = _logical("any", "logical_or")
FUNCTIONS.update(
    dict.fromkeys(("cumulative_sum", "cumsum"), _running("cumulative_sum", "add")),
    **dict.fromkeys(("cumulative_prod", "cumprod"), _running("cumulative_prod", "multiply")),
    **dict.fromkeys(("max", "amax"), max_),
    **dict.fromkeys(("min", "amin"), min_),
    all=_logical("all", "logical_and"),
    any=any_,
    prod=_total("prod", "multiply"),
    sum=sum_,
)
