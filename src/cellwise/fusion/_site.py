"""A fused call as a node of a graph of ``torch.compile``."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._engine._call import call
from .._model._shapes import Form
from .._model._typing import Arrays, OnError
from ..frameworks import _torch_dynamo as dynamo
from ..frameworks import _torch_late as late
from ..frameworks._torch import ADAPTER as TORCH
from ..frameworks._torch_private import deferred_changes
from ._arguments import Options
from ._operation import operation_for
from ._specialised import Specialised
from ._structure import BARE, Structure, restructured, without_dicts

if TYPE_CHECKING:
    from ._fused import FusedFunction

TENSOR, NUMBER, OBJECT = "t", "n", "o"
_numbers = itertools.count()

# Gives the trace for the present values, and its operands after the arguments.
_Finder = Callable[[], tuple[Specialised, Arrays]]


class Site:
    """One call in a graph. It runs on fake tensors, or with the backend "eager" on real ones.

    `kinds` has a letter for each argument, and the last of them have `names`. The graph passes the
    tensors and numbers, and the `objects` are kept here.
    """

    def __init__(
        self, fused: "FusedFunction", kinds: str, names: Sequence[str], objects: Sequence[Any]
    ) -> None:
        self._fused, self._kinds, self._names, self._objects = fused, kinds, names, objects
        self.name = f"{fused._graph_name} {next(_numbers)}"
        self._sources: list[late.Source] = []
        self.structure: Structure = BARE

    def sort(self, passed: Sequence[Any]) -> tuple[list[Any], Options]:
        objects, others = iter(self._objects), iter(passed)
        values = [next(objects if kind == OBJECT else others) for kind in self._kinds]
        split = len(values) - len(self._names)
        named = dict(zip(self._names, values[split:], strict=True))
        return self._fused._parameters.sort(values[:split], named)

    def __call__(self, *passed: Any, on_error: OnError, out: Any) -> Any:
        flat = self._run(passed, on_error, out)
        return restructured(without_dicts(self.structure), flat)

    def _run(self, passed: Sequence[Any], on_error: OnError, out: Any) -> Any:
        fused, (inputs, options) = self._fused, self.sort(passed)
        tensors = [x for x in inputs if dynamo.is_tensor(x)]
        if not late.is_symbolic(tensors):
            found, operands = fused._traces.find(inputs, options)
            self._check(found, found.structure == self.structure)
            return found.run_flat(operands, on_error, out)
        found, source = self._source(self._finder(inputs, options))
        operation = found.operation
        if len(operation.names) == len(inputs):
            # An unused operand, since the compiler would drop a node whose result nothing takes.
            graph = replace(operation.graph, inputs=(*operation.graph.inputs, Form((), "bool")))
            names = (*operation.names, "a flag")
            operation = operation_for(operation.function, names, graph, operation.causes)
        operands = [*found.with_numbers_as_arrays(TORCH, inputs, tensors[0]), *source.record()]
        return call(operation, operands, (), on_error, found.flat(out))

    def _finder(self, inputs: Sequence[Any], options: Options) -> _Finder:
        """It holds none of the fake tensors, since it is called after they have gone."""
        numbers = [None if dynamo.is_tensor(x) else x for x in inputs]
        pairs = enumerate(zip(inputs, self._fused._signature.inputs, strict=True))
        makers = {i: late.real_like(x, len(a.axes)) for i, (x, a) in pairs if numbers[i] is None}

        def find() -> tuple[Specialised, Arrays]:
            given = [makers[i]() if i in makers else x for i, x in enumerate(numbers)]
            found, operands = self._fused._traces.find(given, options)
            return found, operands[len(given) :] or [TORCH.constant(False, "bool", operands[0])]

        return find

    def _source(self, find: _Finder) -> tuple[Specialised, late.Source]:
        with late.with_real_tensors():
            found, examples = find()
            self._check(found, True)
        # By the last time that this is traced, Dynamo has seen the code after the call too.
        written = getattr(deferred_changes(), "written", ())
        if late.may_share_memory(written, [*found.watch.arrays, *found.captured]):
            self._fused._stays_outside_graphs = True
            self._refuse("the graph writes a tensor that it reads, perhaps before it has")
        self.structure, compiled = found.structure, (found.operation.graph.digest, found.structure)

        def produce() -> Arrays:
            now, operands = find()
            self._check(now, (now.operation.graph.digest, now.structure) == compiled)
            return operands

        source = late.Source(f"{self._fused.__name__} {next(_numbers)}", produce, examples)
        self._sources.append(source)
        return found, source

    def _check(self, found: Specialised, is_same: bool) -> None:
        captured = map(TORCH.specify, found.captured)
        if found.watch.needs_gradient or any(x.differentiated for x in captured):
            if not found.watch.needs_gradient:  # The next compilation would miss it too.
                self._fused._stays_outside_graphs = True
            self._refuse("it reaches a tensor that needs a gradient, which would be lost")
        if not is_same:
            self._refuse("a value that it reads has changed which operations it does")

    def _refuse(self, fault: str) -> None:
        self._fused._rename()  # Dynamo guards the name.
        raise RuntimeError(
            f"{self._fused.__name__} cannot run in this graph of torch.compile: {fault}. The next "
            "call compiles again. To avoid this error, pass that value as an argument"
        )
