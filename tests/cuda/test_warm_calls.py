"""What every public function asks of CUDA once it is warm. Few of these tests run a kernel."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise._model._settings import changed
from tests.cuda.arrays import to_device, to_host
from tests.cuda.emulator.libraries import disguise_torch
from tests.cuda.warm_calls import CALLS, check_replay, fused, inputs, parts, snippet

la = cw.linalg
LAUNCHES = {"multi_dot": 2, "matrix_power, 0": 2}  # The others take one.


@pytest.fixture
def counting(machine):
    machine.real_cubins = machine.runs_kernels = False
    machine.streams.refusals.clear()
    return machine


@pytest.fixture
def torch_on(monkeypatch):
    """Makes torch's tensors pass for those of a device."""
    monkeypatch.setenv("KINETO_LOG_LEVEL", "6")  # Or the profiler prints at each start and stop.

    def disguise(device):
        disguise_torch(monkeypatch)
        torch.cuda.current_stream().device_index = device

    forget_plans()
    yield disguise
    forget_plans()


def asked(machine, call):
    """The names of what the second of two calls asks for. A memory pool would hide `malloc`."""
    call()
    machine.calls.clear()
    call()
    return [x.name for x in machine.calls if x.name not in ("malloc", "skip")]


def in_new_thread(function):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def test_the_table_has_every_function_that_is_no_view():
    named = {name.partition(",")[0] for name in CALLS}
    assert set(la.__all__) - named == {"LinAlgError", "diagonal", "matrix_transpose"}


@pytest.mark.parametrize("name", CALLS)
def test_a_warm_call_is_one_launch_that_a_graph_captures(counting, name):
    function, letters = CALLS[name]
    arrays, count = [*map(to_device, inputs(letters, 3))], LAUNCHES.get(name, 1)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        assert asked(counting, lambda: function(*arrays)) == ["launch"] * count
        assert {x.stream for x in counting.launches()} == {stream.ptr}
        stream.begin_capture()
        function(*arrays)
        graph = stream.end_capture()
        counting.calls.clear()
        graph.launch()
    assert ([x.name for x in counting.calls], counting.streams.refusals) == (["skip"] * count, [])


@pytest.mark.parametrize("name", ["powmh", "snippet", "fused", "matrix_power, -3"])
def test_a_graph_replays_on_new_values(name):
    check_replay(name)


def test_a_call_that_must_raise_spoils_a_capture(counting):
    (a,) = map(to_device, inputs("a", 3))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="during a capture"):
            la.inv(a, on_error="raise")
        stream.end_capture()
    assert counting.streams.refusals == ["wait for a stream"]


@pytest.mark.parametrize("name", ["cond, nuc", "funsv", "lstsq", "powmh"])
def test_a_warm_call_on_the_largest_cells_is_one_launch(counting, name):
    function, letters = CALLS[name]
    arrays = [*map(to_device, inputs(letters, 32))]
    assert asked(counting, lambda: function(*arrays)) == ["launch"]


@pytest.mark.parametrize("columns", [35, 36, 37, 100])
def test_teams_take_any_number_of_right_hand_sides_in_one_launch(counting, columns):
    a, b = cupy.empty((2, 9, 9), "float32"), cupy.empty((2, 9, columns), "float32")
    assert asked(counting, lambda: la.solve(a, b)) == ["launch"]


def test_a_function_that_reads_a_device_array_uploads_its_constants_once(counting):
    shift, x = cupy.empty(3), cupy.empty((5, 3))
    shifted = cw.fuse("x(3)")(lambda x: x * np.arange(3.0) * 0.3 + shift)
    assert asked(counting, lambda: shifted(x)) == ["launch"]


@pytest.mark.parametrize("captures", [False, True])
def test_old_constants_are_freed_unless_a_graph_reads_them(counting, monkeypatch, captures):
    uploaded, upload, gain = [], cupy.asarray, [0.3]

    def noting(*given, **options):
        uploaded.append(weakref.ref(array := upload(*given, **options)))
        return array

    monkeypatch.setattr(cupy, "asarray", noting)
    amplified, x = cw.fuse("x()")(lambda x: x * gain[0]), cupy.empty(5)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        amplified(x)
        if captures:
            stream.begin_capture()
            amplified(x)
            stream.end_capture()
        gain[0] = 0.7
        amplified(x)
    gc.collect()
    assert (uploaded[0]() is not None) == captures


def test_torch_traces_a_function_whose_constants_are_already_on_the_device(counting, torch_on):
    torch_on(0)
    amplified, x = cw.fuse("x()")(lambda x: x * 0.3), torch.ones(5)
    amplified(x)
    assert "cellwise.step" in make_fx(lambda x: amplified(x), tracing_mode="fake")(x).code


@pytest.mark.parametrize(
    ("function", "numbers", "wrt"), [(snippet, (0.3, 1), "x"), (fused, (0.3,), "a")]
)
def test_a_pullback_neither_copies_nor_waits(counting, function, numbers, wrt):
    (a,) = map(to_device, inputs("a", 3))

    def step():
        result, pullback = function.vjp(a, *numbers, wrt=wrt)
        pullback(result)

    assert {"launch"} <= set(asked(counting, step)) <= {"launch", "memset"}


