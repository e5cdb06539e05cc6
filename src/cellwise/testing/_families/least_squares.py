"""Pseudoinverses, ranks, condition numbers and least squares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._measures import Errors, distance, holds, largest, norm, relative
from .._spectra import normalised, singular_values
from .._table import define


def pseudoinverse(a: Array, rtol: float | None) -> tuple[Array, Array, Array]:
    """With the rank, and the condition number of what is kept."""
    unit, scale = normalised(a)
    u, values, vh = np.linalg.svd(unit, full_matrices=False)
    kept = values > values[..., :1] * (max(a.shape[-2:]) * 2.0**-52 if rtol is None else rtol)
    inverted = np.where(kept, 1 / values, 0)
    inverse = (adjoint(vh) * inverted[..., None, :]) @ adjoint(u) / scale[..., None, None]
    return inverse, kept.sum(axis=-1), values[..., 0] * largest(inverted)


def pinv(a: Array, x: Array, rtol: float | None = None) -> Errors:
    expected, _, condition = pseudoinverse(a, rtol)
    yield "it is the pseudoinverse", relative(distance(x, expected), condition)


def matrix_rank(a: Array, rank: Array, rtol: float | None = None) -> Errors:
    yield "it is the rank", holds(rank == pseudoinverse(a, rtol)[1])


def lstsq(a: Array, b: Array, x: Array, rtol: float | None = None) -> Errors:
    """Wedin's bound. The condition number is squared only as far as there is a residual."""
    inverse, _, condition = pseudoinverse(a, rtol)
    expected = inverse @ b
    bound = condition * (norm(expected) + norm(inverse) * norm(a @ expected - b))
    yield "it is the shortest least-squares solution", relative(norm(x - expected), bound)


def weighted_lstsq(a: Array, b: Array, weights: Array, x: Array) -> Errors:
    roots = np.sqrt(weights)[..., None]
    return lstsq(a * roots, b * roots, x)


def cond(a: Array, got: Array) -> Errors:
    values = singular_values(a)
    yield "it is the condition number", np.abs(1 / got - relative(values[..., -1], values[..., 0]))


def _with_weights(function: Callable[..., Any], a: Array, b: Array, weights: Array) -> Any:
    return function(a, b, weights=weights)


for _domain, _options in (on.CLEAR_RANK, {}), (on.GAPPED, {"rtol": on.GAP_TOLERANCE}):
    define(pinv, "a(m,n) -> x(n,m)", _domain, options=_options)
    define(matrix_rank, "a(m,n) -> rank():index", _domain, options=_options)
    define(lstsq, "a(m,n), b(m,k) -> x(n,k)", _domain, options=_options, solves=True)
_WEIGHTED = "a(m,n), b(m,k), weights(m):real -> x(n,k)"
define(weighted_lstsq, _WEIGHTED, on.TAME, name="lstsq", solves=True, invoke=_with_weights)
define(cond, "a(m,n) -> x():real", on.GENERAL)
