"""Working on a CUDA device that may not be the thread's current one.

CuPy's ``with Device(...)`` ends with ``cudaSetDevice`` of what ``cudaGetDevice`` gave. That is 0
for a thread that has chosen no device, and since CUDA 12 setting a device makes its context, which
takes hundreds of megabytes of a GPU that may be someone else's. So this switches the driver's
context instead. The runtime follows that, and no other device gets a context.
"""

import functools
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any


@functools.cache
def driver() -> Any:
    """CuPy's binding, which is imported only when a device is used."""
    return import_module("cupy.cuda").driver


@functools.cache
def runtime() -> Any:
    return import_module("cupy.cuda").runtime


@functools.cache
def context_of(device: int) -> int:
    """The device's primary context, which CuPy, torch and XLA share."""

    def made_current() -> int:
        runtime().setDevice(device)
        return int(driver().ctxGetCurrent())

    if driver().ctxGetCurrent() and runtime().getDevice() == device:
        return made_current()
    # CuPy has no other way to it, and the runtime may remember a thread's choice of device.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(made_current).result()


@contextmanager
def on_device(device: int) -> Iterator[None]:
    if runtime().is_hip:  # ROCm has no contexts to switch.
        with import_module("cupy.cuda").Device(device):
            yield
        return
    before = driver().ctxGetCurrent()
    if not before and runtime().getDevice() == device:
        # The thread keeps it. CuPy binds a context only once in each thread, and if it thought that
        # it had done so here, its later launches would find none.
        before = context_of(device)
    driver().ctxSetCurrent(context_of(device))
    try:
        yield
    finally:
        driver().ctxSetCurrent(before)


def is_capturing(device: int, stream: int) -> bool:
    """Whether a stream's work goes into a graph, as that of the default stream cannot."""
    if not stream:
        return False
    if driver().ctxGetCurrent() == context_of(device):
        return bool(runtime().streamIsCapturing(stream))
    with on_device(device):
        return bool(runtime().streamIsCapturing(stream))


def read(stream: int, address: int, size: int) -> bytes:
    """Wait for a stream of the current device, and return `size` bytes of its memory."""
    api, host = runtime(), array("B", bytes(size))
    api.memcpyAsync(host.buffer_info()[0], address, size, api.memcpyDeviceToHost, stream)
    api.streamSynchronize(stream)
    return host.tobytes()
