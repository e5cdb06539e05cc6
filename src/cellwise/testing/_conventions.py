"""The choices that cellwise makes where the mathematics leaves one open."""

from typing import Any

import numpy as np

from .._model._typing import Array
from ._cells import adjoint
from ._measures import Errors, holds


def has_fixed_phases(vectors: Array, eps: float) -> Array:
    """For each cell. Several components of a column may be the largest, to within rounding."""
    size = np.abs(vectors)
    tied = size >= size.max(axis=-2, keepdims=True) * (1 - 8 * eps)
    return np.any(tied & (vectors.imag == 0) & (vectors.real > 0), axis=-2).all(axis=-1)


def phases(vectors: Array) -> Errors:
    fixed = has_fixed_phases(vectors, 2.0**-23)
    yield "the largest component of each vector is real and positive", holds(fixed)


def eigvalsh(_: Array, values: Array) -> Errors:
    yield "the eigenvalues ascend", holds(np.all(values[..., 1:] >= values[..., :-1], axis=-1))


def eigh(a: Array, values: Array, vectors: Array) -> Errors:
    yield from eigvalsh(a, values)
    yield from phases(vectors)


def eig(_: Array, values: Array, vectors: Array) -> Errors:
    return phases(vectors)


def svd(_: Array, u: Array, values: Array, vh: Array, **options: Any) -> Errors:
    return phases(adjoint(vh))


def qr(_: Array, q: Array, r: Array, **options: Any) -> Errors:
    diagonal = np.diagonal(r, axis1=-2, axis2=-1)
    fixed = (diagonal.imag == 0) & (diagonal.real >= 0)
    yield "R's diagonal is real and not negative", holds(fixed.all(axis=-1))
