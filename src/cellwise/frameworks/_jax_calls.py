"""Calling a kernel from a program that XLA runs.

The call goes through the core's FFI handler, which finds the kernel by name. If XLA refuses the
handler, it goes through a callback. That is slower, and must stay out of ``custom_partitioning``:
JAX finds a callback by its number in the program and forgets those of a partitioned body, so
another callback would run in its place.
"""

import ctypes
import functools
import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from .._model._errors import warn
from .._model._shapes import Form
from .._model._typing import Array, Arrays
from .._runtime._extension import core, load_error
from . import _jax_internals as internals

_TARGET = "cellwise_kernel"

# Takes a context that has XLA's `stream`, a device's ordinal, and the addresses of the inputs and
# then of the results.
DeviceKernel = Callable[[Any, int, Sequence[int]], None]

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def forms_of(arrays: Arrays) -> list[Form]:
    return [Form(tuple(x.shape), x.dtype.name) for x in arrays]


def kernel_name(label: str, *identity: Any) -> str:
    """A program from JAX's disk cache may use it, so `identity` must determine the kernel."""
    return f"{label}:{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"


def call_on_host(name: str, kernel: Any, arrays: Arrays, outputs: Sequence[Form]) -> list[Array]:
    """`kernel` is what `Primitive.host_kernel` returns."""
    if has_handler("cpu"):
        dtypes = [np.dtype(form.dtype) for form in (*forms_of(arrays), *outputs)]
        core.add_xla_kernel(name, kernel, dtypes)
        return _through_handler(name, arrays, outputs)

    def callback(_: Any, results: Sequence[Any], *inputs: Any) -> None:
        read, written = [*map(np.asarray, inputs)], [*map(np.asarray, results)]
        if isinstance(kernel, core.Launch):
            kernel.run(read + written, False)
        else:
            kernel(read, written)

    return _through_callback(callback, arrays, outputs)


def call_on_device(
    name: str, kernel: DeviceKernel, arrays: Arrays, outputs: Sequence[Form]
) -> list[Array]:
    if has_handler("cuda"):
        core.add_xla_device_kernel(name, kernel)
        return _through_handler(name, arrays, outputs)

    def callback(context: Any, results: Sequence[Any], *inputs: Any) -> None:
        kernel(context, results[0].__dlpack_device__()[1], [*map(_address, (*inputs, *results))])

    return _through_callback(callback, arrays, outputs)


def _address(buffer: Any) -> int:
    # DLPack has every dtype, unlike __cuda_array_interface__. A tensor starts with its address.
    capsule = buffer.__dlpack__()
    return ctypes.c_size_t.from_address(_capsule_pointer(capsule, b"dltensor")).value


def _through_handler(name: str, arrays: Arrays, outputs: Sequence[Form]) -> list[Array]:
    call = internals.ffi_call(_TARGET, [jax.ShapeDtypeStruct(*form) for form in outputs])
    return list(call(*arrays, kernel=name))


def _through_callback(
    callback: Callable[..., None], arrays: Arrays, outputs: Sequence[Form]
) -> list[Array]:
    call = internals.buffer_callback(callback, [jax.ShapeDtypeStruct(*form) for form in outputs])
    return list(call(*arrays))


@functools.cache
def has_handler(platform: str) -> bool:
    """Whether XLA takes the handler on "cpu" or "cuda". If it refuses, this warns once."""
    if load_error is not None:
        return False
    # A new thread is outside the caller's trace, mesh and transfer guard.
    with ThreadPoolExecutor(1) as thread:
        refusal = thread.submit(_register_and_try, platform).exception()
    if refusal is not None:
        warn(
            f"jax {jax.__version__} does not take cellwise's FFI handler ({refusal}), so kernels "
            "run through a slower callback, and automatically sharded arrays are gathered. A newer "
            "cellwise may suit this JAX."
        )
    return refusal is None


def _register_and_try(platform: str) -> None:
    """Some of XLA's plugins keep a refusal to themselves until a program names the handler."""
    try:
        device, known_as = jax.local_devices(backend=platform)[0], platform
    except RuntimeError:  # A program may be lowered for a platform that this process lacks.
        device, known_as = jax.local_devices(backend="cpu")[0], "cpu"
    target = "CUDA" if known_as == "cuda" else known_as
    internals.register_ffi_target(_TARGET, core.xla_handler(), platform=target)
    program = jax.jit(lambda x: _through_handler("probe", [x], [Form((1,), "uint8")]))
    with jax.default_device(device):
        program.lower(jax.ShapeDtypeStruct((1,), "uint8")).compile()
