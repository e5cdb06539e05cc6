"""The derivatives of operations, by the rules that torch and JAX use too."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..._engine._cell_primitive import CellPrimitive
from ..._model import _modes
from ..._model._primitive import Primitive
from ..._symbolic import Node
from ..._symbolic._graph import Call
from .._tracer._calls import ADAPTER as TRACING
from .._tracer._in_memory import origin
from .._tracer._moves import concat
from .._tracer._table import FUNCTIONS
from .._tracer._traced import Traced
from ._flow import Flow, Reach, spared
from ._recorder import Rewriter
from ._structural import spread


class Step(NamedTuple):
    """A primitive as it was applied."""

    recorder: Rewriter
    primitive: Primitive
    inputs: Sequence[Traced]
    results: Sequence[Traced]
    trusts_gaps: bool = False

    @contextmanager
    def _in_rule(self) -> Iterator[Any]:
        self.recorder.trusts_gaps = self.trusts_gaps
        try:
            yield TRACING.xp
        finally:
            self.recorder.trusts_gaps = False

    def forward(self, flows: Sequence[Flow | None]) -> list[Flow | None]:
        with self._in_rule() as xp:
            found = _modes.jvp(self.primitive, xp, self.inputs, self.results, _values(flows))
        return self._guarded(found, self.results, flows)

    def backward(self, flows: Sequence[Flow | None], wanted: Sequence[bool]) -> list[Flow | None]:
        varied = [
            x if is_wanted else None for x, is_wanted in zip(self.inputs, wanted, strict=True)
        ]
        with self._in_rule() as xp:
            found = _modes.vjp(
                self.primitive, xp, self.inputs, self.results, _values(flows), varied
            )
        return self._guarded(found, self.inputs, flows)

    def _guarded(
        self, found: Sequence[Any], likes: Sequence[Traced], given: Sequence[Flow | None]
    ) -> list[Flow | None]:
        """Each place of the batch gives zero if it was given only zeros."""
        recorder, flows = self.recorder, [x for x in given if x is not None]
        batch = self.primitive.batch([x.cell for x in self.inputs])
        reach = Reach.CHOSEN if all(x.reach is Reach.CHOSEN for x in flows) else Reach.ALL
        if math.prod(batch) > 1 and min(x.reach for x in flows):
            reach = Reach.CHOSEN
        guarded = list[Flow | None]()
        for x, like in zip(found, likes, strict=True):
            if x is None:
                guarded.append(None)
                continue
            x = spread(recorder, recorder.at(x.position), like.cell)
            if reach is Reach.CHOSEN:
                x = spared(x, self._unused(flows, batch, x))
            guarded.append(Flow(x, reach))
        return guarded

    def _unused(self, flows: Sequence[Flow], batch: tuple[int, ...], x: Traced) -> Traced:
        if any(y.cell[: len(batch)] != batch for y in (x, *(flow.value for flow in flows))):
            batch = ()
        rows = [self.recorder.reshaped(flow.value, (*batch, -1)) for flow in flows]
        unused = FUNCTIONS["all"](concat([row == 0 for row in rows], -1), -1)
        return self.recorder.reshaped(unused, (*batch, *[1] * (x.ndim - len(batch))))


def _values(flows: Sequence[Flow | None]) -> list[Traced | None]:
    return [flow and flow.value.aliased() for flow in flows]


def results_of(recorder: Rewriter, position: int) -> list[int]:
    """Those of a "call" node, and then whether it has failed."""
    node = recorder.listed[position]
    forms = enumerate([*node.params.results, ((), "bool")])
    return [
        recorder.add(Node("result", t, (position,), i, (), node.shape + s)) for i, (s, t) in forms
    ]


def call_step(recorder: Rewriter, node: Node, used: set[int]) -> tuple[Step, list[int], list[int]]:
    """Record a call that is to be differentiated, of which these results are `used`.

    Returns the step, the positions of the call's results, and the place of each among the step's.
    """
    inputs, own = [*map(recorder.at, node.args)], [*range(len(node.params.results))]
    spectrum = node.params.operation.rule.spectrum
    if spectrum is not None and spectrum.with_vectors is not None:
        # The rule needs the vectors anyway, and a second derivative needs them with these values.
        vectors = spectrum.with_vectors(*inputs)[0]
        node = recorder.listed[
            recorder.listed[origin(recorder, vectors.position, vectors.places)[0]].args[0]
        ]
        own, used = [node.params.operation.rule.spectrum.place], set()
    elif spectrum is not None and used.intersection(own) - {spectrum.place}:
        node = node._replace(slot=node.slot + 1)
    call: Call = node.params
    *results, failed = results_of(recorder, recorder.add(node))
    plain = CellPrimitive(call.operation, call.options, None, "int64")
    if (primitive := plain.for_gradient()) is not plain:
        results = [x.position for x in recorder.applied(primitive, inputs)]
    step = Step(recorder, primitive, inputs, [*map(recorder.at, results)], spectrum is not None)
    return step, [*(results[i] for i in own), failed], own


def custom_step(recorder: Rewriter, position: int) -> Step:
    node = recorder.listed[position]
    inputs, results = [*map(recorder.at, node.args[1:])], [recorder.at(position)]
    if len(node.params.cells.outputs) > 1:
        results = [*recorder.applied(node.params, inputs)]
    return Step(recorder, node.params, inputs, results)
