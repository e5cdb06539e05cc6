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
        return _rewritten(_rewritten(graph, _Widened), _Final)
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

    def values_of(self, call: Node, results: Sequence[int]) -> _ties.Values:
        place, are_singular, _ = call.params.operation.rule.spectrum
        rows, columns = self.graph.nodes[call.args[0]].shape[-2:]
        has_floor = are_singular and (rows != columns or call.dtype in COMPLEX)
        return _ties.Values(self.recorder.at(results[place]), are_singular, has_floor)

    def with_ties(self, call: Node, results: list[int]) -> list[int]:
        """The results of a call whose derivatives divide by gaps."""
        values = self.values_of(call, results)
        moved = _ties.moved_apart(values, call.slot, call.dtype).position
        return [moved if x == values.array.position else x for x in results]


class _WithoutRules(_Pass):
    def node(self, position: int, node: Node) -> Any:
        return self.values[node.args[0]] if node.op == "custom" else super().node(position, node)


class _Widened(_Pass):
    """All in double precision, with tied values moved apart.

    Near a tie, another decomposition would give other vectors than the function itself has seen.
    So a real one is still that of the narrow graph, which is recorded beside the wide one.
    """

    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._narrow: list[int] = []

    def results(self) -> tuple[list[int], int | None]:
        outputs, failed = super().results()
        return [*map(self._as, outputs, (x.dtype for x in self.graph.results))], failed

    def _as(self, position: int, dtype: str) -> int:
        node = self.recorder.listed[position]
        if node.dtype == dtype:
            return position
        if node[::3] == ("astype", LONG) and self.recorder.listed[node.args[0]].dtype == dtype:
            return node.args[0]
        return self.recorder.add(Node("astype", dtype, (position,), LONG, (), node.shape))

    def node(self, position: int, node: Node) -> Any:
        args = tuple([self._narrow[arg] for arg in node.args])
        if node.op in ("input", "constant", "loop") or position in self.graph.sparse or -1 in args:
            wide = self._wide(position, node)
            self._narrow.append(-1 if node.op == "loop" else self._as(wide, node.dtype))
            return wide
        slot = 0 if node.op == "call" else node.slot
        self._narrow.append(self.recorder.add(node._replace(args=args, slot=slot)))
        return self._wide(position, node)

    def _wide(self, position: int, node: Node) -> Any:
        dtype = _WIDER.get(node.dtype, node.dtype)
        if node.op in ("input", "constant"):
            return self._as(super().node(position, node), dtype)
        if node.op == "astype" and self.recorder.listed[self.values[node.args[0]]].dtype == dtype:
            return self.values[node.args[0]]
        if node.op != "call":
            return super().node(position, node._replace(dtype=dtype))
        if node.slot and node.dtype == "float32":
            results = self._polished(self._narrow[position])
        else:
            forms = tuple([Form(shape, _WIDER.get(t, t)) for shape, t in node.params.results])
            call = node._replace(dtype=dtype, slot=0, params=node.params._replace(results=forms))
            results = results_of(self.recorder, super().node(position, call))
        return self.with_ties(node, results) if node.slot else results

    def _polished(self, call: int) -> list[int]:
        """With its vectors orthonormal in float64, it is exact for a nearby matrix."""
        *results, failed = results_of(self.recorder, call)
        place = self.recorder.listed[call].params.operation.rule.spectrum.place
        wide = [self.recorder.at(self._as(x, "float64")) for x in results]
        return [
            *((x if i == place else _ties.orthonormal(x)).position for i, x in enumerate(wide)),
            failed,
        ]


class _Final(_Pass):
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
            return self.with_ties(node, results)
        return super().node(position, node._replace(slot=0) if node.op == "where" else node)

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


class _WideIfCrowded(_Final):
    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._crowded: list[Any] = []

    def with_ties(self, call: Node, results: list[int]) -> list[int]:
        if call.dtype not in _WIDER:
            return super().with_ties(call, results)
        crowded = _ties.crowded(self.values_of(call, results), call.slot)
        self._crowded.append(FUNCTIONS["any"](self.recorder.flat(crowded), -1))
        return results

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
