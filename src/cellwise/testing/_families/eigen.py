"""Eigenvalues and eigenvectors, of Hermitian cells and of general ones."""

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._measures import Errors, distance, from_orthonormal, holds, largest, norm, relative
from .._spectra import eigenvalues, main_diagonal, or_zero, phases, singular_values
from .._table import define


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
        error = np.abs((values**k).sum(axis=-1) - main_diagonal(power).sum(axis=-1))
        yield f"sum(w**{k}) is the trace of that power of a", error / (k * n)
        power = power @ a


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


define(eigh, "a(n,n) -> w(n):real, V(n,n)", on.HERMITIAN, _ascend_in_phase, triangle="lower")
define(eigvalsh, "a(n,n) -> w(n):real", on.HERMITIAN, _ascend, triangle="lower")
define(eig, "a(n,n) -> w(n):complex, V(n,n):complex", on.BALANCED, _in_phase, same_bits=False)
define(eigvals, "a(n,n) -> w(n):complex", on.BALANCED, same_bits=False)
