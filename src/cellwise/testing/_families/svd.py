"""The singular value and polar decompositions."""

from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._measures import Errors, distance, from_orthonormal, holds, largest, norm, product, relative
from .._spectra import determinant, main_diagonal, normalised, phases, semidefinite, singular_values
from .._table import add, define


def _descending(values: Array) -> Errors:
    in_order = np.all(values[..., 1:] <= values[..., :-1], axis=-1)
    yield "the singular values descend, to 0 at least", holds(in_order & (values[..., -1] >= 0))


def svdvals(a: Array, values: Array) -> Errors:
    yield "they are the singular values", relative(largest(values - singular_values(a)), norm(a))
    yield from _descending(values)


def svd(a: Array, u: Array, values: Array, vh: Array, **_: Any) -> Errors:
    k = values.shape[-1]
    yield "U is orthonormal", from_orthonormal(u)
    yield "Vh is orthonormal", from_orthonormal(vh)
    rebuilt = product(u[..., :k] * values[..., None, :], vh[..., :k, :])
    yield "U @ diag(S) @ Vh = a", distance(rebuilt, a)
    yield from _descending(values)


def _in_phase(_: Array, u: Array, values: Array, vh: Array, **options: Any) -> Errors:
    return phases(adjoint(vh))


def polar(a: Array, u: Array, p: Array) -> Errors:
    yield "U is orthonormal", from_orthonormal(u)
    yield "U @ P = a", distance(product(u, p), a)
    yield from semidefinite("P", p)
    yield "P has the norm of a", distance(product(adjoint(p), p), product(adjoint(a), a))


def nearest_rotation(a: Array, r: Array) -> Errors:
    yield "R is orthonormal", from_orthonormal(r)
    yield "det(R) = 1", np.abs(determinant(r) - 1)
    stretch, values = product(r.mT, a), singular_values(a)
    yield "Rᵀ @ a is symmetric", distance(stretch.mT, stretch)
    reflected = determinant(a / normalised(a)[1][..., None, None]) < 0
    best = values.sum(axis=-1) - 2 * reflected * values[..., -1]
    trace = main_diagonal(stretch).sum(axis=-1)
    yield "no rotation is nearer", relative(np.abs(trace - best), best + norm(a))


_SVD = define(svd, "a(m,n) -> U(m,m), S(r):real, Vh(n,n)", on.GENERAL, _in_phase)
add(_SVD, shapes="a(m,n) -> U(m,r), S(r):real, Vh(r,n)", options={"full_matrices": False})
define(svdvals, "a(m,n) -> S(r):real", on.GENERAL)
define(polar, "a(m,n) -> U(m,n), P(n,n)", on.GENERAL)
define(nearest_rotation, "a(n,n):real -> R(n,n)", on.GENERAL)
