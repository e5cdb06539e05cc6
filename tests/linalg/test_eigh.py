import mpmath
import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, definite, gaussian
from tests.support.libraries import DTYPES
from tests.support.spectra import all_hard_cells, assert_eigh, assert_near


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 13])
def test_hard_cells(route, n, dtype):
    a = all_hard_cells(200 // n**2 + 2, n, n, dtype, hermitian=True)
    values, vectors = cw.linalg.eigh(a)
    assert_eigh(a, values, vectors)
    assert_near(cw.linalg.eigvalsh(a)[..., None], values[..., None], dtype, n)


@pytest.mark.parametrize(("n", "backend"), [(32, "cpu"), (64, "cpu"), (65, "library")])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_large_cells(n, backend, dtype):
    a = all_hard_cells(1, n, n, dtype, hermitian=True)
    assert cw.explain(cw.linalg.eigh, a).backend == backend
    assert_eigh(a, *cw.linalg.eigh(a))


def test_every_order_is_sorted(isa):
    rng = np.random.default_rng(0)
    for n in range(2, 40):
        diagonals = rng.permuted(np.tile(np.arange(n, dtype=float), (50, 1)), axis=1)
        values = cw.linalg.eigvalsh(diagonals[:, :, None] * np.eye(n))
        assert np.all(values == np.arange(n))


def test_a_nearly_double_eigenvalue(route):
    off = -0.4330127018922193
    a = [[1, 0, 0], [0, 1.7500000000000002, off], [0, off, 1.25]]
    np.testing.assert_allclose(cw.linalg.eigvalsh(a), [1, 1, 2], rtol=0, atol=2e-15)


@pytest.mark.parametrize("diagonal", [[0, 0, 1], [1, 1, 1], [0, 0, 0], [1e-150, 1, 1e150]])
def test_a_diagonal_cell_is_left_as_it_is(route, diagonal):
    values, vectors = cw.linalg.eigh(np.diag(np.array(diagonal, float)))
    assert values.tolist() == diagonal
    assert_same_bits(vectors, np.eye(3))


def test_nan_on_the_diagonal_is_not_ignored(route):
    values = cw.linalg.eigvalsh([[[np.nan, 0], [0, 1]], [[2, 0], [0, 1]]])
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1, 2]])


@pytest.mark.parametrize("n", [2, 3, 6])
def test_only_the_lower_triangle_is_read(route, n):
    a = definite((5, n, n), "complex128")
    spoilt = np.where(np.tri(n, dtype=bool), a, np.nan) + 1j * np.eye(n)
    for got, expected in zip(cw.linalg.eigh(spoilt), cw.linalg.eigh(a), strict=True):
        assert_same_bits(got, expected)


def test_the_covariances_of_flat_patches_have_no_negative_eigenvalue(route):
    points = gaussian((2000, 12, 3)) * [1, 1, 1e-6] @ np.linalg.qr(gaussian((2000, 3, 3), seed=1)).Q
    assert np.all(cw.linalg.eigvalsh(points.mT @ points) > 0)


@pytest.mark.parametrize("n", [3, 7])
def test_eigenvalues_match_extended_precision(route, n):
    for a in all_hard_cells(1, n, n, "float64", hermitian=True):
        with mpmath.workdps(40):
            exact = np.array(mpmath.eigsy(mpmath.matrix(a), eigvals_only=True).tolist(), float)
        assert_near(cw.linalg.eigvalsh(a)[:, None], exact, "float64", 1)
