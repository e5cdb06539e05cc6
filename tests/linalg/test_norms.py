import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import gaussian, wide
from tests.support.libraries import DTYPES, to_library

ORDERS = [2, 1, 0, np.inf, -np.inf, 3, 0.5, -1, -2.5, 40]
MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf, None]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", ORDERS)
def test_vector_norms_at_every_scale(route, order, dtype):
    info = np.finfo(dtype)
    for n in (3, 7):
        x = gaussian((20, n), dtype)
        expected = np.linalg.vector_norm(wide(x), axis=-1, ord=order)
        for scale in (1.0, 2.0 ** (info.maxexp - 10), 2.0 ** (info.minexp + 20)):
            got = cw.linalg.vector_norm(x * scale, axis=-1, ord=order)
            assert got.dtype == info.dtype
            np.testing.assert_allclose(got, expected * (scale if order else 1), rtol=8 * info.eps)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_zeros_inf_and_nan_act_as_in_numpy(route, order, dtype):
    special = [0, 2, np.inf, np.nan]
    x = np.array([[a, b, c] for a in special for b in special for c in (0, 1)], dtype)
    with np.errstate(all="ignore"):
        expected = np.linalg.vector_norm(x, axis=-1, ord=order)
    np.testing.assert_allclose(cw.linalg.vector_norm(x, axis=-1, ord=order), expected, rtol=1e-14)


@pytest.mark.parametrize("order", [0.01, -0.01, 30])
def test_entries_whose_ratio_is_out_of_range(route, order):
    x = np.array([1e-200, 1e150])
    expected = np.sum(wide(x) ** order) ** (1 / wide(order))
    np.testing.assert_allclose(cw.linalg.vector_norm(x, ord=order), expected, rtol=1e-13)


@pytest.mark.parametrize(
    "axis", [None, 0, -1, 2, (), (1,), (0, 2), (-1, 1), (3, 0, 1), (0, 1, 2, 3)]
)
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes(axis, keepdims):
    x = gaussian((5, 2, 9, 4))
    expected = np.sqrt(np.sum(x * x, axis=axis, keepdims=keepdims))
    out = np.empty(expected.shape)
    assert cw.linalg.vector_norm(x, axis=axis, keepdims=keepdims, out=out) is out
    np.testing.assert_allclose(out, expected, rtol=1e-15)


def test_scalars_long_vectors_and_empty_ones():
    assert cw.linalg.vector_norm(-3) == 3
    assert cw.linalg.vector_norm(np.full(10_000, 1e300)) == pytest.approx(1e302, rel=1e-15)
    assert cw.linalg.vector_norm(np.full(10_000, 1e-300)) / 1e-298 == pytest.approx(1, rel=1e-15)
    for backend in ("cpu", "reference"):
        with cw.backend(backend):
            norms = [cw.linalg.vector_norm([], ord=order) for order in (2, 3, np.inf, -1)]
        assert norms == [0, 0, 0, np.inf]


@pytest.mark.parametrize("order", MATRIX_ORDERS)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_matrix_norms(route, order, dtype):
    x, info = gaussian((6, 5, 3), dtype), np.finfo(dtype)
    expected = np.linalg.matrix_norm(x.astype(complex), ord=order, keepdims=True)
    for scale in (1.0, 2.0 ** (info.maxexp - 6), 2.0 ** (info.minexp + 20)):
        got = cw.linalg.matrix_norm(x * scale, ord=order, keepdims=True)
        assert (got.shape, got.dtype) == (expected.shape, info.dtype)
        np.testing.assert_allclose(got, expected * scale, rtol=30 * info.eps)
    assert cw.linalg.matrix_norm(x, ord=order).shape == (6,)


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("vector_norm", {"axis": 2}, ValueError, "axis 2 is out of range for an array of 2 axes"),
        ("vector_norm", {"axis": (0, -2)}, ValueError, "names an axis twice"),
        ("vector_norm", {"axis": 1.0}, TypeError, "axis must be an integer, not 1.0"),
        ("vector_norm", {"ord": "fro"}, TypeError, "ord must be a real number, not 'fro'"),
        ("vector_norm", {"ord": np.nan}, ValueError, "not NaN"),
        ("vector_norm", {"out": np.empty(2)}, ValueError, "^vector_norm: out must have shape"),
        ("matrix_norm", {"ord": 3}, ValueError, "ord must be .* not 3"),
        ("matrix_norm", {"keepdims": True, "out": np.empty(())}, ValueError, "out must have shape"),
    ],
)
def test_bad_options_are_refused(name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(cw.linalg, name)(np.eye(2), **options)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("keepdims", [False, True])
def test_explain_counts_the_copy_that_merges_axes(library, keepdims):
    def copies(x, axis):
        return cw.explain(cw.linalg.vector_norm, x, axis=axis, keepdims=keepdims).copies

    x = to_library(library, np.ones((2, 4, 5, 5)))
    assert copies(x, (1, 2, 3)) == 0
    assert copies(x, (0, 2, 3)) == 1
    assert copies(x[:, ::2, ::3, ::3], (1, 2, 3)) == 1
    assert copies(x[:, ::2, ::3, ::3], (2, 3)) == 0


@pytest.mark.parametrize(("ord", "expected"), [(2, 223.6068), (1, 5e5), (0, 5e6), (3, 17.09976)])
def test_a_norm_down_a_long_column(ord, expected):
    x = np.broadcast_to(np.float32(0.1), (5 * 10**6, 2)).copy()
    np.testing.assert_allclose(cw.linalg.vector_norm(x, axis=0, ord=ord), expected, rtol=4e-6)


@pytest.mark.parametrize("ord", [2, 1, 0, 0.5, 3, -2, np.inf, -np.inf])
@pytest.mark.parametrize("axis", [0, 1, (0, 1)])
def test_a_norm_in_chunks_is_that_of_the_whole(ord, axis):
    x = np.random.default_rng(0).uniform(0.5, 1, (700, 600))
    x[3, 5], x[-1, -1] = 0, 2
    with np.errstate(divide="ignore"):
        expected = np.linalg.vector_norm(x, axis=axis, ord=ord)
    for scale in 1, 1e-250, 1e250:
        got = cw.linalg.vector_norm(x * scale, axis=axis, ord=ord)
        np.testing.assert_allclose(got, expected * (scale if ord else 1), rtol=1e-13)


@pytest.mark.parametrize("order", [1.25, 1.5, 3, 4.5, 5, 5.5])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_low_orders_at_every_scale(order, dtype):
    info, x = np.finfo(dtype), np.array([3, 0, -4, 1], dtype)
    scales = np.array([0, info.smallest_normal / 16, 1, info.max / 16], info.dtype)
    expected = np.linalg.vector_norm(x.real.astype(float), ord=order) * scales.astype(float)
    got = cw.linalg.vector_norm(scales[:, None] * x, ord=order, axis=-1)
    np.testing.assert_allclose(got, expected, rtol=8 * info.eps)
    special = np.array([[np.inf, 1], [np.nan, 1], [np.nan, np.inf]], dtype)
    got = cw.linalg.vector_norm(special, ord=order, axis=-1)
    np.testing.assert_array_equal(got, [np.inf, np.nan, np.nan])
