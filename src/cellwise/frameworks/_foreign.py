"""Reading an array of a library that has no adapter: one that offers DLPack or ``__array__``."""

from typing import Any

import numpy as np

from .._model._typing import Array
from ._cuda_context import on_device

# DLPack's codes for CUDA, ROCm and CUDA's managed memory. Pinned memory counts as the host's.
_GPU_DEVICES = (2, 10, 13)


def offers_array(x: Any) -> bool:
    # A class, such as np.float32 given as a dtype, has the methods of its instances.
    return not isinstance(x, type) and (hasattr(x, "__dlpack__") or hasattr(x, "__array__"))


def is_on_gpu(x: Any) -> bool:
    try:
        return x.__dlpack_device__()[0] in _GPU_DEVICES
    except Exception:  # It has no such method, or refuses DLPack as PyArrow does for nulls.
        return False


def read(subject: str, x: Any) -> Array:
    """A view through DLPack if that works, and else what ``__array__`` gives.

    The latter may be of a subclass, such as a masked array.
    """
    kind = type(x)
    # A wrapper may forward `__dlpack__` to what it holds, and yet stand for other values.
    if hasattr(kind, "__dlpack__") or not hasattr(kind, "__array__"):
        try:
            return _view(x)
        except Exception as error:  # Exporters and importers refuse with errors of any class.
            if not hasattr(x, "__array__"):
                raise TypeError(
                    f"{subject} is a {kind.__name__}, which cannot be read through DLPack: {error}"
                ) from error
    try:
        array = np.asanyarray(x).view()
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{subject} is a {kind.__name__}, which NumPy cannot read: {error}"
        ) from error
    array.flags.writeable = False  # It may be a copy, in which a write would be lost.
    return array


def _view(x: Any) -> Array:
    if not is_on_gpu(x):
        return np.from_dlpack(x)
    try:
        import cupy
    except ImportError as error:
        raise BufferError("it is on a GPU, where cellwise needs CuPy to read it") from error
    # CuPy orders its current stream after the exporter's work only on the current device.
    with on_device(x.__dlpack_device__()[1]):
        return cupy.from_dlpack(x)
