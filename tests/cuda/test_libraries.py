"""torch and JAX arrays on the CUDA backend.

The emulator's memory is the host's, so there their CPU arrays pass for CUDA ones. That runs all of
the adapters but the two questions that it answers itself: which device, and which stream.
"""

import os
import sys
from types import SimpleNamespace

import cupy
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise.backends.cuda import _launcher
from cellwise.frameworks import _cupy, _jax, _jax_cuda, _jax_primitive, _torch
from tests.cuda import fused_loops
from tests.cuda.arrays import to_device, to_host
from tests.cuda.devices import forget_devices
from tests.snippets import functions
from tests.support import cells
from tests.support.libraries import to_library, to_numpy

EMULATED = os.environ["CELLWISE_TEST_CUDA"] == "emulator"
A = cells.gaussian((40, 3, 3), "float32")


@pytest.fixture(autouse=True)
def _new_plans():
    """These tests patch what plans are made from. A run on a GPU lacks the root's fixtures."""
    forget_plans()
    yield
    forget_plans()


@pytest.fixture(autouse=True)
def stream(monkeypatch):
    """In emulation, the handle of the stream that both libraries are said to be on."""
    if not EMULATED:
        return None
    handle, specify, queue = 0xABC0, _torch.TorchAdapter.specify, _jax_cuda.JaxDevice.queue
    current = SimpleNamespace(device_index=1, cuda_stream=handle)
    context = SimpleNamespace(stream=handle)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    monkeypatch.setattr(
        _torch.TorchAdapter,
        "specify",
        lambda self, x: specify(self, x)._replace(device_type="cuda"),
    )
    monkeypatch.setattr(_jax, "device_type", lambda device: "cuda")
    monkeypatch.setattr(_jax_cuda.JaxDevice, "queue", lambda self, _, x: queue(self, context, x))
    return handle


def put(library, x):
    x = to_library(library, x)
    return x.cuda() if library == "torch" and not EMULATED else x


def get(x):
    return to_numpy(x.cpu() if isinstance(x, torch.Tensor) else x)


