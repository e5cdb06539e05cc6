"""The derivatives of the nodes that rearrange, multiply, reduce and index."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..._model._shapes import Form
from ..._model._typing import Shape
from ..._symbolic import Node
from ..._symbolic._axes import MOST_SELECTED
from ..._symbolic._graph import COVERS, positions_of
from ..._symbolic._machine import Box
from .._tracer._elementwise import where
from .._tracer._moves import concat, flattened, stack
from .._tracer._table import FUNCTIONS
from .._tracer._traced import Traced
from ._flow import Flow, Linear, Reach, after, conj, linear, scaled, spared, times
from ._recorder import Rewriter


def _node(recorder: Rewriter, node: Node, *args: Traced) -> Traced:
    return recorder.at(recorder.add(node._replace(args=tuple([x.position for x in args]))))


def spread(recorder: Rewriter, x: Traced, shape: Shape) -> Traced:
    if x.cell == shape:
        return x
    return recorder.at(recorder.move([x.position], np.broadcast_to(x.places, shape)))


def collected(recorder: Rewriter, flow: Flow, places: np.ndarray, shape: Shape) -> Flow | None:
    """The adjoint of taking these places from an array. Others than its own are left out."""
    x, size, flat = flow.value, math.prod(shape), places.ravel()
    (taken,) = np.nonzero((flat >= 0) & (flat < size))
    if not taken.size:
        return None
    taken = taken[np.argsort(flat[taken], kind="stable")]
    counts = np.bincount(flat[taken], minlength=size)
    starts, parts, found = np.cumsum(counts) - counts, [x], np.empty(size, int)
    for count in np.unique(counts).tolist():  # The elements that were taken so many times.
        (own,) = np.nonzero(counts == count)
        if count == 1:
            found[own] = taken[starts[own]]
            continue
        found[own] = sum(math.prod(part.cell) for part in parts) + np.arange(own.size)
        if count == 0:
            parts.append(recorder.zeros(Form((own.size,), x.dtype_name)))
        else:
            terms = recorder.move([x.position], taken[starts[own, None] + np.arange(count)])
            parts.append(FUNCTIONS["sum"](recorder.at(terms), -1))
    total = recorder.at(recorder.move([part.position for part in parts], found.reshape(shape)))
    return Flow(total, flow.reach if counts.all() else max(flow.reach, Reach.SOME))


def summed_to(recorder: Rewriter, flow: Flow, shape: Shape) -> Flow | None:
    """The adjoint of broadcasting."""
    if flow.value.cell == shape:
        return flow
    places = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), flow.value.cell)
    return collected(recorder, flow, places, shape)


def move_forward(
    recorder: Rewriter, node: Node, args: Sequence[Traced], flows: Sequence[Flow | None]
) -> Flow:
    pairs = zip(args, flows, strict=True)
    given = [
        flow or Flow(recorder.zeros(Form(x.cell, x.dtype_name)), Reach.SOME) for x, flow in pairs
    ]
    return Flow(_node(recorder, node, *(x.value for x in given)), max(x.reach for x in given))


def move_backward(
    recorder: Rewriter, node: Node, args: Sequence[Traced], flow: Flow, i: int
) -> Flow | None:
    before = sum(math.prod(x.cell) for x in args[:i])
    return collected(recorder, flow, positions_of(node) - before, args[i].cell)


def _matmul(recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int) -> Linear:
    def product(a: Traced, b: Traced) -> Traced:
        return _node(recorder, node._replace(shape=(*a.cell[:2], b.cell[2])), a, b)

    def backward(flow: Flow) -> Flow:
        g, other = flow.value, args[1 - i]
        if flow.reach is Reach.CHOSEN:  # A NaN in a factor fills a line of the product.
            other = spared(other, FUNCTIONS["all"](g == 0, -1 if i else -2, keepdims=True))
        other = conj(other.mT)
        return Flow(product(other, g) if i else product(g, other), flow.reach)

    forward = linear(lambda t: product(args[0], t) if i else product(t, args[1])).forward
    return Linear(forward, backward)


def _along(recorder: Rewriter, op: str, function: str, x: Traced) -> Traced:
    shape = x.cell[:-1] if op == "reduce" else x.cell
    return _node(recorder, Node(op, x.dtype_name, (), 0, function, shape), x)


def _products_before(recorder: Rewriter, x: Traced) -> Traced:
    ones = spread(recorder, recorder.constant(1, x.dtype_name), (*x.cell[:-1], 1))
    return _along(recorder, "accumulate", "multiply", concat([ones, x[..., :-1]], -1))


def _reduce(recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int) -> Linear:
    (x,) = args
    total = linear(
        lambda t: _along(recorder, "reduce", "add", t),
        lambda g: spread(recorder, g[..., None], x.cell),
    )
    if node.params == "add":
        return total
    if node.params == "multiply":  # With no quotient, since a factor may be zero.
        others = _products_before(recorder, x) * _products_before(recorder, x[..., ::-1])[..., ::-1]
        each = scaled(others)
    else:
        loses = x < y[..., None] if node.params == "maximum" else y[..., None] < x
        count = _along(recorder, "reduce", "add", recorder.convert(~loses, x.dtype_name))
        each = linear(lambda t: where(loses, 0.0, t / count[..., None]), None, Reach.CHOSEN)
    return after(each, total)


def _accumulate(
    recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int
) -> Linear:
    if node.params == "add":
        return linear(
            lambda t: _node(recorder, node, t),
            lambda g: _node(recorder, node, g[..., ::-1])[..., ::-1],
        )
    (x,), before, n = args, _products_before(recorder, args[0]), y.cell[-1]

    def forward(flow: Flow) -> Flow:
        terms, totals = times(flow, before).value, list[Traced]()
        for k in range(n):
            totals.append(terms[..., k] + totals[-1] * x[..., k] if k else terms[..., k])
        return flow._replace(value=stack(totals, -1))

    def backward(flow: Flow) -> Flow:
        totals = [flow.value[..., -1]]
        for k in range(n - 2, -1, -1):
            later = times(flow._replace(value=totals[-1]), conj(x[..., k + 1]))
            totals.append(flow.value[..., k] + later.value)
        return times(flow._replace(value=stack(totals[::-1], -1)), conj(before))

    return Linear(forward, backward)


def _taken(recorder: Rewriter, x: Traced, index: Traced) -> Linear:
    n = x.cell[-1]

    def backward(g: Traced) -> Traced:
        if n <= MOST_SELECTED:
            chosen = index[..., None, :] == recorder.constant(
                np.arange(n)[:, None], index.dtype_name
            )
            return _along(recorder, "reduce", "add", where(chosen, g[..., None, :], 0.0))
        rows = np.arange(math.prod(x.cell[:-1])).reshape(*x.cell[:-1], 1) * n
        places = recorder.convert(index, "int64") + recorder.constant(rows, "int64")
        flat = (math.prod(x.cell),)
        node = Node("scatter", g.dtype_name, (), 0, Box.of_rest((0,), flat), flat)
        return recorder.reshaped(_node(recorder, node, *map(flattened, (g, places))), x.cell)

    node = Node("take", x.dtype_name, shape=index.cell)
    return linear(lambda t: _node(recorder, node, t, index), backward, Reach.CHOSEN)


def _take(recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int) -> Linear:
    return _taken(recorder, *args)


def _sort(recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int) -> Linear:
    return _taken(
        recorder, args[0], _node(recorder, node._replace(op="argsort", dtype="int64"), *args)
    )


def _in_memory(recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int) -> Linear:
    """A gather and a scatter are each other's adjoint."""
    (x, *indices), other = args, "scatter" if node.op == "gather" else "gather"
    adjoint = node._replace(op=other, slot=COVERS * (node.slot == COVERS), shape=x.cell)
    return linear(
        lambda t: _node(recorder, node, t, *indices),
        lambda g: _node(recorder, adjoint, g, *indices),
        Reach.ALL if node.slot else Reach.CHOSEN,
    )


MAPS: dict[str, Callable[[Rewriter, Node, Traced, Sequence[Traced], int], Linear]] = {
    "accumulate": _accumulate,
    "gather": _in_memory,
    "matmul": _matmul,
    "reduce": _reduce,
    "scatter": _in_memory,
    "sort": _sort,
    "take": _take,
}
