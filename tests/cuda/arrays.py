"""Moving arrays to and from a device with their layout intact, by plain copies of bytes."""

import ctypes

import cupy
import numpy as np

from cellwise._memory import Region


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


def to_host(x):
    """Return the values of a CuPy array at any strides."""
    if x.size == 0:
        return np.empty(x.shape, x.dtype)
    low, high = Region(0, x.shape, x.strides, x.itemsize).bounds()
    with x.device:
        raw = cupy.ndarray(high - low, np.uint8, x.data + low).get()
    return np.ndarray(x.shape, x.dtype, raw, -low, x.strides).copy()


def _stored_in_order(x, order):
    return x.transpose(order).copy().transpose(np.argsort(order))


def _transposed(x, rank):
    split = x.ndim - rank
    return _stored_in_order(x, [*range(split), *reversed(range(split, x.ndim))])


def _cell_axes_first(x, rank):
    return _stored_in_order(x, np.roll(range(x.ndim), rank))


def _sliced(x, rank):
    """Gaps along every axis, which also keep the batch axes from merging."""
    view = np.zeros([2 * n + 1 for n in x.shape], x.dtype)[(slice(1, None, 2),) * x.ndim]
    view[...] = x
    return view


def _reversed(x, rank):
    return np.flip(np.flip(x).copy())


def _misaligned(x, rank):
    records = np.zeros(x.shape, [("padding", np.uint8), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


# Each takes a NumPy array and the rank of its cells, and returns the same values.
LAYOUTS = {
    "dense": lambda x, rank: x.copy(),
    "transposed": _transposed,
    "cell axes first": _cell_axes_first,
    "sliced": _sliced,
    "reversed": _reversed,
    "misaligned": _misaligned,
}
