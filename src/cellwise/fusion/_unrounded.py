"""Tracing a call for `cw.testing.exact`, which evaluates the graph itself.

The dtypes are those of the real call, since they decide cut-offs such as that of `pinv`. But no
constant is narrowed to them, and π and its kin are nodes.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model._dtypes import check_supported
from .._model._errors import named_errors
from .._model._signature import Argument, Signature
from .._symbolic._graph import Graph
from ..frameworks import adapt, as_array
from ..snippets._native import NativeFunction
from ._fused import BoundFunction, FusedFunction
from ._structure import filled
from ._tracer._trace import NUMBER_DTYPES, REFUSED, Traceable, trace

__all__ = ["REFUSED", "Unrounded", "unrounded"]


class Unrounded(NamedTuple):
    name: str
    graph: Graph
    operands: list[np.ndarray]
    """The inputs of the graph, and then its pools."""
    given: Sequence[Any]
    """The caller's own objects for the first of those."""
    causes: tuple[str, ...]
    packed: Callable[[Sequence[Any]], Any]
    """Puts the results in the containers that the function returns."""
    has_cells: bool
    """False if there was no signature, so that all the arrays are one cell."""


def unrounded(
    function: Callable[..., Any], args: Sequence[Any], named: dict[str, Any], signature: str | None
) -> Unrounded:
    name = getattr(function, "__name__", "the function")
    if isinstance(function, BoundFunction):
        args, function = [function.__self__, *args], function.__func__
    if isinstance(function, NativeFunction):
        function = function._fused()
    if signature is not None and not isinstance(function, FusedFunction):
        function = FusedFunction(name, function, signature)
    if isinstance(function, FusedFunction):
        given, options = function._parameters.sort(args, named)
        call = function._traces.traceable(given, options)
    else:
        call, given = _as_one_cell(name, function, args, named)
    graph, captured, pools, causes, structure, _ = call.host.with_enough_stack(
        lambda: trace(call._replace(is_unrounded=True))
    )
    operands = [*map(_values, [*call.arguments, *captured]), *pools]

    def packed(results: Sequence[Any]) -> Any:
        return filled(structure, iter(results))

    has_cells = isinstance(function, FusedFunction)
    return Unrounded(call.name, graph, operands, given, causes, packed, has_cells)


def _values(x: Any) -> np.ndarray:
    if type(x) in NUMBER_DTYPES:
        return np.array(x, NUMBER_DTYPES[type(x)])
    adapter, x = as_array("exact", "an argument", x)
    adapter, x = as_array("exact", "an argument", adapter.computed(x))
    return np.asarray(adapter.to_numpy(x))


def _as_one_cell(
    name: str, function: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]
) -> tuple[Traceable, list[Any]]:
    """With no signature to tell a batch, each array is passed whole."""
    by_position = {i: x for i, x in enumerate(args) if _is_data(name, args, i)}
    by_name = {key: x for key, x in named.items() if _is_array(x)}
    numbers = {i: x for i, x in enumerate(args) if type(x) in NUMBER_DTYPES or _is_scalar(x)}
    if not by_position and not by_name:  # As arrays, `math` cannot round them unnoticed.
        data = (
            i
            for i, x in numbers.items()
            if i == min(numbers) or isinstance(x, float | complex | np.inexact)
        )
        by_position = {i: np.asarray(numbers.pop(i)) for i in [*data]}
    if not by_position and not by_name:
        raise TypeError(f"exact: {name} needs at least one array, list or number to work on")
    if str(getattr(function, "__module__", "")).startswith("cellwise."):
        numbers = {}  # They are options, whose types are checked.

    held = {key: _parts(name, x) for key, x in (by_position | by_name).items()}
    given = [x for parts in held.values() for x in parts]
    names = [
        f"argument {key + 1}" if isinstance(key, int) else key for key in held for _ in held[key]
    ]
    host, arrays = adapt(name, names, given)
    inputs = []
    for own, x in zip(names, arrays, strict=True):
        shape, dtype = host.specify(x).form
        with named_errors(name):
            check_supported(own, dtype)
        inputs.append(Argument(own, tuple(map(int, shape)), whole=True))
    inputs += [Argument(f"argument {i + 1}", ()) for i in numbers]

    def place(values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        rest, every = iter(values), dict[Any, Any](enumerate(args)) | named
        for key, parts in held.items():
            own = [next(rest) for _ in parts]
            every[key] = own if type(parts) is list else own[0]
        every.update(zip(numbers, rest, strict=True))
        return [every[i] for i in range(len(args))], {key: every[key] for key in named}

    arguments = [*arrays, *(x.item() if _is_scalar(x) else x for x in numbers.values())]
    stated = Signature(tuple(inputs), ())
    return Traceable(name, function, stated, {}, host, arrays[0], arguments, place), given


def _is_scalar(x: Any) -> bool:
    return isinstance(x, np.number | np.bool_) and type(x.item()) in NUMBER_DTYPES


def _is_array(x: Any) -> bool:
    protocols = "__array__", "__dlpack__", "__array_namespace__"
    return not isinstance(x, type | np.generic) and any(hasattr(x, own) for own in protocols)


def _is_data(name: str, args: Sequence[Any], place: int) -> bool:
    """Whether an argument is an array or a list of numbers, and not one of axes or labels."""
    if not isinstance(x := args[place], list | tuple):
        return _is_array(x)
    if name == "einsum" and not isinstance(args[0], str):
        return place % 2 == 0 and place < len(args) - 1
    return not (type(x) is tuple and place > 0 and all(type(item) is int for item in x))


def _parts(name: str, x: Any) -> list[Any] | tuple[Any]:
    """A list, if the argument is several arrays that no one NumPy array could stand for."""
    if not isinstance(x, list | tuple) or not x:
        return (x,)
    kinds = {(type(item), item.shape) for item in x if hasattr(item, "shape") and _is_array(item)}
    is_unlike = len(kinds) > 1 or any(kind is not np.ndarray for kind, _ in kinds)
    return list(x) if name == "multi_dot" or is_unlike else (x,)
