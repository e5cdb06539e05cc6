"""The handlers for NumPy's products, and for the norms that are roots of one."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._engine._plan import keep
from ..._model._typing import Array, Arrays, Shape
from ...contraction._functions import FUNCTIONS
from ...contraction._problem import Function
from ...contraction._subscripts import extents, from_sublists, parse
from ...frameworks import numpy_key
from ...linalg._products import MATMUL, MATVEC, VECDOT
from .. import _gains
from .._cells import REFUSALS
from .._products import always, contract, if_numpy_reports, never, without_inf
from .._verdicts import Left, Verdict, require
from ._numpy_layouts import batch_order, empty, order_of

_MOST_LABELS = 12  # A rehearsal has two terms for each label, and so 2¹² in all.


def _dtype(arrays: Arrays, out: Any) -> np.dtype[Any]:
    """That of the result, if the kernels can read the arrays and write `out`."""
    require(numpy_key(arrays), Verdict.NOT_PLAIN)
    for x in arrays:
        require(x.dtype.kind in "biufc", Verdict.DTYPE)
    dtype = np.result_type(*arrays)
    require(dtype.char in "fdFD" and dtype.metadata is None, Verdict.DTYPE)
    if out is not None:  # If the call is left after all, the host must find its inputs unwritten.
        require(type(out) is np.ndarray, Verdict.NOT_PLAIN)
        require(not any(np.may_share_memory(out, x) for x in arrays), Verdict.OPTION)
    return dtype


def _as_ufunc(function: Function, options: Any, given: Any, named: Any, ranks: Shape) -> Array:
    """`ranks` are those of the operands' cells."""
    arrays, out = given[:2], given[2] if len(given) == 3 else named.pop("out", None)
    require(not named and len(given) in (2, 3), Verdict.OPTION)
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    dtype = _dtype(arrays, out)
    a, b = arrays
    require(a.ndim and b.ndim and a.size and b.size, Verdict.INVALID)
    left, right = min(ranks[0], a.ndim), min(ranks[1], b.ndim)
    rows, columns = a.shape[-2:-1] * (left == 2), b.shape[-1:] * (right == 2)
    sizes = math.prod(rows), a.shape[-1], math.prod(columns)
    shared = a.size == sizes[0] * sizes[1], b.size == sizes[1] * sizes[2]
    require(_gains.on_product(*sizes, shared, dtype.kind == "c"), Verdict.NO_GAIN)
    target = out
    try:
        if out is None and (order := batch_order([(a, left), (b, right)])) is not None:
            batch = np.broadcast_shapes(a.shape[: a.ndim - left], b.shape[: b.ndim - right])
            target = empty((*batch, *rows, *columns), dtype, order)
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    result = contract(function, options, arrays, target, if_numpy_reports)
    result = without_inf(np, result) if dtype.kind == "c" else result
    return result[()] if result.ndim == 0 and out is None else result


def matmul(*given: Any, **named: Any) -> Any:
    return _as_ufunc(MATMUL, None, given, named, (2, 2))


def matvec(*given: Any, **named: Any) -> Any:
    return _as_ufunc(MATVEC, None, given, named, (2, 1))


def vecmat(*given: Any, **named: Any) -> Any:
    require(len(given) >= 2 and numpy_key(given[:2]) and given[1].ndim >= 2, Verdict.NOT_PLAIN)
    require(given[0].dtype.kind != "c", Verdict.DTYPE)  # The vector would be conjugated.
    return _as_ufunc(MATVEC, None, (given[1].mT, given[0], *given[2:]), named, (2, 1))


def vecdot(*given: Any, **named: Any) -> Any:
    if type(named.get("axis")) is int and named["axis"] == -1:
        del named["axis"]
    return _as_ufunc(VECDOT, -1, given, named, (1, 1))


class _Sum(NamedTuple):
    """How to take an einsum."""

    shape: Shape
    order: Shape | None
    is_reordered: bool
    """Whether its terms are not simply multiplied and then added, as NumPy's are."""


_sums: dict[Hashable, _Sum | Verdict] = {}


