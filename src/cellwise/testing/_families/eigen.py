"""Eigenvalues and eigenvectors, of Hermitian cells and of general ones."""

import inspect
from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._definition import is_ours
from .._measures import (
    Errors,
    distance,
    from_orthonormal,
    holds,
    largest,
    norm,
    product,
    relative,
    wide,
)
from .._spectra import eigenvalues, main_diagonal, normalised, or_zero, phases, singular_values
from .._table import add, define


def eigvalsh(a: Array, values: Array) -> Errors:
    yield "they are the eigenvalues", relative(largest(np.sort(values) - eigenvalues(a)), norm(a))


def eigh(a: Array, values: Array, vectors: Array) -> Errors:
    yield "the eigenvectors are orthonormal", from_orthonormal(vectors)
    rebuilt = product(vectors * values[..., None, :], adjoint(vectors))
    yield "V @ diag(w) @ Vᴴ = a", distance(rebuilt, a)


def eigvals(a: Array, values: Array) -> Errors:
    n, size = a.shape[-1], np.where(norm(a) == 0, 1, norm(a))
    a, values = a / size[..., None, None], values / size[..., None]
    shifted = a[..., None, :, :] - or_zero(values)[..., None, None] * np.eye(n)
    yield "a - w·I is singular", largest(singular_values(shifted)[..., -1])
    power = a
    for k in range(1, n + 1):  # These n sums fix how often each value occurs.
        error = np.abs((values**k).sum(axis=-1) - main_diagonal(power).sum(axis=-1))
        yield f"sum(w**{k}) is the trace of that power of a", error / (k * n)
        power = product(power, a)


def eig(a: Array, values: Array, vectors: Array) -> Errors:
    yield from eigvals(a, values)
    lengths = np.sqrt((np.abs(vectors) ** 2).sum(axis=-2))
    yield "the eigenvectors have length 1", largest(lengths - 1)
    yield "a @ V = V · w", relative(norm(a @ vectors - vectors * values[..., None, :]), norm(a))


def _ascend(_: Array, values: Array) -> Errors:
    yield "the eigenvalues ascend", holds(np.all(values[..., 1:] >= values[..., :-1], axis=-1))


def _ascend_in_phase(a: Array, values: Array, vectors: Array) -> Errors:
    yield from _ascend(a, values)
    yield from phases(vectors)


def _in_phase(_: Array, values: Array, vectors: Array) -> Errors:
    return phases(vectors)


def _sorted(_: Array, values: Array, *vectors: Array) -> Errors:
    ordered = np.all(np.sort(-values) == -values, axis=-1)
    yield "the eigenvalues descend by real part, and then by imaginary part", holds(ordered)


def _generalised_values(a: Array, b: Array, values: Array) -> Errors:
    unit, scale = normalised(b)
    inverse = wide(np.linalg.inv(np.linalg.cholesky(unit))) / np.sqrt(scale)[..., None, None]
    error = largest(np.sort(values) - eigenvalues(product(product(inverse, a), adjoint(inverse))))
    # A change of b moves the values by their own size, times its condition number.
    size = (norm(a) + norm(b) * largest(values)) * singular_values(inverse)[..., 0] ** 2
    yield "they are the eigenvalues", relative(error, size)


def _generalised_vectors(a: Array, b: Array, values: Array, vectors: Array) -> Errors:
    gram = product(product(adjoint(vectors), b), vectors) - np.eye(a.shape[-1])
    yield "Vᴴ @ b @ V = I", norm(gram) / (norm(b) * norm(vectors) ** 2)
    size = (norm(a) + norm(b) * largest(values)) * norm(vectors)
    error = norm(product(a, vectors) - product(b, vectors) * values[..., None, :])
    yield "a @ V = b @ V · w", relative(error, size)


def _names_b(function: Any) -> bool:
    try:
        return "b" in inspect.signature(function).parameters
    except ValueError:  # A built-in may not tell.
        return False


def _with_b(name: str, identities: Any, results: str, conventions: Any) -> None:
    define(
        identities,
        f"a(n,n), b(n,n) -> {results}",
        on.HERMITIAN,
        lambda a, b, *found: conventions(a, *found),
        name=name,
        second_domain=on.DEFINITE,
        triangle="lower",
        spoil=on.indefinite,
        is_for=_names_b,
        invoke=lambda function, a, b: function(a, b=b),
    )


define(eigh, "a(n,n) -> w(n):real, V(n,n)", on.HERMITIAN, _ascend_in_phase, triangle="lower")
define(eigvalsh, "a(n,n) -> w(n):real", on.HERMITIAN, _ascend, triangle="lower")
_with_b("eigh", _generalised_vectors, "w(n):real, V(n,n)", _ascend_in_phase)
_with_b("eigvalsh", _generalised_values, "w(n):real", _ascend)
for _plain in (
    define(eig, "a(n,n) -> w(n):complex, V(n,n):complex", on.BALANCED, _in_phase, same_bits=False),
    define(eigvals, "a(n,n) -> w(n):complex", on.BALANCED, same_bits=False),
):
    add(_plain, conventions=_sorted, same_bits=True, is_for=is_ours)
