"""A driver or a GPU that cannot run the kernels: one warning, and another route to the result."""

import re
import warnings
from types import SimpleNamespace

import cupy
import numpy as np
import pytest
import torch
from cupy.cuda import nvrtc, runtime

import cellwise as cw
from cellwise._engine._call import job_for
from cellwise._engine._operation import operations
from cellwise.backends.cuda import _availability
from cellwise.frameworks import _cupy, _torch
from cellwise.frameworks._spec import Spec
from tests.cuda.arrays import to_device
from tests.cuda.devices import forget_devices
from tests.cuda.emulator.machine import MAJOR, MINOR
from tests.support import cells

A = cells.definite((5, 2, 2)).astype("float32")


@cw.fuse("a(2,2)")
def fused(a):
    return 2 * cw.linalg.inv(a)


@cw.native("x() -> y()", "y = x * x;")
def snippet(x):
    return x * x


# Each with its result, and the backend that takes over.
CALLS = [
    (cw.linalg.inv, np.linalg.inv(A), "library"),
    (lambda x: cw.einsum("nij,njk->nik", x, x), A @ A, "reference"),
    (fused, 2 * np.linalg.inv(A), "library"),
    (snippet, A * A, "reference"),
]


@pytest.fixture(autouse=True)
def gpu(machine, monkeypatch):
    """Its `index` is the device that torch's CPU tensors are said to be on."""
    machine.real_cubins = False
    place, specify = SimpleNamespace(index=1), _torch.TorchAdapter.specify
    monkeypatch.setattr(
        _torch.TorchAdapter,
        "specify",
        lambda self, x: specify(self, x)._replace(device_type="cuda", ordinals=(place.index,)),
    )
    forget_devices()
    yield place
    forget_devices()


def refuse(status):
    def count():
        raise runtime.CUDARuntimeError(status)

    return count


def pretend(monkeypatch, machine, capability=None, driver=None, compiler=None, count=None):
    if capability:
        monkeypatch.setitem(machine.attributes[1], MAJOR, capability[0])
        monkeypatch.setitem(machine.attributes[1], MINOR, capability[1])
    if driver is not None:
        monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)
    if compiler:
        monkeypatch.setattr(nvrtc, "getVersion", lambda: compiler)
    if count:
        monkeypatch.setattr(runtime, "getDeviceCount", count)


def on(*ordinals, **more):
    return [Spec((2, 2), "float32", None, "cuda", ordinals=ordinals, **more)]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"driver": 0}, "no NVIDIA driver"),
        ({"driver": 12080}, r"driver is for CUDA 12\.8, .* need CUDA 13; .*cellwise\[cuda12\]"),
        ({"driver": 11040}, r"driver is for CUDA 11\.4, .*update the driver$"),
        ({"count": refuse(100)}, r"no CUDA device \(cudaErrorNoDevice"),
        ({"count": lambda: 0}, "no CUDA device"),
        ({"capability": (7, 0)}, r"GPU 1, NVRTC 13\.0 cannot .* 7\.0; cellwise\[cuda12\]"),
        ({"capability": (5, 2)}, r"GPU 1 has compute capability 5\.2, and the kernels need 6\.0"),
        ({"capability": (13, 0), "compiler": (13, 1)}, r"GPU 1 only PTX, .* CUDA 13\.0 cannot"),
    ],
)
def test_every_kind_of_call_goes_on_after_one_warning(fault, reason, machine, monkeypatch):
    pretend(monkeypatch, machine, **fault)
    x = torch.from_numpy(A)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for function, expected, backend in CALLS:
            np.testing.assert_allclose(function(x), expected, rtol=1e-4)
            how = cw.explain(function, x)
            assert (how.backend, bool(re.search(reason, how.reason))) == (backend, True)
            with cw.backend("cuda"), pytest.raises(RuntimeError, match=f"cannot serve: .*{reason}"):
                function(x)
    (warning,) = caught
    assert warning.category is RuntimeWarning
    assert re.search(reason, str(warning.message))
    assert not machine.calls


@pytest.mark.parametrize(
    "case",
    [
        {"compiler": (13, 2)},  # A cubin runs under an older driver of its major version.
        {"capability": (13, 0)},  # PTX needs only a driver as new as NVRTC.
        {"capability": (13, 0), "compiler": (13, 1), "driver": 14000},
    ],
)
def test_what_is_no_obstacle(case, machine, monkeypatch):
    pretend(monkeypatch, machine, **case)
    assert _availability.why_missing(on(1)) is None


def test_a_new_gpu_keeps_its_kernels_beside_an_old_one(machine, monkeypatch):
    pretend(monkeypatch, machine, capability=(7, 0))
    new, old = to_device(A, 0), to_device(A, 1)
    assert [cw.explain(function, new).backend for function, *_ in CALLS] == ["cuda"] * 4
    with pytest.warns(RuntimeWarning, match="GPU 1"):
        assert [cw.explain(x[0], old).backend for x in CALLS] == [x[2] for x in CALLS]
    np.testing.assert_allclose(cw.linalg.inv(new).get(), np.linalg.inv(A), rtol=1e-4)
    assert [launch.device for launch in machine.launches()] == [0]


def test_a_device_that_is_not_known_may_be_the_old_one(machine, monkeypatch):
    pretend(monkeypatch, machine, capability=(7, 0))
    assert "GPU 1" in _availability.why_missing(on(traced=True))
    assert "GPU 1" in _availability.why_missing(on(0, 1, traced=True))
    assert _availability.why_missing(on(traced=True, intercepted=True)) is None


def test_shared_memory_is_that_of_the_calls_device_or_the_least(machine, monkeypatch):
    def kilobytes(specs):
        return _availability.shared_bytes(specs) / 1024

    assert [*map(kilobytes, [on(0), on(1), on(), on(0, traced=True)])] == [227, 64, 64, 64]
    for fault in {"capability": (7, 0)}, {"count": refuse(100)}:
        pretend(monkeypatch, machine, **fault)
        forget_devices()
        assert kilobytes(on()) == 227


def test_each_device_has_its_own_plan():
    plans = [job_for(operations()["inv"], [to_device(A, x)])[0].plan for x in (0, 1, 0)]
    assert [plan.problem.specs[0].ordinals for plan in plans] == [(0,), (1,), (0,)]
    assert plans[0] is plans[2]


def test_asking_makes_no_device_current(monkeypatch):
    specs = [_cupy.ADAPTER.specify(to_device(A, 1))]
    monkeypatch.setattr(cupy.cuda, "Device", None)
    monkeypatch.setattr(runtime, "setDevice", None)
    asked, ask = set(), runtime.deviceGetAttribute
    monkeypatch.setattr(runtime, "deviceGetAttribute", lambda k, x: asked.add(x) or ask(k, x))
    assert _availability.why_missing(specs) is None
    assert (_availability.shared_bytes(specs), asked) == (64 * 1024, {1})
