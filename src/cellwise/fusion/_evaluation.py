"""A graph as array code, on whole batches.

That is what runs where no kernel can. On traced arrays it applies one fused function to many parts
of another's cell.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._engine._call import call
from .._model import _dtypes
from .._model._change import sum_to
from .._model._settings import changed
from .._model._shapes import Form, joint_batch
from .._model._typing import Array, Arrays, Shape
from .._symbolic import Node, polynomial, sigmoid
from .._symbolic._graph import LONG, Call, Graph, Loop, Sparing, positions_of
from ..frameworks._adapter import Adapter
from ..linalg import matmul
from ..reference import _special
from ._sparse import Piece, Sparse, added_up, gathered, integers, places_of

REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
REDUCTIONS |= {"logical_or": "any", "logical_and": "all"}


def evaluate(adapter: Adapter, graph: Graph, arrays: Arrays, batch: Shape) -> list[Array]:
    """The results for the inputs and the pools, and then the mask of failed cells if it has one."""
    xp, values = adapter.xp, dict[int, Any]()
    evaluation = Evaluation(adapter, graph.nodes, arrays[0], values)
    evaluation.run(graph, arrays)
    failed = None if graph.failed is None else xp.broadcast_to(values[graph.failed], batch)
    results = []
    for i, (position, (shape, dtype)) in enumerate(zip(graph.outputs, graph.results, strict=True)):
        own = graph.batch_of(i, batch)
        if graph.is_summed(i) and isinstance(x := values[position], Sparse):
            kept = xp.broadcast_to(
                evaluation.constant(1, "bool") if failed is None else ~failed, batch
            )
            x = added_up(adapter, evaluation.masked(x, kept), arrays[0], own)
        else:
            x = xp.broadcast_to(evaluation.dense(position), (*batch, *shape))
            if failed is not None:
                blank = evaluation.constant(0 if graph.quiet else _dtypes.blank(dtype), dtype)
                x = xp.where(failed[(..., *[None] * len(shape))], blank, x)
            x = sum_to(xp, x, (*own, *shape)) if graph.is_summed(i) else x
        results.append(xp.astype(x, adapter.dtype(dtype), copy=True))
    return results if failed is None or graph.quiet else [*results, failed]


class Evaluation:
    """A node's value has its shape, after the axes of the batch that it depends on."""

    def __init__(
        self, adapter: Adapter, nodes: Sequence[Node], like: Array, values: dict[int, Any]
    ) -> None:
        self._adapter, self._xp, self._like = adapter, adapter.xp, like
        self._nodes, self._values = nodes, values
        self._flat: dict[int, tuple[Array, Array]] = {}
        """By its id, each array that is gathered from, and its cells as vectors."""

    def run(self, graph: Graph, arrays: Arrays) -> None:
        """Of all its values, only the outputs and the mask of failed cells are kept."""
        values = self._values
        last_use = {arg: position for position, node in enumerate(graph.nodes) for arg in node.args}
        for position, node in enumerate(graph.nodes):
            if node.op == "input":
                values[position] = self.typed(arrays[node.slot], node.dtype)
            elif node.op == "constant":
                pool, start = graph.place_of(node)
                own = arrays[pool][..., start : start + math.prod(node.shape)]
                values[position] = self._xp.reshape(own, (*own.shape[:-1], *node.shape))
            else:
                values[position] = self.value(node)
            for arg in {*node.args}.difference(graph.outputs, [graph.failed]):
                if last_use[arg] == position:
                    del values[arg]

    def dense(self, position: int) -> Any:
        if isinstance(x := self._values[position], Sparse):
            x = self._values[position] = added_up(self._adapter, x, self._like)
        return x

    def masked(self, x: Sparse, kept: Array) -> Sparse:
        zero = self.constant(0, x.form.dtype)
        pieces = [Piece(at, self._xp.where(kept[..., None], own, zero)) for at, own in x.pieces]
        return Sparse(x.form, pieces)

    def _held(self, dtype: str) -> str:
        """JAX may lack the type of an index."""
        lacking = dtype == "int64" and self._adapter.why_lacking(dtype, None)
        return "int32" if lacking else _dtypes.computing_type(dtype)

    def constant(self, value: Any, dtype: str) -> Array:
        return self._adapter.constant(value, self._held(dtype), self._like)

    def typed(self, x: Array, dtype: str) -> Array:
        """The 16-bit types are computed in float32, as in the kernels."""
        wanted = self._adapter.dtype(self._held(dtype))
        x = np.asarray(x) if type(x).__module__ == np.__name__ else x  # It may be a scalar.
        return self._xp.astype(x, wanted, copy=False)

    def value(self, node: Node) -> Any:
        if node.op == "result":
            x = self._values[node.args[0]][node.slot]
            return x if isinstance(x, Sparse) else self.typed(x, node.dtype)
        if node.op == "scatter" or (node.op in ("add", "astype") and node.slot == LONG):
            return self._sparse(node)
        args = [*map(self.dense, node.args)]
        if node.op in ("call", "loop"):
            return (self._call if node.op == "call" else self._loop)(node.params, args)
        return self.typed(self._compute(node, args), node.dtype)

    def _as_vectors(self, x: Array, position: int) -> Array:
        size = math.prod(self._nodes[position].shape)
        return self._xp.reshape(x, (*self._batch(x, position), size))

    def _sparse(self, node: Node) -> Any:
        form = Form(node.shape, self._held(node.dtype))
        if node.op == "scatter":
            values, *indices = map(self.dense, node.args)
            places = places_of(self._adapter, node.params, node.shape, indices, self._like)
            return Sparse(form, [Piece(places, self._as_vectors(values, node.args[0]))])
        if node.op == "astype" and not isinstance(x := self._values[node.args[0]], Sparse):
            return self.typed(x, node.dtype)
        return Sparse(form, [piece for arg in node.args for piece in self._pieces(arg)])

    def _pieces(self, position: int) -> list[Piece]:
        if isinstance(x := self._values[position], Sparse):
            return x.pieces
        flat = self._as_vectors(x, position)
        return [Piece(integers(self._adapter, np.arange(flat.shape[-1]), self._like), flat)]

    def _gather(self, node: Node, source: Array, indices: Arrays) -> Array:
        if id(source) not in self._flat:  # Or each step of a loop might copy it.
            self._flat[id(source)] = source, self._as_vectors(source, node.args[0])
        cell = self._nodes[node.args[0]].shape
        places = places_of(self._adapter, node.params, cell, indices, self._like)
        found = gathered(self._adapter, self._flat[id(source)][1], places)
        return self._xp.reshape(found, (*found.shape[:-1], *node.shape))

    def _loop(self, loop: Loop, args: list[Array]) -> list[Any]:
        xp, (body, carried, steps, stops) = self._xp, loop
        totals: list[Any] = args[:carried]
        for position, (shape, dtype) in [*zip(body.outputs, body.results, strict=True)][carried:]:
            zeros = xp.broadcast_to(self.constant(0, dtype), shape)
            totals.append(
                Sparse(Form(shape, self._held(dtype)), []) if position in body.sparse else zeros
            )
        lasting = {id(x) for x in args[carried:]}
        for i in range(steps):
            if stops and not self._adapter.specify(totals[0]).traced and not xp.any(totals[0]):
                break
            step, going = Evaluation(self._adapter, body.nodes, self._like, {}), totals[0]
            step._flat = {key: x for key, x in self._flat.items() if key in lasting}
            step.run(body, [self.constant(i, "int64"), *totals[:carried], *args[carried:]])
            self._flat |= {key: x for key, x in step._flat.items() if key in lasting}
            for slot, (position, old) in enumerate(zip(body.outputs, totals, strict=True)):
                if isinstance(old, Sparse):
                    new = Sparse(old.form, step._pieces(position))
                    old.pieces.extend((self.masked(new, going) if stops else new).pieces)
                    continue
                x, (shape, dtype) = step.dense(position), body.results[slot]
                x = x if slot < carried else old | x if dtype == "bool" else old + x
                totals[slot] = xp.where(going[(..., *[None] * len(shape))], x, old) if stops else x
        return totals

    def _batch(self, x: Array, position: int) -> Shape:
        return tuple(x.shape[: x.ndim - len(self._nodes[position].shape)])

    def _compute(self, node: Node, args: list[Array]) -> Array:
        xp, op = self._xp, node.op
        if op == "literal":
            return self.constant(node.params, node.dtype)
        if op == "gather":
            return self._gather(node, args[0], args[1:])
        if op == "custom":
            return args[0]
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
            dtype = self._held(node.dtype) if node.dtype == "int64" else node.dtype
            return self._xp.astype(args[0], self._adapter.dtype(dtype))
        if node.op == "spared" and node.slot == Sparing.NOTHING:
            return args[0]
        if node.op == "spared":
            lost = args[1] & ~self._xp.isfinite(args[0])
            return self._xp.where(lost, self.constant(0, node.dtype), args[0])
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
