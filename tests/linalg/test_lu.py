import itertools
import math

import mpmath
import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import THRESHOLD, assert_solves, conditioned, gaussian, wide
from tests.support.libraries import DTYPES
from tests.support.solvers import assert_inverts

# Every constant size, and both sides of each panel's and each block's edge.
SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 23, 32, 33, 64]


def tolerance(dtype, n):
    return THRESHOLD * n * np.finfo(dtype).eps


def hard_cells(n, dtype):
    count, worst = 1 + 40 // n**2, 0.01 / np.finfo(dtype).eps
    return np.concat([gaussian((count, n, n), dtype), conditioned((count, n, n), worst, dtype)])


@pytest.mark.parametrize("dtype", DTYPES)
def test_residuals(route, dtype):
    for n in SIZES:
        a = hard_cells(n, dtype)
        b = gaussian((len(a), n, 1 + n % 6), dtype, seed=1)
        assert_inverts(a, cw.linalg.inv(a))
        assert_solves(a, cw.linalg.solve(a, b), b)
        assert_solves(a, cw.linalg.solve_vector(a, b[..., 0])[..., None], b[..., :1])
        assert_solves(a, cw.linalg.solve(a, b[0, :, 0])[..., None], b[0, :, :1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_determinants(route, dtype):
    for n in SIZES:
        a = conditioned((5, n, n), 4, dtype) * 2
        expected = np.linalg.det(a.astype(np.result_type(dtype, float)))
        sign, logarithm = cw.linalg.slogdet(a)
        np.testing.assert_allclose(cw.linalg.det(a), expected, rtol=tolerance(dtype, n))
        np.testing.assert_allclose(sign * np.exp(logarithm), expected, rtol=tolerance(dtype, n))
        np.testing.assert_allclose(abs(sign), 1, rtol=tolerance(dtype, n))


@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_every_permutation(route, n):
    orders = np.array(list(itertools.permutations(range(n))))
    a = np.eye(n)[orders]
    inversions = np.triu(orders[:, :, None] > orders[:, None, :]).sum(axis=(1, 2))
    np.testing.assert_array_equal(cw.linalg.inv(a), a.mT)
    np.testing.assert_array_equal(cw.linalg.det(a), (-1) ** inversions)
    np.testing.assert_array_equal(cw.linalg.slogdet(a), [(-1) ** inversions, 0 * inversions])


def test_a_system_on_which_cramers_rule_fails(route):
    a = np.array(
        [
            [3.1916757882237305e11, 7.90810107400456e10, 798958.7959618106],
            [7.90810107400456e10, 1.959448361045036e10, 197960.17301454322],
            [798958.7959618106, 197960.17301454322, 2],
        ]
    )
    b = np.array([-390.11659959072784, -96.66024072975743, -0.0009765625])
    assert_solves(a, cw.linalg.solve(a, b)[:, None], b[:, None])


def test_a_determinant_to_which_cofactors_give_the_wrong_sign(route):
    a = np.where(np.eye(3), 41932.215, 41927.867).astype("float32")
    assert cw.linalg.det(a) == pytest.approx(2377658, rel=0.01)


def test_equal_rows_that_a_reciprocal_would_not_cancel(route):
    a = np.array([[-956, -761, -67], [760, -37, -621], [-956, -761, -67]], "float32")
    with pytest.raises(cw.LinAlgError, match="the matrix is singular"):
        cw.linalg.inv(a)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 9, 21, 30])
def test_two_equal_rows_are_always_singular(route, n, dtype):
    a = gaussian((n * (n - 1) // 2, n, n), dtype)
    for cell, (i, j) in zip(a, itertools.combinations(range(n), 2), strict=True):
        cell[j] = cell[i]
    assert np.isnan(cw.linalg.inv(a, on_error="nan")).all()
    assert not cw.linalg.det(a).any()
    sign, logarithm = cw.linalg.slogdet(a)
    assert not sign.any()
    assert np.all(logarithm == -np.inf)


def test_a_singular_cell_between_two_others(route):
    a = np.stack([2 * np.eye(3), np.ones((3, 3)), 4 * np.eye(3)])
    x = cw.linalg.solve(a, np.ones(3), on_error="nan")
    np.testing.assert_array_equal(x, [[0.5] * 3, [np.nan] * 3, [0.25] * 3])


def test_a_field_of_records_swapped_bytes_and_a_broadcast(route):
    records = np.zeros((2, 2), [("tag", "i1"), ("value", "f8")])
    records["value"] = [[4, 7], [2, 6]]
    a = records["value"]
    for x in (a, a.astype(">f8"), np.broadcast_to(a, (5, 2, 2))):
        expected = np.broadcast_to([[0.6, -0.7], [-0.2, 0.4]], x.shape)
        np.testing.assert_allclose(cw.linalg.inv(x), expected, rtol=1e-15, strict=True)


def powers_of_two(exponents, dtype):
    return np.ldexp(np.ones((), np.finfo(dtype).dtype), np.asarray(exponents, "int32"))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 13, 29])