@pytest.mark.parametrize("name", ["inv", "pinv", "snippet", "fused", "cond, 1"])
def test_torch_takes_one_launch_and_no_kernel_of_its_own(counting, torch_on, name):
    torch_on(0)
    function, letters = CALLS[name]
    tensors = [*map(torch.from_numpy, inputs(letters, 3))]
    with changed(failures=()):
        assert asked(counting, lambda: function(*tensors)) == ["launch"]
        assert operators_of(lambda: function(*tensors)) == {"aten::empty_strided"}


def operators_of(call):
    """Unlike a dispatch mode, the profiler does not change the route of a call."""
    with torch.autograd.profiler.profile(use_kineto=False) as profile:
        call()
    return {event.name for event in profile.function_events if event.name.startswith("aten::")}


@pytest.mark.parametrize(
    ("name", "n"), [("det", 4), *((x, 3) for x in ["solve", "eigh", "pinv", "snippet", "fused"])]
)
def test_a_backward_pass_in_torch_neither_copies_nor_waits(counting, torch_on, name, n):
    torch_on(0)
    function, letters = CALLS[name]
    tensors = [torch.from_numpy(x).requires_grad_() for x in inputs(letters, n)]

    def step():
        with changed(failures=()):
            results = parts(function(*tensors))
        torch.autograd.grad(results, tensors, [*map(torch.ones_like, results)])

    assert {"launch"} <= set(asked(counting, step)) <= {"launch", "memset"}
    # On a GPU these read a value, or copy Python's data to it.
    assert not operators_of(step) & {
        "aten::_local_scalar_dense",
        "aten::nonzero",
        "aten::lift_fresh",
    }


ELSEWHERE = {
    "raising": lambda a: la.inv(a, on_error="raise"),
    "an overlapping out": lambda a: la.inv(a[1:], out=a[:-1]),
    "constants": CALLS["fused"][0],
    "array code": la.trace,
    "another library's array": lambda a: la.inv(Foreign(a)),
}


class Foreign:
    def __init__(self, x):
        self.x, self.__dlpack_device__ = x, x.__dlpack_device__

    def __dlpack__(self, **options):
        return self.x.__dlpack__(**options)


@pytest.mark.parametrize("name", ELSEWHERE)
def test_no_context_is_made_on_a_device_that_the_thread_never_chose(machine, name):
    machine.real_cubins = False
    a = to_device(*inputs("a", 3), 1)
    forget_plans()
    machine.contexts.made = {1}
    in_new_thread(lambda: ELSEWHERE[name](a))
    assert machine.contexts.made == {1}
    assert {x.device for x in machine.launches()} == {1}


def test_cupy_still_has_a_context_in_a_thread_whose_first_call_was_ours(counting):
    (a,) = map(to_device, inputs("a", 3))
    cupy.negative(a, out=a)

    def work():
        la.trace(a)
        return asked(counting, lambda: cupy.negative(a, out=a))

    assert in_new_thread(work) == ["launch"]


def test_cupys_own_way_of_switching_would_make_one(machine):
    machine.contexts.made = {1}

    def work():
        with cupy.cuda.Device(1):
            pass

    in_new_thread(work)
    assert machine.contexts.made == {0, 1}


@pytest.mark.parametrize("chosen", [None, 0, 1])
def test_torch_leaves_a_thread_with_the_device_that_it_had(machine, torch_on, chosen):
    machine.real_cubins = False
    torch_on(1)
    (a,) = inputs("a", 3)
    machine.contexts.made = {1}

    def work():
        if chosen is not None:
            cupy.cuda.runtime.setDevice(chosen)
        before = cupy.cuda.driver.ctxGetCurrent()
        result = la.inv(torch.from_numpy(a))
        assert cupy.cuda.driver.ctxGetCurrent() == before
        assert cupy.cuda.runtime.getDevice() == (chosen or 0)
        return result

    np.testing.assert_allclose(in_new_thread(work), la.inv(a), rtol=1e-4, atol=1e-5)
    assert machine.contexts.made == {1, chosen} - {None}
    assert {x.device for x in machine.launches()} == {1}


@pytest.mark.parametrize(
    "name", ["cond, 1", "matrix_norm, nuc", "matrix_power, -3", "cross, integers"]
)
def test_a_composition_in_one_kernel_agrees_with_its_steps(name):
    function, letters = CALLS[name]
    arrays = inputs(letters, 3)
    if letters == "a":
        arrays[0][1], arrays[0][2, 0, 0] = 0, np.nan
    with changed(failures=()):
        wanted = function(*arrays)
    got = to_host(function(*map(to_device, arrays)))
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_a_power_in_one_kernel_reports_its_singular_cells():
    (a,) = inputs("a", 3)
    a[3] = 0
    with pytest.raises(cw.LinAlgError, match=r"matrix_power: 1 of 5 cells is singular"):
        la.matrix_power(to_device(a), -3, on_error="raise")
