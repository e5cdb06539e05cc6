"""What CUDA kernels need from an array library: memory, and a place in its order of work."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NamedTuple

from .._model._dtypes import ITEM_BYTES
from .._model._memory import Region, dense_strides
from .._model._shapes import Form
from .._model._typing import Array, Arrays, Shape
from ._adapter import Adapter

# Each library's module, which has a `DEVICE`.
_MODULES = {"CuPy": "._cupy", "torch": "._torch_cuda", "JAX": "._jax_cuda"}


class Queue(NamedTuple):
    """Where work goes: a device's ordinal, and the raw handle of one of its streams."""

    device: int
    stream: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.stream


# Launches kernels, given the inputs and then the outputs. It must not wait for the device.
Enqueue = Callable[[Queue, Sequence[Region]], None]

# Takes the inputs, and any arrays to use as the first outputs. Returns all the outputs.
Bound = Callable[[Arrays, Arrays], list[Array]]


class Device(ABC):
    def strides(self, x: Array, dtype: str) -> Shape:
        """In bytes. A library that is not eager has only dense arrays, which may not exist yet."""
        return dense_strides(x.shape, ITEM_BYTES[dtype])

    @abstractmethod
    def bind(self, enqueue: Enqueue, outputs: Sequence[Form]) -> Bound:
        """Make a function on the library's arrays, which has the library allocate the outputs."""


class EagerDevice(Device):
    """For a library whose work goes straight to a current stream."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def strides(self, x: Array, dtype: str) -> Shape:
        return self._adapter.region(x).strides

    @abstractmethod
    def queue(self, x: Array) -> Queue:
        """The device of `x`, and the library's current stream on that device."""

    def bind(self, enqueue: Enqueue, outputs: Sequence[Form]) -> Bound:
        adapter = self._adapter

        def run(arrays: Arrays, outs: Arrays) -> list[Array]:
            results = list(outs)
            for out in outs:
                adapter.write(out)
            for shape, dtype in outputs[len(results) :]:
                results.append(adapter.allocate(shape, dtype, arrays[0])[0])
            enqueue(self.queue(arrays[0]), [adapter.region(x) for x in (*arrays, *results)])
            return results

        return run


def device_for(adapter: Adapter) -> Device | None:
    """Return the CUDA side of a library, or None if cellwise knows of none."""
    module = _MODULES.get(adapter.library)
    return import_module(module, __package__).DEVICE if module else None
