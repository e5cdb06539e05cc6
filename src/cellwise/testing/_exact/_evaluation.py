"""Walking a graph for one cell. A floating node's value is an object array of its shape."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._model._dtypes import FLOATING
from ..._model._memory import dense_strides
from ..._model._typing import Shape
from ..._symbolic import Node
from ..._symbolic._graph import LONG, Graph, Loop
from ..._symbolic._machine import Box
from ._nodes import apply, converted, filled, function_for, value_of
from ._numbers import gaps
from ._operations import call

OWN_NODES = ("call", "constant", "gather", "input", "loop", "result", "scatter")
"""The kinds of node that `_nodes` leaves to this file."""

Values = dict[int, Any]


class Sparse(NamedTuple):
    """A sum of scatters. It is added up when it is read, so that a scan takes linear time."""

    pieces: list[tuple[np.ndarray, np.ndarray]]
    """Places in the flat array, and the values to add there."""


def _pieces(x: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    return x.pieces if isinstance(x, Sparse) else [(np.arange(x.size), x.ravel())]


def _added_up(x: Sparse, shape: Shape, dtype: str) -> np.ndarray:
    total = filled((math.prod(shape),), 0, dtype).copy()
    if dtype not in FLOATING:
        for places, values in x.pieces:
            np.add.at(total, places, values)
        return total.reshape(shape)
    add, is_written = function_for("add", dtype), np.zeros(total.shape, bool)
    for places, values in x.pieces:
        for place, value in zip(places.tolist(), values, strict=True):
            # Added to +0, a scan's result of -0 would lose its sign.
            total[place] = add(total[place], value) if is_written[place] else value
            is_written[place] = True
    return total.reshape(shape)


@functools.lru_cache(maxsize=256)
def _offsets(box: Box, shape: Shape) -> tuple[np.ndarray, Shape]:
    strides = dense_strides(shape, 1)
    return box.coordinates() @ np.array(strides, int), strides


def _places(box: Box, shape: Shape, indices: Sequence[np.ndarray]) -> np.ndarray:
    offsets, strides = _offsets(box, shape)
    places = offsets[None, :]
    for axis, index in zip(box.axes, indices, strict=True):
        places = places + index.reshape(-1, 1) * strides[axis]
    return places.ravel()


class Walk:
    """Evaluates a graph for any operands, and gives the values of its `wanted` nodes."""

    def __init__(self, graph: Graph, wanted: Collection[int]) -> None:
        self.graph, self._wanted = graph, frozenset(wanted)
        self._last_use = {arg: at for at, node in enumerate(graph.nodes) for arg in node.args}
        self._bodies = {
            at: Walk(node.params.body, node.params.body.outputs)
            for at, node in enumerate(graph.nodes)
            if node.op == "loop"
        }

    def __call__(
        self, operands: Sequence[np.ndarray], known: Values, fixed: Collection[int] = ()
    ) -> Values:
        """The values of the `fixed` nodes are taken from `known`, or else put there."""
        values: Values = {}
        for position, node in enumerate(self.graph.nodes):
            if position in known:
                values[position], widest, has_lost = known[position]
                gaps.note(widest)
                gaps.has_lost |= has_lost
                continue
            values[position] = self._value(position, node, values, operands)
            if position in fixed:
                known[position] = self.dense(values, position), gaps.widest, gaps.has_lost
            for arg in set(node.args) - self._wanted:
                if self._last_use[arg] == position:
                    del values[arg]
        return values

    def dense(self, values: Values, position: int) -> Any:
        if isinstance(x := values[position], Sparse):
            x = values[position] = _added_up(x, *self.graph.nodes[position].form)
        return x

    def _value(self, at: int, node: Node, values: Values, operands: Sequence[np.ndarray]) -> Any:
        op, nodes = node.op, self.graph.nodes
        if op == "input":
            return operands[node.slot]
        if op == "constant":
            pool, start = self.graph.place_of(node)
            return operands[pool][start : start + math.prod(node.shape)].reshape(node.shape)
        if op == "result":
            return values[node.args[0]][node.slot]
        if op == "add" and node.slot == LONG:
            return Sparse([piece for arg in node.args for piece in _pieces(values[arg])])
        dtype = nodes[node.args[0]].dtype if node.args else node.dtype
        if op == "astype" and isinstance(x := values[node.args[0]], Sparse):
            return Sparse([(places, converted(own, dtype, node.dtype)) for places, own in x.pieces])
        args = [self.dense(values, arg) for arg in node.args]
        if op == "call":
            return call(node, args)
        if op == "loop":
            return self._bodies[at].repeated(node.params, args)
        if op == "scatter":
            return Sparse([(_places(node.params, node.shape, args[1:]), args[0].ravel())])
        if op == "gather":
            places = _places(node.params, args[0].shape, args[1:])
            return args[0].flat[places].reshape(node.shape)
        return value_of(node, args, dtype)

    def repeated(self, loop: Loop, args: list[np.ndarray]) -> list[Any]:
        """The results of the loop whose body this is."""
        body, carried, steps, stops = loop
        carry, terms = args[:carried], body.outputs[carried:]
        sums: list[Any] = [
            Sparse([])
            if at in body.sparse
            else filled(body.nodes[at].shape, 0, body.nodes[at].dtype)
            for at in terms
        ]
        for step in range(steps):
            if stops and not carry[0]:
                break
            values = self([np.array(step), *carry, *args[carried:]], {})
            for i, at in enumerate(terms):
                if isinstance(sums[i], Sparse):
                    sums[i].pieces.extend(_pieces(values[at]))
                else:
                    sums[i] = apply("add", body.nodes[at].dtype, sums[i], self.dense(values, at))
            carry = [self.dense(values, at) for at in body.outputs[:carried]]
        return [*carry, *sums]
