import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import adjoint, assert_same_bits, assert_small, gaussian, norm, wide
from tests.support.libraries import DTYPES, to_library
from tests.support.spectra import assert_near, hard_cells, unitary

SHAPES = [(1, 1), (2, 2), (3, 3), (4, 4), (11, 3), (3, 6)]


def with_ranks(m, n, dtype):
    """Cells of every rank, whose other singular values lie in [1, 2], and their pseudoinverses."""
    k = min(m, n)
    ranks = np.arange(20) % (k + 1)
    kept, values = (np.arange(k) < ranks[:, None])[:, None, :], np.linspace(2, 1, k)
    u, v = unitary((20, m, k), dtype) * kept, unitary((20, n, k), dtype, 1)
    return ((u * values) @ adjoint(v)).astype(dtype), (v / values) @ adjoint(u), ranks


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_every_rank_at_every_scale(route, m, n, dtype):
    a, inverse, ranks = with_ranks(m, n, dtype)
    b = gaussian((20, m, 2), dtype)
    for e in (0, np.finfo(dtype).maxexp - 28, 28 - np.finfo(dtype).maxexp):
        scale = 2.0**e
        assert cw.linalg.matrix_rank(a * scale).tolist() == ranks.tolist()
        assert_near(cw.linalg.pinv(a * scale) * scale, inverse, dtype, max(m, n))
        x = cw.linalg.lstsq(a * scale, b * scale)
        assert_small(x - inverse @ b, norm(b), dtype, max(m, n))


def test_rtol_may_differ_from_cell_to_cell_and_does_not_promote(route):
    a, rtol = np.diag(np.float32([4, 2, 1])), np.array([0, 0.25, 0.5, 1, np.nan])
    assert cw.linalg.matrix_rank(a, rtol=rtol).tolist() == [3, 2, 1, 0, -1]
    inverses = cw.linalg.pinv(a, rtol=rtol)
    assert inverses.dtype == np.float32
    np.testing.assert_array_equal(inverses.sum(axis=(1, 2)), [1.75, 0.75, 0.25, 0, np.nan])
    x = cw.linalg.lstsq(a, np.ones(3, "float32"), rtol=rtol)
    np.testing.assert_array_equal(x, inverses.sum(axis=-1))


@pytest.mark.parametrize(
    ("rtol", "error", "message"),
    [
        (-1, ValueError, "rtol must be 0 or more, not -1"),
        (np.nan, ValueError, "rtol must be 0 or more, not nan"),
        (1j, TypeError, "rtol must be real"),
        ("1e-3", TypeError, "rtol must be an array or a list, not str"),
        (np.ones(3), ValueError, "do not broadcast"),
    ],
)
def test_a_bad_rtol_is_refused(rtol, error, message):
    with pytest.raises(error, match=message):
        cw.linalg.pinv(np.ones((2, 3, 3)), rtol=rtol)


def test_cond(route):
    a = np.array([np.diag([1e308, 1e300]), np.diag([0, 1]), np.zeros((2, 2)), [[1, 1], [-1, 1]]])
    a[3] *= 1.7e308  # Its singular values overflow, and their ratio does not.
    np.testing.assert_allclose(cw.linalg.cond(a), [1e8, np.inf, np.inf, 1], rtol=1e-15)
    tall = gaussian((9, 11, 3), "complex128")
    np.testing.assert_allclose(cw.linalg.cond(tall), np.linalg.cond(tall), rtol=1e-14)


@pytest.mark.parametrize("dtype", DTYPES)
def test_lstsq_does_not_square_the_condition_number(route, dtype):
    a = hard_cells("graded", 10, 65, 7, dtype)
    b = a @ gaussian((10, 7, 2), dtype)
    x = cw.linalg.lstsq(a, b, rtol=0)
    assert_small(wide(a) @ wide(x) - b, norm(a) * norm(x), dtype, 7)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("columns", [3, 70])
def test_weights_multiply_the_squared_residuals(route, columns, dtype):
    a, b = gaussian((65, 7), dtype), gaussian((5, 65, columns), dtype, 1)
    weights = np.maximum(gaussian((5, 65), a.real.dtype, 2), 0)
    roots = np.sqrt(weights.astype(float))[..., None]
    expected = np.linalg.pinv(a * roots) @ (b * roots)
    for scale in (1, float(np.finfo(dtype).max) / 16):
        assert_near(cw.linalg.lstsq(a, b, weights=weights * scale), expected, dtype, 7)
    vector = cw.linalg.lstsq(a, b[0, :, 0], weights=weights[0])
    assert_near(vector[:, None], expected[0, :, :1], dtype, 7)


def test_a_negative_weight_fails_its_cell_and_nan_does_not(route):
    weights = [[1, 3], [1, -1], [np.nan, -1], [0, 0]]
    with pytest.raises(cw.LinAlgError, match="1 of 4 cells is given a negative weight") as caught:
        cw.linalg.lstsq([[1.0], [1.0]], [0.0, 4.0], weights=weights)
    assert caught.value.failed.tolist() == [False, True, False, False]
    np.testing.assert_allclose(caught.value.result[:, 0], [3, np.nan, np.nan, 0])


