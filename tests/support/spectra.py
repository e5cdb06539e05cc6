"""Cells that are hard for the orthogonal decompositions, and what defines their results."""

import mpmath
import numpy as np

from cellwise.testing._cells import KINDS, double, hard_cells, unitary
from cellwise.testing._spectra import has_fixed_phases

from .cells import adjoint, assert_small, norm, wide

__all__ = ["double", "hard_cells", "unitary"]


def all_hard_cells(count, m, n, dtype, hermitian=False):
    """Every kind in one batch, shuffled so that each pack of lanes holds several."""
    x = np.concatenate([hard_cells(k, count, m, n, dtype, hermitian=hermitian) for k in KINDS])
    return np.random.default_rng(0).permutation(x)


def exact_expm(a):
    """In 40 digits, rounded to complex128."""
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
    assert has_fixed_phases(vectors, np.finfo(vectors.dtype).eps).all()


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
