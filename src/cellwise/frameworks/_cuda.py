"""What CUDA kernels need from an array library: memory, and a place in its order of work."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from importlib import import_module
from typing import NamedTuple

from .._model._dtypes import ITEM_BYTES
from .._model._memory import dense_strides
from .._model._number import Number
from .._model._shapes import Form
from .._model._typing import Array, Arrays, Shape
from ._adapter import Adapter

# Each library's module, which has a `DEVICE`.
_MODULES = {"CuPy": "._cupy", "torch": "._torch_cuda", "JAX": "._jax_cuda"}


class Queue(NamedTuple):
    """Where work goes: a device's ordinal, and the raw handle of one of its streams."""

    device: int
    stream: int


# Launches kernels, given the fields of a `Queue` and the addresses of the inputs and the outputs.
Enqueue = Callable[[int, int, Sequence[int]], None]

# Takes the inputs, and any outputs that come before those that it allocates. Returns all outputs.
Bound = Callable[[Arrays, Arrays], list[Array]]


class Device(ABC):
    def strides(self, x: Array, dtype: str) -> Shape:
        """In bytes. A library that is not eager has only dense arrays, which may not exist yet."""
        return dense_strides(x.shape, ITEM_BYTES[dtype])

    def layout(self, x: Array) -> Hashable:
        """Something that is quick to get, and determines `strides` given the shape and dtype."""
        return None

    @abstractmethod
    def bind(self, enqueue: Enqueue, outputs: Sequence[Form], given: Arrays) -> Bound:
        """Make a function on arrays like the `given`. The library allocates the outputs."""

    def is_set(self, flag: Array) -> bool:
        """Whether an int32 with no axes is not 0. It waits for the current stream alone."""
        return bool(int(flag))


class EagerDevice(Device):
    """For a library whose work goes straight to a current stream."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.layout = adapter.layout  # type: ignore[method-assign]

    def strides(self, x: Array, dtype: str) -> Shape:
        return self._adapter.region(x).strides

    @abstractmethod
    def ordinal(self, x: Array) -> int:
        """The ordinal of the device that holds `x`."""

    @abstractmethod
    def stream(self, device: int) -> int:
        """The raw handle of the library's current stream on a device."""

    @abstractmethod
    def allocator(self, forms: Sequence[Form], like: Array) -> Callable[[], list[Array]]:
        """Makes dense arrays on the device of `like`, which it does not keep alive."""

    def note_writes(self, outs: Arrays) -> None:
        """Tell the library that a kernel is about to write these."""

    def bind(self, enqueue: Enqueue, outputs: Sequence[Form], given: Arrays) -> Bound:
        address, stream, note_writes = self._adapter.address, self.stream, self.note_writes

        def address_or_bits(x: Array) -> int:
            return x.word() if type(x) is Number else address(x)

        word = address_or_bits if Number in map(type, given) else address
        like = given[0].like if type(given[0]) is Number else given[0]
        device, allocate = self.ordinal(like), self.allocator(outputs, like)

        def run(arrays: Arrays, outs: Arrays) -> list[Array]:
            results = allocate() if outputs else []
            if outs:
                note_writes(outs)
                results[:0] = outs
            enqueue(device, stream(device), [*map(word, arrays), *map(address, results)])
            return results

        return run


def device_for(adapter: Adapter) -> Device | None:
    """Return the CUDA side of a library, or None if cellwise knows of none."""
    module = _MODULES.get(adapter.library)
    return import_module(module, __package__).DEVICE if module else None
