"""A call on subclasses of ``torch.Tensor``, which see it through ``__torch_function__``."""

from typing import Any

import torch
from torch.overrides import handle_torch_function, has_torch_function

from .._model._typing import Array, Arrays
from ._adapter import ArrayCall
from ._torch_private import has_own_dispatch, torch_function_enabled


def is_kept(kind: Any) -> bool:
    """Not `Parameter` and its like, for which torch too gives plain results.

    Nor a subclass that takes over dispatch: it runs the reference, and so makes its own results.
    """
    return (
        kind is not torch.Tensor
        and issubclass(kind, torch.Tensor)
        and kind.__torch_function__ is not torch.nn.Parameter.__torch_function__
        and not has_own_dispatch(kind)
    )


def as_tensor(x: Array) -> Array:
    return x.as_subclass(torch.Tensor) if is_kept(type(x)) else x


def call_keeping(function: str, call: ArrayCall, tensors: Arrays) -> Any:
    def dispatched(*tensors: Array) -> Any:
        # A subclass calls this again, with its own method turned off or with plain tensors.
        if (deciding := _deciding(tensors)) and has_torch_function(deciding):
            return handle_torch_function(dispatched, deciding, *tensors)
        plain = [as_tensor(x) for x in tensors]
        with torch_function_enabled():
            return call(*plain)

    # The prefix keeps a subclass from taking it for torch's function of the same name.
    dispatched.__name__ = dispatched.__qualname__ = f"cellwise_{function}"
    return dispatched(*tensors)


def _deciding(tensors: Arrays) -> list[Array]:
    """The tensors to ask. Of unrelated classes that have no method of their own, the first wins."""
    kept = [x for x in tensors if is_kept(type(x))]
    default = torch.Tensor.__torch_function__.__func__
    if any(getattr(x.__torch_function__, "__func__", None) is not default for x in kept):
        return kept
    deciding = kept[:1]
    for x in kept:
        if isinstance(x, type(deciding[0])):
            deciding = [x]
    return deciding
