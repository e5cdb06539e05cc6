"""Keeping torch.compile's front end out of cellwise's own Python, without importing torch."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

_P = ParamSpec("_P")
_R = TypeVar("_R")

FUNCTIONS: WeakValueDictionary[str, Callable[..., Any]] = WeakValueDictionary()


def in_dynamo() -> bool:
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def opaque(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Make a function one node of Dynamo's graph. It takes only tensors and constants there."""
    name = f"{function.__module__}.{function.__qualname__}"
    FUNCTIONS[name] = function

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if in_dynamo():
            from ._torch_dynamo import graph_node  # Dynamo really runs an import.

            result: _R = graph_node(name, *args, **kwargs)
            return result
        return function(*args, **kwargs)

    return wrapper
