"""Working on a CUDA device that may not be the thread's current one.

CuPy's ``with Device(...)`` ends with ``cudaSetDevice`` of what ``cudaGetDevice`` gave. That is 0
for a thread that has chosen no device, and since CUDA 12 setting a device makes its context, which
takes hundreds of megabytes of a GPU that may be someone else's. So this switches the driver's
context instead. The runtime follows that, and a thread that had none is left with none.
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
    driver().ctxSetCurrent(context_of(device))
    try:
        yield
    finally:
        driver().ctxSetCurrent(before)


def read(stream: int, address: int, size: int) -> bytes:
    """Wait for a stream of the current device, and return `size` bytes of its memory."""
    api, host = runtime(), array("B", bytes(size))
    api.memcpyAsync(host.buffer_info()[0], address, size, api.memcpyDeviceToHost, stream)
    api.streamSynchronize(stream)
    return host.tobytes()
