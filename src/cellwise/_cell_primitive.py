"""An operation of the table as a primitive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from . import _dtypes
from ._errors import LinAlgError
from ._operation import OPERATIONS
from ._primitive import Labels, Primitive
from ._problem import Form, Problem, make_problem
from ._settings import changed
from ._typing import Array, Namespace, OnError, Outcome
from .backends._backend import Runner
from .backends._cpu import CpuBackend, make_launch
from .backends._pieces import plan_pieces
from .frameworks._adapter import Adapter, Spec
from .frameworks._numpy import ADAPTER as NUMPY

if TYPE_CHECKING:
    from .derivatives._change import Change


@dataclass(frozen=True)
class CellPrimitive(Primitive):
    """Its inputs are floating, so that no library's default dtype matters."""

    operation: str
    options: tuple[Any, ...]
    backend: str | None
    index_dtype: str

    @property
    def name(self) -> str:
        return self.operation

    @property
    def cells(self) -> Labels:
        signature = OPERATIONS[self.operation].signature
        return Labels.of(signature.inputs, signature.outputs)

    def problem(self, inputs: Sequence[Form]) -> Problem:
        return make_problem(
            OPERATIONS[self.operation], self.options, inputs, "float64", self.index_dtype
        )

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return self.problem(inputs).outputs

    def evaluate(self, arrays: Sequence[Array], on_error: OnError = "nan") -> Sequence[Array]:
        from ._call import call

        with changed(backend=self.backend):
            result = call(OPERATIONS[self.operation], tuple(arrays), self.options, on_error)
        return result if isinstance(result, tuple) else (result,)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        problem = self.problem(inputs)
        if self.backend in (None, "cpu") and _has_kernel(problem):
            return make_launch(problem)
        if self.backend is not None:
            return None
        # NumPy's routines can run in pieces and skip the rare paths, which traced code cannot. But
        # for a few cells that are not large, the call into Python would cost more than they do.
        if problem.operation.kernel is None and plan_pieces(problem, on_host=True) is None:
            return None
        return super().host_kernel(inputs)

    def for_export(self, inputs: Sequence[Form]) -> Primitive:
        if self.backend is None and not _has_kernel(self.problem(inputs)):
            return replace(self, backend="library")
        return self

    def for_gradient(self) -> Primitive:
        if self.operation not in ("eig", "eigvals"):
            return self
        from .derivatives._eig import Parted

        return Parted(self)

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence["Change"],
    ) -> Sequence["Change"]:
        from .derivatives._linearise import linearise

        return linearise(self, xp, inputs, results, changes)


def _has_kernel(problem: Problem) -> bool:
    specs = [Spec(*form, "cpu", "cpu") for form in problem.inputs]
    return CpuBackend().refusal(problem, NUMPY, specs) is None


def intercepted_runner(problem: Problem, adapter: Adapter, forced: str | None) -> Runner:
    """Run a problem as one step of the array's framework."""
    operation, xp = problem.operation, adapter.xp
    index = next((f.dtype for f in problem.outputs if f.dtype not in _dtypes.FLOATING), "int64")
    primitive = CellPrimitive(operation.name, problem.options, forced, index)
    casts = [
        None if form.dtype in _dtypes.FLOATING else adapter.dtype(_dtypes.real_of(problem.dtype))
        for form in problem.inputs
    ]

    def run(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
        arrays = [x if t is None else xp.astype(x, t) for x, t in zip(arrays, casts, strict=True)]
        results = list(adapter.apply(primitive, arrays))
        failed = None
        if report and operation.failure is not None:
            adapter.check_reportable(operation.function, results[0])
            failed = _find_failures(primitive, adapter, arrays, results[0], len(problem.batch))
        if out is not None:
            adapter.assign(out, results[0])
            results[0] = out
        return results, failed

    return run


def _find_failures(
    primitive: CellPrimitive,
    adapter: Adapter,
    arrays: Sequence[Array],
    result: Array,
    batch_rank: int,
) -> Array | None:
    """A failed cell is NaN, but so is one that held NaN. Only a plain call can tell them apart."""
    xp = adapter.xp
    with adapter.directly():
        if 0 in result.shape or not xp.any(
            xp.isnan(result[(..., *[0] * (result.ndim - batch_rank))])
        ):
            return None
        try:
            primitive.evaluate([adapter.detached(x) for x in arrays], "raise")
        except LinAlgError as error:
            return error.failed
    return None
