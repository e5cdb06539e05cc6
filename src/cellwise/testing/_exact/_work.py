"""Refusing a job that would take too long, before any of it is done."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..._model._typing import Shape
from ..._symbolic._graph import Call, Graph

if TYPE_CHECKING:
    from ...fusion._unrounded import Unrounded

MOST_WORK = 10**8
"""Arithmetic operations. Each takes some microseconds."""


def checked_batch(call: "Unrounded", evaluations: int) -> Shape:
    pairs = zip(call.operands, call.graph.operands, strict=True)
    batch = np.broadcast_shapes(*(x.shape[: x.ndim - len(form.shape)] for x, form in pairs))
    if (work := evaluations * math.prod(batch) * _work(call.graph)) > MOST_WORK:
        raise ValueError(
            f"exact: {call.name} would take about {work:.0e} arithmetic operations on these "
            f"arrays, and the limit is {MOST_WORK:.0e}; pass fewer or smaller cells"
        )
    return batch


def _work_of_call(call: Call, inputs: list[Shape]) -> int:
    """Each element of the largest cell meets a row of the matrix, except in a norm."""
    is_matrix = len(inputs[0]) == 2 and not call.operation.name.endswith("_norm")
    elements = max(map(math.prod, [*inputs, *(form.shape for form in call.results)]))
    effort: float = call.operation.kernel.effort
    return elements * math.ceil(2 * effort * (min(inputs[0]) if is_matrix else 1))


def _work(graph: Graph) -> int:
    """For one cell. A loop that may stop counts as one step."""
    total = 0
    for at, (op, _, args, _, params, shape) in enumerate(graph.nodes):
        given = [graph.nodes[arg].shape for arg in args]
        if op == "loop":
            total += (1 if params.stops else params.steps) * _work(params.body)
        elif op == "call":
            total += math.prod(shape) * _work_of_call(params, [x[len(shape) :] for x in given])
        elif op not in ("input", "constant", "result") and at not in graph.sparse:
            total += math.prod(shape) * (given[0][-1] if op in ("matmul", "reduce") else 1)
    return total
