"""All that cellwise uses of torch that is private, or that an older release lacks.

A name that this torch lacks has a slower stand-in where one is safe. Otherwise using it raises an
error that says which releases work.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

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


def may_have_tangent(x: Array) -> bool:
    """Whether to ask ``unpack_dual``, which fails on a legacy batch and inside an operator."""
    if _KNOWS_LEVEL and forward_ad._current_level < 0:
        return False
    return not is_legacy_batched(x) and _is_forward_mode_on()


# Contexts

outside_transforms = _find("torch._C._DisableFuncTorch")
forward_mode = _find("torch.autograd.forward_ad._set_fwd_grad_enabled")
# Without it, torch's functions in an epilogue are not fused when an operand is of a subclass.
torch_function_enabled = _find("torch._C._EnableTorchFunction", nullcontext)

# Operators

register_fake = _find("torch.library.register_fake")
