"""torch."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import array_api_compat.torch
import torch
from torch.autograd import forward_ad

from .._model import _number
from .._model._memory import Region, dense_strides, repeats_elements
from .._model._options import name_of
from .._model._primitive import Primitive
from .._model._promotion import Defaults
from .._model._typing import Array, Arrays, Shape
from .._runtime._extension import core, load_error
from . import _torch_errors, _torch_subclasses
from . import _torch_private as private
from ._adapter import Adapter, Allocator, ArrayCall, Buffer, Key
from ._overlay import overlay
from ._spec import Spec, is_intercepted
from ._torch_lapack import TorchLapack, large_cells_in_turn, lu_factor_ex, slogdet

# The types that their dispatch keys describe in full.
_PLAIN = (torch.Tensor, torch.nn.Parameter) if private.HAS_DISPATCH_KEYS else ()
_HUGE_PAGE = 2**21
# The name of the setting, and its value for full precision. torch 2.9 brought the first.
_HAS_PRECISION = hasattr(torch.backends.cuda.matmul, "fp32_precision")
_TF32_SETTING = ("fp32_precision", "ieee") if _HAS_PRECISION else ("allow_tf32", False)

# A tensor's dispatch keys tell in one call whether it is sparse, conjugated, transformed and so on.
# These are the sets seen so far on tensors that were none of those.
_ORDINARY_KEYS: set[int] = set()


def is_recording() -> bool:
    """Whether something records operations, and would take a kernel's result for a constant."""
    return bool(private.is_jit_tracing() or private.count_dispatch_modes())


def _device_type(x: Array) -> str:
    """A build of torch for ROCm calls its devices "cuda"."""
    return "rocm" if x.is_cuda and torch.version.hip else "cpu" if x.is_meta else x.device.type


def _is_differentiated(x: Array) -> bool:
    if x.requires_grad and torch.is_grad_enabled():
        return True
    # A dual tensor does not say that it requires a gradient.
    return private.may_have_tangent(x) and forward_ad.unpack_dual(x).tangent is not None


@functools.cache
def _defaults(floating: Any) -> Defaults:
    return Defaults(name_of(floating), "int64")


@contextmanager
def _without_tf32() -> Iterator[None]:
    """The setting is the whole process's, so it is touched only if the user has lowered it."""
    matmul = torch.backends.cuda.matmul
    name, exact = _TF32_SETTING
    before = getattr(matmul, name)
    if before not in ("tf32", True):
        yield
        return
    setattr(matmul, name, exact)
    try:
        yield
    finally:
        setattr(matmul, name, before)


def _nan_where_info(function: Callable[..., Any]) -> Callable[..., Array]:
    def run(*arrays: Array) -> Array:
        result, info = function(*arrays)
        return torch.where((info != 0)[..., None, None], torch.nan, result)

    return run


def _pivoted_lu(a: Array) -> tuple[Array, Array]:
    factors, swaps, _ = lu_factor_ex(a)
    return factors, swaps - 1


def _column_major(routine: Callable[..., Any]) -> Callable[..., Any]:
    """Of a row-major cell, torch 2.9 would factor the transpose, and so pivot otherwise."""
    return lambda a, *others: routine(a.mT.contiguous().mT, *others)


_ROUTINES = {
    "pivoted_lu": _pivoted_lu,
    "slogdet": slogdet,
    "inv": _nan_where_info(_column_major(large_cells_in_turn(torch.linalg.inv_ex))),
    "cholesky": _nan_where_info(torch.linalg.cholesky_ex),
    # torch takes b for vectors if it has one axis fewer than a. Library.solve gives equal ranks.
    "solve": _nan_where_info(_column_major(large_cells_in_turn(torch.linalg.solve_ex))),
    "solve_triangular": torch.linalg.solve_triangular,
}


def _broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    shape = torch.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x.expand(shape) for x in arrays)


def _eye(rows: int, columns: int | None = None, /, **keywords: Any) -> Array:
    """array-api-compat's fills in place, which torch.func.linearize drops without a word."""
    return torch.eye(rows, rows if columns is None else columns, **keywords)


def _clip(x: Array, min: Any = None, max: Any = None) -> Array:
    """In array-api-compat 1.12 it indexes by a mask, which torch cannot compile or vmap."""
    x = x if min is None else x.clamp(min=min)
    return x if max is None else x.clamp(max=max)


