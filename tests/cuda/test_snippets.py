"""cw.native on CUDA."""

import numpy as np
import pytest

import cellwise as cw
from tests.cuda.arrays import LAYOUTS, to_device, to_host
from tests.snippets import functions as f
from tests.snippets import linalg_calls
from tests.support.cells import assert_same_bits, definite, gaussian


@pytest.mark.parametrize("layout", ["dense", "corner"])
def test_matvec_has_the_bits_of_the_cpu(layout):
    a, v = gaussian((150, 3, 3), "float32"), gaussian((150, 3), "float32", 1)
    arrays = to_device(LAYOUTS[layout](a, 2)), to_device(LAYOUTS[layout](v, 1))
    assert cw.explain(f.matvec, *arrays).backend == "cuda"
    assert "__global__" in f.matvec.source(*arrays)
    assert_same_bits(to_host(f.matvec(*arrays)), f.matvec(a, v))


@pytest.mark.parametrize(("a_batch", "dtype"), [((), "float32"), ((2, 1), "complex128")])
def test_adjoints_of_broadcast_cells_are_summed(a_batch, dtype):
    a, v = gaussian((*a_batch, 2, 2), dtype), gaussian((2, 75, 2), dtype, 1)
    seed = gaussian(v.shape, dtype, 2)
    adj_a, adj_v = f.matvec.vjp(to_device(a), to_device(v))[1](to_device(seed))
    full_a, full_v = f.matvec_adjoints(a, v, seed)
    summed = full_a.sum(1, keepdims=True) if a_batch else full_a.sum((0, 1))
    atol = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(to_host(adj_a), summed, atol=atol, strict=True)
    np.testing.assert_allclose(to_host(adj_v), full_v, atol=atol, strict=True)


def test_a_snippet_in_warps_style_honours_strides():
    x = gaussian(300, "float32")
    out, pullback = f.square.vjp(to_device(LAYOUTS["every other"](x, 1)), dim=290)
    assert_same_bits(to_host(out), np.where(np.arange(300) < 290, x * x, 0))
    assert_same_bits(to_host(pullback(to_device(x))[0])[:290], (2 * x * x)[:290])
    assert to_host(f.square(to_device(x), dim=0)).tolist() == [0] * 300
    with pytest.raises(ValueError, match="x is misaligned"):
        f.square(to_device(LAYOUTS["misaligned"](x, 1)), dim=300)


def test_checked_mode_and_the_adjoint_of_a_whole_array():
    table, rows = to_device(np.ones((3, 2))), np.arange(200, dtype=np.int32) % 3
    _, pullback = f.look_up.vjp(table, to_device(rows), checked=True)
    assert to_host(pullback(to_device(np.ones(200)))[0]).tolist() == [[67, 134]] * 2 + [[66, 132]]
    rows[140] = 3
    with pytest.raises(IndexError, match=r"index 3 .* of table, which has size 3, at tid 140"):
        f.look_up(table, to_device(rows), checked=True)


def test_the_backward_pass_takes_no_more_slots():
    x, seed = gaussian(300), gaussian(300, seed=1)
    counter, slot = to_device(np.zeros(1, np.int32)), to_device(np.zeros(300, np.int32))
    out, pullback = f.take_slot.vjp(to_device(x), counter, slot, dim=300)
    (adj_x,) = pullback(to_device(seed))
    assert to_host(counter)[0] == 300
    assert_same_bits(to_host(out)[to_host(slot)], x * x)
    assert_same_bits(to_host(adj_x), 2 * x * seed[to_host(slot)])


def test_each_block_is_reversed_through_shared_memory():
    x = np.arange(128 * 9, dtype=np.int32)
    assert_same_bits(
        to_host(f.reverse_blocks(to_device(x), dim=x.size)), f.reverse_blocks(x, dim=x.size)
    )
    with pytest.raises(ValueError, match="a multiple of block_dim=128, not 130"):
        f.reverse_blocks(to_device(x), dim=130)


def test_a_mut_cell_that_an_input_overlaps():
    x = gaussian((70, 3))
    on_device = to_device(x)
    f.advance(on_device, on_device[0], to_device([0.5]))
    assert_same_bits(to_host(on_device), x + 0.5 * x[0])


def test_a_snippet_for_each_device_with_a_block_of_any_size():
    snippets = {"cpu": "y = -1;", "cuda": "y = x + threadIdx.x; atomicAdd(&n[0], 1);"}
    g = cw.native("x(), mut n[1]:int32 -> y()", snippets, block_dim=50)(f.named("g"))
    count = to_device(np.zeros(1, np.int32))
    assert to_host(g(to_device(np.zeros(120)), count)).tolist() == [i % 50 for i in range(120)]
    assert to_host(count)[0] == 120


def test_the_librarys_numerics():
    j, sigma = gaussian((40, 2, 3), "float32"), definite((40, 3, 3), "float32")
    for got, wanted in zip(f.splat(to_device(j), to_device(sigma)), f.splat(j, sigma), strict=True):
        np.testing.assert_allclose(to_host(got), wanted, atol=1e-5, strict=True)


def test_check_runs_on_the_device():
    wrong = cw.native("x() -> y()", "y = x * x;", "adj_x += x * adj_y;")(f.named("wrong"))
    with pytest.raises(AssertionError, match="adj_x disagrees"):
        wrong.check(to_device(gaussian(40)))


def test_a_compile_error_points_at_the_users_line():
    g = cw.native("x() -> y()", "y = x;\ny += oops;")(f.named("g"))
    with pytest.raises(RuntimeError, match=r"(?s)line 2 of the snippet of g .*oops.* undefined"):
        g(to_device(np.ones(3)))


def test_mut_arguments_may_interleave_but_not_overlap():
    memory = np.zeros((40, 2))
    a, b = to_device(memory[:, 0]), to_device(memory[:, 1])
    with pytest.raises(ValueError, match="a is mut, but it shares memory with b"):
        f.bump(a, a)
    f.bump(a, b)
    assert (to_host(a).tolist(), to_host(b).tolist()) == ([1] * 40, [10] * 40)


def test_failed_cells_are_reported_on_request_and_out_is_written():
    a, b, failed = f.with_singular_cells((2, 70))
    arrays, out = (to_device(a), to_device(b)), to_device(LAYOUTS["every other"](0 * b, 1))
    with pytest.raises(cw.LinAlgError, match=f"{failed.sum()} of 140 cells") as caught:
        f.solve_symmetric(*arrays, on_error="raise")
    assert_same_bits(to_host(caught.value.failed), failed)
    assert f.solve_symmetric(*arrays, out=out) is out
    assert_same_bits(to_host(out), f.solve_symmetric(a, b))
    clean = f.solve_symmetric(to_device(a[~failed]), to_device(b[~failed]), on_error="raise")
    assert_same_bits(to_host(clean), to_host(out)[~failed])


@pytest.mark.parametrize("group", linalg_calls.GROUPS)
def test_every_kernel_can_be_called(group):
    arrays = linalg_calls.inputs(3, "float32")
    results = linalg_calls.native(group)(*map(to_device, arrays))
    linalg_calls.check_group(group, arrays, [*map(to_host, results)])
