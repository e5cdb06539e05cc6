"""det and slogdet through the library, as a mantissa and an exponent.

A library's own ``det`` will not do: its running product can pass through the subnormal numbers and
come back with few digits, or not at all.
"""

import math

from ..._model._typing import Array, Namespace
from ...reference import _determinant as reference
from ...reference._cells import CELL, diagonal, magnitude, place
from ...reference._scaling import exponent, ldexp, or_zero
from .._library import Library
from ._lu import screen_for_elimination

_FACTORS = 32  # So many mantissas, each below 2·√2, have a product that float32 holds.


def det(library: Library, a: Array) -> tuple[Array]:
    return (_determinant(library, a).value(library.xp),)


def slogdet(library: Library, a: Array) -> tuple[Array, Array]:
    return _determinant(library, a).sign_and_logarithm(library.xp)


def _determinant(library: Library, a: Array) -> reference.Determinant:
    xp = library.xp
    screened, singular = screen_for_elimination(library, a)
    method = _from_pivots if library.has("pivoted_lu") else _from_logarithm
    mantissa, total = method(library, screened.cells)
    total = total + xp.sum(screened.rows, axis=CELL) + xp.sum(screened.columns, axis=CELL)
    return reference.Determinant(xp.where(singular, 0.0, mantissa), total, screened.finite)


def _from_pivots(library: Library, a: Array) -> tuple[Array, Array]:
    xp = library.xp
    factors, swaps = library.routine("pivoted_lu")(a)
    pivots = diagonal(xp, factors)
    singular = xp.any(pivots == 0, axis=-1)  # Later pivots may then be NaN.
    pivots = xp.where(swaps == xp.arange(a.shape[-1], device=place(a)), pivots, -pivots)
    mantissas, total = _split(xp, pivots)
    while (count := mantissas.shape[-1]) > 1:
        groups = (mantissas[..., k : min(k + _FACTORS, count)] for k in range(0, count, _FACTORS))
        mantissas, more = _split(xp, xp.stack([xp.prod(x, axis=-1) for x in groups], axis=-1))
        total = total + more
    return xp.where(singular, 0.0, mantissas[..., 0]), xp.where(singular, 0.0, total)


def _split(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """The mantissas, and the sum of the exponents along the last axis."""
    shifts = or_zero(xp, exponent(xp, x))
    return ldexp(xp, x, -shifts), xp.sum(shifts, axis=-1)


def _from_logarithm(library: Library, a: Array) -> tuple[Array, Array]:
    """For a library that hides its pivots.

    A sum of logarithms errs by eps times its size, so rows and columns are first brought near 1.
    """
    xp, total = library.xp, 0.0
    for axis in CELL:
        largest = xp.max(magnitude(xp, a), axis=axis, keepdims=True)
        shifts = or_zero(xp, exponent(xp, largest * math.sqrt(2)))
        a, total = a * 2.0**-shifts, total + xp.sum(shifts, axis=CELL)
    sign, logarithm = library.run("slogdet", library.in_double(a))
    regular = logarithm > -math.inf
    logarithm = xp.where(regular, logarithm, 0.0)
    whole = xp.round(logarithm / math.log(2))
    mantissa = xp.where(regular, sign * xp.exp(logarithm - whole * math.log(2)), 0.0)
    return xp.astype(mantissa, a.dtype), total + xp.astype(whole, shifts.dtype)
