import mpmath
import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits
from tests.support.libraries import DTYPES
from tests.support.spectra import all_hard_cells, assert_near, assert_svd

SHAPES = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (9, 9), (1, 4), (4, 1), (2, 3), (11, 3), (7, 12)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_hard_cells(route, m, n, dtype):
    a, k = all_hard_cells(200 // (m * n) + 2, m, n, dtype), min(m, n)
    for full in [False, True] if m != n else [True]:
        u, s, vh = cw.linalg.svd(a, full_matrices=full)
        assert (u.shape[1:], vh.shape[1:]) == (((m, m), (n, n)) if full else ((m, k), (k, n)))
        assert_svd(a, u, s, vh)
    assert_near(cw.linalg.svdvals(a)[..., None], s[..., None], dtype, max(m, n))


@pytest.mark.parametrize(
    ("m", "n", "full", "backend"),
    [
        (32, 32, True, "cpu"),
        (65, 7, True, "cpu"),
        (500, 7, False, "cpu"),
        (7, 100, True, "library"),
        (65, 65, False, "library"),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_large_cells(m, n, full, backend, dtype):
    a = all_hard_cells(1, m, n, dtype)
    assert cw.explain(cw.linalg.svd, a, full_matrices=full).backend == backend
    assert_svd(a, *cw.linalg.svd(a, full_matrices=full))


@pytest.mark.parametrize("a", [[[0, -1], [1, 0]], -np.eye(2), np.diag([1, -1])])
def test_rotations_and_reflections(route, a):
    a = np.array(a, float)
    u, s, vh = cw.linalg.svd(a)
    assert s.tolist() == [1, 1]
    assert_svd(a, u, s, vh)


def test_a_flat_cell(route):
    a = np.array(
        [
            [0.24777976656646927, 0.5496207895780494, -0.7403583528727136],
            [0.5832953614864118, -0.38015695826419854, -0.03392366142812886],
            [-0.3738110622901052, 0.359160059894174, -0.09620293929130566],
        ]
    )
    u, s, vh = cw.linalg.svd(a)
    np.testing.assert_allclose(s, [1, 0.82188660204398155, 0], rtol=0, atol=2e-15)
    assert_svd(a, u, s, vh)


def test_inf_gives_nan_and_spares_the_neighbours(route):
    a = np.ones((3, 3, 3))
    a[1, 0, 0] = np.inf
    result = cw.linalg.svd(a)
    assert all(np.isnan(x[1]).all() for x in result)
    assert_svd(a[::2], *(x[::2] for x in result))


@pytest.mark.parametrize(("dtype", "small"), [("float32", 1e-35), ("float64", 1e-300)])
@pytest.mark.parametrize("n", [2, 5])
def test_the_small_values_of_a_diagonal_cell_are_kept(route, n, dtype, small):
    diagonal = np.geomspace(1, small, n).astype(dtype)
    assert_same_bits(cw.linalg.svdvals(np.diag(diagonal[::-1])), diagonal)


@pytest.mark.parametrize(("m", "n"), [(3, 3), (8, 5)])
def test_singular_values_match_extended_precision(route, m, n):
    for a in all_hard_cells(1, m, n, "float64"):
        with mpmath.workdps(40):
            exact = np.array(mpmath.svd_r(mpmath.matrix(a), compute_uv=False).tolist(), float)
        assert_near(cw.linalg.svdvals(a)[:, None], exact, "float64", 1)


@pytest.mark.parametrize(("m", "n"), [(0, 3), (3, 0)])
def test_full_factors_of_an_empty_cell_are_identities(route, m, n):
    u, s, vh = cw.linalg.svd(np.ones((2, m, n)))
    assert s.shape == (2, 0)
    np.testing.assert_array_equal(u, [np.eye(m)] * 2)
    np.testing.assert_array_equal(vh, [np.eye(n)] * 2)


def test_full_matrices_must_be_a_boolean():
    with pytest.raises(TypeError, match="full_matrices must be True or False, not 'no'"):
        cw.linalg.svd(np.eye(2), full_matrices="no")


def test_a_batch_on_which_the_library_gives_up_is_not_lost(monkeypatch):
    def give_up(*arrays, **options):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr("array_api_compat.numpy.linalg.svd", give_up)
    a = all_hard_cells(1, 3, 3, "float64")
    with cw.backend("library"):
        assert_svd(a, *cw.linalg.svd(a))