def _rehearsed(subscripts: str, arrays: Arrays, order: str, is_planned: bool) -> _Sum:
    """NumPy checks the call and shows its result's layout, on a corner of each operand."""
    dtype = _dtype(arrays, None)
    try:
        labels = parse(subscripts, tuple(x.ndim for x in arrays))
        sizes = extents(labels, [x.shape for x in arrays])
        require(len(sizes) <= _MOST_LABELS and 0 not in sizes.values(), Verdict.INVALID)
        corners = [x[(*[slice(2)] * x.ndim, ...)] for x in arrays]
        sample = np.einsum(subscripts, *corners, order=order)  # type: ignore[call-overload]
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    require(len(arrays) > 1 or len(sizes) > len(labels.output), Verdict.VIEW)
    if is_planned:  # It promotes pair by pair.
        require(all(x.dtype == dtype for x in arrays), Verdict.DTYPE)
        gains = _gains.on_planned_sum(labels, sizes, dtype.kind == "c", _gains.LEAST_PRODUCTS)
    else:
        gains = _gains.on_plain_sum(labels, sizes, arrays)
    require(gains, Verdict.NO_GAIN)
    # A label that only one operand has is summed before any product, as is one of size 1 there.
    summed = {x for x in sizes if x not in labels.output}
    pairs = zip(labels.inputs, arrays, strict=True)
    whole = all(
        summed <= {x for x, n in zip(t, a.shape, strict=True) if n == sizes[x]} for t, a in pairs
    )
    shape = tuple(sizes[x] for x in labels.output)
    return _Sum(shape, order_of(np.asarray(sample)), len(arrays) > 2 or not whole)


def _sum(subscripts: str, arrays: Arrays, order: str, is_planned: bool) -> _Sum:
    require(kinds := numpy_key(arrays), Verdict.NOT_PLAIN)
    key = subscripts, kinds, order, is_planned, _gains.min_batch, *[x.strides for x in arrays]
    if (found := _sums.get(key)) is None:
        try:
            found = _rehearsed(subscripts, arrays, order, is_planned)
        except Left as left:
            found = left.verdict
        keep(_sums, key, found)
    if isinstance(found, Verdict):
        raise Left(found)
    return found


def _summed(subscripts: str, arrays: Arrays, how: _Sum, out: Any, minds_underflow: Any) -> Array:
    dtype, target = _dtype(arrays, out), out
    if out is None and how.order is not None:
        try:
            target = empty(how.shape, dtype, how.order)
        except REFUSALS:
            raise Left(Verdict.INVALID) from None
    minds_underflow = always if how.is_reordered else minds_underflow
    result = contract(FUNCTIONS["einsum"], subscripts, arrays, target, minds_underflow)
    return without_inf(np, result) if how.is_reordered or dtype.kind == "c" else result


def einsum(
    *given: Any, out: Any = None, optimize: Any = False, order: Any = "K", **named: Any
) -> Any:
    require(given and not named and type(order) is str and order in ("K", "C", "F"), Verdict.OPTION)
    known = type(optimize) is bool or (type(optimize) is str and optimize in ("greedy", "optimal"))
    require(known, Verdict.OPTION)
    try:
        subscripts, arrays = (
            (given[0], given[1:]) if type(given[0]) is str else from_sublists(given)
        )
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    require(arrays, Verdict.INVALID)
    # With no `optimize`, NumPy itself reads a subclass as a plain array, unless that overrides it.
    arrays = tuple(map(_plain, arrays)) if optimize is False else arrays
    how = _sum(subscripts, arrays, order, optimize is not False)
    result = _summed(subscripts, arrays, how, out, if_numpy_reports if optimize else never)
    return result[()] if result.ndim == 0 and out is None else result


def _plain(x: Any) -> Any:
    own = getattr(type(x), "__array_function__", None)
    return np.asarray(x) if own is np.ndarray.__array_function__ else x


def norm(*given: Any, **named: Any) -> Any:
    try:
        x, axes, keepdims = _squares_to_sum(*given, **named)
    except (TypeError, ValueError):
        return Verdict.INVALID
    letters = "abcdefghijkl"[: x.ndim]
    kept = "".join(letter for axis, letter in enumerate(letters) if axis not in axes)
    subscripts = f"{letters},{letters}->{kept}"
    how = _sum(subscripts, (x, x), "K", False)
    squares = _summed(subscripts, (x, x), how, None, if_numpy_reports)
    np.sqrt(squares, out=squares)
    return np.expand_dims(squares, axes) if keepdims else squares


def _squares_to_sum(
    x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False
) -> tuple[Array, Sequence[int], bool]:
    """NumPy sums the squares as they are, and so overflows where cellwise's own norms would not."""
    require(type(x) is np.ndarray, Verdict.NOT_PLAIN)
    require(x.dtype.char in "fd", Verdict.DTYPE)
    require(type(axis) in (int, tuple) and type(keepdims) is bool, Verdict.NO_KERNEL)
    axes = normalize_axis_tuple(axis, x.ndim)
    euclidean = {1: (None, 2), 2: (None, "fro")}.get(len(axes), ())
    require(type(ord) in (type(None), int, float, str) and ord in euclidean, Verdict.NO_KERNEL)
    require(len(axes) < x.ndim, Verdict.FEW_CELLS)
    return x, axes, keepdims
