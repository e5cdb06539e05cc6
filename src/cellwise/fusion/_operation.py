"""A graph as something that the engine can call."""

import functools
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from .._engine._plan import Callee
from .._model._errors import named_errors
from .._model._signature import Argument, Signature
from .._model._typing import Shape
from .._runtime._compiler import why_interpreted
from .._runtime._extension import core
from .._symbolic import Untraceable
from .._symbolic._graph import Graph
from ..backends._problem import Request
from ..frameworks._numpy import ADAPTER as NUMPY
from ._cpu._kernel import CpuKernel
from ._problem import FusedProblem
from ._tracer._state import in_unrounded_trace

if TYPE_CHECKING:
    from ._derivatives._transforms import Transform


@dataclass(frozen=True, eq=False, repr=False)
class FusedOperation(Callee):
    """It takes the graph's inputs and pools, with any batch, and gives a tuple or an array."""

    function: str
    names: tuple[str, ...]
    graph: Graph
    causes: tuple[str, ...]
    """What a failed cell may be."""
    interpreted: str | None
    """Why its kernels for the CPU are not compiled."""
    _kernels: dict[Hashable, CpuKernel] = field(default_factory=dict)
    _derived: "dict[tuple[Transform, bool], FusedOperation]" = field(default_factory=dict)

    def derived(self, transform: "Transform") -> "FusedOperation":
        """One of its derivatives."""
        if (key := (transform, in_unrounded_trace())) not in self._derived:
            try:
                graph = NUMPY.with_enough_stack(lambda: transform(self.graph))
            except Untraceable as error:
                raise ValueError(
                    f"a derivative of {self.function} cannot be fused: {error}"
                ) from None
            names = self.names + ("a tangent or adjoint",) * (len(graph.inputs) - len(self.names))
            causes = () if graph.quiet else self.causes
            made = FusedOperation(self.function, names, graph, causes, self.interpreted)
            self._derived.setdefault(key, made)
        return self._derived[key]

    @functools.cached_property
    def executable(self) -> Graph:
        """The graph as the kernels take it."""
        return self.executable_with(True)

    def executable_with(self, has_doubles: bool) -> Graph:
        if not self.graph.has_marks:
            return self.graph
        from ._derivatives._executable import executable

        graph: Graph = NUMPY.with_enough_stack(lambda: executable(self.graph, has_doubles))
        return graph

    @functools.cached_property
    def signature(self) -> Signature:
        graph = self.graph
        inputs = (Argument(name, *x) for name, x in zip(self.names, graph.operands, strict=True))
        return Signature(tuple(inputs), tuple(Argument("", *x) for x in graph.results))

    def plan_key(self, shapes: Sequence[Shape], values: None) -> Hashable:
        return self.signature.plan_key(shapes)

    def problem(self, request: Request) -> FusedProblem:
        with named_errors(self.function):
            return FusedProblem(self, request)

    def cpu_kernel(self, shared: frozenset[int]) -> CpuKernel:
        """For the current instruction set."""
        if (key := (shared, core.current_isa())) not in self._kernels:
            make = functools.partial(CpuKernel, self.executable, shared, self.interpreted is None)
            self._kernels[key] = NUMPY.with_enough_stack(make)
        return self._kernels[key]

    def __repr__(self) -> str:
        return f"{self.function}:{self.graph.digest}"

    def __dask_tokenize__(self) -> Hashable:
        return self.function, self.names, self.graph.digest, self.causes

    def __reduce__(self) -> tuple[Any, ...]:
        return operation_for, (self.function, self.names, self.graph, self.causes)


# A kernel can take many megabytes, so one that no trace holds is kept only while it is recent. That
# serves closures that are made again and again, and the workers of Dask.
_operations: "WeakValueDictionary[Hashable, FusedOperation]" = WeakValueDictionary()
_recent: deque[FusedOperation] = deque(maxlen=64)


def operation_for(
    function: str, names: tuple[str, ...], graph: Graph, causes: tuple[str, ...]
) -> FusedOperation:
    """Equal graphs share one operation, and so their plans and kernels."""
    interpreted = why_interpreted()
    key = function, names, graph.digest, causes, interpreted
    if (found := _operations.get(key)) is None:
        found = _operations[key] = FusedOperation(function, names, graph, causes, interpreted)
    if found not in _recent.copy():  # Another thread may add one meanwhile.
        _recent.append(found)
    return found
