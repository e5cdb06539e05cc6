import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import adjoint, assert_small, norm, wide
from tests.support.libraries import DTYPES
from tests.support.spectra import all_hard_cells, assert_near, assert_orthonormal, unitary


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), [(1, 1), (2, 2), (3, 3), (4, 4), (7, 7), (5, 2), (2, 5)])
def test_polar_of_hard_cells(route, m, n, dtype):
    a = all_hard_cells(4, m, n, dtype)
    u, p = cw.linalg.polar(a)
    assert_orthonormal(u if m >= n else adjoint(u))
    assert_near(wide(u) @ wide(p), a, dtype, max(m, n))
    np.testing.assert_array_equal(p, adjoint(p))
    assert np.all(np.linalg.eigvalsh(p)[:, 0] >= -30 * n * np.finfo(dtype).eps * norm(p))


@pytest.mark.parametrize("a", [[[0, -1], [1, 0]], -np.eye(2), np.diag([1, -1]), -np.eye(3)])
def test_an_orthogonal_cell_is_its_own_factor(route, a):
    u, p = cw.linalg.polar(a)
    np.testing.assert_array_equal(u, a)
    np.testing.assert_array_equal(p, np.eye(len(a)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7])
def test_nearest_rotation_is_proper_and_optimal(route, n, dtype):
    a = all_hard_cells(6, n, n, dtype)
    r = cw.linalg.nearest_rotation(a)
    assert_orthonormal(r)
    assert np.all(np.linalg.det(r) > 0)
    # The nearest rotation maximises trace(rᵀ·a), to the sum of the signed singular values.
    a = (wide(a) / np.maximum(norm(a), np.finfo(dtype).tiny)[:, None, None]).astype(float)
    u, s, vh = np.linalg.svd(a)
    s[:, -1] *= np.sign(np.linalg.det(u @ vh))
    assert_small((np.sum(r * a, axis=(1, 2)) - s.sum(axis=1))[:, None, None], 1, dtype, n)


@pytest.mark.parametrize("last", [1, 0, -0.5])
def test_the_rotation_of_a_stretched_flat_or_inverted_element(route, last):
    q = unitary((50, 3, 3), "float64")
    rotation = q * np.sign(np.linalg.det(q))[:, None, None]
    axes = unitary((50, 3, 3), "float64", 1)
    stretch = (axes * [3, 2, last]) @ axes.mT
    assert_near(cw.linalg.nearest_rotation(rotation @ stretch), rotation, "float64", 3)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_a_zero_cell_gives_the_identity(route, n):
    np.testing.assert_array_equal(cw.linalg.nearest_rotation(np.zeros((n, n))), np.eye(n))
    np.testing.assert_array_equal(cw.linalg.polar(np.zeros((n, n))), [np.eye(n), np.zeros((n, n))])


def test_a_complex_cell_has_no_nearest_rotation():
    with pytest.raises(TypeError, match="x must be real, not complex128"):
        cw.linalg.nearest_rotation(1j * np.eye(2))
