"""Making a "loop" node of the nodes that its body has recorded."""

from collections.abc import Callable, Sequence
from typing import Protocol

from .._model._shapes import Form
from ._expression import Node
from ._graph import Graph, Loop

# Given the counter and the carry: the next carry, and the values to sum over the steps.
Body = Callable[[int, list[int]], tuple[Sequence[int], Sequence[int]]]


class Nodes(Protocol):
    listed: list[Node]

    def add(self, node: Node) -> int: ...


def variable(nodes: Nodes, form: Form) -> int:
    """Stands for an input of a body, until `enclosed` makes it one."""
    return nodes.add(Node("variable", form.dtype, (), len(nodes.listed), (), form.shape))


def loop(
    nodes: Nodes, start: Sequence[int], steps: int, stops: bool, body: Body, hoists: bool = True
) -> list[int]:
    """Record a loop. Returns its last carry, and then its sums."""
    forms = [Form((), "int64"), *(nodes.listed[x].form for x in start)]
    counter, *carry = variables = [variable(nodes, form) for form in forms]
    following, sums = body(counter, carry)
    return enclosed(nodes, variables, start, [*following, *sums], steps, stops, hoists)


def enclosed(
    nodes: Nodes,
    variables: Sequence[int],
    start: Sequence[int],
    outputs: Sequence[int],
    steps: int,
    stops: bool,
    hoists: bool = True,
) -> list[int]:
    """`loop`, for a body that has been recorded since its `variables` were.

    If it `hoists`, what is the same at every step stays outside. A scatter never does, since each
    step would then add the whole of its array.
    """
    listed, inside = nodes.listed, set(variables)
    for position in range(variables[-1] + 1, len(listed)):
        op, _, args, *_ = listed[position]
        stays = op in ("scatter", "loop") or (not hoists and bool(args))
        if stays or not inside.isdisjoint(args):
            inside.add(position)
    needed, pending = set[int](), list(outputs)
    while pending:
        if (position := pending.pop()) not in needed:
            needed.add(position)
            pending += listed[position].args if position in inside else ()
    # Literals are copied, so that the body's own simplifications see them.
    free = sorted(x for x in needed - inside if listed[x].op != "literal")
    given = [*variables, *free]
    moved = {old: new for new, old in enumerate([*given, *sorted(needed.difference(given))])}
    own = [
        Node("input", listed[old].dtype, (), new, (), listed[old].shape)
        if new < len(given)
        else listed[old]._replace(args=tuple([moved[arg] for arg in listed[old].args]))
        for old, new in moved.items()
    ]
    inputs = tuple([listed[x].form for x in given])
    body = Graph(tuple(own), inputs, tuple([moved[x] for x in outputs]), None)
    node = nodes.add(Node("loop", "bool", (*start, *free), 0, Loop(body, len(start), steps, stops)))
    return [
        nodes.add(Node("result", dtype, (node,), i, (), shape))
        for i, (shape, dtype) in enumerate(body.results)
    ]
