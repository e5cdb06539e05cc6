"""Under cw.accelerate, scipy.linalg behaves as it did."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.linalg as la

import cellwise as cw
from tests.acceleration.comparing import (
    assert_left,
    assert_taken,
    compare,
    normal,
    positive,
    singular,
    spectral,
    triangular,
    unordered,
)


def same(x):
    return x


def dense(results):
    """From SciPy 1.18 some results are views with gaps, which cellwise's have not."""
    return [x.copy("K") for x in results]


CALLS = {
    "inv": (lambda a, b: la.inv(a), same),
    "solve": (lambda a, b: la.solve(a, b, check_finite=False), same),
    "solve for a vector": (lambda a, b: la.solve(a, b[0, 0, :, 0]), same),
    "solve, positive": (lambda a, b: la.solve(a, b, assume_a="pos"), same),
    "solve, symmetric": (lambda a, b: la.solve(a, b, True, assume_a="sym"), same),
    "solve, Hermitian": (lambda a, b: la.solve(a=a, b=b, assume_a="her"), same),
    "det": (lambda a, b: la.det(a).astype(a.dtype), same),
    "solve_triangular": (lambda a, b: la.solve_triangular(a, b), same),
    "transposed solve_triangular": (lambda a, b: la.solve_triangular(a, b, "C", lower=True), same),
    "cholesky": (lambda a, b: (la.cholesky(a), la.cholesky(a, lower=True)), same),
    "cho_factor": (lambda a, b: la.cho_factor(a), same),
    "cho_solve": (lambda a, b: la.cho_solve((a.real.astype(a.dtype), True), b), same),
    "lu_factor": (lambda a, b: la.lu_factor(a[..., ::-1, :]), same),
    "lu_solve": (lambda a, b: la.lu_solve(la.lu_factor(a[..., ::-1, :]), b), same),
    "eigh": (lambda a, b: la.eigh(a), spectral),
    "upper eigh": (lambda a, b: la.eigh(a, lower=False, driver="evd"), spectral),
    "generalised eigh": (lambda a, b: la.eigh(a, np.eye(3, dtype=a.dtype) + 1), spectral),
    "eigvalsh": (lambda a, b: (la.eigvalsh(a), la.eigh(a, eigvals_only=True)), same),
    "svd": (lambda a, b: la.svd(a[..., :2]), singular),
    "svdvals": (lambda a, b: (la.svdvals(a), la.svd(a, compute_uv=False)), same),
    "qr": (lambda a, b: la.qr(a[..., :2]), triangular),
    "economic qr": (lambda a, b: la.qr(a[..., :2], mode="economic"), triangular),
    "r of qr": (lambda a, b: la.qr(a[..., :2], mode="r"), triangular),
    "pinv": (lambda a, b: (la.pinv(a[..., :2]), la.pinv(a, rtol=0.3)), same),
    "pinvh": (lambda a, b: la.pinvh(a, lower=False), same),
    "lstsq": (lambda a, b: (dense(la.lstsq(a[..., :2], b)), la.lstsq(a, b[0, 0, :, 0])), same),
    "polar": (lambda a, b: la.polar(a), same),
    "expm": (lambda a, b: la.expm(a / 8), same),
    "sqrtm": (lambda a, b: la.sqrtm(a), same),
    "solve_sylvester": (lambda a, b: la.solve_sylvester(a, a[0, 0, :2, :2], b), same),
}


def arguments(dtype="float64"):
    a = positive(2, 4, 3, 3, dtype=dtype) + np.triu(np.ones((3, 3), dtype), 1) / 4
    return a, normal(2, 4, 3, 2, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128"])
@pytest.mark.parametrize("name", CALLS)
def test_a_batch_is_taken(name, dtype):
    (function, invariant), (a, b) = CALLS[name], arguments(dtype)
    assert_taken(lambda: function(a, b), invariant)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)], ids=str)
def test_qr_has_the_signs_of_its_other_forms(shape, dtype):
    a = normal(20, *shape, dtype=dtype)
    a[0] = np.triu(a[0])
    assert_taken(lambda: la.qr(a, mode="economic"))


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128"])
def test_eig_of_a_long_batch(dtype):
    symmetric = positive(40, 3, 3, dtype=dtype)
    mixed = symmetric.copy()
    mixed[7, 0, 1] -= 50
    mixed[7, 1, 0] += 50
    for a in symmetric, mixed:
        assert_taken(lambda a=a: dense(la.eig(a)), unordered)
        assert_taken(lambda a=a: la.eigvals(a), unordered)
    assert_left(lambda: la.eig(mixed[:9]), "too few cells")


def test_scipy_chooses_the_branch_of_a_root():
    a = np.tile(np.diag([-1 + 0j, -4]), (3, 1, 1))
    assert_left(lambda: (la.sqrtm(a), la.sqrtm(a.conj())), "special cells")


def test_the_dtypes_that_scipy_chooses():
    a = arguments()[0]
    assert_taken(lambda: (la.det(a.astype("float32")), la.logm(a)), eps=1e-7)
    assert compare(lambda: (la.sqrtm(-a), la.logm(-a), la.logm(a + 0j)))


ODD = {
    "NaN above": lambda a: np.where([[0, 1, 0], [0, 0, 0], [0, 0, 0]], np.nan, a),
    "a singular cell": lambda a: a * (np.arange(4) != 2)[:, None, None],
    "ill conditioned": lambda a: a * [1, 1, 1e-20],
    "indefinite": lambda a: a - 5 * np.eye(3),
    "integers": lambda a: (9 * a).astype(int),
    "float32 beside float64": lambda a: a.astype("float32"),
    "masked": np.ma.array,
    "not square": lambda a: a[..., :2, :],
    "Fortran's order": np.asfortranarray,
}
# Their values at a singular or ill conditioned cell are not decided to rounding.
OPEN = ("eigh", "svd", "qr", "polar", "pinv", "sylvester")


@pytest.mark.parametrize("kind", ODD)
def test_errors_and_warnings_are_scipys(kind):
    a, b = arguments()
    a = ODD[kind](a)
    for name, (function, invariant) in CALLS.items():
        if kind not in ("a singular cell", "ill conditioned") or not any(x in name for x in OPEN):
            compare(
                lambda function=function: function(a, b),
                invariant,
                eps=1e-7 if "32" in kind else 1e-14,
            )


def test_options_without_a_kernel_are_left():
    a, b = arguments()
    assert_left(lambda: la.eigh(a, subset_by_index=[0, 1], eigvals_only=True), "option")
    assert_left(lambda: la.solve(a, b, transposed=True), "option")
    assert_left(lambda: la.qr(a, pivoting=True), "option")
    assert_left(lambda: la.eigh(a, driver="none"), "invalid")
    assert_left(lambda: la.inv(a, colour=1), "invalid")
    assert_left(lambda: la.inv(a), "too few cells", min_batch=None)


@pytest.mark.parametrize("function", [la.inv, la.eigh])
def test_a_function_looks_the_same_and_is_put_back(function):
    def looks():
        source = inspect.getsource(function)
        return (
            inspect.getfullargspec(function).args,
            inspect.signature(function),
            source,
            function.__doc__,
            pickle.dumps(function),
        )

    before = looks(), function.__code__, dict(vars(function))
    with cw.accelerate():
        assert looks() == before[0]
    assert (looks(), function.__code__, vars(function)) == before
