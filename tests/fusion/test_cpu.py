"""The stages, blocks and frame of a fused function on the CPU."""

import re

import numpy as np
import pytest

import cellwise as cw
from benchmarks.fusion_functions import JOBS, generated
from benchmarks.inputs import gaussian
from cellwise.fusion._cpu import _stages

L = cw.linalg


def both_ways(monkeypatch, signature, function, *arrays):
    """Return what the compiled stages give, which must be what the interpreter does."""
    compiled = cw.fuse(signature)(function)
    got = compiled(*arrays, on_error="nan")
    assert " 0 of them compiled" not in cw.explain(compiled, *arrays).details
    with monkeypatch.context() as patch:
        patch.setenv("CELLWISE_COMPILE", "0")
        interpreted = cw.fuse(signature)(function)
        assert " 0 of them compiled" in cw.explain(interpreted, *arrays).details
        np.testing.assert_equal(interpreted(*arrays, on_error="nan"), got)
    return got


@pytest.mark.parametrize("name", JOBS)
def test_real_functions(monkeypatch, name):
    job = JOBS[name]
    inputs = job.inputs(301)
    job.check(job.function(*inputs), both_ways(monkeypatch, job.signature, job.function, *inputs))


def awkward(shape, dtype):
    """Ordinary cells, and far apart among them those on which a shortcut must give up."""
    a = gaussian((700, *shape), dtype, 0)
    scale = np.finfo(dtype).max ** 0.7
    a[3], a[150], a[270], a[400], a[530] = 0, np.nan, a[270] * scale, a[400] / scale, np.inf
    a[699, ..., 0] = 0
    return a


@pytest.mark.parametrize(("n", "dtype"), [(2, "float32"), (3, "float64"), (4, "complex64")])
def test_inlined_kernels_give_the_bits_of_linalg(isa, monkeypatch, n, dtype):
    def each(a, b, h):
        x = L.inv(a, on_error="nan"), L.det(a), L.solve(a, b, on_error="nan"), L.matrix_norm(a)
        return *x, L.cholesky(h, on_error="nan"), *L.eigh(h[..., :2, :2])

    a, b = awkward((n, n), dtype), np.roll(awkward((n, 2), dtype), 70, axis=0)
    h = np.roll(a, 35, axis=0) + 9 * np.eye(n, dtype=dtype)
    got = both_ways(monkeypatch, "a(n,n), b(n,k), h(n,n)", each, a, b, h)
    np.testing.assert_equal(got, each(a, b, h))


@pytest.mark.parametrize("n", [3, 12, 70])
def test_a_shared_matrix_serves_every_block(monkeypatch, n):
    def twice(a, b, c):
        return L.solve_vector(a, L.solve_vector(c, b * 2) + 1)

    a, c = gaussian((2, n, n), "float64", 0)
    b = gaussian((1000, n), "float64", 1)
    got = both_ways(monkeypatch, "a(n,n), b(n), c(n,n)", twice, a, b, c)
    np.testing.assert_equal(got, twice(a, b, c))


def test_blocks_take_numbers_from_anywhere(monkeypatch):
    def function(x, w):
        uneven = x[..., np.random.default_rng(0).permutation(60)]
        joined = np.concat([np.exp(uneven), x[..., :5] * 2, np.ones_like(x[..., :5])], axis=-1)
        half = np.stack([joined, np.broadcast_to(w, joined.shape)], axis=-1)
        return half.mT @ half, (joined > 1).astype("int32") * 3, joined[..., ::3]

    x, w = gaussian((77, 60), "float32", 0), gaussian((70,), "float64", 1)
    got = both_ways(monkeypatch, "x(60), w(70)", function, x, w)
    for ours, theirs in zip(got, function(x, w), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


def test_a_block_too_long_for_the_stack(monkeypatch):
    def scatter(points):
        centred = points - points.mean(axis=-2, keepdims=True)
        return centred.mT @ centred / 7

    points = gaussian((19, 5000, 3), "float64", 0)
    np.testing.assert_allclose(both_ways(monkeypatch, "p(n,3)", scatter, points), scatter(points))


def test_a_long_program_is_compiled_in_part(monkeypatch):
    monkeypatch.setattr(_stages, "_MOST_COMPILED", 1000)
    job = generated(3000)
    inputs = job.inputs(100)
    job.check(job.function(*inputs), both_ways(monkeypatch, job.signature, job.function, *inputs))
    told = cw.explain(cw.fuse(job.signature)(job.function), *inputs).details
    assert "3000 for each cell, 1000 of them compiled" in told


def test_work_on_shared_operands_is_not_done_for_each_cell():
    fused = cw.fuse("x(), a(9,9)")(lambda x, a: x * np.sum(np.exp(L.inv(a) @ a.mT)))
    assert "instructions: 1 for each cell" in cw.explain(fused, np.ones(5), np.eye(9)).details


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16", "bool"])
def test_each_lane_indexes_a_long_axis_by_itself(isa, dtype):
    def picked(table, own, i):
        mixed = np.concat([own, np.broadcast_to(table[:9, 0], (*own.shape[:-1], 9))], axis=-1)
        return (
            table[i],
            np.take_along_axis(mixed, i % 29, axis=-1),
            table[np.argmax(table[:, 0] != 0)],
        )

    rng = np.random.default_rng(0)
    table, own = (
        rng.integers(0, 3, shape) * rng.normal(0, 99, shape) for shape in [(3000, 2), (333, 20)]
    )
    arrays = table.astype(dtype), own.astype(dtype), rng.integers(-3000, 3000, (333, 5))
    fused = cw.fuse("table[m,2], own(20), i(5) -> a(5,2), b(5), c(2)")(picked)
    count = re.search(r"instructions: (\d+)", cw.explain(fused, *arrays).details)
    assert int(count[1]) < 200
    nested = cw.fuse("table[m,2], own(20), i(5)")(lambda *given: tuple(fused(*given)))
    assert all(map(np.array_equal, nested(*arrays), fused(*arrays)))
    for ours, theirs in zip(fused(*arrays), picked(*arrays), strict=True):
        np.testing.assert_array_equal(ours, np.broadcast_to(theirs, ours.shape), strict=True)
