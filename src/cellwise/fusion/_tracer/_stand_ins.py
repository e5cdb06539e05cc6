"""What a traced function gets in place of those functions that would not ask a traced array."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import array_api_compat
import numpy as np

from ... import _namespace as public
from ..._model._dtypes import HALF, ITEM_BYTES
from ...frameworks import adapter_for
from . import _foreign
from ._batch import is_batch
from ._namespace import namespace_of
from ._proxies import original_of
from ._state import active
from ._table import FUNCTIONS
from ._traced import Traced, holds_traced

# What these make can be written to later, so it is traced whatever the arguments are.
_CREATING = ["empty", "eye", "full", "identity", "ones", "zeros"]
_CREATING += ["empty_like", "full_like", "ones_like", "zeros_like"]
_FROM_NUMBERS = ["arange", "array", "as_tensor", "asarray", "full", "full_like", "linspace"]
_FROM_NUMBERS += ["tensor"]
_TYPE_TESTS = ("is_tensor", "isscalar", "is_array_api_obj", "is_writeable_array", "is_lazy_array")


def _real(x: Any) -> Any:
    return 2 if is_batch(x) else type if x is BUILTINS["type"] else original_of(x)


def _on_samples(test: Callable[..., Any]) -> Callable[..., Any]:
    """A test of types, which is given a real array for a traced one, and so tells the truth."""

    def run(*args: Any) -> Any:
        return test(*(x.recorder.sample(x) if type(x) is Traced else _real(x) for x in args))

    return run


class _LikeType(type):
    """``type`` is also a class, which code compares with and inherits from."""

    def __call__(cls, *args: Any) -> Any:
        found = _on_samples(type)(*args) if len(args) == 1 else type(*args)
        return cls if found is type else found

    def __subclasscheck__(cls, other: type) -> bool:
        return other is cls or issubclass(other, type)

    def __getattr__(cls, name: str) -> Any:
        return getattr(type, name)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is type

    def __hash__(cls) -> int:
        return hash(type)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, type)


def _length(x: Any) -> Any:
    return x.axes[0] if type(x) is Traced and x.axes else len(x)


BUILTINS: dict[str, Any] = {
    **{name: _on_samples(getattr(builtins, name)) for name in ("hasattr", "isinstance")},
    "len": _length,
    "type": _LikeType("type", (), {}),
}


def _namespace_for(function: Any) -> Callable[..., Any]:
    def stand_in(*arrays: Any, **named: Any) -> Any:
        """A function's closed-over arrays may be all that a helper is given."""
        recorder = active.get(None)
        return function(*arrays, **named) if recorder is None else namespace_of(recorder.promotion)

    return stand_in


def _unless_plain(function: Any, creates: bool) -> Callable[..., Any]:
    def stand_in(*args: Any, **named: Any) -> Any:
        if holds_traced((args, named)):
            return _foreign.call(function, args, named)
        made = function(*args, **named)
        if _has_rounded(function, made):
            return _foreign.call(function, args, named)
        return _writable(made) if creates else made

    return stand_in


def _has_rounded(function: Any, made: Any) -> bool:
    """Whether it has narrowed Python's numbers, which this trace must keep as they are."""
    recorder = active.get(None)
    if recorder is None or not recorder.is_unrounded or function.__name__ not in _FROM_NUMBERS:
        return False
    return str(made.dtype).rpartition(".")[2] in (*HALF, "float32", "complex64")


def _on_a_copy_if_immutable(at: Any) -> Callable[..., Any]:
    """array-api-extra would write to a traced array in place, though it stands for one of JAX."""

    def stand_in(x: Any, /, *index: Any) -> Any:
        is_immutable = type(x) is Traced and not x.recorder.host.has_views
        return at(x.aliased(x.weak) if is_immutable else x, *index)

    return stand_in


def _writable(x: Any) -> Any:
    """A new array as a traced one, unless it is of a kind that only plain code would make."""
    recorder = active.get(None)
    if recorder is None or math.prod(x.shape) > recorder.most_elements:
        return x
    if str(x.dtype).rpartition(".")[2] not in ITEM_BYTES:
        return x
    is_own = adapter_for("fuse", "a new array", x) is recorder.host
    return FUNCTIONS["array"](x) if is_own and not getattr(x, "requires_grad", False) else x


def for_tracing(function: Any, module: str) -> Any:
    """The stand-in for a function of a library's module, or None if it needs none."""
    name = getattr(function, "__name__", "")
    if isinstance(function, type):
        is_update = name == "at" and module.startswith("array_api_extra.")
        return _on_a_copy_if_immutable(function) if is_update else None
    if function is array_api_compat.array_namespace or function is public.array_namespace:
        return _namespace_for(function)
    if name in _TYPE_TESTS or (name.startswith("is_") and name.endswith("_array")):
        return _on_samples(function)
    # A ufunc has methods, and hands a traced array the call by itself. Other functions miss one
    # that is in a list, or reject the batch in a shape.
    if isinstance(function, np.ufunc) or _foreign.traced_form(function) is None:
        return None
    return _unless_plain(function, name in _CREATING)
