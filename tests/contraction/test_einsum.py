import itertools
import string
import time

import numpy as np
import pytest

import cellwise as cw
from tests.support.einsums import assert_equal, random_einsum, whole_numbers
from tests.support.layouts import LAYOUTS
from tests.support.libraries import DTYPES, HALVES, INTEGERS, LIBRARIES, to_library, to_numpy


@pytest.mark.parametrize("dtype", [*DTYPES, *HALVES, *INTEGERS, "bool"])
def test_generated_against_numpy(route, dtype):
    rng = np.random.default_rng([*route.encode(), *dtype.encode()])
    for _ in range(40):
        case = random_einsum(rng, dtype)
        assert_equal(cw.einsum(case.subscripts, *case.operands), case.expected(), repr(case))


def test_generated_with_empty_axes(route):
    rng = np.random.default_rng(0)
    for _ in range(100):
        case = random_einsum(rng, sizes=(0, 1, 2, 3))
        assert_equal(cw.einsum(case.subscripts, *case.operands), case.expected(), repr(case))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_each_library(library, backend):
    rng = np.random.default_rng(1)
    for dtype in ("float32", "complex128", "int32", "bool"):
        case = random_einsum(rng, dtype, operands=3, sizes=(2, 3))
        operands = [to_library(library, x.copy()) for x in case.operands]
        with cw.backend(backend):
            got = cw.einsum(case.subscripts, *operands)
        assert (type(got), got.device) == (type(operands[0]), operands[0].device)
        assert_equal(to_numpy(got), case.expected(), repr(case))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_read_in_place(layout):
    x = whole_numbers(np.random.default_rng(2), (70, 3, 3))
    view = LAYOUTS[layout](x, 2)
    assert_equal(cw.einsum("nij,njk,nlk->nil", view, view, view), x @ x @ x.mT)
    assert cw.explain(cw.einsum, "nij,njk", view, x).copies == (layout == "byte-swapped")


def test_diagonal_before_another_axis(route):
    got = cw.einsum("iij->ij", np.arange(16.0).reshape(2, 2, 4))
    assert got.tolist() == [[0, 1, 2, 3], [12, 13, 14, 15]]


def test_float16_sums_past_2048(route):
    assert_equal(cw.einsum("ij->j", np.ones((3000, 2), "float16")), np.full(2, 3000, "float16"))


def test_long_float32_sums_do_not_stall(isa):
    ones = np.broadcast_to(np.float32(1), (2**24 + 2**20,))
    assert cw.einsum("i->", ones) == ones.size


def test_integers_are_exact_past_double_precision(route):
    x = np.array([2**31 + 1, 3], "int64")
    assert cw.einsum("i,i", x, x) == (2**31 + 1) ** 2 + 9


def test_a_chain_of_booleans_never_wraps(route):
    terms = [a + b for a, b in itertools.pairwise(string.ascii_lowercase)]
    assert cw.einsum(",".join(terms), *[np.ones((64, 64), bool)] * len(terms)).all()


def test_an_empty_sum_is_zero_beside_infinity(route):
    assert cw.einsum("i,j->j", np.ones(0), np.array([np.inf, np.nan])).tolist() == [0, 0]


def test_nan_stays_in_its_row_and_column(isa):
    for n in (3, 21, 70):
        a, b = np.ones((n, n)), np.ones((n, n))
        a[1, 2], b[0, -1] = np.nan, np.inf
        np.testing.assert_array_equal(cw.einsum("ik,kj", a, b), np.einsum("ik,kj", a, b))


def test_a_copy_keeps_every_value(route):
    x = np.array([[-0.0, np.inf], [complex(np.inf, 1), 2]])
    got = cw.einsum("ij->ji", x)
    assert np.ascontiguousarray(got).tobytes() == x.T.tobytes()
    assert not np.shares_memory(got, x)


def test_lists_scalars_and_sublists():
    assert cw.einsum(",i", 2.0, [1, 2]).tolist() == [2, 4]
    x = np.arange(24).reshape(2, 3, 4)
    for arguments in [(x, [..., 1, 0]), (x, [0, 30, 2], x, [0, 30, 3], [3, 2]), (x, [0, 1, 2], [])]:
        assert_equal(cw.einsum(*arguments), np.asarray(np.einsum(*arguments)))


@pytest.mark.parametrize(
    ("subscripts", "sizes"),
    [
        ("mk,kn->mn", {"m": 300, "n": 290, "k": 700}),
        ("km,nk->nm", {"m": 530, "n": 270, "k": 400}),
        ("aebd,ce->dcba", {"a": 40, "b": 7, "c": 24, "d": 36, "e": 20}),
        ("aged,cbfg->fedcba", {"a": 18, "b": 5, "c": 4, "d": 6, "e": 3, "f": 7, "g": 9}),
        ("dac,bcd->ba", {"a": 70, "b": 60, "c": 40, "d": 50}),
        ("ki,kj->ij", {"i": 3, "j": 2, "k": 300_000}),
        ("ij,j->i", {"i": 300, "j": 5000}),
        ("ij,i->j", {"i": 700, "j": 3000}),
        ("ij,ij->j", {"i": 3000, "j": 500}),
        ("nij,njk,nlk->nil", {"n": 9001, "i": 3, "j": 4, "k": 2, "l": 3}),
        ("ng,gi,gj->nij", {"n": 2000, "g": 65, "i": 7, "j": 7}),
    ],
)
def test_large_enough_for_tiles_and_threads(isa, subscripts, sizes):
    rng = np.random.default_rng(3)
    terms = subscripts.partition("->")[0].split(",")
    operands = [whole_numbers(rng, [sizes[x] for x in term], "float32") for term in terms]
    assert_equal(cw.einsum(subscripts, *operands), np.einsum(subscripts, *operands, optimize=True))


def test_planning_is_quick_at_the_limits():
    rng, letters = np.random.default_rng(4), string.ascii_letters
    terms = [letters[i % 52] + letters[(i + 1) % 52] + letters[(i + 3) % 52] for i in range(64)]
    subscripts, operands = ",".join(terms) + "->", [rng.uniform(size=(2, 2, 2)) for _ in terms]
    start = time.process_time()
    got = cw.einsum(subscripts, *operands)
    assert time.process_time() - start < 3
    expected = np.einsum(subscripts, *operands, optimize=("greedy", 2**20))
    np.testing.assert_allclose(got, expected, rtol=1e-12)
    assert cw.einsum("...,...", np.ones((1,) * 64), np.ones((2,) * 3)).ndim == 64


@pytest.mark.parametrize("subscripts", ["ij->", "ij->i", "ij->j", "ii->"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("n", [2, 300])
def test_a_complex_sum_keeps_an_infinite_part_to_itself(route, subscripts, dtype, n):
    x = np.arange(n * n).reshape(n, n) % 5 * np.array(1 - 2j, dtype)
    x = x.astype(dtype)
    x[0, 0], x[-1, -1] = np.inf, complex(1, -np.inf) if n > 2 else 1
    expected = np.einsum(subscripts, x)
    np.testing.assert_array_equal(cw.einsum(subscripts, x).real, expected.real)
    np.testing.assert_array_equal(cw.einsum(subscripts, x, dtype="complex128").imag, expected.imag)
    np.testing.assert_array_equal(cw.einsum(subscripts, x, epilogue=np.imag), expected.imag)
