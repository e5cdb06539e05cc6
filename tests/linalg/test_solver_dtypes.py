"""Stored types, and how they promote."""

import ml_dtypes
import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, inputs_for
from tests.support.libraries import HALVES, INTEGERS
from tests.support.solvers import NAMES, assert_all_same_bits, run

# The expected values are converted by NumPy, which warns of each NaN and overflow.
pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow) encountered")


def every_value(dtype):
    return np.arange(2**16, dtype="uint16").view(dtype)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("step", [1, -1], ids=["dense", "strided"])
def test_every_half_is_read_exactly(isa, dtype, step):
    x = every_value(dtype)[::step]
    exact = x.astype("float32")
    got = cw.linalg.solve_vector(np.ones((1, 1), "float32"), x[:, None])[:, 0]
    np.testing.assert_array_equal(got, np.where(np.isfinite(exact), exact, np.nan), strict=True)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("divisor", [1, 2, 3, 0.3, 1024, 1 / 1024])
def test_every_half_is_rounded_to_the_nearest(isa, dtype, divisor):
    a, b = np.full((1, 1), divisor, dtype), every_value(dtype)[:, None]
    single = cw.linalg.solve_vector(a.astype("float32"), b.astype("float32"))
    got = cw.linalg.solve_vector(a, b)
    assert got.dtype == dtype
    assert_same_bits(got.astype("float32"), single.astype(dtype).astype("float32"))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_tie_is_rounded_to_even(isa, dtype):
    x = every_value(dtype)
    a = np.zeros((len(x), 2, 2), dtype)
    a[:, 0, 0], a[:, 1, 1] = x, 1.5  # The product has one bit too many.
    exact = np.where(np.isfinite(x), x.astype("float32") * np.float32(1.5), np.nan)
    got, expected = cw.linalg.det(a), exact.astype(dtype)
    np.testing.assert_array_equal(got.astype("float32"), expected.astype("float32"))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", NAMES)
def test_halves_are_computed_in_float32(route, name, dtype):
    for n in (3, 6):
        arrays = [x.astype(dtype) for x in inputs_for(name, (37,), n)]
        single = run(name, [x.astype("float32") for x in arrays])
        assert_all_same_bits(run(name, arrays), [x.astype(dtype) for x in single])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_become_the_default_float(route, dtype):
    info = np.iinfo(dtype)
    b = np.array([[info.min], [info.max], [1], [0]], dtype)
    assert_same_bits(cw.linalg.solve_vector(np.ones((1, 1), dtype), b), b.astype("float64"))
    a = np.array([[4, 2], [2, 10]], dtype)
    np.testing.assert_allclose(cw.linalg.cholesky(a), [[2.0, 0], [1, 3]], rtol=1e-15, strict=True)


def test_any_nonzero_byte_is_true(isa):
    a = np.array([[255, 2], [0, 1]], "uint8").view(bool)
    np.testing.assert_array_equal(cw.linalg.inv(a), [[1.0, -1], [0, 1]], strict=True)


@pytest.mark.parametrize(
    ("first", "second", "promoted"),
    [
        ("float32", "float64", "float64"),
        ("float16", "float32", "float32"),
        ("float16", ml_dtypes.bfloat16, "float32"),
        ("float16", "complex128", "complex128"),
        ("float32", "complex64", "complex64"),
        ("float64", "complex64", "complex128"),
        ("int8", "float32", "float64"),
        ("int64", "complex64", "complex128"),
        ("bool", "uint16", "float64"),
    ],
)
def test_mixed_dtypes(route, first, second, promoted):
    for one, other in [(first, second), (second, first)]:
        a, b = inputs_for("solve", (37,), 3, "complex128", k=2)
        a, b = (
            abs(x).astype(t) if np.dtype(t).kind != "c" else x.astype(t)
            for x, t in [(20 * np.tril(a), one), (20 * b, other)]
        )
        expected = cw.linalg.solve(a.astype(promoted), b.astype(promoted))
        assert expected.dtype == promoted
        assert_same_bits(cw.linalg.solve(a, b), expected)


def test_the_logarithm_of_a_complex_determinant_is_real(route):
    sign, logarithm = cw.linalg.slogdet(np.eye(2, dtype="complex64"))
    assert (sign.dtype, logarithm.dtype) == ("complex64", "float32")
