"""An operation of the table as a primitive."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._model._change import Changes
from .._model._cut import Cut
from .._model._primitive import Primitive
from .._model._promotion import Defaults
from .._model._settings import changed
from .._model._shapes import Form, Labels
from .._model._typing import Arrays, Namespace, OnError
from ..backends._pieces import cut_into_pieces
from ..backends._problem import Request
from ._call import call

if TYPE_CHECKING:
    from ._cell_problem import CellProblem
    from ._operation import Operation


class CellPrimitive(Primitive):
    """Integer inputs are converted beforehand, so that no library's default dtype matters."""

    operation: "Operation"
    options: tuple[Any, ...]
    backend: str | None
    index_dtype: str

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def cells(self) -> Labels:
        return self.operation.signature.cells

    def _problem(self, inputs: Sequence[Form]) -> "CellProblem":
        defaults = Defaults("float64", self.index_dtype)
        return self.operation.problem(Request.on_host(self.options, None, inputs, defaults))

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return self._problem(inputs).binding.outputs

    def evaluate(self, arrays: Arrays, on_error: OnError = "nan") -> Arrays:
        with changed(backend=self.backend):
            result = call(self.operation, arrays, self.options, on_error)
        return result if isinstance(result, tuple) else (result,)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        problem = self._problem(inputs)
        if self.backend in (None, "cpu") and problem.why_not("cpu") is None:
            return problem.launch()
        if self.backend is not None:
            return None
        # NumPy's routines can run in pieces and skip the rare paths, which traced code cannot. But
        # for a few cells that are not large, the call into Python would cost more than they do.
        pieces = cut_into_pieces(problem.binding, problem.shapes, on_host=True, streams=False)
        return super().host_kernel(inputs) if self.operation.kernel or pieces else None

    def for_export(self, inputs: Sequence[Form]) -> Primitive:
        if self.backend is None and self._problem(inputs).why_not("cpu") is not None:
            return replace(self, backend="library")
        return self

    def for_gradient(self) -> Primitive:
        primitive: Primitive = self.operation.rule.for_gradient(self)
        return primitive

    def cut(self, inputs: Arrays, results: Arrays) -> Cut | None:
        cut: Cut | None = self.operation.rule.cut(self, inputs, results)
        return cut

    def linearise(
        self, xp: Namespace, inputs: Arrays, results: Arrays, changes: Changes
    ) -> Changes:
        return list(self.operation.rule.linearise(self, xp, inputs, results, changes))
