"""Functions of a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._measures import Errors, distance, largest, norm, product, relative
from .._spectra import normalised, or_zero, semidefinite
from .._table import SQUARE, add, by_position, define


def sqrtmh(a: Array, x: Array) -> Errors:
    yield "x @ x = a", distance(product(x, x), a)
    yield from semidefinite("x", x)


def _spectral(a: Array, x: Array, f: Callable[..., Array], slope: Callable[..., Array]) -> Errors:
    unit, scale = normalised(a)
    values, vectors = np.linalg.eigh(unit)
    values = values * scale[..., None]
    expected = product(vectors * f(values)[..., None, :], adjoint(vectors))
    bound = norm(expected) + norm(a) * largest(slope(values))
    yield "it is V @ diag(f(w)) @ Vᴴ", relative(norm(x - expected), bound)


def logmh(a: Array, x: Array) -> Errors:
    return _spectral(a, x, np.log, np.reciprocal)


def expmh(a: Array, x: Array) -> Errors:
    return _spectral(a, x, np.exp, np.exp)


def powmh(a: Array, x: Array, p: float) -> Errors:
    return _spectral(a, x, lambda w: w**p, lambda w: p * w**p / w)


def _slope(f: Callable[..., Array], values: Array) -> Array:
    """By a central difference, which is close enough for a bound."""
    step = np.where(values == 0, 1, np.abs(values)) * 2.0**-20
    return (f(values + step) - f(values - step)) / (2 * step)


def funmh(a: Array, x: Array, f: Callable[..., Array]) -> Errors:
    return _spectral(a, x, f, lambda w: _slope(f, w))


def funsv(a: Array, x: Array, f: Callable[..., Array]) -> Errors:
    """The condition number is about the largest of f′(s) and f(s) / s."""
    unit, scale = normalised(a)
    u, values, vh = np.linalg.svd(unit, full_matrices=False)
    values = values * scale[..., None]
    expected = product(u * f(values)[..., None, :], vh)
    slopes = np.maximum(np.abs(_slope(f, values)), np.abs(relative(f(values), values)))
    bound = norm(expected) + norm(a) * largest(slopes)
    yield "it is U @ diag(f(s)) @ Vh", relative(norm(x - expected), bound)


def _saturated(w: Array) -> Array:
    return w / (1 + abs(w))


def _exponential(a: Array) -> Array:
    """Taylor's series for a / 2**s, of norm below 1, and then s squarings."""
    squarings = np.maximum(np.frexp(norm(a))[1], 0)[..., None, None]
    powers = [np.eye(a.shape[-1], dtype=a.dtype), a / 2.0**squarings]
    for _ in range(3):
        powers.append(product(powers[-1], powers[1]))
    # Horner's rule in the fourth power (Paterson and Stockmeyer): degree 20 in 7 products.
    weights = 1 / np.cumprod([1, *range(1, 21)], dtype=np.longdouble)
    expected = weights[20] * powers[4]
    for first in range(16, -1, -4):
        expected = expected + sum(weights[first + k] * powers[k] for k in range(4))
        expected = product(expected, powers[4]) if first else expected
    for done in range(squarings.max(initial=0)):
        unfinished = done < squarings[..., 0, 0]
        expected[unfinished] = product(expected[unfinished], expected[unfinished])
    return expected


def expm(a: Array, x: Array) -> Errors:
    yield "it is the exponential", distance(x, _exponential(a)) / np.maximum(norm(a), 1)


def _general_values(x: Array) -> Array:
    unit, scale = normalised(or_zero(x))
    return np.linalg.eigvals(unit) * scale[..., None]


def sqrtm(a: Array, x: Array) -> Errors:
    yield "x @ x = a", relative(norm(product(x, x) - a), norm(x) ** 2)
    # Rounding moves a root of zero by the root of eps, so the measure is a square.
    left = np.maximum(-_general_values(x).real, 0)
    yield "the eigenvalues of x are not left of zero", relative(largest(left), norm(x)) ** 2


def logm(a: Array, x: Array) -> Errors:
    yield "exp(x) = a", distance(_exponential(or_zero(x)), a) / np.maximum(norm(x), 1)
    beyond = np.maximum(largest(_general_values(x).imag) - np.pi, 0)
    yield "the eigenvalues of x have imaginary parts within ±π", beyond**2


define(sqrtm, SQUARE, on.WITH_ROOT)
define(logm, SQUARE, on.WITH_LOGARITHM, spoil=on.singular)
_OF_F: dict[str, Any] = {"invoke": by_position, "options": {"f": _saturated}}
define(funmh, SQUARE, on.HERMITIAN, triangle="lower", **_OF_F)
define(funsv, "a(m,n) -> x(m,n)", on.GENERAL, **_OF_F)
define(expm, SQUARE, on.EXPONENTS, reach=(0,))
define(expmh, SQUARE, on.HERMITIAN, triangle="lower", reach=(0,))
define(sqrtmh, SQUARE, on.SEMIDEFINITE, triangle="lower", spoil=on.indefinite)
_LOG = define(logmh, SQUARE, on.DEFINITE, triangle="lower", spoil=on.indefinite)
_POWER = add(_LOG, name="powmh", identities=powmh, invoke=by_position, options={"p": -0.5})
add(_POWER, options={"p": 1.5}, reach=(0.6,))
