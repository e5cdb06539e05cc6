"""Attempts at inv, solve, det, slogdet and lu_factor."""

import math

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
from ...frameworks._lapack import Lapack
from .._library import with_shared_matrix
from ._checks import (
    RANGES,
    divisor_range,
    is_within,
    largest,
    require,
    require_finite,
    require_solution,
    require_within,
    unit_for,
)

_LOG_2 = math.log(2)
_SURVEYED = 2.0**128  # In a cell whose longest row is so near to 1, no square that matters is lost.
# A sum of logarithms errs by eps times its size. So a determinant is taken of a cell whose longest
# row is within the first of these of 1, and the logarithms of its pivots may average the second.
_NEAR_ONE, _MEAN_LOGARITHM = 16.0, -6.0


def _surveyed(a: Array, bound: float) -> tuple[Array, Array | None, Array | None]:
    """The cells with their longest rows within `bound` of 1, and the `unit_for` that.

    Last come two masks: of the cells with no tiny row or column, and of those with no twin rows.
    They are None if that is all cells.
    """
    found, span = core.survey(a), RANGES[a.dtype].moderate
    for longest, shortest, has_twins in found.reshape(-1, 3).tolist():
        if has_twins or not 1 / bound <= longest <= min(bound, shortest * span):
            break
    else:
        return a, None, None
    if is_within(found[..., 0], 1 / _SURVEYED, _SURVEYED):
        unit = unit_for(found[..., 0].astype(a.real.dtype), bound)
    elif (unit := unit_for(largest(a), 1.0)) is not None:
        found = core.survey(a * unit)
    masks = found[..., 1] * span > found[..., 0], found[..., 2] == 0
    return a if unit is None else a * unit, unit, masks


def screened(a: Array) -> tuple[Array, Array | None]:
    """Cells at a moderate scale, with no tiny line and no twin rows, and their `unit_for`."""
    a, unit, masks = _surveyed(a, min(RANGES[a.dtype].moderate, _SURVEYED))
    if masks is not None:
        require(masks[0] & masks[1])
    return a, unit


def inv(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit = screened(a)
    require_finite(x := lapack.inv(a))
    if unit is not None:
        x *= unit
    return (x,)


def solve(lapack: Lapack, a: Array, b: Array) -> tuple[Array]:
    a, unit = screened(a)
    limits, x = RANGES[a.dtype], with_shared_matrix(np, lapack.solve, a, b)
    require_solution(x, b, limits.low * limits.moderate)
    if unit is not None:
        x *= unit
    return (x,)


def _determinant(lapack: Lapack, a: Array) -> tuple[Array, Array, Array | None]:
    """The sign and the logarithm for each scaled cell, and the exponent that undoes the scaling."""
    scaled, unit, masks = _surveyed(a, _NEAR_ONE)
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
    require((logarithm >= floor) | (logarithm + shift * _LOG_2 < -750))  # Or it underflows.
    whole = np.rint(np.maximum(logarithm / _LOG_2, -(2.0**30)))
    mantissa, exponent = sign * np.exp(logarithm - whole * _LOG_2), whole.astype(int) + shift
    parts = np.ldexp(mantissa[..., None].view(float), exponent[..., None])
    return (parts.view(mantissa.dtype)[..., 0] + 0.0,)


def slogdet(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    sign, logarithm, shift = _determinant(lapack, a)
    if shift is None:
        return sign, logarithm
    total = logarithm + shift * _LOG_2
    require(logarithm >= _MEAN_LOGARITHM * a.shape[-1] - 2 * abs(total))  # Or the two cancel.
    return sign, total


def lu_factor(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    lu, pivots = lapack.lu_factor(a)
    require_finite(lu)  # An entry that was not finite has stayed so.
    require_within(np.abs(lu.diagonal(0, -2, -1)), *divisor_range(a), or_zero=True)
    return lu, pivots
