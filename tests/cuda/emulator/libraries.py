"""Stand-ins that let code written for a GPU's CuPy, torch and JAX run on the emulator unchanged.

The emulator's memory is the host's, so the CPU arrays of torch and JAX can pass for CUDA ones. Each
function takes pytest's `monkeypatch`, which refuses a name that the real library lacks.
"""

import contextlib
import inspect
from types import SimpleNamespace

import cupy
import numpy as np

LINALG = ["inv", "solve", "slogdet", "cholesky", "eigh", "eigvalsh", "svd", "qr"]
LINALG += ["det", "eig", "pinv"]


def stand_in_for_compiled_routines(monkeypatch):
    """What CuPy takes from cuBLAS, cuSOLVER and Thrust has no source for the emulator to run."""
    import array_api_compat.cupy.linalg

    of_compat = ["inv", "solve", "eigvalsh", "eigh", "det"]
    routines = [(cupy.linalg, name) for name in LINALG]
    routines += [(array_api_compat.cupy.linalg, name) for name in of_compat]
    for module, name in routines:
        monkeypatch.setattr(module, name, _by_lapack(name))
    for owner, name in (cupy, "matmul"), (cupy.linalg, "matmul"), (cupy.ndarray, "__matmul__"):
        monkeypatch.setattr(owner, name, _by_numpy("matmul"))
    for name in "sort", "argsort":
        monkeypatch.setattr(cupy, name, _by_numpy(name))


def _by_numpy(name):
    def routine(*arrays, **options):
        return cupy.asarray(getattr(np, name)(*(x.get() for x in arrays), **options))

    return routine


def _by_lapack(name):
    """JAX's routine, since like CuPy's it does not raise for a failed cell."""
    signature = inspect.signature(getattr(cupy.linalg, name))

    def routine(*arrays, **options):
        import jax

        signature.bind(*arrays, **options)
        with jax.enable_x64(True):
            results = getattr(jax.numpy.linalg, name)(*(x.get() for x in arrays), **options)
        results = tuple(results) if isinstance(results, tuple) else results
        return jax.tree.map(lambda x: cupy.asarray(np.array(x)), results)

    return routine


class _TorchStream:
    """A stream of the emulator that CuPy does not take for its current one."""

    device_index = 0

    def __init__(self, stream=None):
        self.of_cupy = stream or cupy.cuda.Stream(non_blocking=True)
        self.cuda_stream = self.of_cupy.ptr
        self.synchronize = self.of_cupy.synchronize

    def query(self):
        return self.of_cupy.done


class _TorchGraph:
    def replay(self):
        self.of_cupy.launch(cupy.cuda.Stream.null)


def disguise_torch(monkeypatch):
    import torch

    from cellwise.frameworks._torch import TorchAdapter

    streams, specify = [_TorchStream(cupy.cuda.Stream.null)], TorchAdapter.specify

    @contextlib.contextmanager
    def on_stream(stream):
        streams.append(stream)
        try:
            yield
        finally:
            streams.pop()

    @contextlib.contextmanager
    def capturing(graph):
        with on_stream(stream := _TorchStream()):
            stream.of_cupy.begin_capture()
            yield
            graph.of_cupy = stream.of_cupy.end_capture()

    stand_ins = {
        "current_stream": lambda device=None: streams[-1],
        "Stream": _TorchStream,
        "stream": on_stream,
        "CUDAGraph": _TorchGraph,
        "graph": capturing,
        "synchronize": cupy.cuda.runtime.deviceSynchronize,
        "_sleep": lambda cycles: None,  # A lazy stream is slow enough.
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(torch.Tensor, "cuda", lambda self, device=None: self.clone())
    monkeypatch.setattr(
        TorchAdapter, "specify", lambda self, x: specify(self, x)._replace(device_type="cuda")
    )


def disguise_jax(monkeypatch):
    import jax

    from cellwise.frameworks import _jax, _jax_cuda

    hosts, queue = jax.devices("cpu"), _jax_cuda.JaxDevice.queue
    context = SimpleNamespace(stream=0)
    monkeypatch.setattr(jax, "devices", lambda backend=None: hosts)
    monkeypatch.setattr(_jax, "device_type", lambda device: "cuda")
    monkeypatch.setattr(_jax_cuda.JaxDevice, "queue", lambda self, _, x: queue(self, context, x))
