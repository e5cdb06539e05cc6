from functools import partial

import mpmath
import numpy as np
import pytest

import cellwise as cw
from cellwise._runtime._extension import core
from tests.support.cells import adjoint, definite, gaussian, wide
from tests.support.libraries import DTYPES
from tests.support.spectra import assert_near, double, unitary

FUNCTIONS = {
    "sqrtmh": (cw.linalg.sqrtmh, np.sqrt),
    "logmh": (cw.linalg.logmh, np.log),
    "expmh": (cw.linalg.expmh, np.exp),
    "powmh": (partial(cw.linalg.powmh, p=-0.75), lambda x: x**-0.75),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7])
def test_known_spectra(route, n, dtype):
    vectors = unitary((30, n, n), dtype)
    values = np.random.default_rng(0).choice([0.5, 2, 2 + 1e-6, 3], (30, 1, n))
    a = ((vectors * values) @ adjoint(vectors)).astype(dtype)
    for function, scalar in FUNCTIONS.values():
        result = function(a)
        np.testing.assert_array_equal(result, adjoint(result))
        assert_near(result, (vectors * scalar(values)) @ adjoint(vectors), dtype, n)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_scalars_are_good_to_a_few_ulps_over_the_whole_range(route, name, dtype):
    function, scalar = FUNCTIONS[name]
    info, spread = np.finfo(dtype), np.linspace(-0.98, 0.999, 2000)
    x = spread * np.log(info.max) if name == "expmh" else 2 ** (spread * info.maxexp)
    x = np.concatenate([x, 1 + np.geomspace(1e-15, 1, 50), [info.smallest_subnormal]]).astype(dtype)
    got = function(x[:, None, None])[:, 0, 0]
    np.testing.assert_allclose(got, scalar(wide(x)), rtol=4 * info.eps)


@pytest.mark.parametrize("name", ["sqrtmh", "logmh", "powmh"])
@pytest.mark.parametrize("n", [3, 6])
def test_an_eigenvalue_may_overflow_where_the_result_does_not(route, name, n):
    function, scalar = FUNCTIONS[name]
    mean = np.full((n, n), 1 / n)
    low, high = scalar(wide(2.0**1023) * wide([0.5, n + 0.5]))
    got = function((np.ones((n, n)) + np.eye(n) / 2) * 2.0**1023)
    assert_near(got, high * mean + low * (np.eye(n) - mean), "float64", n)


def test_an_exponential_that_overflows_spoils_no_other_entry(route):
    np.testing.assert_allclose(cw.linalg.expmh(np.diag([1e9, 0.0])), np.diag([np.inf, 1]))
    np.testing.assert_array_equal(cw.linalg.expmh(np.diag([-1e300, 0.0])), np.diag([0, 1]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 9])
def test_a_singular_gram_matrix_has_a_root(route, n, dtype):
    factor = gaussian((300, n, 1), dtype)
    a = factor @ adjoint(factor)
    for root in (cw.linalg.sqrtmh(a), cw.linalg.powmh(a, 0.5)):
        assert_near(wide(root) @ wide(root), a.astype(double(dtype)), dtype, n)


@pytest.mark.parametrize(
    ("function", "cause", "failed"),
    [
        (cw.linalg.sqrtmh, "not positive semidefinite", [0, 0, 1, 0]),
        (cw.linalg.logmh, "not positive definite", [0, 1, 1, 0]),
        (partial(cw.linalg.powmh, p=0.5), "outside the domain", [0, 0, 1, 0]),
        (partial(cw.linalg.powmh, p=-0.5), "outside the domain", [0, 1, 1, 0]),
        (partial(cw.linalg.powmh, p=-1), "outside the domain", [0, 1, 0, 0]),
    ],
)
def test_failure_stays_in_its_cell(route, function, cause, failed):
    a = np.array([np.diag([1, last]) for last in (2, 0, -1e-9, np.nan)])
    with pytest.raises(cw.LinAlgError, match=cause) as caught:
        function(a)
    assert caught.value.failed.tolist() == failed
    for result in (caught.value.result, function(a, on_error="nan")):
        assert np.isnan(result).sum(axis=(1, 2)).tolist() == [4 * f for f in failed[:3]] + [4]


def test_whole_powers_allow_negative_and_zero_eigenvalues(route):
    a, powers = np.diag([-2.0, 0, 1]), np.array([0, 1, 2, 3, 1e300, np.nan, np.inf])
    expected = [np.diag(np.diag(a) ** p) for p in powers[:4]]
    got = cw.linalg.powmh(a, powers)
    np.testing.assert_allclose(got[:4], expected, rtol=1e-15)
    np.testing.assert_allclose(got[4], np.diag([np.inf, 0, 1]))
    assert np.isnan(got[5:]).all()


@pytest.mark.parametrize(
    "route", [*sorted({*core.isas} - {"baseline"}), "reference"], indirect=True
)
def test_jacobi_keeps_the_logarithm_of_a_graded_cell_accurate(route):
    a = definite((3, 3)) * np.outer(*[[1e-12, 1, 1e-6]] * 2)
    with mpmath.workdps(60):
        values, vectors = mpmath.eigsy(mpmath.matrix(a))
        exact = vectors * mpmath.diag([mpmath.log(x) for x in values]) * vectors.T
    assert_near(cw.linalg.logmh(a), np.array(exact.tolist(), float), "float64", 3)