@pytest.mark.parametrize("library", ["torch", "jax"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_results_are_those_of_cupy(library, dtype):
    x = put(library, A.astype(dtype))
    with cw.backend("cuda"):
        result = cw.linalg.inv(x, on_error="nan")
    assert (type(result), result.device) == (type(x), x.device)
    cells.assert_same_bits(get(result), to_host(cw.linalg.inv(to_device(A.astype(dtype)))))


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_several_results_and_empty_ones(library):
    with cw.backend("cuda"):
        sign, logarithm = cw.linalg.slogdet(put(library, A))
        assert cw.linalg.inv(put(library, A[:0])).shape == (0, 3, 3)
    np.testing.assert_allclose(get(sign) * np.exp(get(logarithm)), np.linalg.det(A), rtol=1e-3)


@pytest.mark.parametrize(("library", "on_error"), [("torch", None), ("jax", "raise")])
def test_failures_are_reported_in_the_arrays_own_library(library, on_error):
    x = put(library, np.where(np.arange(40)[:, None, None] == 33, 0, A))
    with cw.backend("cuda"), pytest.raises(cw.LinAlgError, match=r"index \(33,\)") as caught:
        cw.linalg.inv(x, on_error=on_error)
    assert (type(caught.value.failed), caught.value.failed.device) == (type(x), x.device)


@pytest.mark.parametrize(("library", "device"), [("torch", 1), ("jax", 0)])
def test_the_stream_is_the_librarys_and_not_cupys(library, device, stream, machine):
    with cupy.cuda.Stream():
        get(cw.linalg.inv(put(library, A), on_error="nan"))
    calls = [(c.name, c.device, c.stream) for c in machine.calls if c.name != "load module"]
    assert calls == [("launch", device, stream)]


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_contraction_with_an_intermediate_and_an_epilogue(library, monkeypatch):
    a = cells.gaussian((12, 12), "float32")
    x = put(library, a)
    with cw.backend("cuda"):
        result = cw.einsum("ij,jk,lk->il", x, x, x, epilogue=lambda c, d: 2 * c + d, aux=[x])
    assert (type(result), result.device) == (type(x), x.device)
    np.testing.assert_allclose(get(result), 2 * a @ a @ a.T + a, atol=1e-3)


def test_torch_views_are_read_as_what_they_stand_for():
    z = put("torch", np.array([[1 + 2j, 1j], [0, 3j]]))
    with cw.backend("cuda"):
        np.testing.assert_allclose(get(cw.linalg.det(z.conj())), -6 - 3j)
        np.testing.assert_allclose(get(cw.linalg.inv(z.conj().imag)), [[-0.5, 1 / 6], [0, -1 / 3]])


def test_torch_learns_that_out_was_written():
    x, out = put("torch", A), put("torch", A)
    version = out._version
    with cw.backend("cuda"):
        assert cw.linalg.inv(x, out=out) is out
    assert out._version > version
    cells.assert_solves(A, get(out), np.eye(3))


def test_a_gradient_is_never_dropped():
    x = put("torch", np.eye(3, dtype="float32")).requires_grad_()
    cw.linalg.det(x).backward()
    np.testing.assert_allclose(get(x.grad), np.eye(3))


def test_jit_vmap_and_grad_reach_the_kernels_on_xlas_stream(monkeypatch):
    lower = _jax_primitive._on_platform
    monkeypatch.setattr(
        _jax_primitive, "_on_platform", lambda node, _, *xs: lower(node, "cuda", *xs)
    )
    function = jax.jit(jax.vmap(jax.grad(lambda cell: cw.linalg.inv(cell)[0, 1])))
    x, inverse = put("jax", A), np.linalg.inv(A)
    assert function.lower(x).as_text().count("custom_call @cellwise_kernel") == 2
    expected = -inverse[:, 0, :, None] * inverse[:, None, :, 1]
    np.testing.assert_allclose(get(function(x)), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("mode", [None] if EMULATED else [None, "reduce-overhead"])
def test_torch_compile_runs_a_kernel_and_a_fused_function(mode):
    """Inductor would take the emulator's tensors for the CPU's, and compile C++ for a minute."""
    fused = cw.fuse("a(3,3)")(lambda a: (1.5 * a * a).sum((-2, -1)))
    backend = {"backend": "aot_eager"} if EMULATED else {"mode": mode}
    step = torch.compile(lambda a: fused(cw.linalg.inv(a)).sum(), fullgraph=True, **backend)
    for shift in 5, 6, 7:
        a = A.astype("float64") + shift * np.eye(3)
        x, inverse = put("torch", a).requires_grad_(), np.linalg.inv(a)
        step(x).backward()
        np.testing.assert_allclose(get(x.grad), -3 * inverse.mT @ inverse @ inverse.mT, atol=1e-12)


def test_autograd_reaches_the_kernels():
    x, inverse = put("torch", A).requires_grad_(), np.linalg.inv(A)
    assert cw.explain(cw.linalg.inv, x).backend == "cuda"
    cw.linalg.inv(x)[:, 0, 1].sum().backward()
    expected = -inverse[:, 0, :, None] * inverse[:, None, :, 1]
    np.testing.assert_allclose(get(x.grad), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("library", "cause"), [("torch", "CuPy is not installed"), ("jax", "NVRTC 12.1 is older")]
)
def test_without_cupy_the_library_takes_over_after_one_warning(
    library, cause, monkeypatch, request
):
    forget_devices()
    request.addfinalizer(forget_devices)
    monkeypatch.setattr(cupy.cuda.nvrtc, "getVersion", lambda: (12, 1))
    if "CuPy" in cause:
        monkeypatch.setitem(sys.modules, "cupy", None)
    x = put(library, A)
    with pytest.warns(RuntimeWarning, match=cause + r".*cellwise\[cuda13\]"):
        cells.assert_solves(A, get(cw.linalg.inv(x)), np.eye(3))
    assert cw.explain(cw.linalg.det, x).backend == "library"  # A second warning would be an error.


def test_a_cholesky_factor_that_cupy_left_unfinished_is_refused(monkeypatch):
    a = cells.definite((3, 5, 5))
    factor = np.linalg.cholesky(a)
    factor[1, 3:, 3:] = np.tril(a[1, 3:, 3:])
    factor[2, 4, 4] *= -1
    monkeypatch.setattr(np.linalg, "cholesky", lambda a: factor)
    result = _cupy.checked_cholesky(np, a)
    np.testing.assert_array_equal(result[0], factor[0])
    assert np.isnan(result[1:]).all()


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_native_function_and_its_summed_adjoint(library):
    saxpy = cw.native(*functions.saxpy._recipe[:3])(functions.named("saxpy"))  # With no old plans.
    x, y = put(library, A), put(library, A[0])
    with cw.backend("cuda"):
        result, pullback = saxpy.vjp(x, y)
    np.testing.assert_array_equal(get(result), 2 * A + A[0], strict=True)
    np.testing.assert_allclose(get(pullback(x)[1]), A.sum(0), atol=1e-5, strict=True)


@pytest.mark.parametrize("inputs", ["traced", "constant"])
def test_checked_mode_under_jit(inputs, monkeypatch):
    lower = _jax_primitive._on_platform
    monkeypatch.setattr(
        _jax_primitive, "_on_platform", lambda node, _, *xs: lower(node, "cuda", *xs)
    )
    take = cw.native("x[n], i():int32 -> y()", "y = x(i);")(functions.named("take"))
    x = put("jax", np.array([2, 4, 8], "float32"))

    def run(*indices):
        i = put("jax", np.array(indices, "int32"))
        if inputs == "traced":
            return get(jax.jit(lambda x, i: take(x, i, checked=True))(x, i))
        return get(jax.jit(lambda: take(x, i, checked=True))())

    assert run(2, 0).tolist() == [8, 2]
    with pytest.raises(RuntimeError, match="index 3 is out of range for axis 0 of x"):
        run(2, 3)
    with pytest.raises(IndexError, match="index 3 is out of range for axis 0 of x"):
        take(x, put("jax", np.array([3], "int32")), checked=True)


def stretch(a, factor):
    xp = cw.array_namespace(a)
    inverse = xp.linalg.inv(a + 9 * xp.eye(3, dtype=a.dtype))
    return inverse * xp.exp(factor)[..., None, None], xp.argmax(a[..., 0], axis=-1)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_fused_function_with_shared_work(library):
    fused, factor = cw.fuse("a(3,3), factor()")(stretch), np.array(0.5, "float32")
    with cw.backend("cuda"):
        results = fused(put(library, A), put(library, factor), on_error="raise")
    for got, wanted in zip(results, stretch(A, factor), strict=True):
        np.testing.assert_allclose(get(got), wanted, atol=1e-6)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_scan_and_its_gradients(library):
    def results(*arrays):
        (last, ys), pullback = fused_loops.recurrence.vjp(*arrays)
        return last, ys, *pullback((last, ys))

    arrays = fused_loops.sequences((40,), 9, "float32")
    with cw.backend("cuda"):
        found = results(*(put(library, x) for x in arrays))
    for got, wanted in zip(found, results(*arrays), strict=True):
        np.testing.assert_allclose(get(got), wanted, 0, 1e-5 * np.abs(wanted).max(), strict=True)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_the_librarys_own_gradient_of_a_scan_is_a_kernel(library, monkeypatch):
    lower, launch, texts = _jax_primitive._on_platform, _launcher.Module.launch, []
    monkeypatch.setattr(
        _jax_primitive, "_on_platform", lambda node, _, *xs: lower(node, "cuda", *xs)
    )
    monkeypatch.setattr(
        _launcher.Module, "launch", lambda self, *x: texts.append(self.text) or launch(self, *x)
    )
    arrays = fused_loops.sequences((40,), 9, "float32")
    start, xs, a = (put(library, x) for x in arrays)

    def loss(a):
        return fused_loops.recurrence(start, xs, a)[1].sum()

    if library == "torch":
        (got,) = torch.autograd.grad(loss(a.requires_grad_()), a)
    else:
        got = jax.jit(jax.grad(loss))(a)
    cotangents = np.zeros_like(arrays[0]), np.ones_like(arrays[1])
    (wanted,) = fused_loops.recurrence.vjp(*arrays, wrt=("a",))[1](cotangents)
    np.testing.assert_allclose(get(got), wanted, 0, 1e-5 * np.abs(wanted).max(), strict=True)
    assert any("cuda::sum(" in text for text in texts)


def test_a_fused_function_under_jit_and_vmap(monkeypatch):
    lower = _jax_primitive._on_platform
    monkeypatch.setattr(
        _jax_primitive, "_on_platform", lambda node, _, *xs: lower(node, "cuda", *xs)
    )
    fused, factor = cw.fuse("a(3,3), factor()")(stretch), np.array(0.5, "float32")
    function, arrays = jax.jit(jax.vmap(fused, (0, None))), (put("jax", A), put("jax", factor))
    assert function.lower(*arrays).as_text().count("custom_call @cellwise_kernel") == 1
    np.testing.assert_allclose(get(function(*arrays)[0]), stretch(A, factor)[0], atol=1e-6)
