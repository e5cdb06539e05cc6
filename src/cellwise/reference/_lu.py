"""Gaussian elimination with partial pivoting.

Multipliers stay near or below 1, so it is backward stable up to the growth of U, as in LAPACK.
"""

import math
from typing import NamedTuple

from ._cells import (
    CELL,
    Array,
    Namespace,
    diagonal,
    divide_exactly,
    identity,
    indices,
    is_complex,
    nan_where,
    real,
    set_aside_nonfinite,
)
from ._scaling import equilibrate, exponent, is_extreme, is_zero_pivot, ldexp, max_exponent, or_zero
from ._triangular import empty_solution, solve_scaled, substitute
from ._vectors import epsilon


class Factors(NamedTuple):
    """a = 2**rows · Pᵀ L U · 2**columns."""

    lu: Array
    swaps: list[Array]
    """For each step k, a mask of the row that was swapped with row k."""
    rows: Array
    columns: Array
    finite: Array
    singular: Array


def swap_rows(xp: Namespace, a: Array, k: int, chosen: Array) -> Array:
    """Swap row k with the one that a column of flags has chosen."""
    row, _ = indices(xp, a)
    pivot_row = xp.sum(xp.where(chosen, a, xp.zeros_like(a)), axis=-2, keepdims=True, dtype=a.dtype)
    return xp.where(row == k, pivot_row, xp.where(chosen, a[..., k : k + 1, :], a))


def _size(xp: Namespace, x: Array) -> Array:
    """What LAPACK compares pivots by."""
    return xp.abs(xp.real(x)) + xp.abs(xp.imag(x)) if is_complex(xp, x) else xp.abs(x)


def eliminate(xp: Namespace, a: Array, steps: int) -> tuple[Array, list[Array]]:
    """Clear the first columns below the diagonal, and leave the multipliers there. Also returns
    the `Factors.swaps`. A pivot of zero has only zeros below it, which stay."""
    (row, column), swaps = indices(xp, a), []
    for k in range(steps):
        candidates = xp.where(row >= k, _size(xp, a[..., :, k : k + 1]), -1.0)
        swaps.append(row == xp.argmax(candidates, axis=-2, keepdims=True))
        a = swap_rows(xp, a, k, swaps[k])

        pivot, below = a[..., k : k + 1, k : k + 1], xp.where(row > k, a[..., :, k : k + 1], 0.0)
        # Complex division fails on subnormal numbers.
        lift = xp.where(is_zero_pivot(xp, pivot), 1 / epsilon(xp, a), xp.ones_like(pivot))
        multipliers = divide_exactly(xp, below * lift, xp.where(pivot == 0, 1.0, pivot * lift))
        a = xp.where((row > k) & (column > k), a - multipliers * a[..., k : k + 1, :], a)
        a = xp.where((row > k) & (column == k), multipliers, a)
    return a, swaps


def factor(xp: Namespace, a: Array) -> Factors:
    a, finite = set_aside_nonfinite(xp, a)
    a, rows, columns = equilibrate(xp, a, is_extreme(xp, a))
    a, swaps = eliminate(xp, a, a.shape[-1])
    singular = xp.any(is_zero_pivot(xp, diagonal(xp, a)), axis=-1)
    return Factors(a, swaps, rows, columns, finite, singular)


def _solve_factored(xp: Namespace, f: Factors, b: Array) -> Array:
    for k, chosen in enumerate(f.swaps):
        b = swap_rows(xp, b, k, chosen)
    return substitute(xp, f.lu, substitute(xp, f.lu, b, upper=False, unit=True), upper=True)


def solve(xp: Namespace, a: Array, b: Array) -> tuple[Array, Array]:
    if a.shape[-1] == 0:
        return empty_solution(xp, a, b)
    f = factor(xp, a)
    unusable = f.singular | ~f.finite
    return solve_scaled(
        xp, lambda y: _solve_factored(xp, f, y), b, f.rows, f.columns, unusable
    ), f.singular


def inv(xp: Namespace, a: Array) -> tuple[Array, Array]:
    return solve(xp, a, identity(xp, a))


class Determinant(NamedTuple):
    """mantissa · 2**exponent, which cannot overflow. The mantissa is 0 or near 1."""

    mantissa: Array
    exponent: Array
    finite: Array

    def value(self, xp: Namespace) -> Array:
        # Only the last of ldexp's factors may overflow: a complex inf times the next would be NaN.
        most = 2.0 * (max_exponent(xp, self.mantissa) - 1)
        value = ldexp(xp, self.mantissa, xp.where(self.exponent > most, most, self.exponent))
        return nan_where(xp, ~self.finite, value + 0.0)  # Adding 0 makes -0 plain.

    def sign_and_logarithm(self, xp: Namespace) -> tuple[Array, Array]:
        size = xp.abs(self.mantissa)
        sign = self.mantissa / xp.where(size == 0, 1.0, size) + 0.0
        # Near det = 1 the two terms must not cancel, so the mantissa is centred on 1.
        high = size > math.sqrt(2)
        total = xp.where(high, self.exponent + 1, self.exponent)
        size = xp.where(high, size / 2, size)
        logarithm = xp.log(size) + total * math.log(2)
        return nan_where(xp, ~self.finite, sign), nan_where(xp, ~self.finite, logarithm)


def _determinant(xp: Namespace, a: Array) -> Determinant:
    mantissa = xp.ones_like(xp.sum(a, axis=CELL))
    if a.shape[-1] == 0:
        return Determinant(mantissa, xp.zeros_like(real(xp, mantissa)), mantissa == 1)
    f = factor(xp, a)
    total = xp.sum(f.rows, axis=CELL) + xp.sum(f.columns, axis=CELL)
    for k, chosen in enumerate(f.swaps):
        pivot = f.lu[..., k, k]
        mantissa = mantissa * xp.where(chosen[..., k, 0], pivot, -pivot)
        shift = or_zero(xp, exponent(xp, mantissa))
        mantissa, total = ldexp(xp, mantissa, -shift), total + shift
    return Determinant(mantissa, total, f.finite)


def det(xp: Namespace, a: Array) -> tuple[Array]:
    return (_determinant(xp, a).value(xp),)


def slogdet(xp: Namespace, a: Array) -> tuple[Array, Array]:
    return _determinant(xp, a).sign_and_logarithm(xp)
