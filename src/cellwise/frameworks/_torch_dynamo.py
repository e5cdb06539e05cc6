"""The node that stands for a cellwise function in Dynamo's graph. Later stages trace through it."""

from typing import Any

import torch

from ._opaque import FUNCTIONS


def graph_node(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return FUNCTIONS[name](*args, **kwargs)


torch.compiler.allow_in_graph(graph_node)
