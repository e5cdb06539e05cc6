"""All that cellwise uses of torch that is private, or that an older release lacks.

A name that this torch lacks has a slower stand-in where one is safe. Otherwise using it raises an
error that says which releases work.
"""

import functools
import operator
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from .._model._typing import Array
from ._versions import FLOORS

SUPPORTED = f"{FLOORS['torch']} to 2.16"

# The names that this torch lacks. For the supported releases there are none.
MISSING: list[str] = []


def _find(path: str, stand_in: Any = None) -> Any:
    try:
        return functools.reduce(getattr, path.split(".")[1:], torch)
    except AttributeError:
        MISSING.append(path)

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"cellwise needs {path} here, which torch {torch.__version__} lacks; it supports "
            f"torch {SUPPORTED}"
        )

    return refuse if stand_in is None else stand_in


def _found(path: str) -> bool:
    return _find(path, False) is not False


# What a tensor is

is_transformed: Callable[[Array], bool] = _find("torch._C._functorch.is_functorch_wrapped_tensor")
is_legacy_batched: Callable[[Array], bool] = _find("torch._C._functorch.is_legacy_batchedtensor")
# A zero tensor has no memory.
is_zero: Callable[[Array], bool] = _find("torch.Tensor._is_zerotensor")
_FAKE = _find("torch._subclasses.FakeTensor", ())
_KNOWS_BASE = _found("torch.Tensor._base")


def is_fake(x: Array) -> bool:
    """If the class is not found, a fake tensor counts as any subclass that takes over dispatch."""
    return isinstance(x, _FAKE)


def may_be_view(x: Array) -> bool:
    return not _KNOWS_BASE or x._base is not None


def has_own_dispatch(kind: Any) -> bool:
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


# ``key_bits(dispatch_keys(x))`` tells in one step whether a tensor is sparse, conjugated,
# transformed and so on. It is only a shortcut.
dispatch_keys = _find("torch._C._dispatch_keys", False)
key_bits = _find("torch._C.DispatchKeySet.raw_repr", False)
HAS_DISPATCH_KEYS = bool(dispatch_keys and key_bits)

# What torch is doing

is_jit_tracing: Callable[[], bool] = _find("torch._C._is_tracing", torch.jit.is_tracing)
count_dispatch_modes: Callable[[], int] = _find("torch._C._len_torch_dispatch_stack")
may_be_in_transform: Callable[[], bool] = _find(
    "torch._C._are_functorch_transforms_active", lambda: True
)
may_autocast: Callable[[], bool] = _find("torch._C._is_any_autocast_enabled", lambda: True)
has_autocast: Callable[[str], bool] = _find(
    "torch.amp.is_autocast_available", lambda device: device in ("cpu", "cuda")
)
_is_forward_mode_on: Callable[[], bool] = _find("torch._C._is_fwd_grad_enabled")
_KNOWS_LEVEL = _found("torch.autograd.forward_ad._current_level")
_tracing_context = _find("torch._guards.TracingContext.try_get", lambda: None)


def is_compiling() -> bool:
    """Before 2.13, torch's own answer is False within a node that the compiler runs on fakes."""
    return torch.compiler.is_compiling() or _tracing_context() is not None


def may_have_tangent(x: Array) -> bool:
    """Whether to ask ``unpack_dual``, which fails on a legacy batch and inside an operator."""
    if _KNOWS_LEVEL and forward_ad._current_level < 0:
        return False
    return not is_legacy_batched(x) and _is_forward_mode_on()


def _stream_by_object(device: int) -> int:
    return int(torch.cuda.current_stream(device).cuda_stream)


# The handle of a device's current stream, with no object built. Only builds for CUDA have it.
current_stream: Callable[[int], int] = getattr(
    torch._C, "_cuda_getCurrentRawStream", _stream_by_object
)

# Contexts

