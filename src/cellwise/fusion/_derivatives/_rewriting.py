"""What the last passes over a derivative share."""

from collections.abc import Callable, Sequence
from typing import Any

from ..._symbolic import Node
from ..._symbolic._graph import Graph
from ..._symbolic._loops import loop
from .._tracer._replay import Replay
from ._recorder import Rewriter


class Pass(Replay):
    """A replay that rewrites a graph, and the bodies of its loops too."""

    recorder: Rewriter

    @classmethod
    def of(cls, graph: Graph) -> Graph:
        recorder = Rewriter(graph.operands)
        with recorder.recording():
            outputs = (own := cls(recorder, graph, recorder.given)).results()
        return recorder.finished(
            graph, outputs, None if graph.failed is None else own.values[graph.failed]
        )

    def results(self) -> list[int]:
        """`run`, for the whole graph and not for a body."""
        return self.run()

    def node(self, position: int, node: Node) -> Any:
        if node.op != "loop":
            return super().node(position, node)
        (body, carried, steps, stops), args = node.params, [self.values[x] for x in node.args]

        def step(counter: int, carry: list[int]) -> tuple[list[int], list[int]]:
            outputs = type(self)(self.recorder, body, [counter, *carry, *args[carried:]]).run()
            return outputs[:carried], outputs[carried:]

        return loop(self.recorder, args[:carried], steps, stops, step)

    def only_if(
        self, needed: int, terms: Callable[[int], Sequence[int]], steps: int = 1
    ) -> list[int]:
        """Sums over a few steps, which are skipped unless a cell needs them. Others get 0."""
        _, *sums = loop(
            self.recorder, [needed], steps, True, lambda i, flag: (flag, terms(i)), hoists=False
        )
        return sums
