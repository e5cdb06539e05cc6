"""The functions of `cellwise.reference`: those of this package, held to the reference backend.

So the two take the same arguments and give the same errors, and neither is a copy of the other.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from .. import reference
from .._model._settings import changed
from ..frameworks._opaque import FUNCTIONS, in_dynamo


@functools.cache
def _definitions() -> dict[str, Callable[..., Any]]:
    """The functions in the modules of `reference`, by name. `_cells` has tools of like names."""
    found: dict[str, Callable[..., Any]] = {}
    for entry in pkgutil.iter_modules(reference.__path__):
        if not entry.ispkg and entry.name != "_cells":
            module = importlib.import_module(f"{reference.__name__}.{entry.name}")
            for name, function in inspect.getmembers(module, inspect.isfunction):
                if function.__module__ == module.__name__:
                    found[name] = function
    return found


def by_reference(public: Callable[..., Any]) -> Callable[..., Any]:
    """The twin of a function of `linalg`. Its docstring and source are the definition's."""
    name = public.__name__
    graph_name = f"{reference.__name__}.{name}"

    def twin(*args: Any, **kwargs: Any) -> Any:
        if in_dynamo():  # It cannot trace a change of backend. Its graph calls this again.
            from ..frameworks import _torch_dynamo as dynamo  # Dynamo really runs an import.

            if any([callable(x) for x in (*args, *kwargs.values())]):  # noqa: C419
                return dynamo.outside_graph(FUNCTIONS[graph_name], *args, **kwargs)
            return dynamo.graph_node(graph_name, *args, **kwargs)
        with changed(backend="reference"):
            return public(*args, **kwargs)

    definition = _definitions()[name]
    twin.__module__, twin.__name__, twin.__qualname__ = reference.__name__, name, name
    twin.__doc__, twin.__annotations__ = definition.__doc__, public.__annotations__
    vars(twin).update(__wrapped__=definition, __signature__=inspect.signature(public))
    return FUNCTIONS.setdefault(graph_name, twin)
