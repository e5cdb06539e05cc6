"""What a traced function gets in place of those functions that would not ask a traced array."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import array_api_compat
import numpy as np

from ... import _namespace as public
from ..._model._dtypes import ITEM_BYTES
from . import _foreign
from ._namespace import namespace_of
from ._recorder import MAX_ELEMENTS, active
from ._table import FUNCTIONS
from ._traced import Traced, traced_in

# What these make can be written to later, so it is traced whatever the arguments are.
_CREATING = ["empty", "eye", "full", "identity", "ones", "zeros"]
_CREATING += ["empty_like", "full_like", "ones_like", "zeros_like"]
_CONVERTING = ["arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray"]
_CONVERTING += [
    "as_tensor",
    "broadcast_shapes",
    "broadcast_to",
    "linspace",
    "repeat",
    "tensor",
    "tile",
]
_DISPATCHING = frozenset(["numpy", "torch"])
_TYPE_TESTS = ("is_tensor", "isscalar", "is_array_api_obj", "is_writeable_array", "is_lazy_array")


def _on_samples(test: Callable[..., Any]) -> Callable[..., Any]:
    """A test of types, which is given a real array for a traced one, and so tells the truth."""

    def run(*args: Any) -> Any:
        return test(*(x.recorder.sample(x) if type(x) is Traced else x for x in args))

    return run


class _LikeType(type):
    """``type`` is also a class, which code compares with and inherits from."""

    def __call__(cls, *args: Any) -> Any:
        return _on_samples(type)(*args)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, type)


def _length(x: Any) -> Any:
    return x.axes[0] if type(x) is Traced and x.axes else len(x)


BUILTINS = {
    **{name: _on_samples(getattr(builtins, name)) for name in ("dir", "hasattr", "isinstance")},
    "len": _length,
    "type": _LikeType("type", (), {}),
}


def _array_namespace(*arrays: Any, **named: Any) -> Any:
    """A function's closed-over arrays may be all that a helper is given."""
    return namespace_of(active.get().promotion)


def _unless_plain(function: Any, form: Callable[..., Any], always: bool) -> Callable[..., Any]:
    def stand_in(*args: Any, **named: Any) -> Any:
        if any(True for _ in traced_in((args, named))):
            return _foreign.invoke(form, *args, **named)
        made = function(*args, **named)
        return _writable(made) if always else made

    return stand_in


def _writable(x: Any) -> Any:
    """A new array as a traced one, unless it is of a kind that only plain code would make."""
    if str(x.dtype).rpartition(".")[2] not in ITEM_BYTES or math.prod(x.shape) > MAX_ELEMENTS:
        return x
    return FUNCTIONS["array"](x)


def for_tracing(function: Any, module: str) -> Any:
    """The stand-in for a function of a library's module, or None if it needs none."""
    name = getattr(function, "__name__", "")
    if function is array_api_compat.array_namespace or function is public.array_namespace:
        return _array_namespace
    if name in _TYPE_TESTS or (name.startswith("is_") and name.endswith("_array")):
        return _on_samples(function)
    if (form := _foreign.traced_form(function)) is None:
        return None
    # The others hand a traced array the call by themselves, but JAX has no such protocol.
    dispatches = module.partition(".")[0] in _DISPATCHING
    if isinstance(function, np.ufunc) or (dispatches and name not in _CREATING + _CONVERTING):
        return None
    return _unless_plain(function, form, name in _CREATING)
