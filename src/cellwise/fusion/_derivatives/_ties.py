"""Derivatives where eigenvalues or singular values repeat.

The derivative of the vectors divides by the gaps between the values. In a function that is smooth
there, the numerators vanish with the gaps, and the quotient is a limit 0/0. So values that are too
close are moved apart, and *all* that follows is computed from the moved values. That is the
derivative at a nearby matrix. With k divisions by a gap δ, its error is about δ + eps / δᵏ.
"""

import math
from typing import Any

from ..._model._dtypes import epsilon
from .._tracer._elementwise import apply, where
from .._tracer._moves import stack
from .._tracer._traced import Traced

# The least relative gap for one division, for two, and for more. The last gives NaN below it.
_GAPS = {"float64": (2.0**-26, 2.0**-18, 2.0**-11), "float32": (2.0**-11, 2.0**-7, 2.0**-4)}
_ROUNDINGS = 64  # A value within so many of the largest's counts as zero.


def _ascending(values: Traced, are_singular: bool, has_floor: bool) -> list[Any]:
    """Singular values may have a `floor`: a zero, with which they must not tie either."""
    listed = [values[..., i] for i in range(values.cell[-1])][:: -1 if are_singular else 1]
    return [listed[0] * 0] * has_floor + listed


def _largest(listed: list[Any]) -> Any:
    largest = apply("maximum", abs(listed[0]), abs(listed[-1]))
    return where(largest == 0, 1.0, largest)


def crowded(values: Traced, order: int, are_singular: bool, has_floor: bool) -> Any:
    """For each matrix, whether so many divisions by its gaps would lose too many digits."""
    listed = _ascending(values, are_singular, has_floor)
    least = _largest(listed) * _GAPS[values.dtype_name][min(order, 3) - 1]
    close = [high - low < least for low, high in zip(listed, listed[1:], strict=False)]
    return sum(close[1:], close[0]) if close else least < 0


def moved_apart(values: Traced, order: int, are_singular: bool, has_floor: bool) -> Any:
    """They only rise, so that a root or a logarithm of them stays real."""
    if order > 2:
        return where(crowded(values, order, are_singular, has_floor)[..., None], math.nan, values)
    listed = _ascending(values, are_singular, has_floor)
    largest, moved = _largest(listed), listed[:1]
    for low, high in zip(listed, listed[1:], strict=False):
        # A function may vary on the scale of these two values, or on that of the largest. Their
        # geometric mean loses as many digits in either case.
        ratio = apply("maximum", abs(low), abs(high)) / largest
        scale = where(ratio <= _ROUNDINGS * epsilon(values.dtype_name), 1.0, apply("sqrt", ratio))
        gap = largest * scale * _GAPS[values.dtype_name][order - 1]
        moved.append(where(high - moved[-1] < gap, moved[-1] + gap, high))
    return stack(moved[has_floor:][:: -1 if are_singular else 1], -1)
