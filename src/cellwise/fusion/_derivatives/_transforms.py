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
        line, bare = Linearised(recorder, graph, recorder.given, wrt), _bare_vectors(graph)
        self._lines = [(line, [i for i in of if graph.outputs[i] not in bare])]
        if own := [i for i in of if graph.outputs[i] in bare]:
            self._lines.append((Linearised(recorder, graph, recorder.given, wrt, False), own))
        self.failed = line.failed

    def forward(self, tangents: Mapping[int, Flow]) -> dict[int, Flow | None]:
        pairs = ((line.forward(tangents), own) for line, own in self._lines if own)
        return {i: flows[i] for flows, own in pairs for i in own}

    def backward(self, seeds: Mapping[int, Flow]) -> dict[int, Flow | None]:
        totals: dict[int, Flow | None] = {}
        for line, own in self._lines:
            found = line.backward([seeds[i] if i in own else None for i in range(self._count)])
            totals |= {i: added(self._recorder, totals.get(i), x) for i, x in found.items()}
        return totals


def _bare_vectors(graph: Graph) -> set[int]:
    found = set[int]()
    for position, (op, _, args, slot, *_) in enumerate(graph.nodes):
        if op == "result" and (call := graph.nodes[args[0]]).op == "call":
            spectrum = call.params.operation.rule.spectrum
            found.update([position] * (spectrum is not None and slot != spectrum.place))
        elif op in ("move", "astype", "conj") and found.issuperset(args):
            found.add(position)
    return found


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
            forms[i] = (
                Form(forms[i].shape, computing_type(forms[i].dtype)) if any(axes) else forms[i]
            )
        with recorder.recording():
            line = _Walks(recorder, graph, self.wrt, self.of)
            seeds = _given(recorder, self.of, len(graph.operands))
            found = line.backward(seeds)
            outputs = _results(recorder, [*map(found.get, self.wrt)], forms)
        return recorder.finished(graph, outputs, line.failed, summed=self.summed, quiet=True)


@dataclass(frozen=True)
class Jacobian:
    """Of one result in one input, with the axes of the result first. It fails where they do.

    It takes a pass for each element of the smaller. In each, all else is `ABSENT`.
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
            recorder.check_size(form.shape if y.shape else ())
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
            if y.shape and parts:
                places: np.ndarray = np.arange(rows * columns)
                places = (
                    places.reshape(rows, columns) if reverse else places.reshape(columns, rows).T
                )
                places = np.minimum(places, places.T) if self.symmetric else places
                parts = [recorder.move(parts, places.reshape(form.shape))]
            outputs = parts or _results(recorder, [None], [form])
        return recorder.finished(graph, outputs, line.failed)
