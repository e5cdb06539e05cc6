"""Watching the values of arrays."""

import ctypes
import functools
import math
from typing import Any

import numpy as np

from ... import frameworks
from ..._model._dtypes import ITEM_BYTES
from ...frameworks._adapter import Adapter
from ._record import NeedsGradient, Record, Unwatchable


def watch_ndarray(record: Record, x: Any) -> list[Any]:
    """Watch a NumPy array or record of any subclass, and return the objects that it holds."""
    plain = _plain(x)
    record.spend(size=plain.nbytes)
    if plain.dtype.hasobject and plain.dtype.kind != "O":
        raise Unwatchable(f"it reaches an array of {plain.dtype}, whose bytes are not its values")
    record.state(_values if plain is x else _values_of_subclass, x)
    if not plain.dtype.hasobject:
        return []
    record.spend(items=plain.size)
    return [*record.content(lambda x: _plain(x).flat, x)]


def watch_array(record: Record, x: Any) -> None:
    """Watch an array of another library, which must be of the library's own class."""
    adapter = frameworks.library_of(x)
    if adapter is None:
        raise Unwatchable(f"it reaches a {type(x).__name__}, whose values cannot be read")
    spec = adapter.specify(x)
    if spec.traced:
        raise Unwatchable("it reaches an array that is traced or lazy")
    if spec.differentiated:  # The key below changes when gradients are switched on.
        raise NeedsGradient("it reaches an array that needs a gradient")
    if not adapter.has_views:
        return
    if spec.device_type != "cpu":
        raise Unwatchable(f"it reaches an array on {spec.device}, which could change there")
    if spec.obstacle is not None:
        raise Unwatchable(f"it reaches an array that cannot be read: {spec.obstacle}")
    size = ITEM_BYTES[spec.dtype]
    record.spend(size=math.prod(spec.shape) * size)
    adapter.key(x)  # The first key for a kind of array may differ from the later ones.
    # In this order: the memory is read only if the array is still of the kind that was checked.
    record.state(adapter.key, x)
    record.state(functools.partial(_memory, adapter, size, spec.needs_copy), x)


def _plain(x: Any) -> Any:
    """Not `np.asarray` on a subclass, which hashes the class."""
    if type(x) is np.ndarray or issubclass(type(x), np.void):
        return np.asarray(x)
    return np.ndarray.view(x, type=np.ndarray)


def _values(x: Any) -> tuple[Any, ...]:
    dtype = x.dtype
    return x.shape, dtype, dtype.names, x.tobytes()


def _values_of_subclass(x: Any) -> tuple[Any, ...]:
    return _values(_plain(x))


def _memory(adapter: Adapter, size: int, needs_copy: bool, x: Any) -> bytes:
    """Not through `Adapter.to_numpy`, after which torch would refuse to resize the tensor."""
    x = adapter.resolve(x) if needs_copy else x
    buffer = adapter.read(x)
    if isinstance(buffer, np.ndarray):
        return buffer.tobytes()
    address, shape, strides = buffer
    if 0 in shape:
        return b""
    if not address:
        raise Unwatchable("it reaches an array that has no memory")
    span = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    memory: Any = (ctypes.c_char * (span * size)).from_address(address)
    return np.ndarray(shape, f"V{size}", memory, 0, [size * n for n in strides]).tobytes()
