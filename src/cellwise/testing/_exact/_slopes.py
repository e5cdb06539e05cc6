"""One-sided difference quotients, with enough bits that the step costs none of a double's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._model._dtypes import FLOATING
from ..._model._typing import Shape
from ..._symbolic._graph import Graph
from ._nodes import apply
from ._numbers import Complex, each, precision, to_numpy
from ._precision import Cells, Runner

_STEP = 2.0**-66  # About 1e-20.
_BITS = 320
"""A step loses 66, and at a repeated eigenvalue the gap that it opens loses as many again."""


def _scaled(x: np.ndarray, factor: float) -> np.ndarray:
    def times(z: Any) -> Any:
        return Complex(z.real * factor, z.imag * factor) if type(z) is Complex else z * factor

    return each(times, x)


def _more_bits(gap: int) -> int:
    return (gap + 16) // 64 * 96


def quotients(
    graph: Graph, operands: Sequence[np.ndarray], directions: Sequence[Sequence[Any]], batch: Shape
) -> list[tuple[list[np.ndarray], list[np.ndarray]]]:
    """A direction has an array or None for each operand."""
    cells, ways = Cells(graph, operands, batch), [Cells(graph, d, batch) for d in directions]
    run = Runner(graph, range(len(graph.inputs)), True)
    dtypes = [form.dtype for form in graph.operands]
    types = [form.dtype if form.dtype in FLOATING else None for form in run.forms]

    def zeros() -> list[np.ndarray]:
        return [x if t else x.astype(float) for x, t in zip(run.empty(batch), types, strict=True)]

    # A derivative at a tie is itself a limit, whose error the step would magnify.
    least = _BITS * (1 + any(node.op == "call" and node.slot for node in graph.every_node()))
    found = [(zeros(), zeros()) for _ in ways]
    for at in np.ndindex(batch):
        x, bits = cells[at], least + 2 * _more_bits(max(int(c.spans[at]) for c in (cells, *ways)))
        with precision(bits) as gaps:
            middle, needed = run(x), least + _more_bits(gaps.widest)
        with precision(max(bits, needed)):
            middle = run(x) if needed > bits else middle
            for way, sides in zip(ways, found, strict=True):
                for step, results in zip((_STEP, -_STEP), sides, strict=True):
                    moved = [
                        own if d is None else apply("add", dtype, own, _scaled(d, step))
                        for own, d, dtype in zip(x, way[at], dtypes, strict=True)
                    ]
                    for result, new, old, t in zip(results, run(moved), middle, types, strict=True):
                        if t is not None:
                            result[at] = to_numpy(
                                _scaled(apply("subtract", t, new, old), 1 / step), t
                            )
    return found
