"""Cells that are hard for the orthogonal decompositions, and what defines their results."""

import mpmath
import numpy as np

from .cells import adjoint, assert_small, gaussian, norm, wide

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


def double(dtype):
    return "complex128" if np.dtype(dtype).kind == "c" else "float64"


def unitary(shape, dtype, seed=0):
    return np.linalg.qr(gaussian(shape, double(dtype), seed)).Q


def hard_cells(kind, count, m, n, dtype, seed=0, hermitian=False):
    rng, info, k = np.random.default_rng(seed), np.finfo(dtype), min(m, n)
    x = gaussian((count, m, n), double(dtype), seed)
    grades = float(info.eps) ** rng.uniform(0, 2, (count, max(m, n)))
    spectra = {
        "graded": np.geomspace(1, float(info.eps) ** 1.5, k) * np.ones((count, 1)),
        "clustered": 1 + float(info.eps) * rng.integers(0, 20, (count, k)),
        "repeated": rng.integers(-1, 3, (count, k)),
        "rank-deficient": rng.normal(size=(count, k))
        * (np.arange(k) < rng.integers(k, size=(count, 1))),
    }
    if kind in spectra:
        u = unitary((count, m, k), dtype, seed)
        v = u if hermitian else unitary((count, n, k), dtype, seed + 1)
        x = (u * spectra[kind][:, None, :]) @ adjoint(v)
    elif kind.startswith("graded"):
        grades = np.sort(grades) if kind == "graded rows" else grades
        if hermitian or kind == "graded rows":
            x = x * grades[:, :m, None]
        if hermitian or kind == "graded columns":
            x = x * grades[:, None, :n]
    elif kind == "sparse integers":
        x = np.round(x) * (rng.random(x.shape) < rng.random((count, 1, 1)))
    elif kind == "bidiagonal":
        x = np.triu(np.tril(x, 1)) * float(info.eps) ** rng.choice(
            [0, 0, 0, 0.5, 1, 2, 99], x.shape
        )
    if hermitian:
        x = (x + adjoint(x)) / 2
    scales = {"huge": float(info.max) / (8 * max(m, n)), "tiny": float(info.tiny) * 64}
    return (x * scales.get(kind, 1)).astype(dtype)


def all_hard_cells(count, m, n, dtype, seed=0, hermitian=False):
    """Every kind in one batch, shuffled so that each pack of lanes holds several."""
    x = np.concatenate([hard_cells(k, count, m, n, dtype, seed, hermitian) for k in KINDS])
    return np.random.default_rng(seed).permutation(x)


def exact_expm(a):
    """In 40 digits and more for a large norm, rounded to complex128."""
    if a.ndim > 2:
        return np.array([exact_expm(cell) for cell in a])
    with mpmath.workdps(40):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), complex)


def assert_near(got, expected, dtype, n):
    """In norm, relative to `expected`. Nothing is finer than the spacing of subnormals."""
    scale = norm(expected) + wide(np.finfo(dtype).tiny)
    assert_small(wide(got) - wide(expected), scale, dtype, n)


def assert_orthonormal(q):
    residual = adjoint(wide(q)) @ wide(q) - np.eye(q.shape[-1])
    assert_small(residual, 1, q.dtype, q.shape[-2])


def assert_phases_fixed(vectors):
    """One of the largest components of each column is real and positive."""
    size = np.abs(vectors)
    largest = size >= size.max(axis=-2, keepdims=True) * (1 - 8 * np.finfo(size.dtype).eps)
    assert np.all(np.any(largest & (vectors.imag == 0) & (vectors.real > 0), axis=-2))


def assert_eigh(a, values, vectors):
    assert values.dtype == a.real.dtype
    assert np.all(values[..., 1:] >= values[..., :-1])
    assert_orthonormal(vectors)
    assert_phases_fixed(vectors)
    rebuilt = (wide(vectors) * wide(values)[..., None, :]) @ adjoint(wide(vectors))
    assert_near(rebuilt, a, a.dtype, a.shape[-1])


def assert_svd(a, u, s, vh):
    k = min(a.shape[-2:])
    assert s.dtype == a.real.dtype
    assert np.all(s[..., 1:] <= s[..., :-1])
    assert not np.signbit(s).any()
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    assert_phases_fixed(adjoint(vh))
    rebuilt = (wide(u[..., :k]) * wide(s)[..., None, :]) @ wide(vh[..., :k, :])
    assert_near(rebuilt, a, a.dtype, max(a.shape[-2:]))


def assert_qr(a, q, r):
    diagonal = np.diagonal(r, axis1=-2, axis2=-1)
    assert np.all((diagonal.imag == 0) & (diagonal.real >= 0))
    assert not np.tril(r, -1).any()
    assert_orthonormal(q)
    rebuilt = wide(q) @ wide(r)
    assert_near(rebuilt.mT[..., None], a.mT[..., None], a.dtype, a.shape[-2])  # Column by column.
