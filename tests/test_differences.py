"""What docs/differences.md says of cellwise, NumPy, SciPy and torch, table by table."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg as sl
import torch
from numpy.testing import assert_allclose

import cellwise as cw

la, nl, tl = cw.linalg, np.linalg, torch.linalg
PAGE = (Path(__file__).parents[1] / "docs" / "differences.md").read_text("utf-8")

A = np.array([[1.0, 2.0, 0.5], [-1.0, 3.0, 1.0], [4.0, 0.5, 5.0]])
DEFINITE, B = A @ A.T, np.array([1.0, 2.0, 3.0])
SINGULAR, TALL = np.diag([1.0, 1.0, 0.0]), A[:, :2]
tensor = torch.from_numpy


def test_the_triangles():
    assert_allclose(la.cholesky(DEFINITE), sl.cholesky(DEFINITE).T)
    assert_allclose(la.solve_triangular(A, B), nl.solve(np.tril(A), B))
    assert_allclose(sl.solve_triangular(A, B), nl.solve(np.triu(A), B))


def test_the_forms_of_results():
    for four in nl.lstsq(TALL, B), sl.lstsq(TALL, B), tl.lstsq(tensor(TALL), tensor(B)):
        solution, _, _, _ = four
        assert_allclose(la.lstsq(TALL, B), solution)
    assert (la.qr(TALL).Q.shape, sl.qr(TALL)[0].shape) == ((3, 2), (3, 3))
    assert (type(la.det(A)), type(nl.det(A))) == (np.ndarray, np.float64)
    assert la.lu_factor(A).pivots.tolist() == sl.lu_factor(A)[1].tolist()
    assert la.lu_factor(A).pivots.tolist() == (tl.lu_factor(tensor(A)).pivots - 1).tolist()
    assert np.shares_memory(np.einsum("ij->ji", A), A)
    assert not np.shares_memory(cw.einsum("ij->ji", A), A)


def test_torch_takes_a_vector_for_each_matrix():
    a, b = tensor(np.stack([A, A, A])), tensor(DEFINITE)
    assert la.solve(a, b).shape == (3, 3, 3)
    assert_allclose(la.solve_vector(a, b), tl.solve(a, b))


def test_signs_and_order():
    assert (la.qr(A).R.diagonal() > 0).all()
    assert (nl.qr(A).R.diagonal() < 0).any()
    for columns in la.eigh(DEFINITE)[1], la.svd(A).Vh.T, la.eig(DEFINITE)[1].real:
        assert (columns.max(axis=0) == abs(columns).max(axis=0)).all()
    values, vectors = la.eig(np.diag(B))
    assert (values.tolist(), vectors.dtype) == ([3, 2, 1], complex)
    values, vectors = sl.eig(np.diag(B))
    assert (values.tolist(), vectors.dtype) == ([1, 2, 3], float)


def test_the_cut_offs():
    single, double = np.diag([1, 1e-8]).astype("float32"), np.diag([1, 8e-16])
    assert la.pinv(single)[1, 1] == 0 < nl.pinv(single)[1, 1]
    assert nl.pinv(double)[1, 1] == 0 < la.pinv(double)[1, 1]

    def keeps(value):
        a, b = np.eye(100, 2) * [1, value * np.finfo(float).eps], np.ones(100)
        by_torch = tl.lstsq(tensor(a), tensor(b))[0]
        found = la.lstsq(a, b), nl.lstsq(a, b)[0], by_torch, sl.lstsq(a, b)[0]
        return [bool(x[1] > 1) for x in found]

    assert keeps(50) == [True, False, False, True]
    assert keeps(2) == [False, False, False, True]


def test_dtypes():
    single, half, small = (DEFINITE.astype(x) for x in ("float32", "float16", "int8"))
    assert (nl.inv(single) == nl.inv(single.astype(float)).astype("float32")).all()
    assert (la.det(single).dtype, sl.det(single).dtype) == ("float32", "float64")
    assert (la.logm(single).dtype, sl.logm(np.eye(2, dtype="float32")).dtype) == ("float32", float)
    assert (la.inv(half).dtype, la.inv(small).dtype) == ("float16", "float64")
    assert sl.inv(half).dtype == sl.inv(small).dtype == "float32"
    for inv, x in (nl.inv, half), (tl.inv, tensor(half)), (tl.inv, tensor(small)):
        with pytest.raises((TypeError, RuntimeError)):
            inv(x)
    assert cw.einsum("ij->", tensor(small)).dtype == torch.int8
    assert torch.einsum("ij->", tensor(small)).dtype == torch.int64


def test_nan_is_no_error():
    nan = np.full((3, 3), np.nan)
    for name in "svd", "eig":
        assert np.isnan(getattr(la, name)(nan)[0]).all()
        for library, x in (nl, nan), (sl, nan), (tl, tensor(nan)):
            with pytest.raises((ValueError, RuntimeError)):
                getattr(library, name)(x)


def test_where_scipy_warns():
    nearly = np.array([[1, 1], [1, 1 + 2.0**-52]])
    for name, arguments in ("solve", (nearly, B[:2])), ("lu_factor", (SINGULAR,)):
        assert np.isfinite(getattr(la, name)(*arguments)[0]).all()
        with pytest.warns(sl.LinAlgWarning):
            getattr(sl, name)(*arguments)
    with pytest.raises(RuntimeError, match="zero"):
        tl.lu_factor(tensor(SINGULAR))
    with pytest.raises(cw.LinAlgError):
        la.lu_solve(*la.lu_factor(SINGULAR), B)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "library", "arguments", "holds"),
    [
        ("sqrtm", sl, [-DEFINITE], np.iscomplexobj),
        ("logm", sl, [-DEFINITE], np.iscomplexobj),
        ("logm", sl, [SINGULAR], lambda x: x[2, 2] < -40),
        ("solve_sylvester", sl, [SINGULAR, SINGULAR, A], lambda x: abs(x[2, 2]) > 1e15),
        ("solve_triangular", tl, [tensor(SINGULAR), tensor(A)], lambda x: x[2].isinf().all()),
        ("lu_factor", sl, [TALL], lambda x: x[0].shape == (3, 2)),
        ("lu_factor", tl, [tensor(TALL)], lambda x: x[0].shape == (3, 2)),
        ("matrix_rank", nl, [B], lambda x: x == 1),
    ],
)
def test_what_fails_only_here(name, library, arguments, holds):
    options = {"upper": False} if name == "solve_triangular" else {}
    assert holds(getattr(library, name)(*arguments, **options))
    with pytest.raises(la.LinAlgError):
        getattr(la, name)(*arguments, **options)


def test_other_names():
    factor, lower = sl.cho_factor(DEFINITE)
    assert_allclose(la.cholesky(DEFINITE, upper=True), np.triu(factor))
    assert_allclose(la.cho_solve(factor, B, upper=not lower), sl.cho_solve((factor, lower), B))
    assert_allclose(la.cho_solve(np.tril(A), A), torch.cholesky_solve(tensor(A), tensor(A).tril()))
    assert_allclose(la.lu_solve(*sl.lu_factor(A), B), sl.lu_solve(sl.lu_factor(A), B))
    bands = A[2, :-1], A[1], A[0, 1:]
    assert_allclose(la.solve_tridiagonal(*bands, B), sl.solve_banded((1, 1), A, B))
    assert_allclose(la.solve_sylvester(A, A.T, A), sl.solve_continuous_lyapunov(A, A))
    assert_allclose(la.powmh(DEFINITE, 0.3), sl.fractional_matrix_power(DEFINITE, 0.3))
    assert_allclose(cw.reference.funmh(DEFINITE, np.sin), sl.funm(DEFINITE, np.sin))
    assert_allclose(la.pinv(DEFINITE), sl.pinvh(DEFINITE))
    assert_allclose(la.expm(A), tl.matrix_exp(tensor(A)))
    missing = re.findall(r"`(\w+)`", re.search("Among what is missing.*", PAGE)[0])
    assert missing
    assert not [name for name in missing if hasattr(la, name)]


def test_other_arguments():
    assert_allclose(la.eigvalsh(A.T), nl.eigvalsh(A, UPLO="U"))
    assert la.matrix_rank(A, rtol=2 / la.svdvals(A)[0]) == nl.matrix_rank(A, tol=2) == 2
    assert la.qr(TALL, mode="complete").Q.shape == sl.qr(TALL, mode="full")[0].shape
    assert_allclose(la.polar(A.T).P, sl.polar(A, side="left")[1])


def options_of(function):
    """The parameters with a default. torch's show only in the first line of a docstring."""
    if inspect.isbuiltin(function):
        return set(re.findall(r"(\w+)=", function.__doc__.strip().splitlines()[0]))
    return {
        x.name for x in inspect.signature(function).parameters.values() if x.default is not x.empty
    }


@pytest.mark.parametrize("library", [nl, sl, tl], ids=lambda library: library.__name__)
def test_the_page_names_each_option_that_we_lack(library):
    shared = [x for x in la.__all__ if hasattr(library, x) and x != "LinAlgError"]
    lacking = {
        option
        for name in shared
        for option in options_of(getattr(library, name)) - options_of(getattr(la, name))
    }
    assert lacking
    assert lacking <= set(re.findall(r"`(\w+)=", PAGE))
