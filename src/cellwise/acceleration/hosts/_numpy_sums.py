"""The handlers for NumPy's einsum, and for the norms that are roots of one."""

import functools
import math
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._engine._plan import keep
from ..._model._typing import Array, Arrays, Shape
from ...contraction._functions import FUNCTIONS
from ...contraction._subscripts import extents, from_sublists, parse
from ...frameworks import numpy_key
from .. import _gains
from .._cells import REFUSALS
from .._products import always, contract, if_numpy_reports, never, refuse_inf
from .._verdicts import Left, Verdict, require
from ._numpy_layouts import empty, order_of
from ._numpy_linalg import all_finite
from ._numpy_products import result_dtype

_MOST_LABELS = 12  # A rehearsal has two terms for each label, and so 2¹² in all.
_parse = functools.lru_cache(maxsize=256)(parse)


class _Sum(NamedTuple):
    """How to take an einsum."""

    shape: Shape
    order: Shape | None
    is_scalar: bool
    is_reordered: bool
    """Whether its terms are not simply multiplied and then added, as NumPy's are."""


_sums: dict[Hashable, _Sum] = {}


def _rehearsed(subscripts: str, arrays: Arrays, order: str, optimize: Any) -> _Sum:
    dtype = result_dtype(arrays, None)
    try:
        labels = _parse(subscripts, tuple([x.ndim for x in arrays]))
        require(len(arrays) > 1 or len({*labels.inputs[0]}) > len(labels.output), Verdict.VIEW)
        axes = chain.from_iterable(map(zip, labels.inputs, [x.shape for x in arrays]))
        terms = math.prod(dict(sorted(axes)).values())  # The largest size of a label comes last.
        require(_gains.enough(terms, _gains.LEAST_TERMS), Verdict.FEW_CELLS)
        sizes = extents(labels, [x.shape for x in arrays])
        require(len(sizes) <= _MOST_LABELS and 0 not in sizes.values(), Verdict.INVALID)
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    if optimize:  # It promotes pair by pair.
        require(all(x.dtype == dtype for x in arrays), Verdict.DTYPE)
        gains = _gains.on_planned_sum(labels, sizes, dtype.kind == "c")
    else:
        gains = _gains.on_plain_sum(labels, sizes, arrays, dtype.kind == "c")
    require(gains, Verdict.NO_GAIN)
    # A label that only one operand has is summed before any product, as is one of size 1 there.
    summed = {x for x in sizes if x not in labels.output}
    pairs = zip(labels.inputs, arrays, strict=True)
    whole = all(
        summed <= {x for x, n in zip(t, a.shape, strict=True) if n == sizes[x]} for t, a in pairs
    )
    shape = tuple(sizes[x] for x in labels.output)
    sample = _sample(subscripts, arrays, order, optimize)
    is_scalar = not isinstance(sample, np.ndarray)
    return _Sum(shape, order_of(np.asarray(sample)), is_scalar, len(arrays) > 2 or not whole)


def _sample(subscripts: str, arrays: Arrays, order: Any, optimize: Any) -> Any:
    """NumPy checks the call and shows its result's form, on a corner of each operand."""
    corners = [x[(*[slice(2)] * x.ndim, ...)] for x in arrays]
    try:
        if optimize:  # Its steps depend on the sizes, and on whether a reshape needs a copy.
            optimize = np.einsum_path(subscripts, *arrays, optimize=optimize)[0]
            corners = [x.copy("K") for x in corners]
        with np.errstate(all="ignore"):
            return np.einsum(subscripts, *corners, order=order, optimize=optimize)
    except REFUSALS:
        raise Left(Verdict.INVALID) from None


def _sum(subscripts: str, arrays: Arrays, order: str, optimize: Any) -> _Sum:
    require(kinds := numpy_key(arrays), Verdict.NOT_PLAIN)
    key = subscripts, kinds, order, optimize, _gains.min_batch, *[x.strides for x in arrays]
    if (found := _sums.get(key)) is None:
        keep(_sums, key, found := _rehearsed(subscripts, arrays, order, optimize))
    return found


def _summed(subscripts: str, arrays: Arrays, how: _Sum, out: Any, minds_underflow: Any) -> Array:
    dtype, target = result_dtype(arrays, out), out
    if out is None and how.order is not None:
        try:
            target = empty(how.shape, dtype, how.order)
        except REFUSALS:
            raise Left(Verdict.INVALID) from None
    minds_underflow = always if how.is_reordered else minds_underflow
    result = contract(FUNCTIONS["einsum"], subscripts, arrays, target, minds_underflow)
    if how.is_reordered or dtype.kind == "c":
        refuse_inf(np, result, all_finite)
    return result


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
    how = _sum(subscripts, arrays, order, optimize)
    result = _summed(subscripts, arrays, how, out, if_numpy_reports if optimize else never)
    return result[()] if how.is_scalar and out is None else result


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
    return np.sqrt(np.expand_dims(squares, axes)) if keepdims else np.sqrt(squares, out=squares)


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
    # NumPy adds a long row in pairs, which is more accurate.
    require(math.prod(x.shape[axis] for axis in axes) <= 256, Verdict.NO_GAIN)
    return x, axes, keepdims
