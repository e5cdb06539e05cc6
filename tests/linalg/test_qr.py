import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import gaussian
from tests.support.libraries import DTYPES
from tests.support.spectra import all_hard_cells, assert_qr

SHAPES = [(1, 1), (2, 2), (3, 3), (4, 4), (9, 9), (1, 4), (4, 1), (11, 3), (7, 12)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_hard_cells(route, m, n, dtype):
    a = all_hard_cells(200 // (m * n) + 2, m, n, dtype)
    for mode, k in [("reduced", min(m, n)), ("complete", m)]:
        q, r = cw.linalg.qr(a, mode=mode)
        assert (q.shape[1:], r.shape[1:]) == ((m, k), (k, n))
        assert_qr(a, q, r)


@pytest.mark.parametrize(
    ("m", "n", "backend"), [(32, 32, "cpu"), (65, 7, "cpu"), (65, 65, "library")]
)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_large_cells(m, n, backend, mode):
    a = all_hard_cells(1, m, n, "float32")
    assert cw.explain(cw.linalg.qr, a, mode=mode).backend == backend
    assert_qr(a, *cw.linalg.qr(a, mode=mode))


def test_entries_at_the_edge_of_overflow(route):
    q, r = cw.linalg.qr([[1e308, 0], [1e308, 1e308]])
    np.testing.assert_allclose(q, np.array([[1, -1], [1, 1]]) / np.sqrt(2), rtol=1e-15)
    half = 7.0710678118654753e307
    np.testing.assert_allclose(r, [[1.4142135623730951e308, half], [0, half]], rtol=1e-15)


def test_columns_of_very_different_scales(route):
    a = gaussian((9, 5, 3)) * [1e300, 1e-300, 1]
    assert_qr(a, *cw.linalg.qr(a))


@pytest.mark.parametrize("n", [3, 5])
def test_a_remainder_whose_squares_underflow_keeps_its_digits(route, n):
    a = np.eye(n)
    a[:3, 1] = 1, 3e-200, 4e-200
    assert cw.linalg.qr(a).R[1, 1] == pytest.approx(5e-200, rel=1e-15, abs=0)


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match='mode must be "reduced" or "complete", not \'r\''):
        cw.linalg.qr(np.eye(2), mode="r")
