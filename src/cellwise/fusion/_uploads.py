"""Making arrays of a fused function's constants."""

from collections.abc import Callable, Hashable

from .._model._typing import Array, Arrays
from ..backends.cuda._availability import why_missing
from ..frameworks._adapter import Adapter
from ..frameworks._cuda import EagerDevice, device_for
from ..frameworks._cuda_context import is_capturing

# By id. Nothing tells when a CUDA graph dies, so the constants that one reads stay for good.
_in_graphs: dict[int, Arrays] = {}


class Uploads:
    """Keeps a function's latest constants on each GPU.

    A function that reads an array on a GPU is traced at every call. A copy from the host each time
    would wait for the device, and a CUDA graph could not capture it.
    """

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[Hashable, Arrays]] = {}

    def placed(self, adapter: Adapter, pools: Arrays, like: Array) -> Arrays:
        """These NumPy arrays in the library of `like`, and on its device."""
        # A trace with fake tensors refuses the real ones that an earlier call has left here.
        if not (pools and adapter.has_numbers(like)) or (spec := adapter.specify(like)).traced:
            return _copies(adapter, pools, like)
        place = adapter, spec.device
        values = tuple((x.dtype, x.shape, x.tobytes()) for x in pools)
        known, arrays = self._latest.get(place, (None, ()))
        if known != values:
            arrays = _copies(adapter, pools, like)
            if all(adapter.specify(x).in_memory for x in arrays):  # Or they belong to this call.
                self._latest[place] = values, arrays
        return arrays


def graph_keeper(adapter: Adapter, placed: Arrays) -> Callable[[], None] | None:
    """A function to call before each use of these arrays, if a CUDA graph could capture that use.

    They are freed when a constant changes or the function dies, but a graph keeps their addresses.
    """
    if not placed or (spec := adapter.specify(placed[0])).device_type != "cuda":
        return None
    if why_missing([spec]) or not isinstance(device := device_for(adapter), EagerDevice):
        return None
    ordinal, stream = device.ordinal(placed[0]), device.stream

    def keep_if_captured() -> None:
        if is_capturing(ordinal, stream(ordinal)):
            _in_graphs[id(placed)] = placed

    return keep_if_captured


def _copies(adapter: Adapter, pools: Arrays, like: Array) -> Arrays:
    with adapter.lasting():
        return [adapter.constant(x, x.dtype.name, like) for x in pools]
