"""Tracing a call for `cw.testing.exact`, which evaluates the graph itself.

The dtypes are those of the real call, since they decide cut-offs such as that of `pinv`. But no
constant is narrowed to them, and π and its kin are nodes.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._symbolic._graph import Graph
from ..frameworks import as_array
from ..snippets._native import NativeFunction
from ._fused import BoundFunction, FusedFunction
from ._plain_call import as_one_cell, with_batch
from ._structure import filled
from ._tracer._recorder import TOO_LONG
from ._tracer._trace import NUMBER_DTYPES, Trace, Traceable, trace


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
    """False if all the arrays are one cell."""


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
        found, has_cells = _trace(call), True
    else:
        call, given = as_one_cell(name, function, args, named)
        found, has_cells = _trace_plain(call)
    graph, captured, pools, causes, structure, _ = found
    operands = [*map(_values, [*call.arguments, *captured]), *pools]

    def packed(results: Sequence[Any]) -> Any:
        return filled(structure, iter(results))

    return Unrounded(call.name, graph, operands, given, causes, packed, has_cells)


def _values(x: Any) -> np.ndarray:
    if type(x) in NUMBER_DTYPES:
        return np.array(x, NUMBER_DTYPES[type(x)])
    adapter, x = as_array("exact", "an argument", x)
    adapter, x = as_array("exact", "an argument", adapter.computed(x))
    return np.asarray(adapter.to_numpy(x))


def _trace(call: Traceable) -> Trace:
    found: Trace = call.host.with_enough_stack(lambda: trace(call._replace(is_unrounded=True)))
    return found


def _trace_plain(call: Traceable) -> tuple[Trace, bool]:
    """Also whether it has a batch.

    As one cell some code grows faster than its batch, such as ``y[arange(len(y)), k] = 0``. A trace
    with a batch computes the same, since the tracer refuses whatever would mix cells.
    """
    try:
        return _trace(call), False
    except TypeError as error:
        if TOO_LONG not in str(error):
            raise
        with suppress(TypeError, ValueError, IndexError):
            found = _trace(call := with_batch(call))
            batched = [i for i, x in enumerate(call.signature.inputs) if not x.whole]
            # Of a result that no cell has a say in, only the plain function knows the shape.
            if found.graph.fixed_nodes(batched).isdisjoint(found.graph.outputs):
                return found, True
        raise
