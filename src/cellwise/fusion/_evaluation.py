"""A graph as array code, on whole batches.

That is what torch and JAX differentiate, what runs where no kernel can, and, on traced arrays, how
one fused function becomes part of another.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._engine._call import call
from .._model import _dtypes
from .._model._settings import changed
from .._model._shapes import joint_batch
from .._model._typing import Array, Arrays, Shape
from .._symbolic import Node, polynomial, sigmoid
from .._symbolic._graph import Call, Graph, positions_of
from ..frameworks._adapter import Adapter
from ..linalg import matmul
from ..reference import _special

REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
REDUCTIONS |= {"logical_or": "any", "logical_and": "all"}


def evaluate(adapter: Adapter, graph: Graph, arrays: Arrays, batch: Shape) -> list[Array]:
    """The results for the inputs and the pools, and then the mask of failed cells if it has one."""
    xp, values = adapter.xp, dict[int, Any]()
    evaluation = Evaluation(adapter, graph.nodes, arrays[0], values)
    last_use = {arg: position for position, node in enumerate(graph.nodes) for arg in node.args}
    for position, node in enumerate(graph.nodes):
        if node.op == "input":
            values[position] = evaluation.typed(arrays[node.slot], node.dtype)
        elif node.op == "constant":
            pool, start = graph.place_of(node)
            own = arrays[pool][..., start : start + math.prod(node.shape)]
            values[position] = xp.reshape(own, (*own.shape[:-1], *node.shape))
        else:
            values[position] = evaluation.value(node)
        for arg in {*node.args}.difference(graph.outputs, [graph.failed]):
            if last_use[arg] == position:
                del values[arg]

    failed = None if graph.failed is None else xp.broadcast_to(values[graph.failed], batch)
    results = []
    for position, (shape, dtype) in zip(graph.outputs, graph.results, strict=True):
        x = xp.broadcast_to(values[position], (*batch, *shape))
        if failed is not None:
            nan = complex(math.nan, math.nan) if dtype in _dtypes.COMPLEX else math.nan
            blank = evaluation.constant(nan if dtype in _dtypes.FLOATING else 0, dtype)
            x = xp.where(failed[(..., *[None] * len(shape))], blank, x)
        results.append(xp.astype(x, adapter.dtype(dtype), copy=True))
    return results if failed is None else [*results, failed]


class Evaluation:
    """A node's value has its shape, after the axes of the batch that it depends on."""

    def __init__(
        self, adapter: Adapter, nodes: Sequence[Node], like: Array, values: Mapping[int, Any]
    ) -> None:
        self._adapter, self._xp, self._like = adapter, adapter.xp, like
        self._nodes, self._values = nodes, values

    def constant(self, value: Any, dtype: str) -> Array:
        return self._adapter.constant(value, _dtypes.computing_type(dtype), self._like)

    def typed(self, x: Array, dtype: str) -> Array:
        """The 16-bit types are computed in float32, as in the kernels."""
        wanted = self._adapter.dtype(_dtypes.computing_type(dtype))
        x = np.asarray(x) if type(x).__module__ == np.__name__ else x  # It may be a scalar.
        return self._xp.astype(x, wanted, copy=False)

    def value(self, node: Node) -> Any:
        args = [self._values[position] for position in node.args]
        if node.op == "call":
            return self._call(node.params, args)
        return self.typed(self._compute(node, args), node.dtype)

    def _batch(self, x: Array, position: int) -> Shape:
        return tuple(x.shape[: x.ndim - len(self._nodes[position].shape)])

    def _compute(self, node: Node, args: list[Array]) -> Array:
        xp, op = self._xp, node.op
        if op == "literal":
            return self.constant(node.params, node.dtype)
        if op == "result":
            return args[0][node.slot]
        if op == "move":
            return self._move(node, args)
        if op == "matmul":
            return matmul(*args)
        if op == "accumulate" and node.dtype == "bool":
            is_any, ones = node.params == "logical_or", xp.astype(args[0], xp.int32)
            return (xp.cumulative_sum if is_any else xp.cumulative_prod)(ones, axis=-1) > 0
        if op in ("reduce", "accumulate"):
            prefix = "cumulative_" if op == "accumulate" else ""
            return getattr(xp, prefix + REDUCTIONS[node.params])(args[0], axis=-1)
        if op in ("argmax", "argmin", "argsort", "sort"):
            is_bool = self._nodes[node.args[0]].dtype == "bool"
            x = xp.astype(args[0], xp.uint8) if is_bool else args[0]
            return getattr(xp, op)(x, axis=-1)
        if op == "take" and not self._batch(args[0], node.args[0]):
            # Broadcast to the batch, a shared table would get a gradient for each cell.
            (*lead, n), flat = args[0].shape, xp.reshape(args[0], (-1,))
            starts = self.constant(n * np.arange(math.prod(lead)), self._nodes[node.args[1]].dtype)
            return flat[args[1] + xp.reshape(starts, (*lead, 1))]
        if op == "take":
            x, index = (a[..., None] for a in args)
            x, index = xp.broadcast_arrays(xp.matrix_transpose(x), index)
            return xp.take_along_axis(x, index[..., :1], axis=-1)[..., 0]
        return self._elementwise(node, args)

    def _elementwise(self, node: Node, args: list[Array]) -> Array:
        for i, (x, position) in enumerate(zip(args, node.args, strict=True)):
            cell = self._nodes[position].shape
            if len(cell) < len(node.shape) and x.ndim > len(cell):
                ones = (1,) * (len(node.shape) - len(cell))
                args[i] = self._xp.reshape(x, (*self._batch(x, position), *ones, *cell))
        if node.op in ("astype", "index"):
            return self._xp.astype(args[0], self._adapter.dtype(node.dtype))
        if node.op in ("polynomial", "sigmoid"):
            return sigmoid(*args) if node.op == "sigmoid" else polynomial(args[0], node.params)
        own = getattr(self._xp, node.op, None)
        return own(*args) if own else getattr(_special, node.op)(self._xp, *args)

    def _move(self, node: Node, args: list[Array]) -> Array:
        xp, places = self._xp, positions_of(node).ravel()
        sizes = [math.prod(self._nodes[position].shape) for position in node.args]
        batches = [*map(self._batch, args, node.args)]
        rows = [xp.reshape(x, (*b, n)) for x, b, n in zip(args, batches, sizes, strict=True)]
        if any(b != batches[0] for b in batches):  # A symbolic size cannot be hashed.
            batch = joint_batch(*batches)
            rows = [xp.broadcast_to(x, (*batch, x.shape[-1])) for x in rows]
        row = rows[0] if len(rows) == 1 else xp.concat(rows, axis=-1)
        steps = np.unique(np.diff(places)).tolist() or [1]
        if places.size and len(steps) == 1 and steps[0] > 0:
            chosen = row[..., int(places[0]) : int(places[-1]) + 1 : steps[0]]
        else:
            index = self._adapter.default_dtypes(self._like).integer
            chosen = xp.take(row, self.constant(np.array(places), index), axis=row.ndim - 1)
        return xp.reshape(chosen, (*row.shape[:-1], *node.shape))

    def _call(self, stated: Call, args: list[Array]) -> list[Array]:
        """The results, and then the mask of the failed cells."""
        xp, operation, masks = self._xp, stated.operation, list[Array]()
        with changed(failures=masks):
            result = call(operation, args, stated.options)
        results = list(result) if isinstance(result, tuple) else [result]
        if masks or not self._adapter.specify(results[0]).traced:
            batch = results[0].shape[: results[0].ndim - len(stated.results[0].shape)]
            return [
                *results,
                xp.broadcast_to(masks[0] if masks else self.constant(0, "bool"), batch),
            ]
        # Without values there is no mask. A failed cell is NaN, though its inputs were finite.
        first, cells = results[0], zip(args, operation.signature.inputs, strict=True)
        failed = over_cell(xp.any, xp.isnan(first), len(stated.results[0].shape))
        for x, argument in cells:
            failed = failed & over_cell(xp.all, xp.isfinite(x), len(argument.axes))
        return [*results, failed]


def over_cell(reduce: Any, mask: Array, rank: int) -> Array:
    return reduce(mask, axis=tuple(range(-rank, 0))) if rank else mask
