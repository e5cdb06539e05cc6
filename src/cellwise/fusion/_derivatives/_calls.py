"""The derivatives of operations, by the rules that torch and JAX use too."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..._engine._cell_primitive import CellPrimitive
from ..._model import _modes
from ..._model._dtypes import FLOATING
from ..._model._primitive import Primitive
from ..._symbolic import Node
from ..._symbolic._graph import Call, Sparing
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
    drops_nan: bool = True
    """Whether a NaN result is to pass nothing on. A kernel does that itself for a failed cell, so
    only ``on_error="nan"`` needs the rule's own masks."""

    @contextmanager
    def _in_rule(self) -> Iterator[Any]:
        self.recorder.trusts_gaps, self.recorder.drops_nan = self.trusts_gaps, self.drops_nan
        try:
            yield TRACING.xp
        finally:
            self.recorder.trusts_gaps, self.recorder.drops_nan = False, True

    def forward(self, flows: Sequence[Flow | None]) -> list[Flow | None]:
        guard = _Guard(self, flows, Reach.CHOSEN)
        inputs, results = guard.constants()
        with self._in_rule() as xp:
            found = _modes.jvp(self.primitive, xp, inputs, results, _values(flows))
        return [*map(guard.flow, found, self.results)]

    def backward(self, flows: Sequence[Flow | None], wanted: Sequence[bool]) -> list[Flow | None]:
        # The places of its batch that nothing reads have zeros, and may have NaN in their slopes.
        places = math.prod(self.primitive.batch([x.cell for x in self.inputs]))
        guard = _Guard(self, flows, Reach.SOME if places > 1 else Reach.CHOSEN)
        inputs, results = guard.constants()
        varied = [
            x if is_wanted else None for x, is_wanted in zip(self.inputs, wanted, strict=True)
        ]
        with self._in_rule() as xp:
            found = _modes.vjp(self.primitive, xp, inputs, results, _values(flows), varied)
        return [*map(guard.flow, found, self.inputs)]


class _Guard:
    """Makes each place of a step's batch give zeros, at every order, if it is given only zeros."""

    def __init__(self, step: Step, given: Sequence[Flow | None], least: Reach) -> None:
        """It does nothing unless every flow has the `least` reach."""
        self._step, self._flows = step, [x for x in given if x is not None]
        self._batch = step.primitive.batch([x.cell for x in step.inputs])
        self._is_needed = all(x.reach >= least for x in self._flows)

    def constants(self) -> list[list[Traced]]:
        """The inputs and the results."""
        sides = self._step.inputs, self._step.results
        return [[self._spared(x, Sparing.NOTHING) for x in side] for side in sides]

    def flow(self, x: Traced | None, like: Traced) -> Flow | None:
        if x is None:
            return None
        x = self._spared(spread(self._step.recorder, x.aliased(), like.cell), Sparing.ALL)
        return Flow(x, Reach.CHOSEN if self._is_needed else Reach.ALL)

    def _spared(self, x: Traced, how: Sparing) -> Traced:
        if not self._is_needed or x.dtype_name not in FLOATING:
            return x
        recorder, batch, values = self._step.recorder, self._batch, [x.value for x in self._flows]
        if any(y.cell[: len(batch)] != batch for y in (x, *values)):
            batch = ()
        rows = [recorder.reshaped(y, (*batch, -1)) == 0 for y in values]
        unused = FUNCTIONS["all"](concat(rows, -1), -1)
        return spared(x, recorder.reshaped(unused, (*batch, *[1] * (x.ndim - len(batch)))), how)


def _values(flows: Sequence[Flow | None]) -> list[Traced | None]:
    return [flow and flow.value.aliased() for flow in flows]


def results_of(recorder: Rewriter, position: int) -> list[int]:
    """The "result" nodes of a "call" node. The last tells whether it has failed."""
    node = recorder.listed[position]
    forms = enumerate([*node.params.results, ((), "bool")])
    return [
        recorder.add(Node("result", t, (position,), i, (), node.shape + s)) for i, (s, t) in forms
    ]


def call_step(
    recorder: Rewriter, node: Node, used: set[int], order: int | None
) -> tuple[Step, list[int], list[int]]:
    """Record a call that is to be differentiated, of which these results are `used`.

    Returns the step, the positions of the call's results, and the place of each among the step's.
    """
    inputs, own = [*map(recorder.at, node.args)], [*range(len(node.params.results))]
    spectrum = None if order is None else node.params.operation.rule.spectrum
    if spectrum is not None and spectrum.with_vectors is not None:
        # The rule needs the vectors anyway, and a second derivative needs them with these values.
        vectors = spectrum.with_vectors(*inputs)[0]
        result = recorder.listed[origin(recorder, vectors.position, vectors.places)[0]]
        node = recorder.listed[result.args[0]]
        own = [node.params.operation.rule.spectrum.place]
    if spectrum is not None and order:
        node = node._replace(slot=order)
    call: Call = node.params
    *results, failed = results_of(recorder, recorder.add(node))
    plain = CellPrimitive(call.operation, call.options, None, "int64")
    if (primitive := plain.for_gradient()) is not plain:
        results = [x.position for x in recorder.applied(primitive, inputs)]
    drops_nan = call.operation.failure is not None and len(call.results) not in used
    arrays = [*map(recorder.at, results)]
    step = Step(recorder, primitive, inputs, arrays, spectrum is not None, drops_nan)
    return step, [*(results[i] for i in own), failed], own


def custom_step(recorder: Rewriter, position: int) -> Step:
    node = recorder.listed[position]
    inputs, results = [*map(recorder.at, node.args[1:])], [recorder.at(position)]
    if len(node.params.cells.outputs) > 1:
        results = [*recorder.applied(node.params, inputs)]
    return Step(recorder, node.params, inputs, results)
