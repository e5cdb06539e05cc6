"""What the launcher asks of CUDA, seen from the stand-in driver under real CuPy."""

import ctypes
import mmap
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise._model._memory import Region
from cellwise.backends.cuda import _launcher, _threads
from cellwise.backends.cuda._batch import Operand
from tests.cuda.arrays import run, to_device, to_host
from tests.cuda.cases import Case
from tests.support import cells

A = cells.gaussian((300, 3, 3), "float32")
MAP_NORESERVE = 0x4000


def assert_inverts(x, a=A):
    cells.assert_solves(a, to_host(x), np.eye(a.shape[-1]))


@pytest.fixture
def tiny_grid(machine):
    """Let device 0 have two groups at most."""
    limits = machine.attributes[0]
    before = dict(limits)
    limits[cupy.cuda.runtime.cudaDevAttrMaxGridDimX] = 2
    _launcher.limits.cache_clear()
    forget_plans()
    yield
    limits.update(before)
    _launcher.limits.cache_clear()
    forget_plans()


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        Case("inv", "float32", 3, batch=(777,)),
        *(Case(name, "float32", 9, 1, batch=(37,)) for name in ["inv", "slogdet", "cho_solve"]),
    ],
    ids=str,
)
def test_a_clamped_grid_still_covers_the_batch(case, backwards, machine, tiny_grid):
    machine.backwards = backwards
    case.check()
    assert [call.details["grid"] for call in machine.launches()] == [(2, 1, 1)]


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 9, 9), (4, 0, 0)])
@pytest.mark.parametrize("on_error", ["nan", "raise"])
def test_an_empty_result_launches_nothing(machine, shape, on_error):
    assert cw.linalg.inv(cupy.empty(shape), on_error=on_error).shape == shape
    b = cupy.empty((*shape[:-1], 0))
    assert cw.linalg.solve(cupy.empty(shape), b, on_error=on_error).shape == b.shape
    assert machine.launches() == []


def test_work_goes_to_the_device_of_the_array(machine):
    for device in [1, 0, 1]:
        with cupy.cuda.Device(1 - device):
            x = to_device(A, device)
            machine.calls.clear()
            result = cw.linalg.inv(x, on_error="raise")
            assert cupy.cuda.Device().id == 1 - device
        assert {call.device for call in machine.calls} == {result.device.id} == {device}
        assert_inverts(result)


def test_errors_and_overlapping_out_work_on_another_device(machine):
    x = to_device(np.zeros_like(A), 1)
    machine.calls.clear()
    with pytest.raises(cw.LinAlgError, match="300 of 300"):
        cw.linalg.inv(x, on_error="raise")
    cw.linalg.inv(x[1:], out=x[:-1])
    assert {call.device for call in machine.calls} == {1}


def test_mixed_devices_are_refused(machine):
    with pytest.raises(ValueError, match="cuda:0 and x2 on cuda:1"):
        cw.linalg.solve(to_device(A, 0), to_device(A, 1))
    with pytest.raises(ValueError, match="out must be on device cuda:0, not cuda:1"):
        cw.linalg.inv(to_device(A, 0), out=to_device(A, 1))


def test_work_goes_to_the_current_stream_of_that_device(machine):
    x = to_device(A, 1)
    with cupy.cuda.Device(1), cupy.cuda.Stream() as right, cupy.cuda.Device(0), cupy.cuda.Stream():
        machine.calls.clear()
        cw.linalg.inv(x, on_error="raise")
    assert {call.stream for call in machine.calls} - {None} == {right.ptr}


def test_a_warm_call_only_launches(machine):
    """Which is what a graph needs in order to capture it."""
    x = to_device(A)
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        cw.linalg.inv(x)
        machine.calls.clear()
        cw.linalg.inv(x[:123])
        assert [call.name for call in machine.calls] == ["launch"]


def test_raising_reads_four_bytes_and_waits_for_one_stream(machine):
    x = to_device(A)
    with cupy.cuda.Stream():
        cw.linalg.inv(x, on_error="raise")
        machine.calls.clear()
        cw.linalg.inv(x, on_error="raise")
    calls = [(c.name, c.details.get("size")) for c in machine.calls if c.name != "malloc"]
    assert calls == [("memset", 4), ("launch", None), ("memcpy", 4), ("stream synchronise", None)]


