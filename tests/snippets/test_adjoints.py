"""vjp, replay, and differentiating the reference."""

import tracemalloc

import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.snippets.functions import (
    look_up,
    matvec,
    matvec_adjoints,
    named,
    saxpy,
    square,
    take_slot,
)
from tests.support.cells import gaussian
from tests.support.libraries import LIBRARIES, to_library, to_numpy


def summed_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    ("a_batch", "v_batch"),
    [((50,), (50,)), ((), (30_001,)), ((37, 1), (3,)), ((20_000,), (3, 1)), ((1,), (0,)), ((), ())],
)
def test_adjoints_of_broadcast_cells_are_summed(a_batch, v_batch, dtype, threads):
    threads(3)
    a, v = gaussian((*a_batch, 3, 3), dtype), gaussian((*v_batch, 3), dtype, 1)
    y, pullback = matvec.vjp(a, v)
    adj_y = gaussian(y.shape, dtype, 2)
    for got, x, full in zip(pullback(adj_y), (a, v), matvec_adjoints(a, v, adj_y), strict=True):
        np.testing.assert_allclose(got, summed_to(full, x.shape), atol=1e-10, strict=True)


def test_a_long_float32_sum_keeps_its_digits():
    x = np.ones(3_000_000, np.float32)
    adj_x, adj_y = saxpy.vjp(x, np.float32(1))[1](x * np.float32(0.1))
    assert adj_y == np.float32(float(np.float32(0.1)) * x.size)
    assert adj_x.dtype == adj_y.dtype == np.float32


def test_each_adjoint_has_the_dtype_of_its_input():
    x, y = np.ones(4, np.float16), np.ones(4, np.complex64)
    adj_x, adj_y = saxpy.vjp(x, y)[1](np.full(4, 1 + 2j, np.complex64))
    np.testing.assert_array_equal(adj_x, np.full(4, 2, np.float16), strict=True)
    np.testing.assert_array_equal(adj_y, np.full(4, 1 + 2j, np.complex64), strict=True)


def test_pinned_floats_have_adjoints_and_integers_none():
    f = cw.native(
        "x(), w(2):float64, k():int32 -> y(), n():int32",
        "y = x * w[k]; n = k;",
        "adj_x += adj_y * w[k]; adj_w[k] += adj_y * x;",
    )(named("f"))
    x, k = np.arange(40, dtype="float32"), np.arange(40, dtype="int32") % 2
    adj_x, adj_w = f.vjp(x, np.array([3.0, 5.0]), k)[1](np.ones_like(x))
    assert (adj_x.tolist(), adj_w.tolist()) == ([3, 5] * 20, [380, 400])


@pytest.mark.parametrize("library", LIBRARIES)
def test_warp_style_adjoint_in_any_library(library):
    x, seed = gaussian(500), gaussian(500, seed=1)
    _, pullback = square.vjp(to_library(library, x), dim=500)
    for _ in range(2):
        (adj_x,) = pullback(to_library(library, seed))
        assert type(adj_x) is type(to_library(library, x))
        np.testing.assert_array_equal(to_numpy(adj_x), 2 * x * seed)


@pytest.mark.parametrize("rows", [3, 70_000])
def test_adjoints_of_whole_arrays_are_summed_with_no_race(rows, threads):
    threads(4)
    chosen = np.random.default_rng(0).integers(0, 3, 300_000, np.int32)
    (adj_table,) = look_up.vjp(np.ones((rows, 2)), chosen)[1](np.ones(chosen.size))
    assert adj_table.tolist() == np.outer(np.bincount(chosen, minlength=rows), [1, 2]).tolist()


@pytest.mark.parametrize(
    ("adjoint", "is_own"),
    [
        ("adj_x[tid] += 2 * adj_y * x[tid];", True),
        ("adj_x( tid ) += adj_y; // adj_x[0]", True),
        ("adj_x[tid] += adj_y; adj_x[0] += adj_y;", False),
        ("adj_x[tid / 2] += adj_y;", False),
        ("int tid = 0; adj_x[tid] += adj_y;", False),
        ("for (auto k = 0, tid = 0; tid < 2; ++tid) adj_x[tid] += adj_y;", False),
        ("[&](const int& tid) { adj_x[tid] += adj_y; }(0);", False),
    ],
)
def test_only_an_adjoint_indexed_by_tid_goes_without_atomics(adjoint, is_own):
    source = cw.native("x[m] -> y()", "y = x[tid];", adjoint)(named("f")).source([1.0], dim=1)
    assert f"Adjoint<double, 1, {str(is_own).lower()}>" in source


def test_the_backward_pass_takes_no_more_slots(threads):
    threads(4)
    x, seed = gaussian(100_000), gaussian(100_000, seed=1)
    counter, slot = np.zeros(1, np.int32), np.zeros(x.size, np.int32)
    out, pullback = take_slot.vjp(x, counter, slot, dim=x.size)
    assert np.sort(slot).tolist() == list(range(x.size))
    np.testing.assert_array_equal(out[slot], x * x)
    (adj_x,) = pullback(seed)
    assert counter[0] == x.size
    np.testing.assert_array_equal(adj_x, 2 * x * seed[slot])


