"""CuPy."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import array_api_compat.cupy
import cupy
import numpy as np

from .._model._memory import Region, repeats_elements
from .._model._typing import Array, Namespace, Shape
from ._adapter import Buffer, Key, Spec
from ._cuda import EagerDevice, Queue
from ._numpy import LikeNumPy


def invert_by_solving(xp: Namespace, a: Array) -> Array:
    """cuBLAS does not say what it leaves as a singular inverse, but a solve divides by the zero."""
    return xp.linalg.solve(a, xp.broadcast_to(xp.eye(a.shape[-1], dtype=a.dtype), a.shape))


def checked_cholesky(xp: Namespace, a: Array) -> Array:
    """CuPy drops cuSOLVER's status, so a factor is taken only if it gives back the diagonal."""
    factor = xp.linalg.cholesky(a)
    roots, wanted = (xp.real(xp.diagonal(x, 0, -2, -1)) for x in (factor, a))
    error = xp.abs(xp.sum(xp.abs(factor / xp.sqrt(wanted)[..., None]) ** 2, axis=-1) - 1)
    sound = xp.all((roots > 0) & (error <= 30 * a.shape[-1] * xp.finfo(a.dtype).eps), axis=-1)
    return xp.where(sound[..., None, None], factor, np.nan)


_ROUTINES = {"inv": invert_by_solving, "cholesky": checked_cholesky}


class CuPyAdapter(LikeNumPy):
    raises = False
    array_type = cupy.ndarray

    def is_array(self, x: Any) -> bool:
        return isinstance(x, cupy.ndarray)

    def as_array(self, x: Any) -> Array:
        return x if type(x) is cupy.ndarray else x.view(type=cupy.ndarray)

    def wrap(self, result: Array, model: Array) -> Array:
        # CuPy has no __array_wrap__.
        wrapped = result.view(type=type(model))
        wrapped.__array_finalize__(model)
        return wrapped

    def key(self, x: Array) -> Key:
        return x.shape, x.dtype, x.data.device_id

    def specify(self, x: Array) -> Spec:
        kind = "rocm" if cupy.cuda.runtime.is_hip else "cuda"
        device = x.data.device_id
        return Spec(x.shape, x.dtype.name, f"{kind}:{device}", kind, ordinals=(device,))

    def placed(self, x: Array) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = cupy.cuda.Device(x.data.device_id)
        return context

    def to_numpy(self, x: Array) -> Array:
        return x.get()

    def allocate(self, shape: Shape, dtype: str, like: Array) -> tuple[Any, Buffer]:
        with self.placed(like):
            try:
                return cupy.empty(shape, dtype), None
            except (ValueError, OverflowError) as error:
                raise MemoryError(f"cannot allocate a {dtype} result of shape {shape}") from error

    def region(self, x: Array) -> Region:
        # Not through DLPack, where CuPy has exported negative strides wrongly.
        return Region(x.data.ptr, x.shape, x.strides, x.itemsize)

    def why_read_only(self, out: Array) -> str | None:
        return repeats_elements(out.shape, out.strides)

    def write(self, out: Array) -> Buffer:
        return None

    def assign(self, out: Array, value: Array) -> None:
        with self.placed(out):
            cupy.copyto(out, value)

    def routine(self, name: str) -> Callable[..., Any] | None:
        if name in _ROUTINES:
            return lambda a: _ROUTINES[name](cupy, a)
        return super().routine(name)


class CuPyDevice(EagerDevice):
    def queue(self, x: Array) -> Queue:
        device = x.data.device_id
        return Queue(device, cupy.cuda.get_current_stream(device).ptr)


ADAPTER = CuPyAdapter(array_api_compat.cupy, "CuPy")
DEVICE = CuPyDevice(ADAPTER)
