"""Seeded batches of cells, as NumPy arrays."""

from typing import Any

import numpy as np

from .._model._typing import Array, Shape

KINDS = (
    "gaussian",
    "graded",
    "clustered",
    "repeated",
    "rank-deficient",
    "graded rows",
    "graded columns",
    "sparse integers",
    "bidiagonal",
    "huge",
    "tiny",
)


def double(dtype: Any) -> str:
    return "complex128" if np.dtype(dtype).kind == "c" else "float64"


def adjoint(x: Array) -> Array:
    return np.conj(x.mT)


def gaussian(shape: Shape, dtype: Any = "float64", seed: int = 0) -> Array:
    rng = np.random.default_rng(seed)
    x: Array = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.normal(size=shape)
    return np.asarray(x).astype(dtype)


def unitary(shape: Shape, dtype: Any, seed: int = 0) -> Array:
    """Orthonormal columns, in double precision."""
    return np.linalg.qr(gaussian(shape, double(dtype), seed)).Q


def with_spectrum(
    shape: Shape, values: Array, dtype: Any = "float64", seed: int = 0, hermitian: bool = False
) -> Array:
    """Cells with these singular values, or eigenvalues if they are Hermitian, in random bases."""
    *batch, m, n = shape
    u = unitary((*batch, m, min(m, n)), dtype, seed)
    v = u if hermitian else unitary((*batch, n, min(m, n)), dtype, seed + 1)
    x = (u * np.asarray(values)[..., None, :]) @ adjoint(v)
    return ((x + adjoint(x)) / 2 if hermitian else x).astype(dtype)


def one_large(count: int, condition: float) -> Array:
    """A spectrum of 1 and then small values. The cofactors cancel, which undoes Cramer's rule."""
    return np.where(np.arange(count) == 0, 1, 1 / condition)


def two_close(count: int, eps: float) -> Array:
    """A spectrum in which two values almost meet. There closed forms lose half their digits."""
    values = np.linspace(1, 2, count)
    values[1:2] = 1 + eps**0.5
    return values


def conditioned(
    shape: Shape, condition: float, dtype: Any = "float64", seed: int = 0, definite: bool = False
) -> Array:
    """Cells whose singular values fall evenly, on a log scale, from 1 to 1 / condition."""
    values = np.geomspace(1, 1 / condition, min(shape[-2:]))
    return with_spectrum(shape, values, dtype, seed, hermitian=definite)


def definite(shape: Shape, dtype: Any = "float64", seed: int = 0) -> Array:
    return conditioned(shape, 10, dtype, seed, definite=True)


def hard_cells(
    kind: str, count: int, m: int, n: int, dtype: Any, seed: int = 0, hermitian: bool = False
) -> Array:
    """Cells of one of the `KINDS`, which are hard for the orthogonal decompositions."""
    rng, info, k = np.random.default_rng(seed), np.finfo(dtype), min(m, n)
    eps = float(info.eps)
    x = gaussian((count, m, n), double(dtype), seed)
    grades = eps ** rng.uniform(0, 2, (count, max(m, n)))
    spectra = {
        "graded": np.geomspace(1, eps**1.5, k),
        "clustered": 1 + eps * rng.integers(0, 20, (count, k)),
        "repeated": rng.integers(-1, 3, (count, k)),
        "rank-deficient": rng.normal(size=(count, k))
        * (np.arange(k) < rng.integers(k, size=(count, 1))),
    }
    if kind in spectra:
        x = with_spectrum(x.shape, spectra[kind], x.dtype, seed, hermitian)
    elif kind.startswith("graded"):
        grades = np.sort(grades) if kind == "graded rows" else grades
        if hermitian or kind == "graded rows":
            x = x * grades[:, :m, None]
        if hermitian or kind == "graded columns":
            x = x * grades[:, None, :n]
    elif kind == "sparse integers":
        x = np.round(x) * (rng.random(x.shape) < rng.random((count, 1, 1)))
    elif kind == "bidiagonal":
        x = np.triu(np.tril(x, 1)) * eps ** rng.choice([0, 0, 0, 0.5, 1, 2, 99], x.shape)
    if hermitian:
        x = (x + adjoint(x)) / 2
    scales = {"huge": float(info.max) / (8 * max(m, n)), "tiny": float(info.tiny) * 64}
    return (x * scales.get(kind, 1)).astype(dtype)
