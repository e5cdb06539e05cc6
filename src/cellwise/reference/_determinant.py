"""Determinants, as the product of the pivots."""

import math
from typing import NamedTuple

from ._cells import CELL, Array, Namespace, nan_where, real
from ._lu import factor
from ._scaling import exponent, ldexp, max_exponent, or_zero
from ._textbook._elimination import determinant_factors


def det(xp: Namespace, a: Array) -> tuple[Array]:
    """Compute each determinant, by Gaussian elimination with partial pivoting.

    With P·A = L·U, and s for the number of steps that swapped two rows,

        det A = (-1)ˢ · u₀₀·u₁₁·…

    The factors are backward stable, as `solve` explains, so this is nearly the determinant of a
    nearby matrix. Its relative error is about n · eps times the condition number. So the
    determinant of a singular matrix may come out as rounding noise, and not as 0. Nor does a small
    one mean that A is nearly singular: use `cond` for that.

    The running product is kept as a mantissa and an exponent, so the result overflows or underflows
    only if the determinant itself does. A cell that holds NaN or inf gives NaN.

    Examples
    --------
    >>> float(cw.reference.det([[1.0, 2.0], [3.0, 4.0]]))
    -2.0
    >>> float(cw.reference.det(np.diag([2.0**900, 2.0**900, 2.0**-900, 2.0**-900])))
    1.0
    """
    return (product_of_pivots(xp, a).value(xp),)


def slogdet(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """Compute the sign of each determinant and the logarithm of its magnitude.

    Gaussian elimination with partial pivoting gives det A = m·2ᵉ, as for `det`, and then

        sign = m / |m|,   log |det A| = log |m| + e·log 2

    Neither can overflow. The relative error of the determinant, about n · eps times the condition
    number, becomes an absolute error of the logarithm. A zero pivot gives 0 and -inf.

    Examples
    --------
    >>> sign, logabsdet = cw.reference.slogdet(-1e200 * np.eye(3))
    >>> float(sign), round(float(logabsdet), 2)
    (-1.0, 1381.55)
    """
    return product_of_pivots(xp, a).sign_and_logarithm(xp)


class Determinant(NamedTuple):
    """mantissa · 2**exponent, which cannot overflow. The mantissa is 0 or near 1."""

    mantissa: Array
    exponent: Array
    finite: Array

    def value(self, xp: Namespace) -> Array:
        """The determinant as one number, which is NaN for a cell that is not `finite`."""
        # Only the last of ldexp's factors may overflow: a complex inf times the next would be NaN.
        most = 2.0 * (max_exponent(xp, self.mantissa) - 1)
        value = ldexp(xp, self.mantissa, xp.where(self.exponent > most, most, self.exponent))
        return nan_where(xp, ~self.finite, value + 0.0)  # Adding 0 makes -0 plain.

    def sign_and_logarithm(self, xp: Namespace) -> tuple[Array, Array]:
        """det / |det| and log |det|, which are NaN for a cell that is not `finite`."""
        size = xp.abs(self.mantissa)
        sign = self.mantissa / xp.where(size == 0, 1.0, size) + 0.0
        # Near det = 1 the two terms must not cancel, so the mantissa is centred on 1.
        high = size > math.sqrt(2)
        total = xp.where(high, self.exponent + 1, self.exponent)
        size = xp.where(high, size / 2, size)
        logarithm = xp.log(size) + total * math.log(2)
        return nan_where(xp, ~self.finite, sign), nan_where(xp, ~self.finite, logarithm)


def product_of_pivots(xp: Namespace, a: Array) -> Determinant:
    """Multiply the pivots one by one, and move the exponent out of the product after each."""
    mantissa = xp.ones_like(xp.sum(a, axis=CELL))
    if a.shape[-1] == 0:
        return Determinant(mantissa, xp.zeros_like(real(xp, mantissa)), mantissa == 1)
    f = factor(xp, a)
    total = xp.sum(f.rows, axis=CELL) + xp.sum(f.columns, axis=CELL)  # Undoes the equilibration.
    for pivot in determinant_factors(xp, f.lu, f.swaps):
        mantissa = mantissa * pivot
        shift = or_zero(xp, exponent(xp, mantissa))
        mantissa, total = ldexp(xp, mantissa, -shift), total + shift
    return Determinant(mantissa, total, f.finite)
