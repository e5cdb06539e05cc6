"""Derivatives where eigenvalues or singular values repeat.

The derivative of the vectors divides by the gaps between the values. In a function that is smooth
there, the numerators vanish with the gaps, and the quotient is a limit 0/0. So values that are too
close are moved apart, and *all* that follows is computed from the moved values. That is the
derivative at a nearby matrix. With k divisions by a gap δ, its error is about δ + eps / δᵏ, where δ
is relative to the scale on which the function varies.

That scale is unknown. It is the values' own for a logarithm, and 1 for an exponential.
`Spectrum.moved_apart` assumes the first. Where that makes a difference, `extrapolated` tries the
second, and keeps it if the function proves to be that smooth.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ..._model._dtypes import epsilon
from .._tracer._elementwise import apply, where
from .._tracer._moves import flattened, stack
from .._tracer._table import FUNCTIONS
from .._tracer._traced import Traced

# The least relative gap for one division, for two, and for more. The last gives NaN below it.
_GAPS = {"float64": (2.0**-26, 2.0**-18, 2.0**-11), "float32": (2.0**-11, 2.0**-7, 2.0**-4)}
# Below these, a function that varies on the scale of the largest value would lose too many digits.
_LEAST_GAPS = 2.0**-42, 2.0**-21
_MOST_MOVED = 2.0**-10  # Relative to the value. One that would have to move further gives NaN.
_ROUNDINGS = 16  # A value within so many of the largest's counts as zero.
_LEAST_IN_FLOAT32 = 2.0**-15  # An absolute gap.
# Extrapolation takes these gaps and four times them, relative to 1 or the largest value. Its error
# is of second order, so they can be wider.
_STEPS = 2.0**-24, 2.0**-16
STEP_RATIO, _AGREEMENT = 4, 2.0**-6


class Tie(NamedTuple):
    """The parameters of a "tied" node, which marks the values of a decomposition."""

    order: int
    """How often the graph divides by their gaps."""
    are_singular: bool
    has_floor: bool
    """Whether they must not tie with zero either, as for a matrix that is not square."""
    given: str
    """The dtype that the matrix had."""


def _any(mask: Any) -> Any:
    return FUNCTIONS["any"](flattened(mask), -1)


class Spectrum:
    def __init__(self, values: Traced, tie: Tie) -> None:
        self._values, self._tie, self._dtype = values, tie, values.dtype_name
        listed = [values[..., i] for i in range(values.cell[-1])][:: -1 if tie.are_singular else 1]
        self._rising = [listed[0] * 0] * tie.has_floor + listed
        largest = apply("maximum", abs(listed[0]), abs(listed[-1]))
        self._largest = where(largest == 0, 1.0, largest)
        self._unit = apply("maximum", largest, 1.0)

    def _as_given(self, rising: Sequence[Any]) -> Any:
        return stack(rising[self._tie.has_floor :][:: -1 if self._tie.are_singular else 1], -1)

    def _closer_than(self, gap: Any) -> list[Any]:
        return [high - low < gap for low, high in pairwise(self._rising)] or [gap < 0]

    def _crowded(self) -> Any:
        least = self._largest * _GAPS[self._dtype][min(self._tie.order, 3) - 1]
        least = apply("maximum", least, _LEAST_IN_FLOAT32) if self._dtype == "float32" else least
        first, *others = self._closer_than(least)
        return sum(others, first)

    def is_crowded(self) -> Any:
        """Whether the divisions would lose too many digits, in some matrix of the cell."""
        return _any(self._crowded())

    def moved_apart(self) -> Any:
        """The values with wider gaps. They only rise, so that a root or a logarithm stays real."""
        if (order := self._tie.order) > 2:
            return where(self._crowded()[..., None], math.nan, self._values)
        widest, moved = _GAPS[self._dtype][order - 1], self._rising[:1]
        least = _LEAST_GAPS[order - 1] if self._dtype == "float64" else widest
        zero = _ROUNDINGS * epsilon(self._tie.given if order > 1 else self._dtype)
        for low, high in pairwise(self._rising):
            # The function may vary on the scale of these two values, or on that of the largest.
            # Their geometric mean loses as many digits in either case.
            size = apply("maximum", abs(low), abs(high)) / self._largest
            at_zero = (size <= zero) | ((low <= 0) & (high >= 0))
            relative = where(at_zero, widest, apply("maximum", apply("sqrt", size) * widest, least))
            gap = self._largest * relative
            raised = where(at_zero | (size >= least / _MOST_MOVED), moved[-1] + gap, math.nan)
            moved.append(where(high - moved[-1] < gap, raised, high))
        return self._as_given(moved)

    def noise(self, moved: Traced) -> Any:
        """The relative error that those values leave in a function of scale 1, or 0 if it is small.

        At a tie in a second derivative it is never small, since the move itself shows.
        """
        order, own = self._tie.order, Spectrum(moved, self._tie)._rising
        gaps = [(high - low) / self._unit for low, high in pairwise(own)] or [self._unit]
        gap = FUNCTIONS["min"](flattened(stack(gaps, -1)), -1)
        is_small = gap >= (_GAPS["float64"][0] / 8 if order == 1 else _STEPS[1])
        return where(is_small, 0.0, 64 * epsilon("float64") / (gap if order == 1 else gap * gap))

    def stepped(self, steps: Traced) -> Any:
        """A move that is linear in `steps`. A crowded matrix moves as a whole too, so that a value
        near a pole of the function cannot hide that the others have moved too far."""
        step = self._unit * _STEPS[self._tie.order - 1]
        close = [steps.recorder.convert(x, self._dtype) for x in self._closer_than(step)]
        counts = accumulate(close, initial=apply("minimum", sum(close), 1.0))
        return self._as_given(
            [x + steps * step * n for x, n in zip(self._rising, counts, strict=False)]
        )


def extrapolated(plain: Traced, limit: Traced, change: Traced, noise: Traced) -> Any:
    """Choose for a whole result. `limit` is Richardson's from the two steps, which differ by
    `change`. It is taken only if it explains `plain` as rounding `noise`."""

    def size(x: Any) -> Any:
        return FUNCTIONS["max"](flattened(abs(x)), -1)

    # A derivative that is zero vanishes with the step.
    vanishes = (size(limit) <= _AGREEMENT * size(change)) & ~(size(plain) <= size(limit))
    agrees = size(change) <= _AGREEMENT * size(limit)
    explains = ~(size(plain - limit) > (noise + _MOST_MOVED) * size(limit))
    return where((noise != 0) & (vanishes | (agrees & explains)), limit, plain)
