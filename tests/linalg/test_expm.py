import math

import mpmath
import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian
from tests.support.libraries import DTYPES
from tests.support.spectra import assert_near, exact_expm, hard_cells


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 6])
def test_gaussian_cells_of_many_norms(route, n, dtype):
    a = (gaussian((6, n, n), dtype).T * [0, 1e-9, 0.05, 0.3, 1, 4]).T.astype(dtype)
    assert_near(cw.linalg.expm(a), exact_expm(a), dtype, n)


@pytest.mark.parametrize("n", [32, 70])
def test_large_cells_agree_with_the_spectral_form(n):
    a = hard_cells("gaussian", 2, n, n, "complex128", hermitian=True)
    assert_near(cw.linalg.expm(a), cw.linalg.expmh(a), "float64", n)


def test_a_stiff_decay_chain(route):
    a = 0.5 * np.array([[-494.08845191, 0], [12566.3706, -12566.3706]])
    got = cw.linalg.expm(a)
    np.testing.assert_allclose(
        got, [[5.12927379307e-108, 0], [5.3392021990459e-108, 0]], rtol=1e-11
    )
    np.testing.assert_allclose(got, exact_expm(a).real.astype(float), rtol=250 * 2.0**-52)


@pytest.mark.parametrize(
    ("dtype", "fast"), [("float32", 1e7), ("float64", 1e15), ("float64", 1e300)]
)
def test_a_fast_mode_costs_the_slow_ones_no_accuracy(route, dtype, fast):
    a = np.array([[-1, 0, 0], [1, -fast, 0], [0, fast, -0.25]], dtype)
    expected, order = exact_expm(a).real.astype(float), np.ix_([1, 2, 0], [1, 2, 0])
    rtol = 16 * np.finfo(dtype).eps
    np.testing.assert_allclose(cw.linalg.expm(a), expected, rtol=rtol)
    np.testing.assert_allclose(cw.linalg.expm(a[order]), expected[order], rtol=rtol)


@pytest.mark.parametrize("b", [1e3, 1e8, 1e17, 1e280])
@pytest.mark.parametrize("rate", [1, 30])
def test_a_large_corner_does_not_over_scale(route, rate, b):
    expected = [[np.exp(rate), b / rate * np.sinh(rate)], [0, np.exp(-rate)]]
    np.testing.assert_allclose(cw.linalg.expm([[rate, b], [0, -rate]]), expected, rtol=rate * 2e-15)


@pytest.mark.parametrize("n", [3, 5])
def test_a_badly_scaled_cell_is_accurate_entry_by_entry(route, n):
    a, units = np.abs(gaussian((n, n))), 2.0 ** np.arange(0, 100 * n, 100)
    similarity = units[:, None] / units
    got = cw.linalg.expm(a * similarity) / similarity
    np.testing.assert_allclose(got, exact_expm(a).real.astype(float), rtol=1e-14)


def test_a_small_rotation_is_the_same_in_any_batch(route):
    t = 0.04
    a = np.array([[[0, -t], [t, 0]]])
    cosine, sine = float(mpmath.cos(t)), float(mpmath.sin(t))
    alone = cw.linalg.expm(a)
    np.testing.assert_allclose(alone[0], [[cosine, -sine], [sine, cosine]], rtol=2.0**-51)
    assert_same_bits(cw.linalg.expm(np.concatenate([a, 1000 * a]))[:1], alone)


def test_entries_at_the_edge_of_overflow_end_the_loop(route):
    np.testing.assert_array_equal(cw.linalg.expm(np.diag([-1.7e308, 0])), np.diag([0, 1]))
    assert not np.isfinite(cw.linalg.expm(np.full((3, 3), 1.7e308))).any()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_a_nilpotent_cell_has_a_finite_series(route, dtype, n):
    scales = np.array([1e3, 1e10, np.pi * 1e10, 1e30])[:, None, None]
    a = np.zeros((4, n, n), dtype)
    a[:, :2, :2] = scales * [[1, -1], [1, -1]] * (1 + 2j if dtype == "complex128" else 1)
    np.testing.assert_array_equal(cw.linalg.expm(a), np.eye(n, dtype=dtype) + a)


def test_a_nilpotent_cell_of_index_three(route):
    a = np.array([[5, -3, 2], [15, -9, 6], [10, -6, 4]])
    a = np.stack([a, [[2, 2, -2], [5, 1, -3], [1, 5, -3]]]) * 1e8
    np.testing.assert_allclose(cw.linalg.expm(a), np.eye(3) + a + a @ a / 2, rtol=1e-14)


@pytest.mark.parametrize(("dtype", "ratio"), [("float32", 1e36), ("float64", 1e300)])
@pytest.mark.parametrize("n", [2, 3, 6])
def test_entries_that_the_scaling_would_lose(route, dtype, ratio, n):
    plain = np.random.default_rng(n).uniform(0.5, 1, (2, n, n))
    grades = ratio ** np.linspace(0, 1, n)
    similarity = np.stack([grades[:, None] / grades, np.ones((n, n))])
    got = cw.linalg.expm((plain * similarity).astype(dtype)) / similarity
    np.testing.assert_allclose(got, cw.linalg.expm(plain), rtol=30 * n * np.finfo(dtype).eps)


@pytest.mark.parametrize(("n", "link"), [(12, 1e3), (40, 1e3), (12, 1e6), (40, 1e6)])
def test_a_tiny_entry_does_not_cost_a_long_chain_its_far_corner(route, n, link):
    a = link * np.eye(n, k=1)
    a[0, 2] = 1e-307
    expected = [link**k / math.factorial(k) for k in range(n)]
    np.testing.assert_allclose(cw.linalg.expm(a)[0], expected, rtol=1e-12)
