"""What emulation cannot show: work that really is in flight, graphs, and very large batches."""

import cupy
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support import cells

A = cells.gaussian((1000, 3, 3), "float32")
A_SECOND_OR_SO = 2 * 10**9  # In clock cycles.

SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


def assert_inverts(x):
    cells.assert_solves(A, x, np.eye(3))


def test_cupy_waits_for_a_slow_producer_on_its_stream_and_the_host_does_not():
    source, x, out = cupy.asarray(A), cupy.zeros(A.shape, A.dtype), cupy.zeros(A.shape, A.dtype)
    cw.linalg.inv(x, out=out)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.RawKernel(SPIN, "spin")((1,), (1,), (np.int64(A_SECOND_OR_SO),))
        cupy.copyto(x, source)
        cw.linalg.inv(x, out=out)
        assert not stream.done
        assert_inverts(out.get())


def test_torch_waits_for_a_slow_producer_on_its_stream_and_the_host_does_not():
    source = torch.from_numpy(A).cuda()
    x, out = torch.zeros_like(source), torch.zeros_like(source)
    cw.linalg.inv(x, on_error="nan", out=out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(A_SECOND_OR_SO)
        x.copy_(source)
        cw.linalg.inv(x, on_error="nan", out=out)
        assert not stream.query()
        assert_inverts(out.cpu().numpy())


def test_jax_waits_for_a_slow_producer():
    @jax.jit
    def slowly(x, identity):
        power = jax.lax.fori_loop(0, 200, lambda _, m: m @ identity, identity)
        return x * power[0, 0]

    assert_inverts(np.asarray(cw.linalg.inv(slowly(A, jnp.eye(4096, dtype="float32")))))


def test_cupy_captures_a_call():
    x = cupy.zeros(A.shape, A.dtype)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cw.linalg.inv(x)
        stream.begin_capture()
        result = cw.linalg.inv(x)
        graph = stream.end_capture()
        x.set(A)
        graph.launch()
        assert_inverts(result.get())


def test_torch_captures_a_call():
    x, graph = torch.zeros(A.shape, device="cuda"), torch.cuda.CUDAGraph()
    cw.linalg.inv(x, on_error="nan")
    with torch.cuda.graph(graph):
        result = cw.linalg.inv(x, on_error="nan")
    x.copy_(torch.from_numpy(A))
    graph.replay()
    assert_inverts(result.cpu().numpy())


@pytest.mark.parametrize("n", [2, 16])
def test_more_than_2_to_the_31_elements(n):
    """It takes 9 GB."""
    x = cupy.empty((2**31 // n**2 + 5, n, n), "float16")
    x[...] = 2 * cupy.eye(n, dtype="float16")
    x[-1] *= 2
    result = cw.linalg.inv(x)
    del x
    np.testing.assert_array_equal(result[-1].get(), np.eye(n) / 4)
    assert (result[:-1] == cupy.eye(n, dtype="float16") / 2).all()
    del result
    cupy.get_default_memory_pool().free_all_blocks()


def test_each_device_takes_its_own_arrays():
    for device in range(cupy.cuda.runtime.getDeviceCount()):
        with cupy.cuda.Device(device):
            x = cupy.asarray(A)
        result = cw.linalg.inv(x, on_error="raise")
        assert result.device == x.device
        assert_inverts(result.get())
        assert_inverts(cw.linalg.inv(torch.from_numpy(A).to(device)).cpu().numpy())
