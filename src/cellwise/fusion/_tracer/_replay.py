"""Recording a graph again, node by node. Each transformation of graphs starts from this."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._model import _dtypes
from ..._symbolic import Node
from ..._symbolic._graph import Graph
from ...frameworks import adapter_for
from .._evaluation import evaluate
from ._axes import Axes, cell_of
from ._batch import is_batch
from ._in_memory import whole
from ._moves import broadcast_to
from ._recorder import CellRecorder
from ._traced import Traced


class Replay:
    """`values` has the new position of each node, or a list of them for one that has results."""

    def __init__(self, recorder: CellRecorder, graph: Graph, inputs: Sequence[int]) -> None:
        self.recorder, self.graph, self.inputs = recorder, graph, inputs
        self.values: list[Any] = []

    def run(self) -> list[int]:
        """Returns the outputs."""
        for position, node in enumerate(self.graph.nodes):
            self.values.append(self.node(position, node))
        return [self.values[position] for position in self.graph.outputs]

    def node(self, position: int, node: Node) -> Any:
        args = [self.values[arg] for arg in node.args]
        if node.op == "input":
            return self.inputs[node.slot]
        if node.op == "constant":
            return self.constant(node)
        if node.op == "result" and isinstance(args[0], list):
            return args[0][node.slot]
        return self.recorder.add(node._replace(args=tuple(args)))

    def constant(self, node: Node) -> int:
        """It stays in its pool, which is among the inputs."""
        return self.recorder.add(node._replace(params=self.graph.place_of(node)))


class _Inlined(Replay):
    """One fused function within another, whose own pools take over the constants."""

    def __init__(self, graph: Graph, arrays: Sequence[Traced], inputs: Sequence[int]) -> None:
        super().__init__(arrays[0].recorder, graph, inputs)
        self._arrays = arrays

    def constant(self, node: Node) -> int:
        pool, start = self.graph.place_of(node)
        values = self._arrays[pool].concrete()[start : start + math.prod(node.shape)]
        return self.recorder.constant(values.reshape(node.shape), node.dtype).position


def inlined(graph: Graph, arrays: Sequence[Traced], batch: Axes) -> list[Traced]:
    """The results, and then the mask of failed cells if it has one. They are not `blanked`.

    Some axes of the batch may be a cell's here. Array code takes those at once, where it can.
    """
    recorder, places = arrays[0].recorder, cell_of(batch)
    if math.prod(places) > 1 and not (
        graph.has_marks or graph.uses_memory or any(x.op == "spared" for x in graph.nodes)
    ):
        return evaluate(adapter_for("", "", arrays[0]), replace(graph, quiet=False), arrays, batch)
    read = {node.slot for node in graph.nodes if node.op == "input"}
    rows = []
    for at in np.ndindex(places):
        given = [
            _cell_at(x, len(form.shape), at) if i in read else -1
            for i, (x, form) in enumerate(zip(arrays, graph.operands, strict=True))
        ]
        rows.append([*(replay := _Inlined(graph, arrays, given)).run()])
        rows[-1] += [] if graph.failed is None else [replay.values[graph.failed]]
    forms = [*graph.results, *[((), "bool")] * (graph.failed is not None)]
    results = []
    for i, (shape, dtype) in enumerate(forms):
        numbers = np.arange(math.prod((*places, *shape))).reshape((*places, *shape))
        if not rows:
            x = broadcast_to(recorder.literal(0, dtype), (*batch, *shape))
        elif len(rows) == 1:
            x = Traced(recorder, rows[0][i], shape, False).view_of(numbers, (*batch, *shape))
        else:
            x = Traced(
                recorder, recorder.move([row[i] for row in rows], numbers), (*batch, *shape), False
            )
        results.append(x)
    return results


def blanked(x: Traced, failed: Traced, quietly: bool) -> Traced:
    """What a failed cell gives."""
    blank = x.recorder.constant(0 if quietly else _dtypes.blank(x.dtype_name), x.dtype_name)
    chosen: Traced = x.recorder.where(failed[(..., *[None] * (x.ndim - failed.ndim))], blank, x)
    return chosen


def _cell_at(x: Traced, rank: int, at: tuple[int, ...]) -> int:
    own = x.axes[: x.ndim - rank]
    index = [
        0 if n == 1 else i for n, i in zip(cell_of(own), at[len(at) - len(own) :], strict=True)
    ]
    places = np.asarray(x.places[tuple(index)])
    found = whole(x.recorder, x.store.position, places)
    is_shared = not any(map(is_batch, own))
    return x.recorder.viewed(x.store.position, places, is_shared) if found is None else found
