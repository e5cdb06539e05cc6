"""A JAX tracer has no device. Whatever tracing guesses, the platform of the lowering decides."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

import cellwise as cw
from cellwise.backends.cuda import _availability
from cellwise.frameworks import _jax, _jax_cuda, _jax_primitive
from tests.cuda.devices import forget_devices
from tests.snippets.functions import named
from tests.support import cells

A = cells.definite((4, 2, 2)).astype("float32")
X = np.array([0.5, 1, 2], "float32")


@pytest.fixture(autouse=True)
def _a_gpu_by_default(machine, monkeypatch):
    """Tracing sees a GPU, but programs are lowered for the CPU, as if their inputs were there."""
    machine.real_cubins = False
    monkeypatch.setattr(_jax, "device_type", lambda device: "cuda")
    forget_devices()
    yield
    forget_devices()
    jax.clear_caches()


def slope(function):
    return jax.jit(jax.grad(lambda x: function(x).sum()))(X)


def test_the_cpu_can_be_chosen(machine):
    with cw.backend("cpu"):
        found = jax.jit(cw.linalg.inv)(A)
    cells.assert_same_bits(np.asarray(found), cw.linalg.inv(A))
    assert not machine.calls


def test_a_program_for_the_cpu_does_not_warn_of_cuda(monkeypatch):
    monkeypatch.setattr(_availability, "_why_not_installed", lambda: "CuPy is not installed")
    fused = cw.fuse("a(2,2)")(lambda a: cw.linalg.inv(a) + 1)
    np.testing.assert_allclose(jax.jit(fused)(A), np.linalg.inv(A) + 1, rtol=1e-5)


def test_a_snippet_for_the_cpu_alone():
    square = cw.native("x() -> y()", {"cpu": "y = x * x;"}, {"cpu": "adj_x += 2 * x * adj_y;"})
    np.testing.assert_array_equal(slope(square(named("square"))), 2 * X)


@pytest.mark.parametrize(("replays", "runs"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_results_that_only_one_device_keeps_are_not_taken_for_adjoints(
    replays, runs, machine, monkeypatch
):
    lower, queue = _jax_primitive._on_platform, _jax_cuda.JaxDevice.queue
    monkeypatch.setattr(_jax_primitive, "_on_platform", lambda x, _, *xs: lower(x, runs, *xs))
    context = SimpleNamespace(stream=0)
    monkeypatch.setattr(_jax_cuda.JaxDevice, "queue", lambda self, _, x: queue(self, context, x))
    cube = cw.native(
        "x() -> y()", "y = x * x * x;", "adj_x += 3 * y / x * adj_y;", replay_snippet={replays: ";"}
    )
    np.testing.assert_array_equal(slope(cube(named("cube"))), 3 * X * X)
    assert bool(machine.launches()) == (runs == "cuda")