def test_each_column_of_b_stands_alone(route):
    x = cw.linalg.lstsq([[1.0], [1.0]], [[1e300, 1e-300, np.inf], [3e300, 3e-300, 1]])
    np.testing.assert_allclose(x, [[2e300, 2e-300, np.nan]], rtol=1e-15)


@pytest.mark.parametrize("shape", [(300, 65, 1), (65, 300), (3, 65, 20)])
def test_a_shared_design_matrix_gives_the_bits_of_its_copies(isa, shape):
    a, b = gaussian((65, 7)), gaussian(shape, seed=1)
    columns = b.mT.reshape(-1, 65, 1)
    separate = cw.linalg.lstsq(np.tile(a, (len(columns), 1, 1)), columns)
    assert_same_bits(cw.linalg.lstsq(a, b).mT.reshape(-1, 7, 1), separate)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_lstsq_drops_just_the_values_that_pinv_drops(route, dtype):
    u, v = unitary((9, 4), dtype), unitary((4, 4), dtype, 1)
    a, b = ((u * [1, 0.1, 0.03, 0.01]) @ v).astype(dtype), gaussian((9, 1), dtype)
    rtol = np.repeat([0, 0.004, 0.009, 0.011, 0.05, 0.5], 40)  # So whole packs are of full rank.
    expected = np.array([np.linalg.pinv(a.astype(complex), rtol=r) @ b for r in rtol])
    np.testing.assert_allclose(
        cw.linalg.lstsq(a, b, rtol=rtol), expected, rtol=0, atol=3e4 * np.finfo(dtype).eps
    )


def deficient_designs(m):
    """Columns whose like terms make the most of a sum's rounding errors, and their null vector."""
    x, ones = np.linspace(0, 100, m), np.ones(m)
    dummy = np.random.default_rng(m).random(m) < 0.3
    yield (ones * 0.1, ones * 0.3), [3, -1]
    yield (ones, x, x + 1), [1, 1, -1]
    yield (ones, dummy, ~dummy), [1, -1, -1]
    yield (ones, x < 30, x >= 30), [1, -1, -1]
    yield (ones, x, np.sin(np.pi * np.arange(m)) / m), [0, 0, 1]  # A column of rounding errors.


def exact_pseudoinverse(columns, null):
    """In extended precision. LAPACK's own long sums are too coarse to judge by."""
    rows = wide(np.array(columns, float))
    gram = (rows[:, None] * rows).sum(axis=-1) + rows.shape[1] * np.outer(null, null)
    inverse = np.linalg.inv(gram.astype(float))
    return (2 * inverse - inverse @ gram @ inverse) @ rows


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("m", [1300, 10**5, 10**6])
def test_a_long_fit_in_single_precision(m, library):
    x = np.linspace(0, 100, m)
    design = np.stack([x**0, x, x**2], axis=-1)
    for coefficients in [50, 3], [50, 3, -0.25]:
        a = design[:, : len(coefficients)]
        given = (to_library(library, y.astype("float32")) for y in (a, a @ coefficients))
        np.testing.assert_allclose(cw.linalg.lstsq(*given), coefficients, rtol=1e-3)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("m", [17, 64, 127, 700, 1365, 2048, 200_000])
def test_a_long_deficient_fit_is_the_shortest(m, dtype, library):
    for columns, null in deficient_designs(m):
        tall, exact = np.stack(columns, axis=-1).astype(float), exact_pseudoinverse(columns, null)
        for a, inverse in (tall, exact), (tall.T, exact.T):
            b = a @ np.linspace(1, 2, a.shape[1]) + np.cos(np.arange(len(a)))
            expected = (inverse * b).sum(axis=-1).astype(float)
            x = cw.linalg.lstsq(*(to_library(library, y.astype(dtype)) for y in (a, b)))
            allowed = 3000 * np.finfo(dtype).eps * np.abs(expected).max()
            np.testing.assert_allclose(x, expected, rtol=0, atol=allowed)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e308])
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_row_of_weight_zero_may_hold_anything(route, value, unit):
    a, b = np.array([[1.0, 0], [1, 1], [1, 2]]) * unit, np.array([1.0, 3, 0]) * unit
    b[2] = value
    np.testing.assert_allclose(cw.linalg.lstsq(a, b, weights=[1, 1, 0]), [1, 2], rtol=1e-14)
    a[2] = value
    np.testing.assert_allclose(cw.linalg.lstsq(a, b, weights=[1, 1, 0]), [1, 2], rtol=1e-14)
    with pytest.raises(cw.LinAlgError, match="negative weight"):
        cw.linalg.lstsq(a, b, weights=[1, -1, 0])


@pytest.mark.parametrize(
    ("n", "k", "backend"), [(8, 65, "library"), (8, 64, "cpu"), (7, 65, "cpu")]
)
def test_weights_and_many_right_hand_sides(n, k, backend):
    rng = np.random.default_rng(0)
    a, x, weights = rng.normal(size=(2, 20, n)), rng.normal(size=(n, k)), rng.uniform(size=(2, 20))
    assert cw.explain(cw.linalg.lstsq, a, a @ x, weights=weights).backend == backend
    np.testing.assert_allclose(cw.linalg.lstsq(a, a @ x, weights=weights), [x, x], atol=1e-12)
