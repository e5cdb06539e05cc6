"""What cellwise needs from an array library. This base serves any that follows the standard."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import array_api_compat
import numpy as np

from .._model._dtypes import ITEM_BYTES, real_of
from .._model._memory import Region, empty, repeats_elements
from .._model._number import DTYPES as NUMBER_DTYPES
from .._model._number import Number
from .._model._options import name_of
from .._model._primitive import Primitive
from .._model._promotion import Defaults
from .._model._typing import Array, Arrays, Namespace, Outcome, Shape
from .._runtime._extension import core, load_error
from ._lapack import Lapack
from ._spec import Spec

# Host memory as the core takes it: a NumPy array, or (address, shape, strides in elements).
Buffer: TypeAlias = Any

Key: TypeAlias = tuple[Any, ...]

Allocator: TypeAlias = Callable[[Array], tuple[Any, Buffer]]

# Runs a kernel on the buffers of the inputs and then the results. If it is asked to report, it
# returns a NumPy mask of the failed cells. It returns None otherwise, or if none failed.
HostLaunch: TypeAlias = Callable[[list[Buffer], bool], Array | None]

# A call on arrays, which gives an array, a plain tuple of them or None.
ArrayCall: TypeAlias = Callable[..., Any]

_E = TypeVar("_E", bound=Exception)

_DLPACK_CPU = 1
# Older releases of NumPy mark all that they take through DLPack as read-only.
_VIEWS_TELL_WRITEABLE = np.from_dlpack(np.empty(1)).flags.writeable


class Adapter:
    raises = True
    """Whether the library itself raises for a singular matrix."""

    array_type: type | None = None
    """The library's own class of array, if its subclasses work as NumPy's do."""

    has_views = True
    """False if arrays never change, and every one is dense."""
    has_byte_strides = False
    """Whether an array can have any strides, alignment and byte order."""
    has_double_width: bool | None = None
    """Whether every device has the 64-bit dtypes. If it is None, the namespace is asked."""

    has_quick_key = False
    """Whether `key` takes less time than `specify`."""

    takes_any_labels = False
    """Whether its ``einsum`` takes labels beyond the alphabet."""

    compiles_loops = False
    """Whether it has `loop_over_pieces`, for arrays that are traced."""

    autodiff: str | None = None
    """The module that has its ``vjp``, if it can differentiate array code."""
    transposes_tangents = False
    """Whether its reverse mode is its forward mode, transposed."""

    # A traced epilogue must compute what the library would have, and libraries differ on these.
    has_weak_types = False
    """Whether some arrays promote like Python scalars."""
    weak_if_0d = False
    """Whether a 0-d array promotes like a Python scalar."""
    types_numpy_scalars = True
    """Whether a NumPy scalar's dtype takes part in promotion."""
    powers_as_roots = True
    """Whether ``x**0.5`` and ``x**-1`` are computed as ``sqrt(x)`` and ``1 / x``."""
    converted_by_numpy = False
    """Whether NumPy's functions accept its arrays, but promote them by NumPy's rules."""
    gives_scalars = False
    """Whether a result with no axes is a scalar, which nothing can change in place."""
    has_tensor_methods = False
    """Whether its arrays' methods are those of torch, and not those of NumPy."""
    has_jax_functions = False
    """Whether functions with NumPy's names are JAX's, a few of which differ at their edges."""

    records = False
    """Whether its arrays are the symbols of a fused function. They stand beside any library's."""

    def __init__(self, xp: Namespace | None, library: str | None = None) -> None:
        """`library` is the library's name. If `xp` is None, a subclass provides it on first use."""
        if xp is not None:
            self.xp = xp
        self.library = library or self.xp.__name__.removeprefix("array_api_compat.")

    # Recognising arrays

    def is_array(self, x: Any) -> bool:
        return bool(array_api_compat.is_array_api_obj(x))

    def as_is(self, kind: type) -> bool:
        """Whether `as_array` leaves objects of this type alone."""
        return not self.keeps(kind)

    def as_array(self, x: Any) -> Array:
        """Return `x` in the library's own class. For a subclass that is a view."""
        return x

    def key(self, x: Array) -> Key:
        """The shape, and then whatever else determines `specify` and `default_dtypes` of `x`."""
        return *self.specify(x), self.default_dtypes(x)

    def open_key(self, arrays: Arrays) -> Hashable:
        """A key for all these arrays but for their one long size, if `on_host` can fill that in."""
        return None

    def specify(self, x: Array) -> Spec:
        # In this order, since is_lazy_array flattens its argument, which can copy it.
        lazy = not hasattr(x, "__dlpack__") and bool(array_api_compat.is_lazy_array(x))
        on_host = hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] == _DLPACK_CPU
        names = (name for name in ITEM_BYTES if hasattr(self.xp, name))
        dtype = next((name for name in names if x.dtype == self.dtype(name)), str(x.dtype))
        place = array_api_compat.device(x), "cpu" if on_host else self.library
        obstacle = "NumPy cannot view bfloat16 memory" if dtype == "bfloat16" else None
        return Spec(tuple(x.shape), dtype, *place, obstacle, traced=lazy)

    def dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def default_dtypes(self, like: Array) -> Defaults:
        info = self.xp.__array_namespace_info__()
        defaults = info.default_dtypes(device=array_api_compat.device(like))
        single = defaults["real floating"] == self.xp.float32
        narrow = defaults["integral"] == self.xp.int32
        return Defaults("float32" if single else "float64", "int32" if narrow else "int64")

    def why_lacking(self, dtype: str, device: Any) -> str | None:
        """Why its arrays cannot have this dtype on a `Spec.device`, or None if they can."""
        if self.has_double_width is None and ITEM_BYTES[real_of(dtype)] == 8:
            has = dtype in self.xp.__array_namespace_info__().dtypes(device=device)
        else:
            try:
                has = self.dtype(dtype) is not None
            except (AttributeError, TypeError):
                has = False
        return None if has else f"{self.library} cannot hold here"

    def result_type(self, dtypes: Sequence[str]) -> str | None:
        """What it promotes these dtypes to, or None if it has no rule for them."""
        try:
            return name_of(self.xp.result_type(*map(self.dtype, dtypes)))
        except (TypeError, RuntimeError, ValueError):
            return None

    def placed(self, x: Array) -> AbstractContextManager[Any]:
        """A context in which the library computes on the device of `x`."""
        return nullcontext()

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        """A Python scalar as a 0-d array of this dtype, which can be an input beside `like`."""
        return self.xp.asarray(value, dtype=self.dtype(dtype), device=array_api_compat.device(like))

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        """Like `constant`, for a real parameter such as a tolerance. It may be wider."""
        device = array_api_compat.device(like)
        return self.xp.full((), value, dtype=self.dtype(dtype), device=device)

    def has_numbers(self, like: Array) -> bool:
        """Whether a `Number` may stand for a 0-d input beside `like`, in a call of the engine."""
        return False

    def number(self, value: Any, dtype: str, like: Array) -> Array:
        """Like `constant`, for an input that goes straight to the engine's ``call``."""
        if dtype in NUMBER_DTYPES and self.has_numbers(like):
            return Number(value, dtype, like)
        return self.constant(value, dtype, like)

    # Subclasses and errors

    def keeps(self, kind: type) -> bool:
        """Whether this is a subclass that the results of a call should have too."""
        base = self.array_type
        return base is not None and kind is not base and issubclass(kind, base)

    def call_keeping(self, function: str, call: ArrayCall, arrays: Arrays) -> Any:
        """Make a call on `as_array` of the arrays, and give its results their subclass."""
        models = [x for x in arrays if self.keeps(type(x))]
        models.sort(key=lambda x: -x.__array_priority__)

        def wrapped(result: Array) -> Array:
            for model in models:
                # A subclass may not hold every result: np.matrix reshapes or refuses all but 2-D.
                with suppress(Exception):
                    x = self.wrap(result, model)
                    if (x.shape, x.dtype) == (result.shape, result.dtype):
                        return x
            return result

        results = call(*map(self.as_array, arrays))
        if results is None:
            return None
        return tuple(map(wrapped, results)) if isinstance(results, tuple) else wrapped(results)

    def wrap(self, result: Array, model: Array) -> Array:
        """View a result in the subclass of `model`, with its attributes."""
        return model.__array_wrap__(result)

    def own_error(self, kind: type[_E]) -> type[_E]:
        """A subclass of `kind` that is also what the library itself raises for that cause."""
        return kind

    # Gradients, tracing and chunks

    def apply(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        """Run a primitive as one node of the framework."""
        return primitive.evaluate(arrays)

    def record(self, callee: Any, arrays: Arrays, options: Any, on_error: Any, out: Any) -> Any:
        """Take a call in place of the engine, if it `records`."""
        raise NotImplementedError

    def loop_over_pieces(
        self, compute: ArrayCall, arrays: Arrays, ranks: Sequence[int], batch: Shape, piece: Shape
    ) -> Arrays:
        """Join the results of `compute` on each piece of arrays whose cells have these ranks."""
        raise NotImplementedError

    def may_hold(self, mask: Array) -> bool:
        """What a rule should assume of a mask that it cannot read: that some element is true."""
        return True

    def added_at(self, total: Array, places: Array, values: Array) -> Array:
        """A copy of a vector, with each value added at its place. Places may repeat."""
        sums = np.array(self.to_numpy(total))
        np.add.at(sums, self.to_numpy(places), self.to_numpy(values))
        return self.from_numpy(sums, total)

    def is_weak(self, x: Array) -> bool:
        """Whether an array promotes like a Python scalar, whatever its shape."""
        return False

    def tracks_gradients(self) -> bool:
        """False in a block whose steps the library leaves out of any gradient."""
        return True

    def untraced(self) -> AbstractContextManager[Any]:
        """A context in which the library computes with values at once, even within its compiler."""
        return nullcontext()

    def lasting(self) -> AbstractContextManager[Any]:
        """A context in which to make arrays that later calls will use, whatever their mode."""
        return nullcontext()

    def constant_values(self, x: Array) -> Array | None:
        """A NumPy copy of an array that is at hand on the host and needs no gradient, or None."""
        spec = self.specify(x)
        at_hand = spec.in_memory and spec.device_type == "cpu"
        return np.array(self.to_numpy(x)) if at_hand else None

    def gathered(self, x: Array, axes: Sequence[int]) -> Array:
        """The same values, placed so that array code may merge or index these axes."""
        return x

    def directly(self) -> AbstractContextManager[Any]:
        """A context in which calls on arrays that have values go straight to a backend."""
        return nullcontext()

    def check_reportable(self, function: str, result: Array) -> None:
        """Raise if a result has no values in which to look for failures, though its inputs had."""

    def detached(self, x: Array) -> Array:
        """The values of an array that is not traced, in a form that the kernels can read."""
        return x

    def computed(self, x: Array) -> Array:
        """For a lazy array, its values in the library of its chunks."""
        return x

    def to_numpy(self, x: Array) -> Array:
        """The values, on the host. A bfloat16 that NumPy cannot take becomes float32."""
        try:
            return np.asarray(x)
        except (TypeError, ValueError, RuntimeError):  # It is not on the default device.
            if x.__dlpack_device__()[0] == _DLPACK_CPU:  # NumPy 2.0 has no `device`.
                return np.from_dlpack(self.xp.asarray(x, copy=True))
            return np.from_dlpack(x, device="cpu")

    # Host memory

    def on_host(
        self, launch: HostLaunch, shapes: Sequence[Shape], dtypes: Sequence[str]
    ) -> Callable[[Arrays, bool], Outcome]:
        """Make a function that allocates results of these shapes and dtypes, and runs `launch`."""
        allocators, read, finish = [*map(self.allocator, shapes, dtypes)], self.read, self.finish

        def run(arrays: Arrays, report: bool) -> Outcome:
            like, buffers, owners, results = arrays[0], [], [], []
            for x in arrays:  # In a small call, plain loops are quicker than `map`.
                buffers.append(read(x))
            for allocate in allocators:
                owner, buffer = allocate(like)
                owners.append(owner)
                buffers.append(buffer)
            failed = launch(buffers, report)
            for owner in owners:
                results.append(finish(owner, like))
            return results, None if failed is None else self.from_numpy(failed, like)

        return run

    def read(self, x: Array) -> Buffer:
        """View an array whose spec has no obstacle. The buffer is valid while `x` lives."""
        try:
            return np.from_dlpack(x)
        except BufferError:  # Before NumPy 2.1, DLPack cannot carry a read-only array.
            return np.from_dlpack(self.xp.asarray(x, copy=True))

    def resolve(self, x: Array) -> Array:
        """Copy an array whose spec says `needs_copy`."""
        return x

    def allocate(self, shape: Shape, dtype: str, like: Array) -> tuple[Any, Buffer]:
        """Return something for `finish` to make the result of, and its memory."""
        memory = empty(shape, dtype)
        return memory, memory

    def allocator(self, shape: Shape, dtype: str) -> Allocator:
        """`allocate` on the host, for a job that will ask for the same again and again."""
        return partial(self.allocate, shape, dtype)

    def finish(self, allocated: Any, like: Array) -> Array:
        return self.from_numpy(allocated, like)

    def from_numpy(self, x: Any, like: Array) -> Array:
        return self.xp.asarray(x, device=array_api_compat.device(like))

    def region(self, x: Array) -> Region:
        view = self.read(x)
        return Region(view.__array_interface__["data"][0], view.shape, view.strides, view.itemsize)

    def address(self, x: Array) -> int:
        return self.region(x).address

    def layout(self, x: Array) -> Hashable:
        """Something that is quick to get, and determines the strides given the dtype."""
        return self.region(x).strides

    # out=

    is_apart: Callable[[Array, Arrays], bool] | None = None
    """For a library whose addresses are slow to get: a quick test that an array overlaps neither
    itself nor some others. False if in doubt."""

    def why_read_only(self, out: Array) -> str | None:
        if not array_api_compat.is_writeable_array(out):
            return f"{self.library} does not let it be written"
        spec = self.specify(out)
        if spec.device_type != "cpu" or spec.obstacle is not None:
            return None
        view = self.read(out)
        writeable = view.flags.writeable or (not _VIEWS_TELL_WRITEABLE and _takes_assignment(out))
        reason = None if writeable else "its memory is not writeable"
        return repeats_elements(view.shape, view.strides) or reason

    def write(self, out: Array) -> Buffer:
        """View `out` for a kernel that is about to write it."""
        view = self.read(out)
        if _VIEWS_TELL_WRITEABLE or view.flags.writeable:
            return view
        layout = {**view.__array_interface__, "data": (view.ctypes.data, False)}
        return np.asarray(SimpleNamespace(__array_interface__=layout, owner=view))

    def assign(self, out: Array, value: Array) -> None:
        out[...] = value

    # The library's own routines

    lapack: Lapack | None = None
    """Its routines for arrays in the host's memory, if NumPy can view those."""

    def full_precision(self) -> AbstractContextManager[Any]:
        """A context in which its ``matmul`` does not round float32 to TF32 or bfloat16."""
        return nullcontext()

    def with_enough_stack(self, function: Callable[[], Any]) -> Any:
        """Call array code of cellwise's own, which ``cw.accelerate`` must leave to the library.

        It may reach routines that overflow a small thread's stack.
        """
        return core.unhooked(function) if load_error is None else function()

    def routine(self, name: str) -> Callable[..., Any] | None:
        """A function of its ``linalg``, which gives NaN or inf for a failed cell, or raises."""
        return getattr(getattr(self.xp, "linalg", None), name, None)


def _takes_assignment(x: Array) -> bool:
    try:
        x[...] = x
    except (TypeError, ValueError):
        return False
    return True
