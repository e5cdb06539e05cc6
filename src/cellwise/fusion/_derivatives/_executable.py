"""What a derivative needs before it can run, and what would get in the way of a further one.

The marks of rules are dropped, tied values are moved apart, and rare work is put in a loop of at
most one step, which is skipped unless some cell needs it.
"""

from collections.abc import Collection, Sequence
from typing import Any

from ..._model._dtypes import COMPLEX, FLOATING
from ..._symbolic import Node
from ..._symbolic._graph import Graph
from .._tracer._elementwise import apply, where
from .._tracer._moves import flattened
from .._tracer._replay import Replay
from .._tracer._table import FUNCTIONS
from .._tracer._traced import Traced
from ._calls import results_of
from ._recorder import Rewriter
from ._rewriting import Pass
from ._ties import STEP_RATIO, Spectrum, Tie, extrapolated
from ._widening import WIDER, Widened


def executable(graph: Graph, has_doubles: bool = True) -> Graph:
    graph = _WithoutRules.of(graph)
    orders = [x.params.order for x in graph.every_node() if x.op == "tied" and x.dtype in WIDER]
    if not orders:
        return _in_doubles(graph)
    if not has_doubles:
        return _Final.of(graph)
    if max(orders) > 1 or graph.uses_memory:
        return _in_doubles(Widened.of(graph))
    return _WideIfCrowded.of(graph)


def _in_doubles(graph: Graph) -> Graph:
    """A graph can be computed a second time only if it has no effects, and its ties are in view."""
    orders = [x.params.order for x in graph.nodes if x.op == "tied"]
    can_repeat = orders and max(orders) <= 2 and not graph.sparse
    return (_Extrapolating if can_repeat else _Final).of(graph)


class _WithoutRules(Pass):
    """Drops the "custom" nodes, and puts a "tied" node on the values that are to be moved apart."""

    def node(self, position: int, node: Node) -> Any:
        if node.op == "custom":
            return self.values[node.args[0]]
        made = super().node(position, node)
        if node.op != "call" or not node.slot:
            return made
        results = results_of(self.recorder, made)
        place, are_singular, _ = node.params.operation.rule.spectrum
        rows, columns = self.graph.nodes[node.args[0]].shape[-2:]
        has_floor = are_singular and (rows != columns or node.dtype in COMPLEX)
        values = self.recorder.listed[results[place]]
        tie = Tie(node.slot, are_singular, has_floor, node.dtype)
        results[place] = self.recorder.add(
            Node("tied", values.dtype, (results[place],), 0, tie, values.shape)
        )
        return results


class _Final(Pass):
    """Moves tied values apart, and makes the rare branch of a "where" a loop that is skipped."""

    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._rare = _rare_branches(graph)
        self._waiting = {position for branch in self._rare.values() for position in branch}

    def node(self, position: int, node: Node) -> Any:
        if position in self._waiting:
            return None
        if position in self._rare:
            self._skippable(node, self._rare[position])
        if node.op == "tied":
            values = self.recorder.at(self.values[node.args[0]])
            return self._tied(values, Spectrum(values, node.params)).position
        return super().node(
            position, node._replace(slot=0) if node.op in ("call", "where") else node
        )

    def _tied(self, values: Traced, spectrum: Spectrum) -> Any:
        return spectrum.moved_apart()

    def _skippable(self, node: Node, branch: Collection[int]) -> None:
        def compute(_: int) -> list[int]:
            self._waiting.difference_update(branch)
            for position in sorted(branch):
                self.values[position] = self.node(position, self.graph.nodes[position])
            return [self.values[node.args[1]]]

        mask = flattened(self.recorder.at(self.values[node.args[0]]))
        (self.values[node.args[1]],) = self.only_if(FUNCTIONS["any"](mask, -1).position, compute)


class _WideIfCrowded(_Final):
    """Only the cells with ties are done in float64."""

    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._crowded: list[Any] = []

    def _tied(self, values: Traced, spectrum: Spectrum) -> Any:
        self._crowded.append(spectrum.is_crowded())
        return values

    def results(self) -> list[int]:
        narrow, at = self.run(), self.recorder.at
        wide, needed = _in_doubles(Widened.of(self.graph)), sum(self._crowded[1:], self._crowded[0])
        found = self.only_if(
            needed.position, lambda _: Replay(self.recorder, wide, self.inputs).run()
        )
        return [where(needed, at(a), at(b)).position for a, b in zip(found, narrow, strict=True)]


class _Stepped(_Final):
    steps: Traced | None = None
    """Within a loop of its graph there is none, and values move as usual."""

    def _tied(self, values: Traced, spectrum: Spectrum) -> Any:
        return spectrum.moved_apart() if self.steps is None else spectrum.stepped(self.steps)


class _Extrapolating(_Final):
    """Cells whose ties leave noise are computed twice more, with wider gaps. See `_ties`."""

    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._noise: Any = recorder.constant(0, "float64")

    def _tied(self, values: Traced, spectrum: Spectrum) -> Any:
        moved = spectrum.moved_apart()
        self._noise = apply("maximum", self._noise, spectrum.noise(moved))
        return moved

    def results(self) -> list[int]:
        outputs, at = self.run(), self.recorder.at
        forms = enumerate(self.graph.results)
        places = [i for i, (shape, dtype) in forms if dtype in FLOATING and 0 not in shape]

        def terms(counter: int) -> list[int]:
            again, is_first = _Stepped(self.recorder, self.graph, self.inputs), at(counter) == 0
            again.steps = where(is_first, 1.0, float(STEP_RATIO))
            found = [*map(at, again.run())]
            limits = (
                where(is_first, STEP_RATIO * found[i], -found[i]) / (STEP_RATIO - 1) for i in places
            )
            changes = (where(is_first, found[i], -found[i]) for i in places)
            return [x.position for x in (*limits, *changes)]

        sums = [*map(at, self.only_if((self._noise != 0).position, terms, 2))]
        for i, limit, change in zip(places, sums, sums[len(places) :], strict=False):
            outputs[i] = extrapolated(at(outputs[i]), limit, change, self._noise).position
        return outputs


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
        if {graph.nodes[x].op for x in branch} & {"call", "tied"} == {"call"}
        and graph.sparse.isdisjoint(branch)
    }
