"""A call of a fused operation, and how each backend computes it."""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._engine._report import failed_in
from .._model import _dtypes
from .._model._binding import Binding
from .._model._errors import OUT_OF_RANGE, CellIndexError, warn
from .._model._explanation import Explanation
from .._model._settings import changed
from .._model._shapes import Form, Labels, Shapes, is_one, joint_batch
from .._model._typing import Array, Arrays, Outcome, Shape
from .._runtime._extension import core
from ..backends import _array_code
from ..backends._problem import Fit, FitOnDevice, FitOnHost, Problem, Request, Runner
from ..backends.cuda._availability import shared_bytes, why_missing
from ..frameworks._adapter import Buffer
from ._cpu._kernel import CpuKernel
from ._evaluation import evaluate
from ._primitive import FusedPrimitive

if TYPE_CHECKING:
    from ._operation import FusedOperation

MAX_ARRAYS = 96  # With a batch, arguments and results together: kMaxOperands in cpu/tile.hpp.


def _is_one_cell(shape: Shape, cell_rank: int) -> bool:
    return all(map(is_one, shape[: len(shape) - cell_rank]))


class FusedProblem(Problem):
    kernel_reason = "one kernel reads the arrays where they are"
    falls_back_to_library = True

    def __init__(self, operation: "FusedOperation", request: Request) -> None:
        super().__init__(operation.function, request)
        self.operation, self.graph, signature = operation, operation.graph, operation.signature
        inputs = tuple(spec.form for spec in self.specs)
        batch, _ = signature.bind([form.shape for form in inputs])
        cells = enumerate(self.graph.results)
        results = tuple(Form(self.graph.batch_of(i, batch) + x.shape, x.dtype) for i, x in cells)
        self.sums = any(map(any, self.graph.summed))
        self.launch_finds_batch = not self.sums
        self.binding = Binding(signature, batch, {}, "float64", inputs, results)
        self.shapes, self.dtypes = self.binding.shapes, [form.dtype for form in results]
        pairs = enumerate(zip(inputs, signature.inputs, strict=True))
        self.shared = frozenset(i for i, (x, own) in pairs if _is_one_cell(x.shape, len(own.axes)))
        """The inputs that are the same for every cell."""
        if (count := len(inputs) - len(self.shared) + len(results)) > MAX_ARRAYS:
            raise ValueError(
                f"it has {count} arguments and results with a batch, and the limit is "
                f"{MAX_ARRAYS}; stack some of them into one"
            )
        self.failure = " or ".join(operation.causes) or None
        self.pack = None if len(results) == 1 else lambda *arrays: arrays
        if OUT_OF_RANGE in operation.causes:
            self.error = CellIndexError

    @property
    def labels(self) -> Labels:
        return self.binding.labels

    def is_empty(self, backend: str) -> bool:
        allocates = all(spec.obstacle is None or spec.traced for spec in self.specs)
        return allocates and not self.intercepted and 0 in self.shapes.batch

    def in_place(self, backend: str, shapes: Shapes) -> bool:
        """A cell is read before it is written, unless other cells read it too."""
        if self.graph.uses_memory:
            return False
        if backend == "cuda":
            from ._cuda._code import code_for

            if code_for(self.operation.executable, self.shared).body.work_bytes is not None:
                return False  # A team reads and writes a large cell where it lies.
        own = zip(shapes.inputs, self.binding.signature.inputs, strict=True)
        return all(x[: len(x) - len(a.axes)] == shapes.batch for x, a in own if x in shapes.results)

    def takes_number(self, place: int) -> bool:
        """Not if the function indexes it, as it would an array in memory."""
        from ._cuda._code import code_for

        return place not in code_for(self.operation.executable, self.shared).body.arrays

    def why_not(self, backend: str) -> str | None:
        if backend in ("library", "reference"):
            return None
        for call in self.graph.calls:
            if call.operation.kernel is None:
                return f"{call.operation.name} has no compiled kernel"
        if backend == "cuda":
            from . import _cuda

            return _cuda.why_not(self.operation.executable, self.shared, shared_bytes(self.specs))
        return None

    def accept(self, backend: str, reason: str) -> None:
        forced = reason.startswith("chosen") or self.adapter.records or self.graph.quiet
        if backend not in ("library", "reference") or forced:
            return
        # Of a device that can run no kernel at all, the engine has warned.
        if self.specs[0].device_type != "cuda" or reason != why_missing(self.specs):
            warn(f"{self.name} runs unfused, step by step, because {reason}")

    def launch(self) -> "core.Launch":
        return self.operation.cpu_kernel(self.shared).launch

    def on_host(self) -> FitOnHost:
        """It compiles only when a call needs the kernel."""
        by_isa = functools.cache(lambda isa: self.launch().run)

        def launch(buffers: list[Buffer], report: bool) -> Array | None:
            return by_isa(core.current_isa())(buffers, report)

        return lambda shapes, values: launch

    def on_device(self) -> FitOnDevice:
        from ._cuda import FusedEnqueuer

        enqueuer = functools.cache(
            lambda report: FusedEnqueuer(self.operation.executable, self.shared, report)
        )

        def fit(shapes: Shapes, values: Any) -> Any:
            fitted = functools.cache(lambda report: enqueuer(report).fitted(shapes))
            return lambda arrays, report: fitted(report)

        return fit

    def in_array_code(self, backend: str) -> Fit:
        """With "library", each step goes to the backend that suits it."""
        ranks = [len(x.axes) for x in self.binding.signature.inputs]
        graph = self.operation.executable_with(not self.adapter.why_lacking("float64", None))

        def routine(*arrays: Array) -> Arrays:
            cells = zip(arrays, ranks, strict=True)
            batch = joint_batch(*(tuple(x.shape[: x.ndim - rank]) for x, rank in cells))
            with changed(backend="reference" if backend == "reference" else None):
                return evaluate(self.adapter, graph, arrays, batch)

        return _array_code.prepare(self, self.binding, routine, False, not self.sums)

    def as_primitive(self, backend: str, forced: str | None) -> Fit | None:
        adapter = self.adapter
        if not (self.intercepted or (backend == "cpu" and all(x.compiled for x in self.specs))):
            return None
        primitive = FusedPrimitive(self.operation, forced)
        telling = [
            i
            for i, x in enumerate(self.graph.results)
            if x.dtype in _dtypes.FLOATING and 0 not in x.shape
        ]

        def run(arrays: Arrays, report: bool) -> Outcome:
            results = adapter.apply(primitive, arrays)
            if not report:
                return results, None
            adapter.check_reportable(self.name, results[0])
            # A failed cell is NaN, but so may others be. Only a plain call tells them apart.
            if telling and not adapter.xp.any(adapter.xp.isnan(results[telling[0]])):
                return results, None
            detached = [*map(adapter.detached, arrays)]
            return results, failed_in(adapter, lambda: primitive.evaluate(detached, "raise"))

        return lambda shapes, values: Runner(run)

    def source(self, device: str) -> str:
        if device == "cuda":
            from ._cuda import source

            return source(self.operation.executable, self.shared, self.shapes)
        return CpuKernel(self.operation.executable, self.shared, True).source.text

    def describe(
        self, plain: Explanation, forced: str | None, arrays: Arrays, outs: Arrays
    ) -> Explanation:
        lines: list[Any] = [
            f"{self.name}: batch {self.shapes.batch}, {len(self.graph.nodes)} nodes"
        ]
        if plain.backend == "cpu":
            lines += self.operation.cpu_kernel(self.shared).describe()
            if (reason := self.operation.interpreted) is not None:
                plain = replace(
                    plain, reason=f"{plain.reason}; it is interpreted, because {reason}"
                )
        return replace(plain, details="\n".join(lines))
