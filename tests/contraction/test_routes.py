"""Which way the planner takes, where another would be many times slower."""

import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise.contraction._cpu import _blas
from tests.support.einsums import assert_equal, whole_numbers
from tests.support.libraries import to_library, to_numpy


@pytest.fixture
def small_for_blas(monkeypatch):
    monkeypatch.setattr(_blas, "_LEAST_SIZE", dict.fromkeys(_blas._LEAST_SIZE, 100))


@pytest.mark.parametrize("subscripts", ["ik,kj->ij", "ki,jk->ij", "ik,jk->ji", "kj,ik->ij"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_large_product_goes_to_blas(small_for_blas, subscripts, dtype):
    rng, sizes = np.random.default_rng(0), {"i": 100, "j": 101, "k": 102}
    terms = subscripts.replace("->", ",").split(",")
    a, b, out = (whole_numbers(rng, [sizes[x] for x in term], dtype) for term in terms)
    for keywords in {}, {"out": out}:
        plan = cw.explain(cw.einsum, subscripts, a, b, **keywords)
        assert (plan.backend, plan.copies) == ("library", 0)
        got = cw.einsum(subscripts, a, b, **keywords)
        assert got.flags.c_contiguous
        assert_equal(got, np.einsum(subscripts, a, b))
    assert got is out


@pytest.mark.parametrize(
    ("subscripts", "shapes", "backend"),
    [
        ("nik,nkj->nij", [(2, 100, 101), (2, 101, 102)], "library"),
        ("nik,nkj->nij", [(0, 100, 100), (0, 100, 100)], "cpu"),
        ("kin,nkj->nij", [(101, 100, 2), (2, 101, 102)], "cpu"),
        ("ink,nkj->nji", [(100, 1, 101), (2, 101, 102)], "library"),
        ("nik,kj->nij", [(2, 50, 101), (101, 102)], "library"),
        ("ik,nkj->nij", [(100, 101), (2, 101, 102)], "cpu"),
        ("klab,cdkl->cdab", [(4, 25, 5, 20), (2, 51, 4, 25)], "library"),
        ("klab,cdkl->cdba", [(10, 10, 10, 10), (10, 10, 10, 10)], "cpu"),
        ("klab,cdkl->cadb", [(10, 10, 10, 10), (10, 10, 10, 10)], "cpu"),
        ("ikl,lkj->ij", [(100, 10, 10), (10, 10, 100)], "cpu"),
        ("ikl,klj->ij", [(100, 100, 2), (100, 1, 100)], "cpu"),
    ],
)
@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
def test_axes_go_to_blas_if_they_merge(small_for_blas, library, subscripts, shapes, backend):
    rng = np.random.default_rng(4)
    operands = [whole_numbers(rng, shape, "float32") for shape in shapes]
    arrays = [to_library(library, x) for x in operands]
    assert cw.explain(cw.einsum, subscripts, *arrays).backend == backend
    got = cw.einsum(subscripts, *arrays)
    assert type(got) is type(arrays[0])
    assert_equal(to_numpy(got), np.einsum(subscripts, *operands))


def test_blas_ignores_the_precision_of_torch(small_for_blas):
    x, identity = torch.full((100, 100), 1 + 2.0**-20), torch.eye(100)
    before, out = torch.get_float32_matmul_precision(), torch.zeros(100, 100)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"):
            assert cw.explain(cw.linalg.matmul, x, identity).backend == "library"
            assert torch.equal(cw.linalg.matmul(x, identity), x)
            cw.linalg.matmul(x, identity, out=out.T)
    finally:
        torch.set_float32_matmul_precision(before)
    assert torch.equal(out, x)
    assert out._version == 1
    assert x.untyped_storage().resizable()


def test_blas_gets_no_lazy_conjugate_or_swapped_bytes(small_for_blas):
    x, y = whole_numbers(np.random.default_rng(5), (2, 100, 100), "complex64")
    assert_equal(cw.linalg.matmul(torch.tensor(x).conj(), torch.tensor(y)).numpy(), x.conj() @ y)
    assert_equal(cw.linalg.matmul(x.astype(x.dtype.newbyteorder()), y), x @ y)


def test_only_a_plain_product_goes_to_blas(small_for_blas):
    x, y = whole_numbers(np.random.default_rng(1), (2, 100, 100), "float32")
    for subscripts, other, keywords in [
        ("ik,jk->ij", y[1:], {}),
        ("ik,jk->ij", y[::-1], {}),
        ("ik,jk->ij", y.astype("float64"), {}),
        ("ik,jk->ik", y, {}),
        ("ik,ik->ik", y, {}),
        ("ii,ij->ij", y, {}),
        ("ik,jl->ij", y, {}),
        ("ik,jk->ij", y, {"epilogue": lambda c: c * 1}),
        ("ik,jk->ij", y, {"out": np.zeros_like(x)[::-1]}),
    ]:
        assert cw.explain(cw.einsum, subscripts, x, other, **keywords).backend == "cpu"
        assert_equal(cw.einsum(subscripts, x, other, **keywords), np.einsum(subscripts, x, other))


def test_blas_may_overwrite_an_operand_and_warns_of_nothing(small_for_blas):
    x, y = whole_numbers(np.random.default_rng(2), (2, 100, 100), "float32")
    expected = x @ y
    assert_equal(cw.linalg.matmul(x, y, out=x), expected)
    with np.errstate(all="raise"):
        assert np.isposinf(cw.linalg.matmul(*np.full((2, 100, 100), 1e30, "float32"))).all()


def test_a_matrix_times_its_transpose_goes_to_blas(monkeypatch):
    monkeypatch.setattr(_blas, "_LONGEST_SUM", 128)
    x = whole_numbers(np.random.default_rng(3), (300, 100), "float64")
    assert "symmetric" in cw.explain(cw.linalg.matmul, x.T, x).reason
    assert cw.explain(cw.linalg.matmul, x.T, x.copy()).backend == "cpu"
    assert_equal(cw.linalg.matmul(x.T, x), x.T @ x)


@pytest.mark.parametrize("n", [3, 32, 64])
def test_a_chain_is_not_computed_anew_for_each_element(isa, n):
    a, w = np.empty((400, n, n)), np.empty((400, n))
    assert f"×{n}×{n}×{n}" in str(cw.explain(cw.einsum, "nij,nj,nkj->nik", a, w, a))
