"""Attempts at inv, solve, det, slogdet and lu_factor."""

import math
from typing import NamedTuple

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
from ...frameworks._lapack import Lapack
from .._library import with_shared_matrix
from ._checks import (
    RANGES,
    Unusual,
    divisor_range,
    is_within,
    require,
    require_finite,
    require_solution,
    require_within,
    unit_for,
)

_LOG_2 = math.log(2)
_SHORT = 1 / 16  # In a cell with no longer row, a zero pivot may be an underflow.


class Surveyed(NamedTuple):
    cells: Array
    unit: Array | None
    """The `unit_for` that the given cells were multiplied by."""
    least: float
    """At most 1, and at most the length of any cell's longest row."""
    longest: Array
    """The length of each given cell's longest row."""
    masks: tuple[Array, Array] | None
    """The cells with no tiny row or column, and those with no twin rows. None if that is all."""


def _surveyed(a: Array) -> Surveyed:
    """The cells, at a scale at which elimination stays in range."""
    found, span = core.survey(a), RANGES[a.dtype].moderate
    bound, tops = span if a.dtype.kind == "c" else span**2, found[..., 0]
    least, most, masks = 1.0, 1.0, None
    for longest, shortest, has_twins in found.reshape(-1, 3).tolist():
        least, most = min(least, longest), max(most, longest)
        if has_twins or not longest < shortest * span:
            masks = tops < found[..., 1] * span, found[..., 2] == 0
            require(tops < math.inf)
            least = 0.0
            break
    if least >= 1 / bound and most <= bound:
        return Surveyed(a, None, least, tops, masks)
    if (unit := unit_for(tops, bound, a.real.dtype)) is None:
        return Surveyed(a, None, 1 / bound, tops, masks)
    least = min(1.0, *(tops * unit[..., 0, 0]).ravel().tolist())
    return Surveyed(a * unit, unit, least, tops, masks)


def regular(a: Array) -> Surveyed:
    """Cells with no tiny line and no twin rows."""
    found = _surveyed(a)
    if found.masks is not None:
        raise Unusual(~(found.masks[0] & found.masks[1]))
    return found


def inv(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit, *_ = regular(a)
    require_finite(x := lapack.inv(a))
    if unit is not None:
        x *= unit
    return (x,)


def solve(lapack: Lapack, a: Array, b: Array) -> tuple[Array]:
    a, unit, least, *_ = regular(a)
    x = with_shared_matrix(np, lapack.solve, a, b if unit is None else b * unit)
    require_solution(x, b, RANGES[a.dtype].low / least)
    return (x,)


def _determinant(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    """A mantissa in double precision, and a power of two."""
    scaled, unit, _, longest, masks = _surveyed(a)
    if masks is not None and not masks[0].all():  # A line of zeros is tiny, but does no harm.
        require(masks[0] | ~(a.any(-1).all(-1) & a.any(-2).all(-1)))
    pivots, swaps = lapack.pivots(scaled)
    mantissa, exponent = core.determinants(pivots, swaps, *divisor_range(pivots))
    if unit is not None:
        longest = longest * unit[..., 0, 0]
        exponent = exponent + (1 - np.frexp(unit[..., 0, 0])[1]) * a.shape[-1]
    if masks is not None or not is_within(abs(mantissa), 0.5, 2):
        has_no_zero_line, has_no_twins = masks or (np.True_, np.True_)
        is_singular = (mantissa == 0) & ((longest >= _SHORT) | ~has_no_zero_line)
        require(is_singular | ((abs(mantissa) > 0) & has_no_zero_line & has_no_twins))
    return mantissa if a.dtype.kind == "c" else mantissa.real, exponent


def det(lapack: Lapack, a: Array) -> tuple[Array]:
    mantissa, exponent = _determinant(lapack, a)
    if a.dtype.kind != "c":
        return (np.ldexp(mantissa, exponent) + 0.0,)
    parts = np.ldexp(mantissa[..., None].view(float), exponent[..., None])
    return (parts.view(mantissa.dtype)[..., 0] + 0.0,)


def slogdet(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    mantissa, exponent = _determinant(lapack, a)
    size = abs(mantissa)
    shift = (size > 1.5) * 1 - (size < 0.75)  # So that nothing cancels in a logarithm near 0.
    return np.sign(mantissa), np.log(np.ldexp(size, -shift)) + (exponent + shift) * _LOG_2


def lu_factor(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    lu, pivots = lapack.lu_factor(a)
    require_finite(lu)  # An entry that was not finite has stayed so.
    require_within(np.abs(lu.diagonal(0, -2, -1)), *divisor_range(a), or_zero=True)
    return lu, pivots
