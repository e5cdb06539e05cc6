"""A fused function within ``torch.compile``.

Dynamo guards only the values that it reads itself, and it never enters a fused function. So the
compiled graph holds none of the function's constants: it fetches the pools each time that it runs.
Where that would not do, the call breaks the graph and runs as in eager code.
"""

import functools
from collections.abc import Sequence
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from .._model._typing import OnError
from .._symbolic._watch import Watch
from ..frameworks import _torch_dynamo as dynamo
from ..frameworks import _torch_late as late
from ..frameworks._opaque import FUNCTIONS
from ..frameworks._torch_private import deferred_changes
from ._site import NUMBER, OBJECT, TENSOR, Site

if TYPE_CHECKING:
    from ._fused import FusedFunction


def call_in_graph(
    fused: "FusedFunction", args: Sequence[Any], named: dict[str, Any], on_error: OnError, out: Any
) -> Any:
    """Dynamo traces this. Tensors and numbers pass through its graph, and objects go round it."""
    values = [*args, *named.values()]
    kinds = "".join([_kind(x) for x in values])
    name = ""
    if TENSOR in kinds and not any([isinstance(x, np.ndarray) for x in values]):  # noqa: C419
        objects = [x for x in values if _kind(x) == OBJECT]
        if dynamo.can_pass(objects):
            name = _admit(fused._graph_name, kinds, tuple(named), *objects)
    if not name:
        return _run_outside(fused, *args, on_error=on_error, out=out, **named)
    passed = [x for x in values if _kind(x) != OBJECT]
    return _with_dicts(dynamo.graph_node(name, *passed, on_error=on_error, out=out), name, ())


def _kind(x: Any) -> str:
    return TENSOR if dynamo.is_tensor(x) else NUMBER if isinstance(x, (int, float)) else OBJECT


_run_outside = dynamo.breaking_graph(
    "a fused function stays outside the graph if it reaches a tensor that needs a gradient, if the "
    "compiled code changes a value that it reads, or if an option is an array or a closure, and "
    "before torch 2.12 any object, such as `self`. Make that value an input in its signature"
)


@dynamo.at_compile_time
def _admit(fused_name: str, kinds: str, names: tuple[str, ...], *objects: Any) -> str:
    """The name of a node for the call, or "" if it must stay outside the graph."""
    fused: Any = FUNCTIONS[fused_name]
    site = Site(fused, kinds, names, objects)
    options = site.sort([Site if kind == TENSOR else 0 for kind in kinds if kind != OBJECT])[1]
    if any(x is Site or not _is_guarded(x) for x in options.values):
        return ""
    with late.with_real_tensors():
        watch, changes = Watch(fused.reference, objects), deferred_changes()
    if watch.needs_gradient or changes is None or fused._stays_outside_graphs:
        return ""
    if watch.may_read(changes.objects, changes.names):
        return ""
    if changes.written and (watch.volatile or late.may_share_memory(changes.written, watch.arrays)):
        return ""
    fused._sites.append(site)
    FUNCTIONS[site.name] = site
    return site.name


def _with_dicts(result: Any, name: str, path: tuple[int, ...]) -> Any:
    """A node cannot return a dict, so it returns a list of the values."""
    if not isinstance(result, (tuple, list)):
        return result
    parts = [_with_dicts(x, name, (*path, i)) for i, x in enumerate(result)]
    if (keys := _keys_at(name, path)) is not None:
        return dict(zip(keys, parts, strict=True))
    return dynamo.like(result, parts)


@dynamo.at_compile_time
def _keys_at(name: str, path: tuple[int, ...]) -> tuple[Any, ...] | None:
    site: Any = FUNCTIONS[name]
    container = functools.reduce(lambda outer, i: outer.parts[i], path, site.structure)
    keys: tuple[Any, ...] | None = container.keys
    return keys


def _is_guarded(x: Any) -> bool:
    """Of a function, Dynamo guards only the code. It would take another closure for this one."""
    if isinstance(x, tuple | list | dict):
        return all(map(_is_guarded, x.values() if isinstance(x, dict) else x))
    if isinstance(x, FunctionType):
        return not (x.__closure__ or x.__defaults__ or x.__kwdefaults__)
    return not (isinstance(x, MethodType | functools.partial) or dynamo.is_tensor(x))
