"""Divided differences of scalar functions, written so that they do not cancel as values meet."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._model._typing import Array, Namespace
from .._symbolic import is_unrounded
from ..reference._cells import place
from ._operator import held


def _ratio(xp: Namespace, top: Array, bottom: Array, limit: Array | float) -> Array:
    zero = bottom == 0
    return xp.where(zero, limit, top / xp.where(zero, 1.0, bottom))


def _log(xp: Namespace, x: Array) -> Array:
    """0 at 0, where a power that vanishes multiplies it."""
    return xp.log(xp.where(x == 0, 1.0, x))


def _power(xp: Namespace, x: Array, p: Array) -> Array:
    """0 at a pole: an infinite slope would spoil all directions, and inputs that cells share."""
    return xp.where((x == 0) & (p < 0), 0.0, x**p)


def power_log(xp: Namespace, x: Array, p: Array, logs: int) -> Array:
    """xᵖ·log(x)^logs, which is that derivative of xᵖ in p."""
    return _power(xp, x, p) * _log(xp, x) ** logs if logs else _power(xp, x, p)


def _log_difference(xp: Namespace, a: Array, b: Array) -> Array:
    low, gap = xp.minimum(a, b), xp.abs(a - b)
    return _ratio(xp, xp.log1p(gap / low), gap, 1 / low)


def _power_difference(xp: Namespace, a: Array, b: Array, p: Array) -> Array:
    close = xp.abs(a - b) <= xp.abs(b) / 2
    step = _ratio(xp, xp.where(close, a - b, 0.0), b, 0.0)
    near = _power(xp, b, p - 1) * _ratio(xp, xp.expm1(p * xp.log1p(step)), step, p)
    return xp.where(p == 0, 0.0, xp.where(close, near, _ratio(xp, a**p - b**p, a - b, 0.0)))


@dataclass(frozen=True)
class ScalarFunction:
    """The exponential, the logarithm, or `power_log`. Only the last reads p."""

    kind: Literal["exp", "log", "pow"]
    logs: int = 0

    def first_difference(self, xp: Namespace, a: Array, b: Array, p: Array) -> Array:
        """(f(a) - f(b)) / (a - b)."""
        if self.kind == "exp":
            gap = xp.abs(a - b)
            return xp.exp(xp.maximum(a, b)) * _ratio(xp, -xp.expm1(-gap), gap, 1.0)
        if self.kind == "log":
            return _log_difference(xp, a, b)
        difference = _power_difference(xp, a, b, p)
        if not self.logs:
            return difference
        # Leibniz's rule, for one factor log x at a time.
        low, high = xp.minimum(a, b), xp.maximum(a, b)
        of_log = xp.where(low == 0, 0.0, _log_difference(xp, a, b))
        for logs in range(self.logs):
            difference = difference * _log(xp, high) + power_log(xp, low, p, logs) * of_log
        return difference

    def _second_derivative(self, xp: Namespace, x: Array, p: Array) -> Array:
        if self.kind != "pow":
            return xp.exp(x) if self.kind == "exp" else -1 / x**2
        # The second derivative of the power, differentiated in p.
        return sum(
            xp.where(c == 0, 0.0, c * power_log(xp, x, p - 2, self.logs - i))
            * math.comb(self.logs, i)
            for i, c in enumerate([p * (p - 1), 2 * p - 1, xp.full_like(p, 2)][: self.logs + 1])
        )

    def second_differences(self, xp: Namespace, values: Array, p: Array) -> Array:
        """f[λᵢ, λₖ, λⱼ] for all i, k and j. Three close values use f″, to within eps^(2/3)."""
        n = values.shape[-1]
        triples = np.sort(np.indices((n, n, n)).reshape(3, -1), axis=0).tolist()
        low, middle, high = (
            xp.take(values, xp.asarray(t, device=place(values)), axis=-1) for t in triples
        )
        p = p[..., None]
        scale = 1.0 if self.kind == "exp" else xp.abs(middle)
        eps = 0.0 if is_unrounded(values) else float(xp.finfo(values.dtype).eps)
        close = high - low <= scale * eps ** (1 / 3)
        upper, lower = (self.first_difference(xp, *x, p) for x in ((middle, high), (low, middle)))
        near = self._second_derivative(xp, (low + middle + high) / 3, p) / 2
        result = xp.where(close, near, (upper - lower) / xp.where(close, 1.0, high - low))
        if self.kind == "pow" and not self.logs:
            # The differences of x itself are 1 only to rounding. Subtracting keeps the slope in p.
            result = result - xp.where(p == 1, held(result), 0.0)
        return xp.reshape(result, (*result.shape[:-1], n, n, n))
