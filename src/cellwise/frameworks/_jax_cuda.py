"""JAX on CUDA. Only XLA knows when a buffer is ready, so kernels are launched from inside it."""

import ctypes
from collections.abc import Sequence
from typing import Any

import jax
from jax.experimental.buffer_callback import buffer_callback

from .._memory import Region, dense_region
from .._problem import Form
from .._typing import Array
from ._cuda import Bound, Device, Enqueue, Queue

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _region(buffer: Any) -> Region:
    # DLPack has every dtype, unlike __cuda_array_interface__. A tensor starts with its address.
    capsule = buffer.__dlpack__()
    address = ctypes.c_size_t.from_address(_capsule_pointer(capsule, b"dltensor")).value
    return dense_region(tuple(buffer.shape), buffer.dtype.name, address)


class JaxDevice(Device):
    def queue(self, context: Any, buffer: Any) -> Queue:
        return Queue(buffer.__dlpack_device__()[1], context.stream)

    def bind(self, enqueue: Enqueue, outputs: Sequence[Form]) -> Bound:
        """The result can be traced. Under ``vmap``, all inputs need the same batch rank."""

        def callback(context: Any, results: Sequence[Any], *inputs: Any) -> None:
            enqueue(self.queue(context, results[0]), [*map(_region, (*inputs, *results))])

        forms = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in outputs]
        compiled = jax.jit(buffer_callback(callback, forms, vmap_method="expand_dims"))

        def run(arrays: Sequence[Array], out: Array | None) -> list[Array]:
            return list(compiled(*arrays))

        return run


DEVICE = JaxDevice()
