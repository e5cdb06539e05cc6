"""Derivatives where eigenvalues or singular values repeat.

The derivative of the vectors divides by the gaps between the values. In a function that is smooth
there, the numerators vanish with the gaps, and the quotient is a limit 0/0. So values that are too
close are moved apart, and *all* that follows is computed from the moved values. That is the
derivative at a nearby matrix. With k divisions by a gap δ, its error is about δ + eps / δᵏ.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from ..._model._dtypes import epsilon
from .._tracer._elementwise import apply, where
from .._tracer._moves import stack
from .._tracer._traced import Traced

# The least relative gap for one division, for two, and for more. The last gives NaN below it.
_GAPS = {"float64": (2.0**-26, 2.0**-18, 2.0**-11), "float32": (2.0**-11, 2.0**-7, 2.0**-4)}
# Below these, a function that varies on the scale of the largest value would lose too many digits.
_LEAST_GAPS = 2.0**-42, 2.0**-21
_MOST_MOVED = 2.0**-10  # Relative to the value. One that would have to move further gives NaN.
_ROUNDINGS = 16  # A value within so many of the largest's counts as zero.


class Values(NamedTuple):
    array: Traced
    are_singular: bool
    has_floor: bool
    """Whether they must not tie with zero either, as for a matrix that is not square."""

    def ascending(self) -> list[Any]:
        listed = [self.array[..., i] for i in range(self.array.cell[-1])]
        return [listed[0] * 0] * self.has_floor + listed[:: -1 if self.are_singular else 1]


def _largest(listed: list[Any]) -> Any:
    largest = apply("maximum", abs(listed[0]), abs(listed[-1]))
    return where(largest == 0, 1.0, largest)


def crowded(values: Values, order: int) -> Any:
    """For each matrix, whether so many divisions by its gaps would lose too many digits."""
    listed = values.ascending()
    least = _largest(listed) * _GAPS[values.array.dtype_name][min(order, 3) - 1]
    close = [high - low < least for low, high in pairwise(listed)]
    return sum(close[1:], close[0]) if close else least < 0


def moved_apart(values: Values, order: int, given: str) -> Any:
    """They only rise, so that a root stays real. `given` is the dtype that the matrix had."""
    if order > 2:
        return where(crowded(values, order)[..., None], math.nan, values.array)
    listed = values.ascending()
    largest, moved = _largest(listed), listed[:1]
    widest = _GAPS[values.array.dtype_name][order - 1]
    least = _LEAST_GAPS[order - 1] if values.array.dtype_name == "float64" else widest
    zero = _ROUNDINGS * epsilon(given if order > 1 else values.array.dtype_name)
    for low, high in pairwise(listed):
        # A function may vary on the scale of these two values, as a logarithm does, or on that of
        # the largest. Their geometric mean loses as many digits in either case.
        size = apply("maximum", abs(low), abs(high)) / largest
        at_zero = (size <= zero) | ((low <= 0) & (high >= 0))
        gap = largest * where(
            at_zero, widest, apply("maximum", apply("sqrt", size) * widest, least)
        )
        raised = where(at_zero | (size >= least / _MOST_MOVED), moved[-1] + gap, math.nan)
        moved.append(where(high - moved[-1] < gap, raised, high))
    return stack(moved[values.has_floor :][:: -1 if values.are_singular else 1], -1)


def orthonormal(vectors: Traced) -> Any:
    """Two steps of Newton and Schulz, each of which squares the error."""
    x: Any = vectors if vectors.cell[-2] >= vectors.cell[-1] else vectors.mT
    for _ in range(2):
        x = 1.5 * x - 0.5 * (x @ (x.mT @ x))
    return x if x.cell == vectors.cell else x.mT
