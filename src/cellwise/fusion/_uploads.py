"""Making arrays of a fused function's constants."""

from collections.abc import Hashable

from .._model._typing import Array, Arrays
from ..frameworks._adapter import Adapter


class Uploads:
    """Keeps a function's latest constants on each GPU.

    One that reads an array on a GPU is traced at every call. A copy from the host each time would
    wait for the device, and a graph could not capture it.
    """

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[Hashable, Arrays]] = {}

    def placed(self, adapter: Adapter, pools: Arrays, like: Array) -> Arrays:
        """These NumPy arrays in the library of `like`, and on its device."""
        if not (pools and adapter.has_numbers(like)):
            return _copies(adapter, pools, like)
        place = adapter, adapter.specify(like).device
        values = tuple((x.dtype, x.shape, x.tobytes()) for x in pools)
        known, arrays = self._latest.get(place, (None, ()))
        if known != values:
            arrays = _copies(adapter, pools, like)
            if all(adapter.specify(x).in_memory for x in arrays):  # Or they belong to this call.
                self._latest[place] = values, arrays
        return arrays


def _copies(adapter: Adapter, pools: Arrays, like: Array) -> Arrays:
    with adapter.lasting():
        return [adapter.constant(x, x.dtype.name, like) for x in pools]