@pytest.mark.parametrize(
    ("replay", "runs", "gradient"), [(None, 11, 9), ("", 0, 9), ("y = 1; runs += 5;", 5, 1)]
)
def test_replay_runs_in_place_of_the_snippet(replay, runs, gradient):
    # Each pass has its own `runs`, so the adjoint sees what ran before it in the backward pass.
    f = cw.native(
        "x(), z() -> y()",
        "y += x * x; runs += 11;",
        "adj_x += y * adj_y; adj_z += runs;",
        replay,
        header="static int runs = 0;",
    )(named("f"))
    y, pullback = f.vjp(3.0, 0.0)
    assert (y, *pullback(1.0)) == (9, gradient, runs)


def test_a_replay_cannot_spoil_the_results():
    f = cw.native(
        "x[m], mut calls[1]:int32 -> out[m]",
        "out[tid] = x[tid];",
        "adj_x[tid] += out[tid] * adj_out[tid];",
        "out[tid] += 10; atomic_add(calls, 0, 1);",
    )(named("f"))
    calls = torch.zeros(1, dtype=torch.int32)
    out, pullback = f.vjp(torch.tensor([1.0, 2.0]), calls, dim=2)
    assert pullback(torch.ones(2))[0].tolist() == [11, 12]
    assert (out.tolist(), calls.item()) == ([1, 2], 2)


def test_a_mut_argument_needs_a_replay():
    with pytest.raises(ValueError, match="replay_snippet"):
        cw.native("x(), mut n[1]:int32 -> y()", "y = x;", "adj_x += adj_y;")(named("f"))


@cw.native("x() -> y()", "y = x * x * x;")
def cube(x):
    return x * x * x


@pytest.mark.parametrize("library", ["torch", "jax"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_without_an_adjoint_the_library_differentiates_the_reference(library, dtype):
    x, seed = gaussian(5, dtype), gaussian(5, dtype, 1)
    (adj_x,) = cube.vjp(to_library(library, x))[1](to_library(library, seed))
    np.testing.assert_allclose(to_numpy(adj_x), np.conj(3 * x * x) * seed)


def test_a_gradient_is_never_a_silent_zero():
    whole = cw.native("x[m] -> y[m]", "y[tid] = x[tid];")(lambda x: x)
    with pytest.raises(RuntimeError, match=r"no adj_snippet.*whole result cannot be fused"):
        whole.vjp(np.ones(3), dim=3)
    bare = cw.native("x() -> y()", "y = x * x * x;")(named("bare"))
    for ones in np.ones(3), torch.ones(3):
        with pytest.raises(RuntimeError, match="no reference"):
            bare.vjp(ones)
    with pytest.raises(RuntimeError, match="no reference"):
        bare(torch.ones(3, requires_grad=True)).sum().backward()
    with pytest.raises(RuntimeError, match="no reference"):
        jax.grad(bare)(1.0)


def test_frameworks_differentiate_through_a_call():
    x = torch.tensor([2.0], requires_grad=True)
    cube(x).backward()
    assert x.grad.item() == jax.jit(jax.grad(cube))(2.0) == 12


@pytest.mark.parametrize(
    ("seeds", "error", "message"),
    [
        ((), TypeError, r"each floating result \(ret\), but got 0"),
        ((np.ones(2),), ValueError, r"must have shape \(3,\), not \(2,\)"),
        ((np.ones(3, complex),), TypeError, "must be float64, not complex128"),
        ((torch.ones(3),), TypeError, "mix libraries"),
    ],
)
def test_bad_adjoints_are_refused(seeds, error, message):
    with pytest.raises(error, match=message):
        saxpy.vjp(np.ones(3), np.ones(3))[1](*seeds)


@pytest.mark.parametrize("library", ["numpy", "torch", "strict"])
def test_a_pullback_survives_writes_to_inputs_and_results(library):
    f = cw.native("x() -> y()", "y = x * x;", "adj_x += 2 * x * y * adj_y;", "")(named("f"))
    x, ones = to_library(library, [1.0, 2.0, 3.0]), to_library(library, np.ones(3))
    y, pullback = f.vjp(x)
    x[...] = y
    y[...] = 0.0
    assert to_numpy(pullback(ones)[0]).tolist() == [2, 16, 54]


def test_a_pullback_keeps_one_copy_of_a_broadcast_input():
    a, v = np.eye(3), np.ones((100_000, 3))
    matvec(a, v)
    tracemalloc.start()
    y, pullback = matvec.vjp(np.broadcast_to(a, (100_000, 3, 3)), v)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 3 * v.nbytes
    a[...] = 0
    assert (pullback(y)[1] == 1).all()
