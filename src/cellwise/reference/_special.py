"""Elementwise functions that the standard lacks."""

import builtins
import math

from ._cells import Array, Namespace

# Below this the series converges in 30 terms, and above it the fraction in 90.
_SWITCH = 1.5


def _erf_by_series(xp: Namespace, x: Array) -> Array:
    """erf(x) = 2/√π · exp(-x²) · Σ (2x²)ⁿ x / (2n + 1)!!, whose terms do not cancel."""
    x, total = xp.where(xp.abs(x) > _SWITCH, _SWITCH, x), 1.0
    for n in range(30, 0, -1):
        total = 1 + total * (x * x * (2 / (2 * n + 1)))
    return 2 / math.sqrt(math.pi) * xp.exp(-x * x) * x * total


def _erfc_by_fraction(xp: Namespace, x: Array) -> Array:
    """erfc |x| = exp(-x²)/√π over the continued fraction x + (1/2) / (x + (2/2) / (x + ...))."""
    size = tail = xp.clip(xp.abs(x), _SWITCH, 30.0)
    for n in range(90, 0, -1):
        tail = size + (n / 2) / tail
    return xp.exp(-size * size) / (math.sqrt(math.pi) * tail)


def erf(xp: Namespace, x: Array) -> Array:
    """The error function, 2/√π · ∫ exp(-t²) dt from 0 to x."""
    far = xp.copysign(1 - _erfc_by_fraction(xp, x), x)
    return xp.where(xp.abs(x) > _SWITCH, far, _erf_by_series(xp, x))


def erfc(xp: Namespace, x: Array) -> Array:
    """1 - erf(x). For a large x it is computed directly, since that difference would cancel."""
    return xp.where(x > _SWITCH, _erfc_by_fraction(xp, x), 1 - erf(xp, x))


def cbrt(xp: Namespace, x: Array) -> Array:
    """The real cube root, which has the sign of x."""
    return xp.copysign(xp.abs(x) ** (1 / 3), x)


def fmod(xp: Namespace, x: Array, y: Array) -> Array:
    """The remainder of x / y with the sign of x, as in C. The standard's has the sign of y."""
    return xp.copysign(xp.remainder(xp.abs(x), xp.abs(y)), x)


def complex(xp: Namespace, real: Array, imag: Array) -> Array:
    """The complex number with exactly these two parts.

    ``real + 1j * imag`` would make NaN of the real part beside an infinity, and lose -0.
    """
    dtype = xp.complex128 if real.dtype == xp.float64 else xp.complex64
    negated = (real == 0) & xp.signbit(real)
    whole, imag = xp.astype(xp.where(negated, -real, real), dtype), xp.where(negated, -imag, imag)
    z = whole + 1j * xp.astype(xp.where(xp.isfinite(imag), imag, 0.0), dtype)
    for value in (math.inf, -math.inf, math.nan):
        here = xp.isnan(imag) if math.isnan(value) else imag == value
        z = xp.where(here, whole + builtins.complex(0, value), z)
    z = xp.where((imag == 0) & xp.signbit(imag), xp.conj(z), z)
    return xp.where(negated, -z, z)
