import numpy as np
import pytest
import scipy.linalg

import cellwise as cw
from tests.support.cells import assert_small, gaussian, norm, wide
from tests.support.libraries import DTYPES

solve = cw.linalg.solve_sylvester
each_backend = pytest.mark.parametrize("backend", ["cpu", "library", "reference"])


@each_backend
@pytest.mark.parametrize("dtype", DTYPES)
def test_defective_cells_that_broadcast(dtype, backend):
    a = np.array([np.eye(4) + np.eye(4, k=1), np.eye(4, k=-1)], dtype)[:, None]
    b = np.array([np.eye(2) + np.eye(2, k=-1), [[0, 1], [-1, 0]], 3 * np.eye(2)], dtype)
    q = gaussian((4, 2), dtype)
    with cw.backend(backend):
        x = solve(a, b, q)
    assert (x.shape, x.dtype) == ((2, 3, 4, 2), dtype)
    assert_small(wide(a) @ x + x @ wide(b) - q, (norm(a) + norm(b)) * norm(x), dtype, 4)


@each_backend
def test_lyapunovs_equation(backend):
    a, q = gaussian((6, 5, 5)) - 4 * np.eye(5), np.eye(5)
    with cw.backend(backend):
        x = solve(a, a.mT, q)
    np.testing.assert_allclose(x, scipy.linalg.solve_continuous_lyapunov(a, q), atol=1e-13)


@each_backend
def test_a_shared_eigenvalue_fails_its_cell(backend):
    a = gaussian((40, 3, 3))
    b = np.concatenate([-a[:19], -a[19:38].mT, a[38:] + 9 * np.eye(3)])
    b[39, 0, 0] = np.nan
    with cw.backend(backend), pytest.raises(cw.LinAlgError, match="share an eigenvalue") as caught:
        solve(a, b, np.ones((3, 3)))
    assert caught.value.failed.tolist() == [True] * 38 + [False] * 2
    assert np.isnan(caught.value.result).all((1, 2)).tolist() == [True] * 38 + [False, True]


@each_backend
@pytest.mark.parametrize("scale", [2.0**-140, 2.0**120])
def test_a_zero_matrix_sets_no_scale(scale, backend):
    b = np.array([[2, 1], [0, 4]], "float32") * np.float32(scale)
    with cw.backend(backend):
        np.testing.assert_allclose(solve(np.zeros((2, 2), "float32"), b, b), np.eye(2), atol=1e-6)
