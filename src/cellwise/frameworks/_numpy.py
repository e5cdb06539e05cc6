"""NumPy, and the lists and scalars that stand for its arrays."""

import functools
import operator
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .._model._promotion import Defaults
from .._model._typing import Array, Arrays, Namespace, Outcome, Shape
from .._runtime._extension import core, load_error
from ._adapter import Adapter, Buffer, HostLaunch, Key
from ._lapack import Lapack
from ._spec import Spec

_DEFAULTS = Defaults("float64", np.dtype(int).name)


# Asking a dtype for its name takes longer than a whole call on one cell.
_name = functools.lru_cache(maxsize=64)(lambda dtype: dtype.name)

# Shortcuts for small calls, without the checks of arguments that cellwise has made by then.
_ROUTINES: dict[str, Any] = {
    "diagonal": lambda x, offset: x.diagonal(offset, -2, -1),
    "matrix_transpose": operator.attrgetter("mT"),
    "sum": np.add.reduce,
}


@functools.lru_cache(maxsize=256)
def _spec(shape: Shape, dtype: Any) -> Spec:
    return Spec(shape, _name(dtype), "cpu", "cpu", needs_copy=not dtype.isnative)


class LikeNumPy(Adapter):
    """A library that has NumPy's dtypes."""

    has_double_width = has_quick_key = True

    def dtype(self, name: str) -> Any:
        return np.dtype(name)  # ml_dtypes, which made any bfloat16 input, has registered that name.

    def default_dtypes(self, like: Array) -> Defaults:
        return _DEFAULTS


class NumPyAdapter(LikeNumPy):
    array_type = np.ndarray
    has_byte_strides = gives_scalars = True
    lapack = Lapack()
    if load_error is None:
        open_key = staticmethod(core.numpy_open_key)  # type: ignore[assignment]

    @functools.cached_property
    def xp(self) -> Namespace:
        """Kernels need none, and importing it imports all of NumPy's subpackages."""
        return import_module("array_api_compat.numpy")

    def is_array(self, x: Any) -> bool:
        return isinstance(x, np.ndarray)

    def as_is(self, kind: type) -> bool:
        return kind is np.ndarray

    def as_array(self, x: Any) -> Array:
        return np.asarray(x)

    def key(self, x: Array) -> Key:
        return x.shape, x.dtype

    def specify(self, x: Array) -> Spec:
        return _spec(x.shape, x.dtype)

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        return np.array(value, dtype)

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        return np.array(value)  # In double precision, which holds it whatever the cells' dtype.

    def read(self, x: Array) -> Buffer:
        return x

    def resolve(self, x: Array) -> Array:
        # A broadcast axis is swapped once, not once for each repeat.
        distinct = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
        return np.broadcast_to(distinct.astype(x.dtype.newbyteorder("=")), x.shape)

    def on_host(
        self, launch: HostLaunch, shapes: Sequence[Shape], dtypes: Sequence[str]
    ) -> Callable[[Arrays, bool], Outcome]:
        """Arrays are their own buffers, so there is nothing to view and nothing to finish."""
        return partial(core.run_allocating, launch, [*shapes], [*map(np.dtype, dtypes)])

    def is_apart(self, out: Array, others: Arrays) -> bool:
        return out.flags.forc and not any(map(partial(np.may_share_memory, out), others))

    def routine(self, name: str) -> Callable[..., Any] | None:
        return _ROUTINES.get(name) or super().routine(name)

    def from_numpy(self, x: Any, like: Array) -> Array:
        return x

    def with_enough_stack(self, function: Callable[[], Any]) -> Any:
        # Unlike torch, NumPy keeps its settings in the context, so they can move to another thread.
        call = partial(copy_context().run, function)
        return core.call_with_stack(call) if load_error is None else function()


ADAPTER: Adapter = NumPyAdapter(None, "NumPy")
