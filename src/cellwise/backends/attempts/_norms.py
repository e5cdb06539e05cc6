"""Attempts at the norms of long vectors and large cells: one pass, and a look at its sums."""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
from ...frameworks._lapack import Lapack
from ._checks import RANGES, Unusual, greatest, is_within, least, require

_CHUNK_ENTRIES = 2**17  # Temporaries of this size stay in the cache.


def _in_chunks(reduce: Callable[[Array], Array], merge: np.ufunc, x: Array, rank: int) -> Array:
    """Reduce the last `rank` axes, halving the array across its memory until it is small."""
    if x.size <= _CHUNK_ENTRIES:
        return reduce(x)
    axis = max(range(x.ndim), key=lambda a: (x.shape[a] > 1, abs(x.strides[a])))
    before, half = (slice(None),) * axis, x.shape[axis] // 2
    halves = (x[(*before, part)] for part in (slice(half), slice(half, None)))
    parts = [_in_chunks(reduce, merge, y, rank) for y in halves]
    return np.concatenate(parts, axis) if axis < x.ndim - rank else merge(*parts)


def power_sums(x: Array, rank: int, order: float, unit: float = 1.0) -> tuple[Array, bool]:
    """Σ |unit·x|^order over the last `rank` axes in float64, and whether all is surely in range."""
    if x.dtype.kind != "c" and order in (0, 1, 2, 3):
        return core.sum_powers(x, rank, int(order), unit)
    if order == 2:
        return core.sum_powers(x[..., None].view(x.real.dtype), rank + 1, 2, unit)

    def of_chunk(chunk: Array) -> Array:
        sizes = np.abs(chunk if unit == 1 else chunk * unit)
        if order in (0, 1, 3):
            return core.sum_powers(sizes, rank, int(order), 1.0)[0]
        return core.sum_powers(np.power(sizes, order, out=sizes), rank, 1, 1.0)[0]

    return _in_chunks(of_chunk, np.add, x, rank), False


def _extreme(x: Array, rank: int, order: float) -> Array:
    axes, merge = tuple(range(-rank, 0)), np.maximum if order > 0 else np.minimum
    if order > 0 and x.dtype.kind != "c":
        return core.largest(x, rank)
    return _in_chunks(lambda chunk: merge.reduce(np.abs(chunk), axes), merge, x, rank)


def _root(sums: Array, order: float) -> Array:
    if order in (1, 2, 3):
        return sums if order == 1 else np.sqrt(sums) if order == 2 else np.cbrt(sums)
    root = sums ** (1 / order)
    require((sums == 0) | ((root > 1e-290) & (root < 1e290)))
    # 1 / order is rounded, which a sum far from 1 magnifies. A step of Newton's method undoes it.
    return np.where(sums == 0, 0, root + root * (sums / root**order - 1) / order)


def _power_norm(x: Array, rank: int, order: float, unit: float) -> Array:
    limits, (sums, in_range) = RANGES[x.dtype], power_sums(x, rank, order, unit)
    low = limits.low * math.prod(x.shape[-rank:])  # Each term may have underflowed.
    if not (in_range or is_within(sums, low, limits.high)):
        ordinary, zero = np.asarray((sums >= low) & (sums <= limits.high)), sums == 0
        if order > 0 and zero.any():
            few = zero.sum() * 8 < zero.size  # A copy of more would take longer than a second pass.
            counts = power_sums(x[zero] if few else x, rank, 0)[0]
            ordinary[zero] = (counts if few else counts[zero]) == 0
        require(ordinary)
    return _root(sums, order)


def _norm(x: Array, rank: int, order: float) -> tuple[Array]:
    if math.isinf(order):
        return (_extreme(x, rank, order),)
    if order == 0:
        return power_sums(x, rank, order)[:1]
    if abs(order) < 0.25:  # The root would magnify the rounding of the sum.
        raise Unusual
    # The first entry is a guess at the scale. If it is wrong, the sums show that.
    limits, first = RANGES[x.dtype], x.item(0)
    size = abs(first.real) + abs(first.imag)
    may_scale = order >= 1 and limits.low < size < limits.high
    if may_scale and abs(order * math.log2(size)) > 2 * math.log2(limits.moderate):
        unit = 2.0 ** -math.frexp(size)[1]
        with contextlib.suppress(Unusual):
            return (_power_norm(x, rank, order, unit) / unit,)
    return (_power_norm(x, rank, order, 1.0),)


def vector_norm(lapack: Lapack, x: Array, *, order: float) -> tuple[Array]:
    return _norm(x, 1, order)


def entrywise_norm(lapack: Lapack, a: Array, *, order: float) -> tuple[Array]:
    return _norm(a, 2, order)


def sum_norm(lapack: Lapack, a: Array, *, order: float) -> tuple[Array]:
    sums, _ = power_sums(a if math.isinf(order) else a.mT, 1, 1)
    top = greatest(sums, -1)
    require(top < math.inf)
    return (top if order > 0 else least(sums, -1),)
