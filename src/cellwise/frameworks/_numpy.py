"""NumPy, and the lists and scalars that stand for its arrays."""

from collections.abc import Callable, Hashable
from contextvars import copy_context
from functools import partial
from typing import Any

import array_api_compat.numpy
import numpy as np

from .._extension import core, load_error
from .._typing import Array, Shape
from ._adapter import Adapter, Allocator, Buffer, Spec, is_small


class NumPyAdapter(Adapter):
    array_type = np.ndarray

    def is_array(self, x: Any) -> bool:
        return isinstance(x, np.ndarray)

    def as_is(self, kind: type) -> bool:
        return kind is np.ndarray

    def as_array(self, x: Any) -> Array:
        return np.asarray(x)

    def key(self, x: Array) -> Hashable:
        return x.shape, x.dtype

    def specify(self, x: Array) -> Spec:
        return Spec(x.shape, x.dtype.name, "cpu", "cpu", needs_copy=not x.dtype.isnative)

    def dtype(self, name: str) -> Any:
        return np.dtype(name)  # ml_dtypes, which made any bfloat16 input, has registered that name.

    def default_dtypes(self, like: Array) -> tuple[str, str]:
        return "float64", np.dtype(int).name

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        return np.array(value)  # In double precision, which holds it whatever the cells' dtype.

    def read(self, x: Array) -> Buffer:
        return x

    def resolve(self, x: Array) -> Array:
        # A broadcast axis is swapped once, not once for each repeat.
        distinct = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
        return np.broadcast_to(distinct.astype(x.dtype.newbyteorder("=")), x.shape)

    def allocator(self, shape: Shape, dtype: str) -> Allocator:
        if not is_small(shape):
            return super().allocator(shape, dtype)
        parsed = np.dtype(dtype)
        return lambda like: (memory := np.empty(shape, parsed), memory)

    def finish(self, allocated: Any, like: Array) -> Array:
        return allocated

    def from_numpy(self, x: Any, like: Array) -> Array:
        return x

    def with_enough_stack(self, function: Callable[[], Any]) -> Any:
        # Unlike torch, NumPy keeps its settings in the context, so they can move to another thread.
        call = partial(copy_context().run, function)
        return core.call_with_stack(call) if load_error is None else function()


ADAPTER = NumPyAdapter(array_api_compat.numpy, "NumPy")
