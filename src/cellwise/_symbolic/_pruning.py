"""Dropping the nodes that nothing needs, within loops too."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ._graph import Graph, Loop


def pruned(graph: Graph) -> Graph:
    nodes = list(graph.nodes)
    live = {*graph.outputs, *([] if graph.failed is None else [graph.failed])}
    picks: dict[int, list[int]] = defaultdict(list)
    for position in reversed(range(len(nodes))):
        if position not in live:
            continue
        if (node := nodes[position]).op == "result":
            picks[node.args[0]].append(position)
        elif node.op == "loop":
            loop, args, results = _pruned_loop(
                node.params, {nodes[x].slot for x in picks[position]}
            )
            nodes[position] = node._replace(args=tuple([node.args[i] for i in args]), params=loop)
            for pick in picks[position]:
                nodes[pick] = nodes[pick]._replace(slot=results.index(nodes[pick].slot))
        live.update(nodes[position].args)
    moved = {old: new for new, old in enumerate(sorted(live))}
    kept = (nodes[old] for old in moved)
    return replace(
        graph,
        nodes=tuple(x._replace(args=tuple([moved[a] for a in x.args])) for x in kept),
        outputs=tuple(moved[i] for i in graph.outputs),
        failed=None if graph.failed is None else moved[graph.failed],
    )


def _pruned_loop(loop: Loop, wanted: Collection[int]) -> tuple[Loop, list[int], Sequence[int]]:
    """Also returns which of its arguments and results are left."""
    needed = {*wanted, *[0] * loop.stops}
    while True:
        results = sorted(needed)
        body = pruned(replace(loop.body, outputs=tuple([loop.body.outputs[i] for i in results])))
        read = {node.slot - 1 for node in body.nodes if node.op == "input" and node.slot}
        if (carried := {i for i in read if i < loop.carried}) <= needed:
            break
        needed |= carried
    carry = [i for i in results if i < loop.carried]
    args = sorted(read.union(carry))
    slots = {old + 1: new for new, old in enumerate([-1, *args])}
    nodes = (x._replace(slot=slots[x.slot]) if x.op == "input" else x for x in body.nodes)
    body = replace(body, nodes=tuple(nodes), inputs=tuple([body.inputs[old] for old in slots]))
    return loop._replace(body=body, carried=len(carry)), args, results
