"""The core's own QR of large cells, and the bound that spares a fit the SVD."""

import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise._runtime._extension import core
from cellwise.backends.attempts._orthogonal import is_narrow
from tests.support.cells import gaussian

L = cw.linalg
DTYPES = ["float32", "float64", "complex64", "complex128"]


def assert_factors(a, q, r):
    """A = Q·R column by column, QᴴQ = I, and R is a triangle with no negative diagonal entry."""
    assert q.dtype == r.dtype == a.dtype
    tolerance, wide = 12 * np.finfo(a.dtype).eps, np.promote_types(a.dtype, np.longdouble)
    a, q, r = (x.astype(wide) for x in (a, q, r))
    assert np.all(abs(q @ r - a) <= tolerance * np.linalg.norm(a, axis=-2, keepdims=True))
    assert abs(q.mT.conj() @ q - np.eye(q.shape[-1])).max() <= tolerance
    diagonal = r.diagonal(0, -2, -1)
    np.testing.assert_array_equal(diagonal, abs(diagonal))
    assert not np.tril(r, -1).any()


@pytest.mark.parametrize("dtype", DTYPES)
def test_qr_of_every_shape(isa, dtype):
    for m, n in (1, 1), (7, 3), (3, 7), (16, 16), (41, 38), (2051, 5):
        a, b = gaussian((2, m, n), dtype), gaussian((2, m, 6), dtype, seed=1)
        for side in {min(m, n), m if m < 50 else n}:
            q, r, c = core.qr(a, b, side, True)
            assert q.shape == (2, m, side)
            assert_factors(a, q, r)
            tolerance = 20 * m**0.5 * np.finfo(dtype).eps
            np.testing.assert_allclose(c, q.mT.conj() @ b, rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [30, 2100])
def test_qr_of_columns_that_are_zero_equal_or_extreme(isa, dtype, rows):
    a, info = gaussian((rows, 8), dtype), np.finfo(dtype)
    a[:, 1], a[:, 3], a[:, 4] = 0, 0.1, 0.1
    a[0, 0] *= info.smallest_subnormal * 4
    a[:, 2] *= info.max**0.9
    a[:, 5] *= info.smallest_normal**0.9
    assert_factors(a, *core.qr(a, None, 8, True)[:2])


@pytest.mark.parametrize("shape", [(9000, 3), (70, 66), (5, 1000)])
def test_qr_has_the_same_bits_in_any_batch_layout_and_thread_count(threads, shape):
    a = gaussian((3, *shape))
    expected = [x[1] for x in L.qr(a)]
    misaligned = np.frombuffer(b"." + a[1].tobytes(), a.dtype, offset=1).reshape(shape)
    for count, cell in enumerate([np.asfortranarray(a[1]), a[1, ::-1].copy()[::-1], misaligned], 1):
        threads(count)
        for got, wanted in zip(L.qr(cell), expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("library", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize(("shape", "dtype"), [((1500, 49), "float32"), ((26, 1300), "complex64")])
def test_a_cell_that_is_not_narrow_takes_lapack_to_the_same_results(library, shape, dtype):
    a, b = gaussian(shape, dtype), gaussian((shape[0], 60), dtype, seed=1)
    assert not is_narrow(a)
    assert not is_narrow(a.T)
    for got, wanted in zip(L.qr(library(a)), core.qr(a, None, min(shape), True), strict=False):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * abs(wanted).max())
    expected = np.linalg.lstsq(a, b)[0]
    np.testing.assert_allclose(L.lstsq(library(a), library(b)), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("m", "n", "k"), [(5000, 3, 20), (3000, 40, 50), (1500, 49, 3), (90, 70, 80)]
)
def test_all_columns_of_a_fit_meet_the_same_triangle(m, n, k):
    a, b = gaussian((m, n)), gaussian((m, k), seed=1)
    np.testing.assert_allclose(L.lstsq(a, b), np.linalg.lstsq(a, b)[0], rtol=0, atol=1e-13)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(2100, 3), (66, 66), (3, 2100)])
def test_one_bad_entry_spoils_a_qr_and_a_fit(bad, shape):
    for place in (0, 0), (-1, 0), (0, -1), (-1, -1):
        a = np.eye(*shape)
        a[place] = bad
        for x in *L.qr(a), L.svdvals(a), L.lstsq(a, np.ones(shape[0])):
            assert np.isnan(x).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_bound_on_a_condition_number_holds_and_is_close_if_the_diagonal_dominates(dtype):
    t = np.triu(gaussian((20, 12, 12), dtype))
    t[0] += 100 * np.eye(12)
    t[1, 5, 5] = 0
    bounds = core.bound_condition(t + np.tril(np.full((12, 12), np.nan, dtype), -1))
    ratios = np.delete(bounds, 1) / np.linalg.cond(np.delete(t, 1, 0).astype(complex), "fro")
    assert ratios.min() >= 1
    assert ratios[0] < 1.2
    assert not bounds[1] < np.inf


@pytest.mark.parametrize("library", [np.asarray, torch.from_numpy])
def test_a_fit_takes_the_proof_or_the_svd_that_each_cell_needs(library):
    """The bound fails on the second cell, and the diagonal hides the third's tiny value."""
    n = 70
    signs = np.triu(np.sign(gaussian((n, n))), 1)
    hidden = np.eye(n) - np.triu(np.ones((n, n)), 1)
    a = np.stack([gaussian((n, n)), np.eye(n) + 0.6 * signs, hidden, np.ones((n, n))])
    b = gaussian((4, n, 2), seed=1)
    assert (core.bound_condition(a[1:3]) > 1e14).all()
    got = np.asarray(L.lstsq(library(a), library(b), rtol=1e-12))
    for x, cell, right in zip(got, a, b, strict=True):
        expected = np.linalg.lstsq(cell, right, 1e-12)[0]
        np.testing.assert_allclose(x, expected, atol=1e-9 * abs(expected).max())


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_complex_columns_whose_squared_length_is_near_overflow(dtype, mode):
    a = gaussian((163, 81), dtype)
    a *= np.geomspace(0.5, 2, 81) * np.finfo(dtype).max ** 0.5 / np.linalg.norm(a, axis=0)
    q, r = (x.numpy() for x in L.qr(torch.from_numpy(a), mode=mode))
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(q.T.conj() @ q, np.eye(q.shape[1]), rtol=0, atol=tolerance)
    np.testing.assert_allclose(q @ r, a, rtol=0, atol=tolerance * abs(a).max())


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(("m", "n"), [(1400, 49), (1000, 41), (2000, 61)])
def test_a_long_constant_cell_gets_the_shortest_solution(dtype, m, n):
    """In blocks of 8n rows, MKL's rounding would pass for a second singular value."""
    a, b = np.ones((m, n), dtype), np.linspace(0, 2, m).astype(dtype)
    x = L.lstsq(torch.from_numpy(a), torch.from_numpy(b))
    np.testing.assert_allclose(x.numpy(), 1 / n, rtol=100 * np.finfo(dtype).eps)
