"""Every way in which the planner may run a step must be right, whichever it would prefer."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest

import cellwise as cw
from cellwise.contraction._cpu import _blocked, _chain, _direct, _schedule
from tests.support.einsums import Einsum, assert_equal, random_einsum, scramble, whole_numbers


@pytest.fixture
def each_kernel(monkeypatch, new_plans):
    """Calls a function once for each candidate kernel, and yields the results and the kernels."""
    candidates = _schedule.candidates

    def run(function):
        for index in itertools.count():
            counts, chosen = [], []

            def only_one(step, vector_bytes, index=index, counts=counts, chosen=chosen):
                ways = candidates(step, vector_bytes)
                counts.append(len(ways))
                chosen.append(ways[index % len(ways)])
                return chosen[-1:]

            monkeypatch.setattr(_schedule, "candidates", only_one)
            new_plans()
            yield function(), chosen
            if index + 1 >= max(counts, default=0):
                return

    return run


@pytest.fixture(params=["usual tiles", "tiny tiles"])
def tiles(request, monkeypatch):
    """With tiny tiles, small arrays meet every edge, repack and split of K."""
    if request.param == "tiny tiles":
        monkeypatch.setattr(_blocked, "budgets", lambda *_: [3, 10, 20, 6])
        monkeypatch.setattr(_blocked, "_TASK_CYCLES", 3)
    return request.param


def kinds(kernels):
    for kernel in kernels:
        if isinstance(kernel, _chain.Candidate):
            yield "chain"
        elif isinstance(kernel, _direct.Candidate):
            yield "direct"
        else:
            yield kernel.method.name
            yield from ["weighted"] * (kernel.weighted >= 0)
            yield from ["split"] * (kernel.splits > 1)


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "complex64", "complex128", "int64", "float16", "uint8", "bool"]
)
def test_generated(isa, tiles, each_kernel, dtype):
    rng = np.random.default_rng([*isa.encode(), *dtype.encode(), *tiles.encode()])
    for _ in range(25):
        case = random_einsum(rng, dtype, operands=rng.choice([2, 2, 2, 3]))
        expected = case.expected()
        out = scramble(rng, np.zeros_like(expected), broadcast=False)

        def run(case=case, out=out):
            out[...] = 77
            return cw.einsum(case.subscripts, *case.operands, out=out)

        for got, kernels in each_kernel(run):
            assert_equal(got, expected, f"{case} by {[*map(str, kernels)]}")


SHAPES = {
    "gmk,gnk->gmn": {"g": 19, "m": 5, "n": 18, "k": 21},
    "gkm,gkn->gnm": {"g": 3, "m": 50, "n": 9, "k": 33},
    "mkg,kng->mng": {"g": 53, "m": 2, "n": 3, "k": 17},
    "gk,gk->g": {"g": 70, "k": 37},
    "akbl,lck->cab": {"a": 6, "b": 17, "c": 18, "k": 5, "l": 16},
    "ghk,nk->ghn": {"g": 2, "h": 5, "n": 405, "k": 2},
    "k,k->": {"k": 1000},
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int32", "bfloat16"])
def test_with_an_epilogue(isa, tiles, each_kernel, dtype):
    rng, seen = np.random.default_rng(0), set()
    for subscripts, sizes in SHAPES.items():
        terms = subscripts.replace("->", ",").split(",")
        a, b, residual = (whole_numbers(rng, [sizes[x] for x in term], dtype) for term in terms)
        bias = whole_numbers(rng, residual.shape[-1:], dtype)
        wide = "float32" if dtype == "bfloat16" else dtype
        c = Einsum(subscripts, [a.astype(wide), b.astype(wide)]).expected()

        def epilogue(c, bias, residual):
            return c, (c + bias) * residual - 3

        def run(subscripts=subscripts, a=a, b=b, aux=(bias, residual)):
            return cw.einsum(subscripts, a, b, epilogue=epilogue, aux=aux)

        for got, kernels in each_kernel(run):
            for x, expected in zip(got, epilogue(c, bias, residual), strict=True):
                assert_equal(x, np.asarray(expected).astype(dtype), str(kernels[0]))
            seen.update(kinds(kernels))
    assert seen >= {"OUTER", "DOT", "ACROSS" if dtype == "int32" else "chain"}
    assert ("split" in seen) == (tiles == "tiny tiles")


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_small_cells_with_the_batch_last(isa, each_kernel, monkeypatch, dtype):
    monkeypatch.setattr(_blocked, "budgets", lambda *_: [48, 8, 8, 3])  # So some tiles add to C.
    rng, seen = np.random.default_rng(0), set()
    for m, n, k in (2, 1, 1), (3, 1, 4), (2, 2, 7), (3, 2, 2), (3, 3, 3), (5, 4, 5), (7, 7, 1):
        a, b = whole_numbers(rng, [m, k, 83], dtype), whole_numbers(rng, [k, n, 83], dtype)
        for got, kernels in each_kernel(lambda a=a, b=b: cw.einsum("mkg,kng->mng", a, b)):
            assert_equal(got, np.einsum("mkg,kng->mng", a, b), str(kernels[0]))
            seen.update(kinds(kernels))
    assert "ACROSS" in seen


def test_rows_that_compete_for_the_cache_change_no_bits(isa):
    """At 4096 cells they do, and another micro-kernel runs."""
    a, b = np.random.default_rng(0).standard_normal((2, 3, 3, 4096))
    assert "vectors along G" in str(cw.explain(cw.einsum, "mkg,kng->mng", a, b))
    fewer = cw.einsum("mkg,kng->mng", a[..., :4001].copy(), b[..., :4001].copy())
    np.testing.assert_array_equal(cw.einsum("mkg,kng->mng", a, b)[..., :4001], fewer)


def test_conjugation(isa, tiles, each_kernel):
    rng = np.random.default_rng(1)
    for shapes in [((40, 19), (40, 19)), ((21, 1, 19), (5, 19)), ((1, 7), (30, 7))]:
        x, y = (whole_numbers(rng, shape, "complex128") for shape in shapes)
        for got, kernels in each_kernel(lambda x=x, y=y: cw.linalg.vecdot(x, y)):
            assert_equal(got, (x.conj() * y).sum(-1), str(kernels[0]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int64", "int16"])
def test_every_block_size(isa, each_kernel, dtype):
    rng = np.random.default_rng(2)
    for m, n in zip(itertools.cycle(range(1, 10)), [*range(1, 20), 24, 31, 32, 33, 47, 48, 49, 64]):
        a, b = whole_numbers(rng, (m, 17), dtype), whole_numbers(rng, (17, n), dtype)
        for got, kernels in each_kernel(lambda a=a, b=b: cw.linalg.matmul(a, b)):
            assert_equal(got, a @ b, str(kernels[0]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int32"])
def test_a_tall_matrix_times_a_short_vector(isa, tiles, dtype, each_kernel):
    rng = np.random.default_rng(3)
    for k in 2, 3, 7:
        a, v = whole_numbers(rng, (39, k), dtype), whole_numbers(rng, (k,), dtype)
        seen = set()
        for got, kernels in each_kernel(lambda a=a, v=v: cw.linalg.matmul(a, v)):
            assert_equal(got, a @ v, str(kernels[0]))
            seen.update(kinds(kernels))
        assert "DOT" in seen


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rows_that_are_summed_together_keep_their_bits(isa, dtype):
    """Four rows share the sum across their lanes, unless they are the last few."""
    row, v = np.random.default_rng(0).standard_normal((2, 37)).astype(dtype)
    a = np.tile(row, (103, 1))
    assert "vectors along K" in str(cw.explain(cw.linalg.matmul, a, v))
    assert len(np.unique(cw.linalg.matmul(a, v))) == 1


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int8"])
def test_weights_are_applied_in_packing(isa, tiles, each_kernel, monkeypatch, dtype):
    monkeypatch.setattr(_schedule, "_nanoseconds", lambda both: len(both[1]))  # The fewest steps.
    rng, sizes = np.random.default_rng(7), {"n": 7, "i": 19, "j": 67, "k": 11}
    row_weights = "ji,j,jk->ki", "nji,nj,njk->nik"
    for subscripts in "ij,j,ij->i", "ij,ij,ij->j", "nij,nj,nkj->nik", *row_weights:
        shapes = ([sizes[x] for x in term] for term in subscripts.partition("->")[0].split(","))
        case, seen = Einsum(subscripts, [whole_numbers(rng, x, dtype) for x in shapes]), set()
        for got, kernels in each_kernel(lambda x=case: cw.einsum(x.subscripts, *x.operands)):
            assert_equal(got, case.expected(), f"{case} by {kernels[-1]}")
            seen.update(kinds(kernels))
        assert "weighted" in seen


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32"])
def test_narrow_integers_wrap_around(isa, tiles, each_kernel, dtype):
    rng, limits, seen = np.random.default_rng(4), np.iinfo(dtype), set()
    for subscripts, sizes in {**SHAPES, "kn->n": {"k": 70, "n": 131}}.items():
        shapes = ([sizes[x] for x in term] for term in subscripts.partition("->")[0].split(","))
        xs = [rng.integers(limits.min, limits.max, shape, dtype, True) for shape in shapes]
        for got, kernels in each_kernel(lambda s=subscripts, xs=xs: cw.einsum(s, *xs)):
            np.testing.assert_array_equal(got, np.einsum(subscripts, *xs), strict=True)
            seen.update(kernel.step.type for kernel in kernels)
    assert seen == {dtype.removeprefix("u")}


@pytest.mark.parametrize("zeros", [3, 30])  # With few, a sum ends early.
def test_any_byte_but_zero_is_true(isa, tiles, each_kernel, zeros):
    rng = np.random.default_rng(5)
    a, b = rng.choice(np.uint8([0] * zeros + [1, 2, 128]), (2, 67, 131))
    b[5, :-1] = b[66, :-1] = 0  # These sums stay open to their last term.
    for got, _ in each_kernel(lambda: cw.einsum("mk,nk->mn", a.view(bool), b.view(bool))):
        np.testing.assert_array_equal(got.view("uint8"), (a != 0) @ (b != 0).T)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_every_block_of_cells_that_stay_in_place(isa, monkeypatch, new_plans, dtype):
    monkeypatch.setattr(_schedule, "candidates", lambda *given: [next(_direct.candidates(*given))])
    rng = np.random.default_rng(6)
    for m, n, square in itertools.product([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [True, False]):
        k = n if square else 2 + n % 3
        a, b = (whole_numbers(rng, [35, *cell], dtype) for cell in [(m, k), (k, n)])
        a, b, c, out = (against_a_guard(x, True) for x in (a, b, b.mT, np.zeros_like(a @ b)))
        for right in b, c.mT:
            out[...] = 77
            assert_equal(cw.linalg.matmul(a, right, out=out), a @ b, f"{m}×{k}×{n}")
    assert "cell by cell" in str(cw.explain(cw.linalg.matmul, a, b))


def against_a_guard(x, at_end):
    """A copy that ends or starts at a page which nothing may touch."""
    size = -(-x.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + size * at_end)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    view = np.ndarray(x.shape, x.dtype, memory, size - x.nbytes if at_end else mmap.PAGESIZE)
    view[...] = x
    return view


@pytest.mark.parametrize("at_end", [True, False])
def test_nothing_outside_the_arrays_is_touched(isa, each_kernel, at_end):
    rng = np.random.default_rng(3)
    for (subscripts, sizes), dtype in zip(SHAPES.items(), itertools.cycle(["float32", "float64"])):
        terms = subscripts.replace("->", ",").split(",")
        arrays = [whole_numbers(rng, [sizes[x] for x in term], dtype) for term in terms]
        *guarded, out = (against_a_guard(x, at_end) for x in arrays)
        for got, _ in each_kernel(
            lambda s=subscripts, x=guarded, out=out: cw.einsum(s, *x, out=out)
        ):
            assert_equal(got, Einsum(subscripts, arrays[:2]).expected())
