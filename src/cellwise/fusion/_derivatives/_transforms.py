"""The derivatives of a graph. Each is a value, under which its graph is cached."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._model._dtypes import computing_type
from ..._model._shapes import Form
from ..._symbolic import Node
from ..._symbolic._graph import LONG, Graph
from ..._symbolic._loops import loop
from .._tracer import _in_memory as in_memory
from .._tracer._moves import stack
from ._activity import active_nodes, bare_vectors, gap_order
from ._flow import Flow, Reach, added
from ._modes import Linearised, zeros_like
from ._recorder import Rewriter


class Transform(Protocol):
    def __call__(self, graph: Graph) -> Graph:
        """The new graph takes the operands of the old one first."""


class _Walks:
    """A graph that has been recorded, to be walked for its results `of`.

    Vectors that it returns as they are have no limit at a tie that it could know, since their use
    is the caller's. So those results get the rules of unfused calls.
    """

    def __init__(
        self, recorder: Rewriter, graph: Graph, wrt: Sequence[int], of: Sequence[int]
    ) -> None:
        self._recorder, self._count = recorder, len(graph.outputs)
        self._lines, bare = list[tuple[Linearised, list[int]]](), bare_vectors(graph)
        for are_bare in False, True:
            if (own := [i for i in of if (graph.outputs[i] in bare) == are_bare]) or not are_bare:
                active = active_nodes(graph, wrt, own)
                order = None if are_bare else gap_order(graph, active)
                self._lines.append(
                    (Linearised(recorder, graph, recorder.given, active, order), own)
                )
        self.failed = self._lines[0][0].failed

    def forward(self, tangents: Mapping[int, Flow]) -> dict[int, Flow | None]:
        pairs = ((line.forward(tangents), own) for line, own in self._lines if own)
        return {i: flows[i] for flows, own in pairs for i in own}

    def backward(self, seeds: Mapping[int, Flow]) -> dict[int, Flow | None]:
        totals: dict[int, Flow | None] = {}
        for line, own in self._lines:
            found = line.backward([seeds[i] if i in own else None for i in range(self._count)])
            totals |= {i: added(self._recorder, totals.get(i), x) for i, x in found.items()}
        return totals


def _results(recorder: Rewriter, flows: Sequence[Flow | None], forms: Sequence[Form]) -> list[int]:
    positions = []
    for flow, (shape, dtype) in zip(flows, forms, strict=True):
        if flow is None:
            positions.append(zeros_like(recorder, Form(shape, dtype)))
        elif flow.value.dtype_name == dtype:
            positions.append(flow.value.position)
        else:
            given = flow.value.position
            slot = LONG * (given in recorder.sparse)
            positions.append(recorder.add(Node("astype", dtype, (given,), slot, (), shape)))
    return positions


def _side_by_side(recorder: Rewriter, columns: Sequence[int], form: Form) -> int:
    """Long arrays as the last axes of one, a row of each at a time."""
    shape = recorder.listed[columns[0]].shape
    axis, places = int(np.argmax(shape)), np.arange(math.prod(shape)).reshape(shape)

    def copy(counter: int, _: Sequence[int]) -> tuple[list[int], list[int]]:
        index = {axis: in_memory.as_vector(recorder, counter)}
        rows = [recorder.at(in_memory.gather(recorder, x, places, index, True)) for x in columns]
        return [], [
            in_memory.scatter(recorder, stack(rows, -1).position, form.shape, axis, counter)
        ]

    return loop(recorder, (), shape[axis], False, copy)[0]


def _given(recorder: Rewriter, places: Sequence[int], first: int) -> dict[int, Flow]:
    pairs = zip(places, recorder.given[first:], strict=True)
    return {place: Flow(recorder.at(position), Reach.ALL) for place, position in pairs}


@dataclass(frozen=True)
class Forward:
    """It also takes the tangents of the inputs `wrt`, and gives those of the results `of`."""

    wrt: tuple[int, ...]
    of: tuple[int, ...]

    def __call__(self, graph: Graph) -> Graph:
        recorder = Rewriter([*graph.operands, *(graph.operands[i] for i in self.wrt)])
        with recorder.recording():
            line = _Walks(recorder, graph, self.wrt, self.of)
            found = line.forward(_given(recorder, self.wrt, len(graph.operands)))
            outputs = _results(
                recorder, [found[i] for i in self.of], [graph.results[i] for i in self.of]
            )
        summed = tuple([graph.summed[i] for i in self.of]) if graph.summed else ()
        return recorder.finished(graph, outputs, line.failed, summed=summed, quiet=True)


@dataclass(frozen=True)
class Backward:
    """It also takes the adjoints of the results `of`, and gives those of the inputs `wrt`."""

    wrt: tuple[int, ...]
    of: tuple[int, ...]
    summed: tuple[tuple[bool, ...], ...]

    def __call__(self, graph: Graph) -> Graph:
        recorder = Rewriter([*graph.operands, *(graph.results[i] for i in self.of)])
        forms = [graph.operands[i] for i in self.wrt]
        for i, axes in enumerate(self.summed):
            if any(axes):
                forms[i] = Form(forms[i].shape, computing_type(forms[i].dtype))
        with recorder.recording():
            line = _Walks(recorder, graph, self.wrt, self.of)
            seeds = _given(recorder, self.of, len(graph.operands))
            found = line.backward(seeds)
            outputs = _results(recorder, [*map(found.get, self.wrt)], forms)
        return recorder.finished(graph, outputs, line.failed, summed=self.summed, quiet=True)


@dataclass(frozen=True)
class Jacobian:
    """Of one result in one input, with the result's axes first. It fails where the graph does.

    It takes a pass for each element of the smaller of the two, whose others are then `ABSENT`.
    """

    wrt: int
    of: int
    symmetric: bool = False
    """Whether the result is the gradient in that input, so that half of the work will do."""

    def __call__(self, graph: Graph) -> Graph:
        recorder, x, y = Rewriter(graph.operands), graph.operands[self.wrt], graph.results[self.of]
        rows, columns = math.prod(y.shape), math.prod(x.shape)
        form, reverse = Form(y.shape + x.shape, x.dtype), not y.shape or rows < columns
        with recorder.recording():
            is_long = not reverse and graph.outputs[self.of] in graph.sparse and rows > LONG
            recorder.check_size(x.shape * 2 if is_long else form.shape if y.shape else ())
            line, flows = _Walks(recorder, graph, [self.wrt], [self.of]), []
            shape, dtype = y if reverse else x
            for i in range(math.prod(shape)):
                unit = recorder.constant((np.arange(math.prod(shape)) == i).reshape(shape), dtype)
                seed = Flow(unit, Reach.SOME if shape else Reach.ALL)
                if reverse:
                    flows.append(line.backward({self.of: seed}).get(self.wrt))
                else:
                    flows.append(line.forward({self.wrt: seed})[self.of])
            parts = _results(
                recorder, flows, [Form((x if reverse else y).shape, x.dtype)] * len(flows)
            )
            if is_long and parts:
                parts = [_side_by_side(recorder, parts, form)]
            elif y.shape and parts:
                places: np.ndarray = np.arange(rows * columns)
                places = (
                    places.reshape(rows, columns) if reverse else places.reshape(columns, rows).T
                )
                places = np.minimum(places, places.T) if self.symmetric else places
                parts = [recorder.move(parts, places.reshape(form.shape))]
            outputs = parts or _results(recorder, [None], [form])
        return recorder.finished(graph, outputs, line.failed)
