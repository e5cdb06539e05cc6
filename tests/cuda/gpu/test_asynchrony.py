"""Work that really is in flight, graphs, and very large batches."""

import os

import cupy
import numpy as np
import pytest

import cellwise as cw
from benchmarks.devices import LIBRARIES
from tests.cuda import warm_calls
from tests.support import cells

A = cells.gaussian((1000, 3, 3), "float32")
A_SECOND_OR_SO = 2 * 10**9  # In clock cycles.
# The side of a product that keeps a device busy, and a count of elements that an int cannot hold.
SIDE, MANY = (4, 2**10) if os.environ.get("CELLWISE_TEST_REHEARSAL") else (4096, 2**31)

SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


@pytest.fixture
def torch():
    return LIBRARIES["torch"]().xp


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


def test_torch_waits_for_a_slow_producer_on_its_stream_and_the_host_does_not(torch):
    source = torch.from_numpy(A).cuda()
    x, out = torch.zeros_like(source), torch.zeros_like(source)
    cw.linalg.inv(x, on_error="nan", out=out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(A_SECOND_OR_SO)
        x.copy_(source)
        cw.linalg.inv(x, on_error="nan", out=out)
        assert not stream.query()
        stream.synchronize()
        assert_inverts(out.cpu().numpy())


def test_jax_waits_for_a_slow_producer():
    import jax

    @jax.jit
    def slowly(x, identity):
        power = jax.lax.fori_loop(0, 200, lambda _, m: m @ identity, identity)
        return x * power[0, 0]

    arrays = map(LIBRARIES["jax"]().put, [A, np.eye(SIDE, dtype="float32")])
    assert_inverts(np.asarray(cw.linalg.inv(slowly(*arrays))))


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


@pytest.mark.parametrize("name", warm_calls.CALLS)
def test_a_graph_replays_any_function_on_new_values(name):
    warm_calls.check_replay(name)


def test_torch_captures_a_call(torch):
    x, graph = torch.zeros(A.shape).cuda(), torch.cuda.CUDAGraph()
    cw.linalg.inv(x, on_error="nan")
    with torch.cuda.graph(graph):
        result = cw.linalg.inv(x, on_error="nan")
    x.copy_(torch.from_numpy(A))
    graph.replay()
    assert_inverts(result.cpu().numpy())


@pytest.mark.parametrize("n", [2, 16])
def test_more_than_2_to_the_31_elements(n):
    """It takes 9 GB on the device, and 5 on the host."""
    eye = np.eye(n, dtype="float16")
    bits = cupy.asarray((2 * eye).view("uint16"))  # The emulator cannot give CuPy 16-bit floats.
    x = cupy.tile(bits, (MANY // n**2 + 5, 1, 1)).view("float16")
    x[-1].set(4 * eye)
    result = cw.linalg.inv(x).get()
    del x
    cupy.get_default_memory_pool().free_all_blocks()
    np.testing.assert_array_equal(result[[0, -1]], [eye / 2, eye / 4])
    words = result.reshape(len(result), -1).view("uint64")
    assert (words[:-1] == words[0]).all()


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_each_device_takes_its_own_arrays(library):
    xp, _, get, *_ = LIBRARIES[library]()
    for device in range(cupy.cuda.runtime.getDeviceCount()):
        with cupy.cuda.Device(device):
            x = xp.asarray(A) if library == "cupy" else xp.from_numpy(A).cuda(device)
        result = cw.linalg.inv(x, on_error="raise")
        assert result.device == x.device
        assert_inverts(get(result))