def test_every_scale(route, n, dtype):
    info = np.finfo(dtype)
    exponents = np.linspace(info.minexp - info.nmant // 2, info.maxexp - 1, 61).round()
    scale = powers_of_two(exponents, dtype)[:, None, None]
    a = conditioned((61, n, n), 4, dtype) * scale
    b = conditioned((61, n, n), 4, dtype, seed=2)[..., :2] * scale
    assert_solves(a, cw.linalg.solve(a, b), b)

    invertible = a[abs(exponents) < info.maxexp - 8]
    assert_inverts(invertible, cw.linalg.inv(invertible))

    sign, logarithm = np.linalg.slogdet((wide(a) / scale).astype("complex128"))
    got = cw.linalg.slogdet(a)
    allowed = tolerance(dtype, n)
    np.testing.assert_allclose(got.sign, sign, rtol=allowed)
    expected = logarithm + n * exponents * math.log(2)
    np.testing.assert_allclose(got.logabsdet, expected, rtol=4 * info.eps, atol=allowed)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_any_scale_of_the_matrix_against_any_of_the_right_hand_side(route, n, dtype):
    info = np.finfo(dtype)
    steps = np.linspace(info.minexp - 4, info.maxexp - 1, 23).round()
    pairs = [(i, j) for i in steps for j in steps if abs(i - j) < info.maxexp - 8]
    left, right = powers_of_two(pairs, dtype).T[..., None, None]
    a = conditioned((len(pairs), n, n), 4, dtype) * left
    b = conditioned((len(pairs), n, n), 4, dtype, seed=2)[..., :1] * right
    assert_solves(a, cw.linalg.solve(a, b), b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 6])
@pytest.mark.parametrize("axis", [-2, -1], ids=["rows", "columns"])
def test_mixed_scales(route, axis, n, dtype):
    reach = np.finfo(dtype).maxexp - 12
    half = np.random.default_rng(n).integers(-reach, reach, (200, n // 2))
    exponents = np.concat([half, -half, np.zeros((200, n % 2))], axis=1)  # They sum to 0.
    plain = conditioned((200, n, n), 4, dtype)
    a = plain * np.expand_dims(powers_of_two(exponents, dtype), -3 - axis)
    assert_inverts(a, cw.linalg.inv(a))
    if axis == -1:  # Pivoting does not see the scale of a column, so no digit may be lost.
        np.testing.assert_allclose(cw.linalg.det(a), np.linalg.det(plain), rtol=tolerance(dtype, n))


@pytest.mark.parametrize("unit", [1, 1j])
@pytest.mark.parametrize(
    ("diagonal", "expected"),
    [
        ([1e200, 1e200, 1e-200, 1e-200], 1),
        ([1e-200, 1e-200, 1e200, 1e200], 1),
        ([1e70] * 8 + [1e-70] * 8, 1),
        ([5e-324, 2.0**1000, 2.0**74, 1], 1),
        ([1e-160, 1e-160, 1, 1], 1e-320),
        ([1e200, 1e200, 1, -1], -np.inf),
        ([1e-200, 1e-200, 1, 1], 0),
        ([1e300, 1e300, 1e300, 0], 0),
    ],
)
def test_a_determinant_leaves_the_range_only_if_it_must(route, diagonal, expected, unit):
    assert cw.linalg.det(np.diag(diagonal) * unit) == pytest.approx(expected, rel=1e-14, abs=0)


def test_elimination_that_would_overflow(route):
    a = np.array([[1, 1], [-1, 1]]) * 1.5e308
    np.testing.assert_allclose(cw.linalg.solve(a, [1.5e308, 1.5e308]), [0, 1], rtol=1e-15)


def test_a_solution_that_overflows_is_no_failure(route):
    assert cw.linalg.solve([[1e-300]], [1e300]) == np.inf


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_is_accurate_everywhere(route, dtype):
    info = np.finfo(dtype)
    spread = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 150)
    x = np.concat([spread, np.linspace(0.5, 2, 150), 1 + np.arange(-9, 9) * info.eps]).astype(dtype)
    expected = [float(mpmath.log(float(value))) for value in x]
    got = cw.linalg.slogdet(x[:, None, None]).logabsdet
    np.testing.assert_allclose(got, expected, rtol=3 * info.eps)
