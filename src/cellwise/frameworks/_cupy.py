"""CuPy."""

import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import array_api_compat.cupy
import cupy
import numpy as np

from .._model._memory import Region, repeats_elements, too_large
from .._model._shapes import Form
from .._model._typing import Array, Namespace, Shape
from ._adapter import Buffer, Key
from ._cuda import EagerDevice
from ._cuda_context import on_device, read
from ._numpy import LikeNumPy
from ._spec import Spec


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
    address: Any = operator.attrgetter("data.ptr")
    layout: Any = operator.attrgetter("strides")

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
        return on_device(x.data.device_id)

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        with self.placed(like):
            if isinstance(value, np.ndarray):  # It waits, since any stream may read the copy.
                return cupy.asarray(value, dtype, blocking=True)
            return cupy.full((), np.array(value, dtype), dtype)  # A graph cannot capture a copy.

    def has_numbers(self, like: Array) -> bool:
        return True

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        with self.placed(like):
            return cupy.full((), value, dtype)

    def from_numpy(self, x: Any, like: Array) -> Array:
        with self.placed(like):
            return cupy.asarray(x)

    def to_numpy(self, x: Array) -> Array:
        with self.placed(x):
            return x.get()

    def allocate(self, shape: Shape, dtype: str, like: Array) -> tuple[Any, Buffer]:
        with self.placed(like):
            try:
                return cupy.empty(shape, dtype), None
            except (ValueError, OverflowError) as error:
                raise too_large(shape, dtype) from error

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
    def ordinal(self, x: Array) -> int:
        return int(x.data.device_id)

    def stream(self, device: int) -> int:
        stream: int = cupy.cuda.get_current_stream(device).ptr
        return stream

    def allocator(self, forms: Sequence[Form], like: Array) -> Callable[[], list[Array]]:
        device, current, empty = self.ordinal(like), cupy.cuda.runtime.getDevice, cupy.ndarray
        described = [(shape, np.dtype(dtype)) for shape, dtype in forms]

        def allocate() -> list[Array]:
            if current() != device:
                with on_device(device):
                    return allocate()
            made = []
            for shape, dtype in described:
                try:
                    made.append(empty(shape, dtype))
                except (ValueError, OverflowError) as error:
                    raise too_large(shape, dtype.name) from error
            return made

        return allocate

    def is_set(self, flag: Array) -> bool:
        """Reads the memory directly, since ``int`` would make several arrays on the way."""
        memory, device = flag.data, flag.data.device_id
        if cupy.cuda.runtime.getDevice() != device:
            with on_device(device):
                return self.is_set(flag)
        return any(read(self.stream(device), memory.ptr, flag.itemsize))


ADAPTER = CuPyAdapter(array_api_compat.cupy, "CuPy")
DEVICE = CuPyDevice(ADAPTER)
