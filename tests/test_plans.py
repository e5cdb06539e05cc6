"""No plan depends on the exact batch size, and no result on which sizes came before."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import cellwise as cw
from cellwise._engine import _plan
from cellwise._runtime._extension import core
from cellwise.contraction._cpu import _schedule
from tests.snippets import functions as f
from tests.support.cells import assert_same_bits, gaussian
from tests.support.einsums import scramble
from tests.support.libraries import to_library

# On both sides of each edge between classes, down as well as up, and one that is a stand-in.
SIZES = [40, 33, 512, 513, 521, 64, 65, 2000, 1025, 1024, 2**14 + 1, 2**14, 32, 1, 0, 700, 40]

CALLS = {
    "inv": lambda a, v: cw.linalg.inv(a),
    "solve": lambda a, v: cw.linalg.solve(a[0], v[..., None]),
    "matrix_rank": lambda a, v: cw.linalg.matrix_rank(a),
    "eig": lambda a, v: cw.linalg.eig(a)[0],
    "vector_norm": lambda a, v: cw.linalg.vector_norm(v, axis=-1),
    "matmul": lambda a, v: cw.linalg.matmul(a, a.mT),
    "matrix_power": lambda a, v: cw.linalg.matrix_power(a, 3),
    "chain": lambda a, v: cw.einsum("nij,njk,nk->ni", a, a, v),
    "epilogue": lambda a, v: cw.einsum("nij,nj->ni", a, v, epilogue=lambda c, b: c + b, aux=[v]),
    "native": f.matvec,
    "pullback": lambda a, v: f.matvec.vjp(a, v)[1](v)[0],
}


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("name", CALLS)
def test_a_new_batch_size_makes_no_plan_and_no_schedule(name, dtype, library):
    a = to_library(library, (gaussian((400, 3, 3)) * 4 + 40 * np.eye(3)).astype(dtype))
    v = to_library(library, (gaussian((400, 3)) * 4).astype(dtype))
    _plan.forget_plans()
    whole = np.asarray(CALLS[name](a, v))
    with (
        mock.patch.object(_plan, "Plan", side_effect=AssertionError("a new plan")),
        mock.patch.object(_schedule, "split", side_effect=AssertionError("a new schedule")),
    ):
        for size in 399, 33, 250:
            assert_same_bits(np.asarray(CALLS[name](a[:size], v[:size])), whole[:size])


def operands(rng, subscripts, size, scrambled):
    """Small whole numbers, whose sums are exact in any order."""
    terms = subscripts.partition("->")[0].split(",")
    sizes = {"n": size, "m": size, "w": 70}
    arrays = [rng.integers(-3, 4, [sizes.get(x, 3) for x in term]).astype(float) for term in terms]
    return [scramble(rng, x, broadcast=False) if scrambled and size else x for x in arrays]


@pytest.mark.parametrize("scrambled", [False, True])
@pytest.mark.parametrize(
    "subscripts",
    [
        *("nij,njk->nik", "nij,nj->ni", "ij,nj->ni", "ikn,kjn->ijn", "ni,nj->ij", "n,n->"),
        *("nij,njk,nlk->nil", "nii->n", "inj->jni", "nw,wi->in", "ni,mi->", "ni,nj,mj,mk->ik"),
    ],
)
def test_contractions_are_right_at_every_size(subscripts, scrambled, isa):
    rng = np.random.default_rng(0)
    for size in SIZES:
        arrays = operands(rng, subscripts, size, scrambled)
        expected = np.einsum(subscripts, *arrays, optimize=subscripts.count(",") > 1 or "greedy")
        np.testing.assert_array_equal(cw.einsum(subscripts, *arrays), expected, strict=True)


@pytest.mark.parametrize("subscripts", ["nij,njk->nik", "ni,nj->ij", "n,n->", "ni,mi->n"])
def test_the_bits_of_a_sum_do_not_depend_on_earlier_calls(subscripts):
    terms = subscripts.partition("->")[0].split(",")
    calls = [
        [gaussian([size if x in "nm" else 3 for x in term], "float32") for term in terms]
        for size in SIZES
        if size < 3000 or "m" not in subscripts
    ]
    in_turn = [cw.einsum(subscripts, *arrays) for arrays in calls]
    for arrays, result in zip(calls, in_turn, strict=True):
        _plan.forget_plans()
        assert_same_bits(cw.einsum(subscripts, *arrays), result)


def test_sizes_that_disagree_are_refused_although_the_plan_is_known():
    a, b = np.ones((50, 2, 2)), np.ones((60, 2, 2))
    for function in cw.linalg.matmul, lambda a, b: cw.linalg.solve(a, b, on_error="nan"):
        function(a, a)
        with pytest.raises(ValueError, match=r"50.*60"):
            function(a, b)


def test_a_long_cell_is_no_batch():
    for n in 40, 41:
        assert cw.linalg.det(2 * np.eye(n)[None].repeat(n, 0)).tolist() == [2.0**n] * n
        assert cw.linalg.solve(np.eye(2), np.ones((2, n))).shape == (2, n)


def test_failures_and_out_have_the_size_of_their_own_call():
    a = np.eye(2) * np.arange(90)[::-1, None, None]
    cw.linalg.inv(a[:50])
    with pytest.raises(cw.LinAlgError, match="1 of 90 cells") as caught:
        cw.linalg.inv(a)
    assert caught.value.failed.shape == (90,)
    out = np.empty((60, 2, 2))
    assert_same_bits(cw.linalg.inv(a[:60], out=out), caught.value.result[:60])


def test_threads_share_a_job_at_different_sizes():
    a = np.random.default_rng(0).integers(-3, 4, (4000, 3, 3)).astype(float)
    squares = a @ a

    def is_right(size):
        return np.array_equal(cw.linalg.matmul(a[:size], a[:size]), squares[:size])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(100, 4000, 7)))


def test_the_core_opens_the_sizes_that_python_does():
    short = _plan.LONGEST_SHORT_AXIS
    keys = [core.numpy_open_key([np.empty((n, 2))]) for n in (short, short + 1, 999)]
    assert keys[0] is None
    assert keys[1] == keys[2] is not None
    assert core.numpy_open_key([np.empty(40), np.empty(41)]) is None
