"""Forward and reverse mode: recording a graph, and then walking it with tangents or adjoints."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..._model._shapes import Form
from ..._symbolic import Node
from ..._symbolic._graph import LONG, ONCE, Graph
from ..._symbolic._loops import loop
from ..._symbolic._machine import Box
from .._tracer import _in_memory as in_memory
from .._tracer._elementwise import apply
from .._tracer._replay import Replay
from .._tracer._traced import Traced
from . import _elementwise, _structural
from ._activity import active_nodes, changing, varied_in_loop
from ._calls import Step, call_step, custom_step
from ._flow import Flow, Linear, Reach, added
from ._recorder import Rewriter

Flows = Sequence[Flow | None]  # None stands for zero.


class Linearised(Replay):
    """A graph that has been recorded, and through whose `active` nodes changes can be sent."""

    recorder: Rewriter

    def __init__(
        self,
        recorder: Rewriter,
        graph: Graph,
        inputs: Sequence[int],
        active: Collection[int],
        order: int | None,
    ) -> None:
        """`order` is a `gap_order`. With None, operations have just the rules of unfused calls."""
        super().__init__(recorder, graph, inputs)
        self._active, self._order = active, order
        self._steps: dict[int, tuple[Step, list[int]]] = {}
        self._tapes: dict[int, list[int]] = {}
        self._used: dict[int, set[int]] = defaultdict(set)
        for node in graph.nodes:
            if node.op == "result":
                self._used[node.args[0]].add(node.slot)
        self.outputs = self.run()

    @property
    def failed(self) -> int | None:
        return None if self.graph.failed is None else int(self.values[self.graph.failed])

    def node(self, position: int, node: Node) -> Any:
        if position not in self._active or node.op not in ("call", "loop", "custom"):
            return super().node(position, node)
        args = tuple([self.values[arg] for arg in node.args])
        if node.op == "loop":
            return self._taped(position, node, args)
        if node.op == "custom":
            made = super().node(position, node)
            self._steps[position] = custom_step(self.recorder, made), [node.slot]
            return made
        step, results, own = call_step(
            self.recorder, node._replace(args=args), self._used[position], self._order
        )
        self._steps[position] = step, own
        return results

    def _body(self, body: Graph, inputs: Sequence[int], wrt: Collection[int]) -> "Linearised":
        """`wrt` counts the arguments of its loop."""
        active = active_nodes(body, [i + 1 for i in wrt])
        return Linearised(self.recorder, body, inputs, active, self._order)

    def _arrays(self, positions: Sequence[int]) -> list[Traced]:
        return [self.recorder.at(self.values[position]) for position in positions]

    def _linear(self, position: int, node: Node, i: int) -> Linear | None:
        (y,), args = self._arrays([position]), self._arrays(node.args)
        return _structural.MAPS.get(node.op, _elementwise.linear_map)(
            self.recorder, node, y, args, i
        )

    def _or_zeros(self, flow: Flow | None, form: Form) -> int:
        return (self.recorder.zeros(form) if flow is None else flow.value).position

    # Forward mode

    def forward(self, tangents: Mapping[int, Flow]) -> list[Flow | None]:
        """The outputs' tangents, from those of the inputs."""
        flows: dict[int, Any] = {}
        for position, node in enumerate(self.graph.nodes):
            if position not in self._active:
                continue
            if node.op == "input":
                flows[position] = tangents.get(node.slot)
            elif any(given := [flows.get(arg) for arg in changing(node)]):
                flows[position] = self._tangent(position, node, given)
        return [flows.get(position) for position in self.graph.outputs]

    def _tangent(self, position: int, node: Node, given: list[Any]) -> Any:
        recorder = self.recorder
        if node.op == "result":
            return given[0][node.slot]
        if node.op == "loop":
            return self._loop_forward(node, given)
        if node.op == "move":
            return _structural.move_forward(recorder, node, self._arrays(node.args), given)
        if position in self._steps:
            step, own = self._steps[position]
            found = step.forward(given)
            return found[node.slot] if node.op == "custom" else [found[i] for i in own]
        total = None
        for i, flow in enumerate(given):
            if flow is not None and (linear := self._linear(position, node, i)) is not None:
                value, reach = linear.forward(flow)
                total = added(
                    recorder, total, Flow(_structural.spread(recorder, value, node.shape), reach)
                )
        return total

    def _loop_forward(self, node: Node, given: Flows) -> list[Flow | None]:
        """The loop again, carrying the tangents beside its own carry."""
        recorder, (body, carried, steps, stops) = self.recorder, node.params
        args = [self.values[arg] for arg in node.args]
        wrt, changed = varied_in_loop(node, [a for a, x in zip(node.args, given, strict=True) if x])
        carry, sums = sorted(i for i in wrt if i < carried), list[int]()

        def step(counter: int, state: list[int]) -> tuple[list[int], list[int]]:
            inputs = [counter, *state[:carried], *args[carried:]]
            inner = self._body(body, inputs, wrt)
            tangents = {i + 1: flow for i, flow in enumerate(given) if flow and i >= carried}
            for i, variable in zip(carry, state[carried:], strict=True):
                tangents[i + 1] = Flow(recorder.at(variable), Reach.CHOSEN)
            found = inner.forward(tangents)
            sums.extend(i for i in sorted(changed) if i >= carried and found[i])
            positions = [self._or_zeros(found[i], body.results[i]) for i in (*carry, *sums)]
            return inner.outputs[:carried] + positions[: len(carry)], positions[len(carry) :]

        start = [*args[:carried], *(self._or_zeros(given[i], body.results[i]) for i in carry)]
        results = loop(recorder, start, steps, stops, step)[carried:]
        flows = {
            i: Flow(recorder.at(x), Reach.CHOSEN)
            for i, x in zip([*carry, *sums], results, strict=True)
        }
        return [flows.get(i) for i in range(len(body.outputs))]

    # Reverse mode

    def backward(self, seeds: Flows) -> dict[int, Flow]:
        """The inputs' adjoints, from those of the outputs."""
        recorder, flows, found = self.recorder, dict[int, Flow | None](), dict[int, Flow]()
        of_results: dict[int, dict[int, Flow]] = defaultdict(dict)
        for position, seed in zip(self.graph.outputs, seeds, strict=True):
            if position in self._active:
                flows[position] = added(recorder, flows.get(position), seed)
        for position, node in reversed([*enumerate(self.graph.nodes)]):
            if (flow := flows.pop(position, None)) is None and position not in of_results:
                continue
            if flow is not None and node.op in ("input", "result"):
                (found if node.op == "input" else of_results[node.args[0]])[node.slot] = flow
                continue
            given = of_results.pop(position) if flow is None else {0: flow}
            for arg, adjoint in zip(
                changing(node), self._adjoints(position, node, given), strict=True
            ):
                if arg in self._active:
                    flows[arg] = added(recorder, flows.get(arg), adjoint)
        return found

    def _adjoints(self, position: int, node: Node, given: dict[int, Flow]) -> Flows:
        recorder, wanted = self.recorder, [arg in self._active for arg in changing(node)]
        if node.op == "loop":
            return self._loop_backward(position, node, given)
        if position in self._steps:
            step, own = self._steps[position]
            seeds = {own[i]: flow for i, flow in given.items()}
            return step.backward([*map(seeds.get, range(len(step.results)))], wanted)
        args, found = self._arrays(node.args), list[Flow | None]([None] * len(wanted))
        for i in itertools.compress(itertools.count(), wanted):
            if node.op == "move":
                found[i] = _structural.move_backward(recorder, node, args, given[0], i)
            elif (linear := self._linear(position, node, i)) is not None:
                found[i] = _structural.summed_to(recorder, linear.backward(given[0]), args[i].cell)
        return found

    def _taped(self, position: int, node: Node, args: Sequence[int]) -> list[int]:
        """The loop, which also counts its steps and keeps the carry of each.

        What no backward pass reads of that is pruned.
        """
        recorder, (body, carried, steps, stops) = self.recorder, node.params
        wrt = varied_in_loop(node, self._active)[0]

        def step(counter: int, state: list[int]) -> tuple[list[int], list[int]]:
            outputs = self._body(body, [counter, *state[:-1], *args[carried:]], wrt).outputs
            shapes = ((steps, math.prod(recorder.listed[x].shape)) for x in state)
            tapes = [
                in_memory.scatter(recorder, x, shape, 0, counter, ONCE)
                for x, shape in zip(state[:-1], shapes, strict=False)
            ]
            taken = recorder.at(counter) + 1
            return [*outputs[:carried], taken.position], outputs[carried:] + tapes

        start = [*args[:carried], recorder.constant(0, "int64").position]
        results = loop(recorder, start, steps, stops, step)
        count, end = results.pop(carried), len(body.outputs)
        self._tapes[position] = [count, *results[end:]]
        return results[:end]

    def _loop_backward(self, position: int, node: Node, given: dict[int, Flow]) -> Flows:
        """From the last step to the first. Each is computed again from its carry."""
        recorder, (body, carried, steps, stops) = self.recorder, node.params
        args, (count, *tapes) = [self.values[arg] for arg in node.args], self._tapes[position]
        wrt = varied_in_loop(node, self._active)[0]
        carry, free = sorted(i for i in wrt if i < carried), list[int]()
        taken = recorder.at(count if stops else in_memory.length(recorder, steps))

        def step(counter: int, state: list[int]) -> tuple[list[int], list[int]]:
            left = taken - 1 - recorder.at(counter)
            index = (apply("maximum", left, 0) if stops else left).position
            rows = [
                _row(recorder, tape, index, x.shape)
                for tape, x in zip(tapes, body.results, strict=False)
            ]
            inner = self._body(body, [index, *rows, *args[carried:]], wrt)
            seeds = {i: flow for i, flow in given.items() if i >= carried}
            for i, variable in zip(carry, state[stops:], strict=True):
                seeds[i] = Flow(recorder.at(variable), Reach.CHOSEN)
            found = inner.backward([*map(seeds.get, range(len(body.outputs)))])
            free.extend(i for i in sorted(wrt) if i >= carried and i + 1 in found)
            positions = [
                self._or_zeros(found.get(i + 1), body.inputs[i + 1]) for i in (*carry, *free)
            ]
            return [(left > 0).position] * stops + positions[: len(carry)], positions[len(carry) :]

        start = [self._or_zeros(given.get(i), body.results[i]) for i in carry]
        results = loop(recorder, [(taken > 0).position] * stops + start, steps, stops, step)[stops:]
        flows = {
            i: Flow(recorder.at(x), Reach.CHOSEN)
            for i, x in zip([*carry, *free], results, strict=True)
        }
        return [flows.get(i) for i in range(len(args))]


def _row(recorder: Rewriter, tape: int, index: int, shape: tuple[int, ...]) -> int:
    _, dtype, *_, whole = recorder.listed[tape]
    box = Box.of_rest((0,), whole)
    args = tape, in_memory.as_vector(recorder, index)
    row = recorder.add(Node("gather", dtype, args, 0, box, (1, *box.shape)))
    return recorder.reshaped(recorder.at(row), shape).position


def zeros_like(recorder: Rewriter, form: Form) -> int:
    """Zeros to return as a result. Long ones are a scatter, and so take no registers."""
    if math.prod(form.shape) <= LONG:
        return recorder.zeros(form).position
    box = Box((), (0,) * len(form.shape), (), ())
    zero = recorder.zeros(Form((1,), form.dtype)).position
    return recorder.add(Node("scatter", form.dtype, (zero,), 0, box, form.shape))
