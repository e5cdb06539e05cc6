"""Leaving torch.compile's graph, for a native function that only real tensors can run."""

from collections.abc import Callable
from typing import Any

import torch


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


outside_graph = torch.compiler.disable(_call)
