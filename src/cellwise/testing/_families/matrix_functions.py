"""Functions of a matrix."""

from collections.abc import Callable

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._measures import Errors, distance, largest, norm, relative
from .._spectra import normalised, semidefinite
from .._table import SQUARE, add, by_position, define


def sqrtmh(a: Array, x: Array) -> Errors:
    yield "x @ x = a", distance(x @ x, a)
    yield from semidefinite("x", x)


def _spectral(a: Array, x: Array, f: Callable[..., Array], slope: Callable[..., Array]) -> Errors:
    unit, scale = normalised(a)
    values, vectors = np.linalg.eigh(unit)
    values = values * scale[..., None]
    expected = (vectors * f(values)[..., None, :]) @ adjoint(vectors)
    bound = norm(expected) + norm(a) * largest(slope(values))
    yield "it is V @ diag(f(w)) @ Vᴴ", relative(norm(x - expected), bound)


def logmh(a: Array, x: Array) -> Errors:
    return _spectral(a, x, np.log, np.reciprocal)


def expmh(a: Array, x: Array) -> Errors:
    return _spectral(a, x, np.exp, np.exp)


def powmh(a: Array, x: Array, p: float) -> Errors:
    return _spectral(a, x, lambda w: w**p, lambda w: p * w**p / w)


def expm(a: Array, x: Array) -> Errors:
    """Taylor's series for a / 2**s, of norm below 1, and then s squarings."""
    squarings = np.maximum(np.frexp(norm(a))[1], 0)[..., None, None]
    expected = identity = np.eye(a.shape[-1], dtype=a.dtype)
    for k in range(20, 0, -1):
        expected = identity + a @ expected / (k * 2.0**squarings)
    for done in range(squarings.max(initial=0)):
        expected = np.where(done < squarings, expected @ expected, expected)
    yield "it is the exponential", distance(x, expected) / np.maximum(norm(a), 1)


define(expm, SQUARE, on.EXPONENTS, reach=(0,))
define(expmh, SQUARE, on.HERMITIAN, triangle="lower", reach=(0,))
define(sqrtmh, SQUARE, on.SEMIDEFINITE, triangle="lower", spoil=on.indefinite)
_LOG = define(logmh, SQUARE, on.DEFINITE, triangle="lower", spoil=on.indefinite)
_POWER = add(_LOG, name="powmh", identities=powmh, invoke=by_position, options={"p": -0.5})
add(_POWER, options={"p": 1.5}, reach=(0.6,))
