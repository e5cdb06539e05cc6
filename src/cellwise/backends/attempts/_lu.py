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
# A sum of logarithms errs by eps times its size. So a determinant is taken of a cell whose longest
# row is within the first of these of 1, and the logarithms of its pivots may average the second.
_NEAR_ONE, _MEAN_LOGARITHM = 16.0, -6.0


class Surveyed(NamedTuple):
    cells: Array
    unit: Array | None
    """The `unit_for` that the given cells were multiplied by."""
    least: float
    """At most 1, and at most the length of any cell's longest row."""
    masks: tuple[Array, Array] | None
    """The cells with no tiny row or column, and those with no twin rows. None if that is all."""


def _surveyed(a: Array, bound: float) -> Surveyed:
    """The cells, with their longest rows within a factor `bound` of 1."""
    found, span = core.survey(a), RANGES[a.dtype].moderate
    least, most, masks = 1.0, 1.0, None
    for longest, shortest, has_twins in found.reshape(-1, 3).tolist():
        least, most = min(least, longest), max(most, longest)
        if has_twins or not longest < shortest * span:
            masks = found[..., 0] < found[..., 1] * span, found[..., 2] == 0
            require(found[..., 0] < math.inf)
            least = 0.0
            break
    if least >= 1 / bound and most <= bound:
        return Surveyed(a, None, least, masks)
    if (unit := unit_for(found[..., 0], bound, a.real.dtype)) is None:
        return Surveyed(a, None, 1 / bound, masks)
    least = min(1.0, *(found[..., 0] * unit[..., 0, 0]).ravel().tolist())
    return Surveyed(a * unit, unit, least, masks)


def regular(a: Array) -> Surveyed:
    """Cells with no tiny line and no twin rows, at a scale at which elimination stays in range."""
    found = _surveyed(a, RANGES[a.dtype].moderate ** (1 if a.dtype.kind == "c" else 2))
    if found.masks is not None:
        raise Unusual(~(found.masks[0] & found.masks[1]))
    return found


def inv(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit, _, _ = regular(a)
    require_finite(x := lapack.inv(a))
    if unit is not None:
        x *= unit
    return (x,)


def solve(lapack: Lapack, a: Array, b: Array) -> tuple[Array]:
    a, unit, least, _ = regular(a)
    x = with_shared_matrix(np, lapack.solve, a, b if unit is None else b * unit)
    require_solution(x, b, RANGES[a.dtype].low / least)
    return (x,)


def _determinant(lapack: Lapack, a: Array) -> tuple[Array, Array, Array | None]:
    """The sign and the logarithm for each scaled cell, and the exponent that undoes the scaling."""
    scaled, unit, _, masks = _surveyed(a, _NEAR_ONE)
    if masks is not None and not masks[0].all():  # A line of zeros is tiny, but does no harm.
        require(masks[0] | ~(a.any(-1).all(-1) & a.any(-2).all(-1)))
    sign, logarithm = lapack.slogdet(scaled)
    if masks is not None or not is_within(logarithm, -1e300, 1e300):
        is_regular = masks is None or masks[0] & masks[1]
        require((logarithm == -math.inf) | (is_regular & np.isfinite(logarithm)))
        sign = sign + 0.0
    shift = None if unit is None else (1 - np.frexp(unit[..., 0, 0])[1]) * a.shape[-1]
    return sign, logarithm, shift


def det(lapack: Lapack, a: Array) -> tuple[Array]:
    sign, logarithm, shift = _determinant(lapack, a)
    floor = _MEAN_LOGARITHM * a.shape[-1]
    if shift is None and is_within(logarithm, max(floor, -700), 700):
        return (sign * np.exp(logarithm),)
    shift = 0 if shift is None else shift
    if not is_within(logarithm, floor, math.inf):
        require((logarithm >= floor) | (logarithm + shift * _LOG_2 < -750))  # Or it underflows.
    whole = np.rint(np.maximum(logarithm / _LOG_2, -(2.0**30)))
    mantissa, exponent = sign * np.exp(logarithm - whole * _LOG_2), whole.astype(int) + shift
    if a.dtype.kind != "c":
        return (np.ldexp(mantissa, exponent) + 0.0,)
    parts = np.ldexp(mantissa[..., None].view(float), exponent[..., None])
    return (parts.view(mantissa.dtype)[..., 0] + 0.0,)


def slogdet(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    sign, logarithm, shift = _determinant(lapack, a)
    if shift is None:
        return sign, logarithm
    total = logarithm + shift * _LOG_2
    if not is_within(logarithm, floor := _MEAN_LOGARITHM * a.shape[-1], math.inf):
        require(logarithm >= floor - 2 * abs(total))  # Or the two terms cancel.
    return sign, total


def lu_factor(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    lu, pivots = lapack.lu_factor(a)
    require_finite(lu)  # An entry that was not finite has stayed so.
    require_within(np.abs(lu.diagonal(0, -2, -1)), *divisor_range(a), or_zero=True)
    return lu, pivots
