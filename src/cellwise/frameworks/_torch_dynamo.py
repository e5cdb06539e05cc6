"""The node that stands for a cellwise function in Dynamo's graph. Later stages trace through it."""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, TypeVar

import torch

from ._opaque import FUNCTIONS

_F = TypeVar("_F", bound=Callable[..., Any])
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _fixed(value: Any) -> Any:
    """Dynamo makes symbols of Python numbers. Reading one ties the graph to its value."""
    if isinstance(value, torch.SymFloat):
        return float(value)
    return int(value) if isinstance(value, torch.SymInt) else value


def node(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return FUNCTIONS[name](*map(_fixed, args), **{key: _fixed(x) for key, x in kwargs.items()})


torch.compiler.allow_in_graph(node)


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


# Breaks the graph, for a function that only real tensors can run.
outside_graph = torch.compiler.disable(_call)


def breaking_graph(reason: str) -> Callable[..., Any]:
    """Like `outside_graph`. With ``fullgraph=True``, the error gives the reason."""
    broken: Callable[..., Any] = torch.compiler.disable(_call, reason=reason)
    return broken


def at_compile_time(function: _F) -> _F:
    """Dynamo runs such a function on real objects, and guards their identities."""
    marked: _F = torch.compiler.assume_constant_result(function)
    return marked


_PASSES_OBJECTS = torch.__version__ >= "2.12"  # A TorchVersion compares by its numbers.


def can_pass(x: Any) -> bool:
    """Whether Dynamo can give `x` to a function that runs `at_compile_time`."""
    if _PASSES_OBJECTS or x is None or isinstance(x, (str, int, float, type, FunctionType)):
        return True
    return type(x) in (tuple, list) and all([can_pass(item) for item in x])  # noqa: C419


def is_tensor(x: Any) -> bool:
    return isinstance(x, torch.Tensor)


def graph_node(name: str, /, *args: Any, **kwargs: Any) -> Any:
    result = node(name, *args, **kwargs)
    return in_subclass(result, (*args, *kwargs.values())) if kwargs.get("out") is None else result


def in_subclass(result: Any, arguments: Sequence[Any]) -> Any:
    """Give a node's results the subclass of its arguments.

    Dynamo calls ``__torch_function__`` only for torch's own functions, so each result goes through
    one that leaves it as it is.
    """
    models = [x for x in arguments if isinstance(x, torch.Tensor) and type(x) not in _PLAIN]
    if not models or result is None:
        return result
    model = models[0]
    for x in models:
        if type(x) is not type(model) and isinstance(x, type(model)):
            model = x
    if not isinstance(result, (tuple, list)):
        return torch.broadcast_tensors(result, model.new_empty(()))[0]
    return like(result, [in_subclass(x, [model]) for x in result])


def like(container: Any, parts: list[Any]) -> Any:
    """A list, tuple or named tuple of the same class."""
    kind = type(container)
    return kind(parts) if kind in (tuple, list) else kind(*parts)
