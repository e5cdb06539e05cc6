"""A fused function as it was traced for one kind of call."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._engine._call import call
from .._engine._explain import amending
from .._model import _number
from .._model._errors import LinAlgError
from .._model._explanation import Explanation
from .._model._typing import Array, Arrays, OnError
from .._symbolic._watch import Watch
from ..frameworks._adapter import Adapter
from ._arguments import Options
from ._operation import operation_for
from ._structure import restructured
from ._tracer._trace import NUMBER_DTYPES, Traceable, trace
from ._uploads import Uploads, graph_keeper


class Specialised:
    def __init__(self, traceable: Traceable, options: Options, uploads: Uploads) -> None:
        self._uploads = uploads
        self.options = options  # A key holds their identities, so they must not die.
        self.watch = Watch(traceable.function, options.values)
        graph, self.captured, self._pools, causes, self.structure, read = trace(traceable)
        self.read = {i: repr(traceable.arguments[i]) for i in read}
        """The Python numbers among the arguments that it holds for."""
        self._numbers = [
            (i, graph.inputs[i].dtype)
            for i, x in enumerate(traceable.arguments)
            if type(x) in NUMBER_DTYPES
        ]
        names = [x.name for x in traceable.signature.inputs]
        names += ["an array that the function uses"] * len(self.captured)
        names += [f"the {dtype} constants" for dtype in graph.constants]
        self.operation = operation_for(traceable.name, tuple(names), graph, causes)
        self._placed_pools: Arrays | None = None
        self._keep_if_captured: Callable[[], None] | None = None
        self.has_lasting_operands = False
        """Whether the keys of a call's arguments tell all about the operands that it makes."""
        self.retraced = self.watch.volatile
        """Why it serves only one call, or None."""
        if self.captured:
            self.retraced = self.retraced or "it uses an array whose values are not at hand"

    def holds_for(self, arguments: Arrays) -> bool:
        if self.read and any(repr(arguments[i]) != x for i, x in self.read.items()):
            return False
        return self.retraced is None and self.watch.unchanged()

    def with_numbers_as_arrays(
        self, adapter: Adapter, arguments: Arrays, like: Array, to_call: bool = False
    ) -> Arrays:
        make = adapter.number if to_call else adapter.constant
        arrays = list(arguments)
        for i, dtype in self._numbers:
            try:
                arrays[i] = make(0 if i in self.read else arrays[i], dtype, like)
            except (OverflowError, RuntimeError, ValueError):
                if type(arrays[i]) is not int or abs(arrays[i]) < 2**31:
                    raise
                name = f"{self.operation.function}: {self.operation.names[i]}"
                raise OverflowError(f"{name} is too large for {dtype}; pass a float") from None
        return arrays

    def operands(
        self, adapter: Adapter, arguments: Arrays, like: Array, to_call: bool = False
    ) -> list[Array]:
        """What the operation takes."""
        arrays = (
            self.with_numbers_as_arrays(adapter, arguments, like, to_call)
            if self._numbers
            else arguments
        )
        if (pools := self._placed_pools) is None:
            pools = self._uploads.placed(adapter, self._pools, like)
            if all(adapter.specify(x).in_memory for x in pools):  # Or they belong to this call.
                self._keep_if_captured = graph_keeper(adapter, pools)
                self._placed_pools = pools
                by_value = all(dtype in _number.DTYPES for _, dtype in self._numbers)
                self.has_lasting_operands = (
                    by_value and adapter.has_numbers(like) and not self.captured
                )
        if self._keep_if_captured:
            self._keep_if_captured()
        return [*arrays, *self.captured, *pools]

    def flat(self, out: Any) -> Any:
        """`out` as the operation takes it. For one result, a caller may give a tuple of one."""
        is_single = isinstance(out, tuple) and len(out) == 1 == len(self.operation.graph.outputs)
        return out[0] if is_single else out

    def run_flat(self, operands: Arrays, on_error: OnError, out: Any) -> Any:
        """Gives an array, or a plain tuple of several."""
        out = out if out is None else self.flat(out)
        if self.retraced is None:
            return call(self.operation, operands, (), on_error, out)
        with amending(functools.partial(_traced_again, self.retraced)):
            return call(self.operation, operands, (), on_error, out)

    def run(self, operands: Arrays, on_error: OnError, out: Any) -> Any:
        """Gives what the plain function would."""
        try:
            return restructured(self.structure, self.run_flat(operands, on_error, out))
        except LinAlgError as error:
            error.result = restructured(self.structure, error.result)
            raise


def _traced_again(reason: str, told: Explanation) -> Explanation:
    return replace(told, details=f"{told.details}\ntraced again at every call, because {reason}")