outside_transforms = _find("torch._C._DisableFuncTorch")
forward_mode = _find("torch.autograd.forward_ad._set_fwd_grad_enabled")
# Without it, torch's functions in an epilogue are not fused when an operand is of a subclass.
torch_function_enabled = _find("torch._C._EnableTorchFunction", nullcontext)
outside_modes = _find("torch.utils._python_dispatch._disable_current_modes")

# Modes

has_function_modes: Callable[[], bool] = _find("torch._C._is_torch_function_mode_enabled")
saved_tensors_hooks = _find("torch._C._autograd._top_saved_tensors_default_hooks")
push_mode = _find("torch._C._push_on_torch_dispatch_stack")
pop_mode = _find("torch._C._pop_torch_dispatch_stack")
mode_at = _find("torch._C._get_dispatch_stack_at")
_has_kernel = _find("torch._C._dispatch_has_kernel_for_dispatch_key")
_force_keys = _find("torch._C._ForceDispatchKeyGuard")
_included_keys = _find("torch._C._dispatch_tls_local_include_set")
_excluded_keys = _find("torch._C._dispatch_tls_local_exclude_set")


@functools.cache
def _lazy_keys() -> Any:
    keys = (getattr(torch.DispatchKey, name) for name in ("Conjugate", "Negative", "ZeroTensor"))
    return functools.reduce(operator.or_, map(torch.DispatchKeySet, keys))


def resolving_lazy_tensors() -> Any:
    """Within a mode torch ignores a lazy conjugate, even one that its own kernel has just made,
    and the result is silently wrong. In this context it does not."""
    return _force_keys(_included_keys(), _excluded_keys() - _lazy_keys())


@functools.cache
def is_composite(overload: Any) -> bool:
    """Whether on the CPU it is only a series of other operators."""
    name = overload.name()
    return _has_kernel(name, "CompositeImplicitAutograd") and not _has_kernel(name, "CPU")


def call_kernel(overload: Any, key: str, args: Any, kwargs: Any) -> Any:
    return overload._op_dk(getattr(torch.DispatchKey, key), *args, **kwargs)


# What Dynamo is doing


class Deferred(NamedTuple):
    """The changes that compiled code has made so far. They take effect only after its graph."""

    objects: set[int]
    """The ids of the changed objects and variables of closures."""
    names: set[str]
    """The names of the changed globals."""
    written: list[Array]
    """The real tensors from outside the graph that it writes."""


def deferred_changes() -> Deferred | None:
    """For a function that Dynamo runs while it traces. None if this torch does not tell."""
    try:
        output = torch._dynamo.symbolic_convert.InstructionTranslator.current_tx().output
        effects, found = output.side_effects, Deferred(set(), set(), [])
        # `functional_call` swaps a module's tensors, and these changes are not marked.
        unmarked = getattr(effects, "ignore_mutation_on_these_variables", ())
        for address, variable in effects.id_to_variable.items():
            is_marked = variable.mutation_type is not None and effects.is_modified(variable)
            if is_marked or variable in unmarked:
                found.objects.add(address)
                if "Global" in type(variable).__name__ or "Module" in type(variable).__name__:
                    found.names.update(effects.store_attr_mutations.get(variable, ()))
        for x in output.graphargs:
            if (fake := x.fake_tensor) is not None and (fake.is_inference() or fake._version):
                found.written.append(x.example)
        return found
    except (AttributeError, TypeError):
        return None


# Operators

register_fake = _find("torch.library.register_fake")

# What some functions of torch.linalg are made of.
linalg_det = _find("torch.ops.aten._linalg_det")
linalg_eigh = _find("torch.ops.aten._linalg_eigh")
linalg_eigvals = _find("torch.ops.aten._linalg_eigvals")
linalg_slogdet = _find("torch.ops.aten._linalg_slogdet")
linalg_solve_ex = _find("torch.ops.aten._linalg_solve_ex")
linalg_svd = _find("torch.ops.aten._linalg_svd")
