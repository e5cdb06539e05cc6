"""Norms and the cross product. In these inf counts as a large number, so they take any values."""

import functools
import math

import numpy as np

from ._nodes import apply
from ._numbers import Real, add, divide, from_double, is_nan, mp
from ._real import maximum, minimum, power


def _of_sizes(sizes: list[Real], order: float) -> Real:
    if order == 0:
        return from_double(sum(map(bool, sizes)))
    if math.isinf(order):
        extreme, start = (maximum, 0.0) if order > 0 else (minimum, math.inf)
        return functools.reduce(extreme, sizes, start)
    if any(map(is_nan, sizes)):
        return math.nan
    p = from_double(order)
    return power(functools.reduce(add, (power(x, p) for x in sizes), 0.0), divide(mp.one, p))


def entrywise_norm(dtype: str, x: np.ndarray, order: float) -> Real:
    return _of_sizes([*apply("abs", dtype, x).flat], order)


def sum_norm(dtype: str, x: np.ndarray, order: float) -> Real:
    sizes = apply("abs", dtype, x if math.isinf(order) else x.T)
    sums = [functools.reduce(add, line, 0.0) for line in sizes]
    return _of_sizes(sums, math.copysign(math.inf, order))


def cross(dtype: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    ahead, behind = [1, 2, 0], [2, 0, 1]
    terms = (
        apply("multiply", dtype, a[ahead], b[behind]),
        apply("multiply", dtype, a[behind], b[ahead]),
    )
    return apply("subtract", dtype, *terms)
