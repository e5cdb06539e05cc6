"""Proving that cells are ordinary. NaN fails every test here, since it fails every comparison."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core

CELL = (-2, -1)
_LARGEST_FLOAT = sys.float_info.max
# The methods of an array reach these through Python, in twice the time.
greatest, least = np.maximum.reduce, np.minimum.reduce


class Unusual(Exception):
    def __init__(self, cells: Array = True) -> None:
        self.cells = cells
        """A mask that broadcasts against the batch."""


class Range(NamedTuple):
    eps: float
    low: float
    """Beside a number this large, what underflows is less than rounding."""
    high: float
    """A number this large has room to grow, and a normal reciprocal."""
    moderate: float
    """A product of three numbers between this and its reciprocal is between `low` and `high`."""


def _range(dtype: Any) -> Range:
    info = np.finfo(dtype)
    eps, moderate = float(info.eps), 2.0 ** (info.maxexp // 4)
    return Range(eps, float(info.smallest_normal) / eps, float(info.max) * eps, moderate)


RANGES = {np.dtype(code): _range(code) for code in "fdFD"}


def require(ordinary: Array) -> None:
    """Given a mask of the cells."""
    if not (ordinary.all() if ordinary.ndim else ordinary):
        raise Unusual(~ordinary)


# Whether all are, in the whole batch. So the usual answer takes no mask.
is_within = core.is_within


def require_within(sizes: Array, low: float, high: float, *, or_zero: bool = False) -> None:
    """Given a row of sizes for each cell."""
    if not is_within(sizes, low, high, or_zero):
        require((((sizes >= low) & (sizes <= high)) | (or_zero & (sizes == 0))).all(-1))


def require_finite(a: Array) -> None:
    if not is_within(_parts(a) if a.dtype.kind == "c" else a, -_LARGEST_FLOAT, _LARGEST_FLOAT):
        raise Unusual(~np.isfinite(a).all(CELL))


def _parts(a: Array) -> Array:
    """Real cells that hold the numbers of `a`, in any order."""
    if a.dtype.kind != "c":
        return a
    rows = a.mT if a.strides[-2] == a.itemsize else a
    return (rows if rows.strides[-1] == a.itemsize else rows.copy()).view(a.real.dtype)


def largest(a: Array) -> Array:
    """Of each cell, the largest magnitude of a real or an imaginary part, in float64."""
    return core.largest(_parts(a), 2)


def unit_for(top: Array, bound: float, dtype: Any) -> Array | None:
    """The powers of two, as (..., 1, 1) of a real dtype, that bring a size of each cell near 1.

    It is 1 for a size that is 0 or within a factor `bound` of 1, and None if all are.
    """
    if is_within(top, 1 / bound, bound, True):
        return None
    limits = RANGES[dtype]
    require_within(top[..., None], limits.low * limits.eps, limits.high, or_zero=True)
    sizes = top.ravel().tolist()
    units = [1.0 if 1 / bound <= x <= bound else 2.0 ** -math.frexp(x)[1] for x in sizes]
    return np.array(units, dtype).reshape(*top.shape, 1, 1)


def require_solution(x: Array, b: Array, floor: float, unchecked: Array | None = None) -> None:
    """No column of `x` has overflowed, and each reaches `floor` or solves for a zero column.

    BLAS may skip the product of a zero in `x` with a NaN, so a zero has an `unchecked` matrix read.
    """
    sizes, high = np.abs(x), RANGES[x.dtype].high
    if is_within(sizes, floor, high):
        return
    columns = greatest(sizes, -2)
    require_within(columns, floor, high, or_zero=True)
    if not columns.all():
        require(((columns > 0) | ~b.any(-2)).all(-1))
    if unchecked is not None:
        require_finite(unchecked)


def rescaled(x: Array, of_matrix: Array | None, of_right_side: Array | None) -> Array:
    """The solution of a linear system, given that for operands times these `unit_for`."""
    if of_matrix is None and of_right_side is None:
        return x
    ratio: Array = (1 if of_matrix is None else of_matrix) / (
        1 if of_right_side is None else of_right_side
    )
    require_within(ratio[..., 0], RANGES[x.dtype].low, RANGES[x.dtype].high)
    return x * ratio


def divisor_range(a: Array) -> tuple[float, float]:
    """The sizes by which BLAS divides safely. Some builds square the parts of a complex number."""
    limits = RANGES[a.dtype]
    power = 0.5 if a.dtype.kind == "c" else 1
    return limits.low**power, limits.high**power
