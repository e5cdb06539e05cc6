"""A graph in double precision. In float32 no gap is both small enough and large enough."""

from collections.abc import Sequence
from typing import Any

from ..._model._shapes import Form
from ..._symbolic import Node
from ..._symbolic._graph import LONG, Graph
from .._tracer._traced import Traced
from ._calls import results_of
from ._recorder import Rewriter
from ._rewriting import Pass

WIDER = {"float32": "float64", "complex64": "complex128"}


class Widened(Pass):
    """Near a tie, another decomposition would give other vectors than the function has seen.

    So a real one is still that of the narrow graph, which is recorded beside the wide one.
    """

    def __init__(self, recorder: Rewriter, graph: Graph, inputs: Sequence[int]) -> None:
        super().__init__(recorder, graph, inputs)
        self._narrow: list[int | None] = []

    def results(self) -> list[int]:
        return [*map(self._as, self.run(), (x.dtype for x in self.graph.results))]

    def _as(self, position: int, dtype: str) -> int:
        node = self.recorder.listed[position]
        if node.dtype == dtype:
            return position
        is_long_cast = node.op == "astype" and node.slot == LONG
        if is_long_cast and self.recorder.listed[node.args[0]].dtype == dtype:
            return node.args[0]
        return self.recorder.add(Node("astype", dtype, (position,), LONG, (), node.shape))

    def node(self, position: int, node: Node) -> Any:
        args: Any = tuple([self._narrow[arg] for arg in node.args])
        if (
            node.op in ("input", "constant", "loop")
            or position in self.graph.sparse
            or None in args
        ):
            wide = self._wide(position, node)
            self._narrow.append(None if node.op == "loop" else self._as(wide, node.dtype))
            return wide
        own = node._replace(args=args, slot=0 if node.op == "call" else node.slot)
        self._narrow.append(args[0] if node.op == "tied" else self.recorder.add(own))
        return self._wide(position, node)

    def _wide(self, position: int, node: Node) -> Any:
        dtype = WIDER.get(node.dtype, node.dtype)
        if node.op in ("input", "constant"):
            return self._as(super().node(position, node), dtype)
        if node.op == "astype" and self.recorder.listed[self.values[node.args[0]]].dtype == dtype:
            return self.values[node.args[0]]
        if node.op == "call" and node.slot and node.dtype == "float32":
            return self._polished(self._narrow[position])
        if node.op == "call":
            forms = tuple([Form(shape, WIDER.get(t, t)) for shape, t in node.params.results])
            node = node._replace(params=node.params._replace(results=forms))
        return super().node(position, node._replace(dtype=dtype))

    def _polished(self, call: Any) -> list[int]:
        """With its vectors orthonormal in float64, it is exact for a nearby matrix."""
        *results, failed = results_of(self.recorder, call)
        place = self.recorder.listed[call].params.operation.rule.spectrum.place
        wide = [self.recorder.at(self._as(x, "float64")) for x in results]
        return [
            *((x if i == place else _orthonormal(x)).position for i, x in enumerate(wide)),
            failed,
        ]


def _orthonormal(vectors: Traced) -> Any:
    """Two steps of Newton and Schulz, each of which squares the error."""
    x: Any = vectors if vectors.cell[-2] >= vectors.cell[-1] else vectors.mT
    for _ in range(2):
        x = 1.5 * x - 0.5 * (x @ (x.mT @ x))
    return x if x.cell == vectors.cell else x.mT
