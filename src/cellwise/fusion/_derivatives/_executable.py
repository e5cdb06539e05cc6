"""What a derivative needs before it can run, and what would get in the way of a further one.

The marks of rules are dropped, tied values are moved apart, and rare work is put in a loop of at
most one step, which is skipped unless some cell needs it.
"""

from collections.abc import Collection, Sequence
from typing import Any

from ..._model._dtypes import COMPLEX
from ..._model._shapes import Form
from ..._symbolic import Node
from ..._symbolic._graph import LONG, Graph
from ..._symbolic._loops import loop
from .._tracer._elementwise import where
from .._tracer._replay import Replay
from .._tracer._table import FUNCTIONS
from .._tracer._traced import Traced
from . import _ties
from ._calls import results_of
from ._recorder import Rewriter

_WIDER = {"float32": "float64", "complex64": "complex128"}


def executable(graph: Graph, has_doubles: bool = True) -> Graph:
    """In float32 no gap is both small and large enough. So cells with ties are done in float64."""
    if not any(
        x.op == "custom" or (x.op in ("call", "where") and x.slot) for x in graph.every_node()
    ):
        return graph
    graph = _rewritten(graph, _WithoutRules)
    orders = [x.slot for x in graph.every_node() if x.op == "call" and x.dtype in _WIDER]
    if not has_doubles or not any(orders):
        return _rewritten(graph, _Final)
    if max(orders) > 1 or graph.uses_memory:
        return _rewritten(_rewritten(graph, _Widened), _FinalOfWidened)
    return _rewritten(graph, _WideIfCrowded)


def _rewritten(graph: Graph, kind: type["_Pass"]) -> Graph:
    recorder = Rewriter(graph.operands)
    with recorder.recording():
        outputs, failed = kind(recorder, graph, recorder.given).results()
    return recorder.finished(graph, outputs, failed)


class _Pass(Replay):
    """It reaches into loops."""

    recorder: Rewriter

    def results(self) -> tuple[list[int], int | None]:
        return self.run(), None if self.graph.failed is None else self.values[self.graph.failed]

    def node(self, position: int, node: Node) -> Any:
        if node.op != "loop":
            return super().node(position, node)
        (body, carried, steps, stops), args = node.params, [self.values[x] for x in node.args]

        def step(counter: int, carry: list[int]) -> tuple[list[int], list[int]]:
            outputs = type(self)(self.recorder, body, [counter, *carry, *args[carried:]]).run()
            return outputs[:carried], outputs[carried:]

        return loop(self.recorder, args[:carried], steps, stops, step)


class _WithoutRules(_Pass):
    def node(self, position: int, node: Node) -> Any:
        return self.values[node.args[0]] if node.op == "custom" else super().node(position, node)


class _Widened(_Pass):
    def results(self) -> tuple[list[int], int | None]:
        outputs, failed = super().results()
        return [*map(self._as, outputs, (x.dtype for x in self.graph.results))], failed

    def _as(self, position: int, dtype: str) -> int:
        node = self.recorder.listed[position]
        if node.dtype == dtype:
            return position
        return self.recorder.add(Node("astype", dtype, (position,), LONG, (), node.shape))

    def node(self, position: int, node: Node) -> Any:
        dtype = _WIDER.get(node.dtype, node.dtype)
        if node.op in ("input", "constant"):
            return self._as(super().node(position, node), dtype)
        if node.op == "call":
            results = tuple([Form(shape, _WIDER.get(t, t)) for shape, t in node.params.results])
            node = node._replace(params=node.params._replace(results=results))
        if node.op == "astype" and self.recorder.listed[self.values[node.args[0]]].dtype == dtype:
            return self.values[node.args[0]]
        return super().node(position, node._replace(dtype=dtype))


class _Final(_Pass):
    given: str | None = None
    """The dtype that the matrices had, if they have been widened."""

    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._rare = _rare_branches(graph)
        self._waiting = {position for branch in self._rare.values() for position in branch}

    def node(self, position: int, node: Node) -> Any:
        if position in self._waiting:
            return None
        if position in self._rare:
            self._skippable(node, self._rare[position])
        if node.op == "call" and node.slot:
            results = results_of(self.recorder, super().node(position, node._replace(slot=0)))
            place, are_singular, _ = node.params.operation.rule.spectrum
            rows, columns = self.graph.nodes[node.args[0]].shape[-2:]
            has_floor = are_singular and (rows != columns or node.dtype in COMPLEX)
            values = self.recorder.at(results[place])
            results[place] = self._with_ties(values, node.slot, are_singular, has_floor).position
            return results
        return super().node(position, node._replace(slot=0) if node.op == "where" else node)

    def _with_ties(self, values: Traced, order: int, are_singular: bool, has_floor: bool) -> Any:
        given = self.given or values.dtype_name
        return _ties.moved_apart(values, order, are_singular, has_floor, given)

    def _skippable(self, node: Node, branch: Collection[int]) -> None:
        def compute() -> list[int]:
            self._waiting.difference_update(branch)
            for position in sorted(branch):
                self.values[position] = self.node(position, self.graph.nodes[position])
            return [self.values[node.args[1]]]

        needed = FUNCTIONS["any"](
            self.recorder.flat(self.recorder.at(self.values[node.args[0]])), -1
        )
        (self.values[node.args[1]],) = self._only_if(needed.position, compute)

    def _only_if(self, needed: int, compute: Any) -> list[int]:
        """The values that it records, or zeros in the cells that do not need them."""
        return loop(self.recorder, [needed], 1, True, lambda _, flag: (flag, compute()), False)[1:]


class _FinalOfWidened(_Final):
    given = "float32"


class _WideIfCrowded(_Final):
    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._crowded: list[Any] = []

    def _with_ties(self, values: Traced, order: int, are_singular: bool, has_floor: bool) -> Any:
        if values.dtype_name == "float64":
            return super()._with_ties(values, order, are_singular, has_floor)
        crowded = _ties.crowded(values, order, are_singular, has_floor)
        self._crowded.append(FUNCTIONS["any"](self.recorder.flat(crowded), -1))
        return values

    def results(self) -> tuple[list[int], int | None]:
        (narrow, failed), recorder = super().results(), self.recorder
        wide, needed = _rewritten(self.graph, _Widened), sum(self._crowded[1:], self._crowded[0])
        found = self._only_if(needed.position, _Final(recorder, wide, self.inputs).run)
        pairs = zip(found, narrow, strict=True)
        return [where(needed, recorder.at(a), recorder.at(b)).position for a, b in pairs], failed


def _rare_branches(graph: Graph) -> dict[int, set[int]]:
    """For each "where" whose rare branch calls a kernel, the nodes that only that branch needs."""
    ends = (*graph.outputs, graph.failed)
    owner: dict[int | None, int | None] = dict.fromkeys(ends)
    for position in reversed(range(len(graph.nodes))):
        node, own = graph.nodes[position], owner.get(position)
        for i, arg in enumerate(node.args):
            user = position if own is None and node.op == "where" and node.slot and i == 1 else own
            owner[arg] = user if owner.get(arg, user) == user else None
    branches: dict[int, set[int]] = {}
    for position, node in enumerate(graph.nodes):
        if (user := owner.get(position)) is not None and node.args:
            branches.setdefault(user, set()).add(position)
    return {
        user: branch
        for user, branch in branches.items()
        if any(graph.nodes[x].op == "call" for x in branch) and graph.sparse.isdisjoint(branch)
    }
