"""A fused operation as a node of torch, JAX or Dask."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._engine._call import call
from .._model._dtypes import FLOATING
from .._model._promotion import Defaults
from .._model._settings import changed
from .._model._shapes import Form, Labels
from .._model._typing import Array, Arrays, Namespace, OnError
from ..backends._problem import Request
from ..frameworks._autodiff import ByReference
from ._evaluation import evaluate

if TYPE_CHECKING:
    from ._operation import FusedOperation


class FusedPrimitive(ByReference):
    """The framework differentiates the graph as array code."""

    operation: "FusedOperation"
    backend: str | None

    @property
    def name(self) -> str:
        return self.operation.function

    @property
    def cells(self) -> Labels:
        return self.operation.signature.cells

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        batch = self.batch([form.shape for form in inputs])
        return [Form((*batch, *shape), dtype) for shape, dtype in self.operation.graph.results]

    def evaluate(self, arrays: Arrays, on_error: OnError = "nan") -> Arrays:
        with changed(backend=self.backend):
            result = call(self.operation, arrays, (), on_error)
        return result if isinstance(result, tuple) else (result,)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        request = Request.on_host((), None, inputs, Defaults("float64", "int64"))
        problem = self.operation.problem(request)
        usable = self.backend in (None, "cpu") and problem.why_not("cpu") is None
        return problem.launch() if usable else None

    def _floating(self, values: Sequence[Any]) -> list[Any]:
        """Those of the results that have derivatives."""
        pairs = zip(values, self.operation.graph.results, strict=False)
        return [x for x, form in pairs if form.dtype in FLOATING]

    def _by_reference(self, arrays: Arrays) -> list[Array]:
        batch = self.batch([tuple(x.shape) for x in arrays])
        with changed(backend=self.backend):
            return self._floating(
                evaluate(self._adapter(arrays), self.operation.graph, arrays, batch)
            )

    def push_forward(self, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
        places = self._floating(range(len(results)))
        found = super().push_forward(inputs, results, tangents) if places else ()
        return [*map(dict(zip(places, found, strict=True)).get, range(len(results)))]

    def pull_back(self, xp: Namespace, inputs: Arrays, results: Arrays, adjoints: Arrays) -> Arrays:
        return super().pull_back(xp, inputs, results, self._floating(adjoints))
