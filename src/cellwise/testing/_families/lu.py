"""Inverses, linear systems and determinants."""

from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._measures import Errors, before_rounding, largest, norm, product, relative
from .._spectra import determinant, normalised, singular_values
from .._table import SQUARE, SYSTEM, add, define, on_vectors


def inv(a: Array, x: Array) -> Errors:
    # A stable method promises one of the two sides, and LAPACK's routines differ in which.
    identity = np.eye(a.shape[-1])
    residual = np.minimum(norm(product(a, x) - identity), norm(product(x, a) - identity))
    yield "a @ x = I", relative(residual, norm(a) * norm(x))


def solve(a: Array, b: Array, x: Array) -> Errors:
    residuals, lengths = np.abs(a @ x - b).sum(axis=-2), np.abs(x).sum(axis=-2)
    yield "a @ x = b", largest(relative(residuals, norm(a)[..., None] * lengths))


def _determinant_error(unit: Array, difference: Array, allowance: Array = 0) -> Array:
    """A change of d in a cell moves its determinant by d times all singular values but the last."""
    values = singular_values(unit)
    # A rounded cell is hardly ever singular twice over, whatever the exact one was.
    values = values + unit.shape[-1] * 2.0**-23 * values[..., :1]
    sensitivity = values[..., 0] * values[..., :-1].prod(axis=-1)
    return relative(np.abs(difference), sensitivity + allowance)


def det(a: Array, got: Array, info: "np.finfo[Any]") -> Errors:
    _, scale = normalised(a)
    unit, growth = a / scale[..., None, None], scale ** a.shape[-1]
    exact = determinant(unit)
    error = _determinant_error(unit, before_rounding(got, exact * growth, info) / growth - exact)
    yield "it is the determinant of a nearby cell", error


def slogdet(a: Array, sign: Array, logarithm: Array) -> Errors:
    _, scale = normalised(a)
    size = np.exp(logarithm - a.shape[-1] * np.log(scale))
    rounding = np.where(size == 0, 0, size * np.abs(logarithm))
    unit = a / scale[..., None, None]
    error = _determinant_error(unit, sign * size - determinant(unit), rounding)
    yield "sign · exp(logabsdet) is the determinant of a nearby cell", error
    regular = logarithm > -np.inf
    yield "the sign has modulus 1, or is 0 if singular", np.abs(np.abs(sign) - regular)


define(inv, SQUARE, on.INVERTIBLE, spoil=on.singular)
_SOLVE = define(solve, SYSTEM, on.INVERTIBLE, spoil=on.singular, solves=True)
add(on_vectors(_SOLVE), name="solve_vector", batched=True)
define(det, "a(n,n) -> x()", on.GENERAL, outgrows=True)
define(slogdet, "a(n,n) -> sign(), log():real", on.GENERAL)
