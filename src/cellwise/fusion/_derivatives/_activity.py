"""Which nodes a derivative passes through."""

from collections.abc import Collection, Iterator, Sequence

from ..._model._dtypes import FLOATING
from ..._symbolic import Node
from ..._symbolic._graph import Graph
from ...derivatives._rule import SortedValues
from ._elementwise import STEPS


def changing(node: Node) -> Sequence[int]:
    """The arguments through which it can change."""
    return () if node.op in STEPS else node.args[node.op == "custom" :]


def active_nodes(
    graph: Graph, inputs: Collection[int], outputs: Collection[int] | None = None
) -> set[int]:
    """The nodes that change with these inputs, and that change these outputs (by default, any)."""
    varied = _varied_nodes(graph, inputs)
    ends = graph.outputs if outputs is None else [graph.outputs[i] for i in outputs]
    active = varied.intersection(ends)
    for position in reversed(range(len(graph.nodes))):
        if position in active:
            active |= varied.intersection(changing(graph.nodes[position]))
    return active


def _varied_nodes(graph: Graph, inputs: Collection[int]) -> set[int]:
    varied, of_loops = set[int](), dict[int, set[int]]()
    for position, node in enumerate(graph.nodes):
        changes = not varied.isdisjoint(changing(node))
        if node.op == "loop" and changes:
            of_loops[position] = varied_in_loop(node, varied)[1]
        elif node.op == "result" and node.args[0] in of_loops:
            changes = node.slot in of_loops[node.args[0]]
        elif node.op == "input":
            changes = node.slot in inputs
        if changes and (node.dtype in FLOATING or node.op == "loop") and 0 not in node.shape:
            varied.add(position)
    return varied


def varied_in_loop(node: Node, varied: Collection[int]) -> tuple[set[int], set[int]]:
    """Which of its arguments change at some step, and which of its results."""
    body, carried = node.params.body, node.params.carried
    args = {i for i, arg in enumerate(node.args) if arg in varied}
    while True:
        inside = _varied_nodes(body, {i + 1 for i in args})
        results = {i for i, output in enumerate(body.outputs) if output in inside}
        if (carry := {i for i in results if i < carried}) <= args:
            return args, results | {i for i in args if i < carried}
        args |= carry


def gap_order(graph: Graph, active: Collection[int]) -> int:
    """How often the derivative will have divided by gaps, or 0 if it adds no such division.

    All the decompositions share it, since the values of one may meet the vectors of another.
    """
    found = [*_spectral_results(graph, active)]
    return max(order for order, _ in found) + 1 if any(of_vectors for _, of_vectors in found) else 0


def _spectral_results(graph: Graph, active: Collection[int]) -> Iterator[tuple[int, bool]]:
    """For each result of a decomposition: its call's `gap_order`, and whether it is vectors."""
    for node in map(graph.nodes.__getitem__, active):
        if node.op == "loop":
            body, wrt = node.params.body, [i + 1 for i in varied_in_loop(node, active)[0]]
            yield from _spectral_results(body, active_nodes(body, wrt))
        elif node.op == "result" and (spectrum := spectrum_of(call := graph.nodes[node.args[0]])):
            yield call.slot, node.slot != spectrum.place


def spectrum_of(node: Node) -> SortedValues | None:
    return node.params.operation.rule.spectrum if node.op == "call" else None


def bare_vectors(graph: Graph) -> set[int]:
    """The nodes that hold nothing but the vectors of decompositions."""
    found = set[int]()
    for position, (op, _, args, slot, *_) in enumerate(graph.nodes):
        if op == "result" and (spectrum := spectrum_of(graph.nodes[args[0]])):
            if slot != spectrum.place:
                found.add(position)
        elif op in ("move", "astype", "conj") and found.issuperset(args):
            found.add(position)
    return found
