"""A fused operation as a node of torch, JAX or Dask."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

from .._engine._call import call
from .._model._primitive import Primitive
from .._model._promotion import Defaults
from .._model._settings import changed
from .._model._shapes import Form, Labels, batch_labels
from .._model._typing import Array, Arrays, Namespace, OnError
from ..backends._problem import Request
from ..frameworks import adapter_for
from ._passes import floating_results, given_places, pull_back, push_forward, tangent_of

if TYPE_CHECKING:
    from ._operation import FusedOperation


class FusedPrimitive(Primitive):
    """A fused operation as a primitive, whose derivatives are fused operations too."""

    operation: "FusedOperation"
    backend: str | None
    wanted: tuple[bool, ...] = ()
    """For which inputs `pull_back` finds adjoints."""

    has_own_modes = True

    @property
    def needs_results(self) -> bool:
        return False

    @property
    def name(self) -> str:
        return self.operation.function

    @property
    def cells(self) -> Labels:
        return self.operation.signature.cells

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        graph, batch = self.operation.graph, self.batch([form.shape for form in inputs])
        return [
            Form((*graph.batch_of(i, batch), *x.shape), x.dtype)
            for i, x in enumerate(graph.results)
        ]

    def evaluate(self, arrays: Arrays, on_error: OnError = "nan") -> Arrays:
        with changed(backend=self.backend):
            result = call(self.operation, arrays, (), on_error)
        return result if isinstance(result, tuple) else (result,)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        request = Request.on_host((), None, inputs, Defaults("float64", "int64"))
        problem = self.operation.problem(request)
        usable = self.backend in (None, "cpu") and problem.why_not("cpu") is None
        return problem.launch() if usable else None

    def may_split(self, label: str) -> bool:
        summed = max(map(len, self.operation.graph.summed), default=0)
        return super().may_split(label) and label not in batch_labels(summed)

    def push_forward(self, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
        adapter = adapter_for(self.name, "", inputs[0])
        if adapter.transposes_tangents and (tangent := tangent_of(self.operation, tangents)):
            wrt = given_places(tangents)
            primitive = _Tangent(tangent, self.backend, of=self.operation, wrt=wrt)
            found = adapter.apply(primitive, [*inputs, *(tangents[i] for i in wrt)])
            changes = dict(zip(floating_results(self.operation), found, strict=True))
            return [*map(changes.get, range(len(results)))]
        with changed(backend=self.backend):
            return push_forward(adapter, self.operation, inputs, tangents)

    def for_adjoints(self, wanted: Sequence[bool]) -> Primitive:
        return replace(self, wanted=tuple(wanted))

    def pull_back(self, xp: Namespace, inputs: Arrays, results: Arrays, adjoints: Arrays) -> Arrays:
        shapes = {i: tuple(x.shape) for i, x in enumerate(inputs) if self.wanted[i]}
        with changed(backend=self.backend):
            found = pull_back(
                adapter_for("", "", inputs[0]), self.operation, inputs, adjoints, shapes
            )
        return [*map(found.get, range(len(inputs)))]


class _Tangent(FusedPrimitive):
    """JAX's reverse mode is its forward mode, transposed. Here that gives the backward pass."""

    of: "FusedOperation" = field(kw_only=True, repr=False)
    wrt: tuple[int, ...] = field(kw_only=True)

    def transposed(
        self, xp: Namespace, inputs: Arrays, adjoints: Arrays, likes: Sequence[Any]
    ) -> list[Array]:
        first, places = len(inputs) - len(self.wrt), floating_results(self.of)
        if any(x is None for x in inputs[:first]):
            return super().transposed(xp, inputs, adjoints, likes)
        seeds = [
            *map(dict(zip(places, adjoints, strict=True)).get, range(len(self.of.graph.outputs)))
        ]
        pairs = zip(self.wrt, likes[first:], strict=True)
        shapes = {i: tuple(like.shape) for i, like in pairs if like is not None}
        with changed(backend=self.backend):
            found = pull_back(
                adapter_for("", "", inputs[0]), self.of, inputs[:first], seeds, shapes
            )
        return [*[None] * first, *map(found.get, self.wrt)]
