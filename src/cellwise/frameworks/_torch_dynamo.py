"""The node that stands for a cellwise function in Dynamo's graph. Later stages trace through it."""

from typing import Any

import torch

from ._opaque import FUNCTIONS


def _fixed(value: Any) -> Any:
    """Dynamo makes symbols of Python numbers. Reading one ties the graph to its value."""
    if isinstance(value, torch.SymFloat):
        return float(value)
    return int(value) if isinstance(value, torch.SymInt) else value


def graph_node(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return FUNCTIONS[name](*map(_fixed, args), **{key: _fixed(x) for key, x in kwargs.items()})


torch.compiler.allow_in_graph(graph_node)