def test_threads_can_call_at_once(machine):
    x = to_device(A[:40].astype("float16"))
    with ThreadPoolExecutor(4) as pool:
        results = [to_host(result) for result in pool.map(cw.linalg.inv, [x] * 8)]
    assert sum(call.name == "load module" for call in machine.calls) <= 1
    for result in results:
        cells.assert_same_bits(result, to_host(cw.linalg.inv(x)))


@pytest.mark.parametrize("n", [3, 9])
def test_offsets_have_64_bits(machine, n):
    """Three cells that lie 4 GB apart, in memory that is otherwise never touched."""
    a, strides = cells.gaussian((3, n, n), "float32"), (2**32 + 4, 4 * n, 4)
    memory = mmap.mmap(-1, 2**33 + 4096, flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
    host = np.ndarray(a.shape, a.dtype, memory, strides=strides)
    host[...] = a
    owner = cupy.cuda.UnownedMemory(host.ctypes.data, len(memory), host, device_id=0)
    x = cupy.ndarray(a.shape, a.dtype, cupy.cuda.MemoryPointer(owner, 0), strides)
    cw.linalg.inv(x, out=x)
    cells.assert_solves(a, host, np.eye(n))


def test_cell_numbers_have_64_bits(machine):
    """A batch of 3 · 2³² cells, of which the kernel is given only the last run to do."""
    source = """
        #include "cuda/threads.hpp"
        using namespace cw::cuda;
        using E = Element<long long, long long>;
        extern "C" __global__ void kernel(const Batch<2, 1, 2, 2> batch) {
          for_each_run(batch.count, 1 << 30, [&](cw::Index first) {
            if (first + (1 << 30) < batch.count) return;
            const auto body = [](cw::Index i, long long* x, long long* y) { y[0] = i, y[1] = *x; };
            run_cells<1024>(batch, batch.count - 32, body, Direct<0, kInput, E>(),
                            Staged<1, kOutput, E, 2, 1, 0>());
          });
        }"""
    count, x, y = 3 << 32, to_device([7, 8, 9]), cupy.empty((32, 2), "int64")
    pointers = [x.data.ptr, y.data.ptr - 16 * (count - 32)]
    layout = [count, 3, 1 << 32, 8, 0, 16 << 32, 16, 0, 0, 8, 0]
    run(_launcher.module(source, 1024).launch, 5, 32, [*pointers, 0, *layout])
    assert to_host(y).tolist() == [[i, 9] for i in range(count - 32, count)]
    assert _launcher.group_count(count, 128) == 2**25


def test_a_generated_kernel_gets_its_words_and_indices(machine):
    x, y = to_device(np.arange(40, dtype="uint8")), cupy.empty(40, "float64")
    regions = [Region(a.data.ptr, a.shape, a.strides, a.itemsize) for a in (x, y)]
    operands = (
        Operand.of(regions[0], 0, "uint8", "float64", is_output=False),
        Operand.of(regions[1], 0, "float64", "float64", is_output=True),
    )
    body = "*x1 = *x0 * __longlong_as_double(batch.extra[0]) + batch.extra[1] - index;"
    words = [ctypes.c_int64.from_buffer(ctypes.c_double(1.5)).value, -(2**40)]
    run(_threads.launch_for("", body, operands, 2).enqueue, [x.data.ptr, y.data.ptr], words)
    np.testing.assert_array_equal(to_host(y), np.arange(40) / 2 - 2**40)


def test_shared_memory_is_opted_in_to_as_far_as_the_device_allows(machine):
    source = """struct Arguments { char* out; };
        extern "C" __global__ void kernel(Arguments a) {
          extern __shared__ char memory[];
          *a.out = memory[99999] = 5;
        }"""
    kernel, out = _launcher.module(source, 100_000), cupy.empty(1, "int8")
    run(kernel.launch, 1, 1, [out.data.ptr])
    assert to_host(out) == 5
    with pytest.raises(ValueError, match="100000 bytes of shared memory, but device 1 has 65536"):
        run(kernel.launch, 1, 1, [out.data.ptr], device=1)
    with pytest.raises(ValueError, match="at most 4096 bytes of arguments"):
        run(kernel.launch, 1, 1, [0] * 513)
