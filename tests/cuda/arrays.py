"""Moving arrays to and from a device with their layout intact, by plain copies of bytes."""

import ctypes

import cupy
import numpy as np

from cellwise._model._memory import Region
from cellwise.backends.cuda._commands import Replayer
from tests.support import layouts

# CuPy has neither of the two that are left out.
LAYOUTS = {k: v for k, v in layouts.LAYOUTS.items() if k not in ("byte-swapped", "read-only")}


def to_device(x, device=0):
    """Return a CuPy array with the values, the strides and the misalignment of a NumPy array."""
    x = np.asarray(x)
    low, high = Region(x.ctypes.data, x.shape, x.strides, x.itemsize).bounds()
    padding = low % x.itemsize
    raw = np.frombuffer(bytes(padding) + ctypes.string_at(low, high - low), np.uint8)
    with cupy.cuda.Device(device):
        if x.size == 0:
            return cupy.empty(x.shape, x.dtype)
        first = cupy.asarray(raw).data + (padding + x.ctypes.data - low)
        return cupy.ndarray(x.shape, x.dtype, first, x.strides)


def run(launch, *arguments, device=0):
    """Do at once what ``launch(commands, *arguments)`` lists, on the default stream."""
    Replayer(lambda commands, _: launch(commands, *arguments), []).enqueue(device, 0, [])


def to_host(x):
    """Return the values of a CuPy array at any strides."""
    if x.size == 0:
        return np.empty(x.shape, x.dtype)
    low, high = Region(0, x.shape, x.strides, x.itemsize).bounds()
    with x.device:
        raw = cupy.ndarray(high - low, np.uint8, x.data + low).get()
    return np.ndarray(x.shape, x.dtype, raw, -low, x.strides).copy()


def region_of(x):
    return Region(x.data.ptr, x.shape, x.strides, x.itemsize)


def launch_on(launch, arrays, extras=()):
    """Run a `Launch` on these CuPy arrays."""
    run(launch.enqueue, [x.data.ptr for x in arrays], extras)
