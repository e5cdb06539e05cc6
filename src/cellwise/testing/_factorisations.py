"""The identities that define the solvers and decompositions.

Each takes the inputs and then the results, in extended precision. None depends on a choice of
signs, or of a basis where values repeat.
"""

from typing import Any

import numpy as np

from .._model._typing import Array
from ._cells import adjoint
from ._measures import (
    Errors,
    before_rounding,
    determinant,
    distance,
    eigenvalues,
    from_orthonormal,
    holds,
    largest,
    norm,
    normalised,
    or_zero,
    relative,
    singular_values,
)


def inv(a: Array, x: Array) -> Errors:
    # A stable method promises one of the two sides, and LAPACK's routines differ in which.
    identity = np.eye(a.shape[-1])
    residual = np.minimum(norm(a @ x - identity), norm(x @ a - identity))
    yield "a @ x = I", relative(residual, norm(a) * norm(x))


def solve(a: Array, b: Array, x: Array) -> Errors:
    residuals, lengths = np.abs(a @ x - b).sum(axis=-2), np.abs(x).sum(axis=-2)
    yield "a @ x = b", largest(relative(residuals, norm(a)[..., None] * lengths))


def solve_triangular(a: Array, b: Array, x: Array, upper: bool = False) -> Errors:
    return solve(np.triu(a) if upper else np.tril(a), b, x)


def _from_factor(factor: Array, upper: bool) -> Array:
    lower = np.tril(adjoint(factor) if upper else factor)
    return lower @ adjoint(lower)


def cho_solve(factor: Array, b: Array, x: Array, upper: bool = False) -> Errors:
    return solve(_from_factor(factor, upper), b, x)


def cholesky(a: Array, factor: Array, upper: bool = False) -> Errors:
    outside = np.tril(factor, -1) if upper else np.triu(factor, 1)
    yield "the factor is triangular", holds(norm(outside) == 0)
    yield "L @ Lᴴ = a", distance(_from_factor(factor, upper), a)
    yield "the diagonal is positive", holds(np.all(_diagonal(factor).real > 0, axis=-1))


def _diagonal(x: Array) -> Array:
    return np.diagonal(x, axis1=-2, axis2=-1)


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
    yield (
        "the sign has modulus 1, or is 0 if singular",
        np.abs(np.abs(sign) - (logarithm > -np.inf)),
    )


def qr(a: Array, q: Array, r: Array, **_: Any) -> Errors:
    yield "R is upper triangular", holds(norm(np.tril(r, -1)) == 0)
    yield "Q is orthonormal", from_orthonormal(q)
    yield "Q @ R = a", distance(q @ r, a)


def eigvalsh(a: Array, values: Array) -> Errors:
    yield "they are the eigenvalues", relative(largest(np.sort(values) - eigenvalues(a)), norm(a))


def eigh(a: Array, values: Array, vectors: Array) -> Errors:
    yield "the eigenvectors are orthonormal", from_orthonormal(vectors)
    yield "V @ diag(w) @ Vᴴ = a", distance((vectors * values[..., None, :]) @ adjoint(vectors), a)


def eigvals(a: Array, values: Array) -> Errors:
    n, size = a.shape[-1], np.where(norm(a) == 0, 1, norm(a))
    a, values = a / size[..., None, None], values / size[..., None]
    shifted = a[..., None, :, :] - or_zero(values)[..., None, None] * np.eye(n)
    yield "a - w·I is singular", largest(singular_values(shifted)[..., -1])
    power = a
    for k in range(1, n + 1):  # These n sums fix how often each value occurs.
        error = np.abs((values**k).sum(axis=-1) - _diagonal(power).sum(axis=-1))
        yield f"sum(w**{k}) is the trace of that power of a", error / (k * n)
        power = power @ a


def eig(a: Array, values: Array, vectors: Array) -> Errors:
    yield from eigvals(a, values)
    lengths = np.sqrt((np.abs(vectors) ** 2).sum(axis=-2))
    yield "the eigenvectors have length 1", largest(lengths - 1)
    yield "a @ V = V · w", relative(norm(a @ vectors - vectors * values[..., None, :]), norm(a))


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
    yield "U @ diag(S) @ Vh = a", distance((u[..., :k] * values[..., None, :]) @ vh[..., :k, :], a)
    yield from _descending(values)


def semidefinite(name: str, p: Array) -> Errors:
    yield f"{name} is Hermitian", distance(adjoint(p), p)
    lowest = eigenvalues(or_zero(p))[..., 0]
    yield f"{name} is positive semidefinite", relative(np.maximum(-lowest, 0), norm(p))


def polar(a: Array, u: Array, p: Array) -> Errors:
    yield "U is orthonormal", from_orthonormal(u)
    yield "U @ P = a", distance(u @ p, a)
    yield from semidefinite("P", p)
    yield "P has the norm of a", distance(adjoint(p) @ p, adjoint(a) @ a)


def nearest_rotation(a: Array, r: Array) -> Errors:
    yield "R is orthonormal", from_orthonormal(r)
    yield "det(R) = 1", np.abs(determinant(r) - 1)
    stretch, values = r.mT @ a, singular_values(a)
    yield "Rᵀ @ a is symmetric", distance(stretch.mT, stretch)
    reflected = determinant(a / normalised(a)[1][..., None, None]) < 0
    best = values.sum(axis=-1) - 2 * reflected * values[..., -1]
    yield (
        "no rotation is nearer",
        relative(np.abs(_diagonal(stretch).sum(axis=-1) - best), best + norm(a)),
    )