# The vmap in torch.autograd's jacobian and gradcheck has no rule for broadcast_to, concat
# or swapaxes, only for their synonyms.
XP = overlay(
    array_api_compat.torch,
    broadcast_arrays=_broadcast_arrays,
    broadcast_to=lambda x, shape: x.expand(shape),
    clip=_clip,
    concat=lambda arrays, axis=0: torch.cat(arrays, axis),
    conj=lambda x: x.conj().resolve_conj(),  # torch.func.vmap has no rule for conj_physical.
    eye=_eye,
    is_recording=lambda: private.is_compiling() or torch.jit.is_tracing(),
    matrix_transpose=lambda x: x.transpose(-2, -1),
    moveaxis=torch.movedim,  # The same, but vmap has a rule only under this name.
)


class TorchAdapter(Adapter):
    has_double_width = has_weak_types = weak_if_0d = converted_by_numpy = True
    types_numpy_scalars, has_tensor_methods = False, True
    has_quick_key = True
    autodiff, lapack = "torch.func", TorchLapack()
    address, layout = staticmethod(torch.Tensor.data_ptr), staticmethod(torch.Tensor.stride)

    def is_array(self, x: Any) -> bool:
        return isinstance(x, torch.Tensor)

    def as_array(self, x: Any) -> Array:
        return _torch_subclasses.as_tensor(x)

    def keeps(self, kind: type) -> bool:
        return _torch_subclasses.is_kept(kind)

    def call_keeping(self, function: str, call: ArrayCall, arrays: Arrays) -> Any:
        return _torch_subclasses.call_keeping(function, call, arrays)

    def own_error(self, kind: type[Exception]) -> Any:
        return _torch_errors.OWN.get(kind, kind)

    def key(self, x: Array) -> Key:
        keys = private.key_bits(private.dispatch_keys(x)) if type(x) in _PLAIN else None
        if keys in _ORDINARY_KEYS and not (x.requires_grad and torch.is_grad_enabled()):
            recording = private.is_jit_tracing() or private.count_dispatch_modes()
            if not (recording or private.may_have_tangent(x)):  # The keys tell the kind of device.
                return x.shape, x.dtype, keys, x.get_device(), torch.get_default_dtype()
        spec = self.specify(x)
        if keys is not None and spec.obstacle is None and not spec.needs_copy:
            _ORDINARY_KEYS.add(keys)
        # A symbolic size cannot be hashed, and reading its value would fix it.
        if any(type(size) is not int for size in spec.shape):
            return (), object()
        return *spec, torch.get_default_dtype()

    def specify(self, x: Array) -> Spec:
        if x.layout is not torch.strided or x.is_nested:
            kind = "nested" if x.is_nested else "sparse" if "sparse" in str(x.layout) else x.layout
            return Spec((), f"{kind} tensor", x.device, x.device.type, "it is not dense")
        traced = is_recording() or private.is_transformed(x) or x.is_meta or private.is_fake(x)
        differentiated = not traced and _is_differentiated(x)
        obstacle = None
        foreign = not traced and private.has_own_dispatch(type(x))
        foreign = foreign or private.is_legacy_batched(x)
        if foreign:
            obstacle = f"this {type(x).__name__} need not hold its values in its memory"
        elif traced:
            obstacle = "the tensor is being traced or transformed"
        elif differentiated:
            obstacle = "the tensor needs a gradient"
        return Spec(
            tuple(x.shape),
            str(x.dtype).removeprefix("torch."),
            x.device,
            _device_type(x),
            obstacle,
            traced,
            differentiated,
            needs_copy=x.is_conj() or x.is_neg() or private.is_zero(x),
            intercepted=(traced or differentiated) and not foreign,
            ordinals=(x.device.index,) if x.is_cuda else (),
        )

    def dtype(self, name: str) -> Any:
        return getattr(torch, name)

    def default_dtypes(self, like: Array) -> Defaults:
        return _defaults(torch.get_default_dtype())

    def added_at(self, total: Array, places: Array, values: Array) -> Array:
        return total.index_add(0, places, values)

    def apply(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        if not is_intercepted([self.specify(x) for x in arrays]):
            return primitive.evaluate(arrays)
        from ._torch_autograd import apply

        return apply(primitive, *arrays)

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        if type(value) is float and dtype == "float64":  # In a third of the time.
            return torch.scalar_tensor(value, dtype=torch.float64, device=like.device)
        if type(value) in (bool, int, float) and dtype in _number.DTYPES and not like.is_cpu:
            # A copy from the host would wait for the device, and a graph cannot capture it.
            return self.scalar(_number.Number(value, dtype, like).rounded(), dtype, like)
        return super().constant(value, dtype, like)

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        return torch.full((), value, dtype=getattr(torch, dtype), device=like.device)

    def has_numbers(self, like: Array) -> bool:
        return not like.is_cpu

    def lasting(self) -> AbstractContextManager[Any]:
        # Autograd refuses to save a tensor that was made in inference mode.
        return torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext()

    def tracks_gradients(self) -> bool:
        return bool(torch.is_grad_enabled())

    def detached(self, x: Array) -> Array:
        return x.detach()

    def to_numpy(self, x: Array) -> Array:
        return (x.float() if x.dtype is torch.bfloat16 else x).numpy(force=True)

    def placed(self, x: Array) -> AbstractContextManager[Any]:
        # Autocast would round the products inside a reference to 16 bits.
        if private.may_autocast() and private.has_autocast(x.device.type):
            context: AbstractContextManager[Any] = torch.autocast(x.device.type, enabled=False)
            return context
        return nullcontext()

    def read(self, x: Array) -> Buffer:
        return x.data_ptr(), x.shape, x.stride()

    def resolve(self, x: Array) -> Array:
        if private.is_zero(x):
            return torch.zeros(x.shape, dtype=x.dtype, device=x.device)
        return x.resolve_conj().resolve_neg()

    def allocate(self, shape: Shape, dtype: str, like: Array) -> tuple[Any, Buffer]:
        if private.may_be_in_transform():  # It would wrap the tensor, and hide its memory.
            with private.outside_transforms():
                return self._allocate(shape, dtype, like)
        return self._allocate(shape, dtype, like)

    def allocator(self, shape: Shape, dtype: str) -> Allocator:
        general = super().allocator(shape, dtype)
        if not 0 < math.prod(shape) <= 256:  # Only for a small tensor does Python's part matter.
            return general
        # Copying the form of a tensor takes half the time of parsing its description.
        template: Array = None
        strides = dense_strides(shape, 1)

        def allocate(like: Array) -> tuple[Any, Buffer]:
            nonlocal template
            if private.may_be_in_transform():
                return general(like)
            if template is None:
                template, _ = general(like)
            tensor = torch.empty_like(template)
            return tensor, (tensor.data_ptr(), shape, strides)

        return allocate

    def _allocate(self, shape: Shape, dtype: str, like: Array) -> tuple[Any, Buffer]:
        try:
            # torch parses separate sizes faster than a tuple.
            tensor = torch.empty(*shape or [()], dtype=getattr(torch, dtype), device=like.device)
        except RuntimeError as error:
            # On the CPU, and for a size past 63 bits, torch has no class for it. Any other error
            # on a device is a fault of earlier work, and a smaller batch would not help.
            no_room = isinstance(error, torch.cuda.OutOfMemoryError) or "overflow" in str(error)
            if not (no_room or like.is_cpu):
                raise
            raise _torch_errors.OutOfMemoryError(
                f"cannot allocate a {dtype} result of shape {shape}: {error}"
            ) from error
        address = tensor.data_ptr()
        if tensor.nbytes >= _HUGE_PAGE and load_error is None and tensor.is_cpu:
            # NumPy does this by itself. Faults on small pages can take longer than the kernel.
            core.advise_huge_pages(address, tensor.nbytes)
        return tensor, (address, shape, tensor.stride())

    def finish(self, allocated: Any, like: Array) -> Array:
        return allocated

    def region(self, x: Array) -> Region:
        size = x.element_size()
        return Region(x.data_ptr(), tuple(x.shape), tuple(s * size for s in x.stride()), size)

    def why_read_only(self, out: Array) -> str | None:
        if out.is_inference() and not torch.is_inference_mode_enabled():
            return "it was made in inference mode"
        return repeats_elements(out.shape, out.stride())

    def write(self, out: Array) -> Buffer:
        # Autograd may have saved this tensor, and must learn that it changes.
        torch.autograd.graph.increment_version(out)
        return self.read(out)

    def full_precision(self) -> AbstractContextManager[Any]:
        return nullcontext() if private.is_compiling() else _without_tf32()

    def routine(self, name: str) -> Callable[..., Any] | None:
        return _ROUTINES.get(name) or super().routine(name)


ADAPTER = TorchAdapter(XP, "torch")
