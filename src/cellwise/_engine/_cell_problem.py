"""A call of an operation of the table, and how each backend computes it."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._model import _dtypes
from .._model._binding import Binding
from .._model._explanation import Explanation
from .._model._shapes import Labels, Shapes
from .._model._typing import Array, Arrays, Namespace, Outcome
from .._runtime._extension import load_error
from ..backends import _array_code, _cpu
from ..backends._library import Library
from ..backends._problem import Fit, FitOnDevice, FitOnHost, Problem, Request, Runner
from ..frameworks._adapter import Adapter
from ._cell_primitive import CellPrimitive
from ._report import failed_in

if TYPE_CHECKING:
    from ._operation import Operation

# The driver takes more right-hand sides than the first one at a time (cpp/cpu/schedule.cpp).
# Factoring a matrix for each takes longer than LAPACK's one factorisation, from the second size on.
_MOST_COLUMNS, _COSTLY_SIDE = 64, 8


class CellProblem(Problem):
    falls_back_to_library = launch_finds_batch = True

    def __init__(self, operation: "Operation", request: Request, binding: Binding) -> None:
        super().__init__(operation.function, request)
        self.operation, self.options, self.binding = operation, request.options, binding
        self.failure, self.pack = operation.failure, operation.result
        if binding.dtype not in _dtypes.COMPLEX:
            self.failure = operation.real_failure or self.failure
        self.shapes, self.dtypes = binding.shapes, [form.dtype for form in binding.outputs]

    @property
    def labels(self) -> Labels:
        return self.binding.labels

    def is_empty(self, backend: str) -> bool:
        allocates = all(spec.obstacle is None or spec.traced for spec in self.specs)
        return allocates and not self.intercepted and all(0 in x for x in self.shapes.results)

    def in_place(self, backend: str, shapes: Shapes) -> bool:
        """A result may overwrite an input, but not a solver's matrix, which other columns need."""
        kernel, (inputs, outputs) = self.operation.kernel, self.binding.signature
        if backend == "cuda" and kernel is not None:
            from ..backends.cuda._styles import reads_first

            if not reads_first(kernel, self.binding):
                return False
        pairs = zip(inputs, shapes.inputs, strict=True)
        return all(x.axes == outputs[0].axes for x, shape in pairs if shape == shapes.results[0])

    def takes_number(self, place: int) -> bool:
        return True

    def why_not(self, backend: str) -> str | None:
        operation, kernel, sizes = self.operation, self.operation.kernel, self.binding.sizes
        if backend == "library" and operation.library is None:
            return f"libraries have no routine for {operation.name}"
        if backend == "library" and self.adapter.routine("solve") is None:
            return f"{self.adapter.library} has no batched linalg"
        if backend in ("library", "reference"):
            return None
        if kernel is None:
            return f"{operation.name} has no compiled kernel"
        if backend == "cuda":
            from ..backends.cuda import _styles

            return _styles.why_not(kernel, self.binding, self.specs)
        if kernel.extent(sizes) > kernel.cpu_limit:
            return f"the kernel takes cells up to size {kernel.cpu_limit}"
        if max(sizes.values(), default=0) >= 2**31:
            return "the kernel takes fewer than 2**31 right-hand sides"
        return None

    def why_library_wins(self) -> str | None:
        kernel, sizes = self.operation.kernel, self.binding.sizes
        if kernel is None or kernel.columns is None or kernel.has_two_stages:
            return None
        side = min(size for name, size in sizes.items() if name != kernel.columns)
        if sizes[kernel.columns] <= _MOST_COLUMNS or side < _COSTLY_SIDE or self.why_not("library"):
            return None
        return "the kernel would factor the matrix again for each right-hand side"

    def launch(self) -> Any:
        assert self.operation.kernel is not None
        return _cpu.launch_of(self.operation.kernel, self.binding, self.options)

    def on_host(self) -> FitOnHost:
        run = self.launch().run
        return lambda shapes, values: run

    def on_device(self) -> FitOnDevice:
        from ..backends.cuda._operations import KernelEnqueuer

        kernel = self.operation.kernel
        assert kernel is not None
        both = [KernelEnqueuer(kernel, self.binding, self.options, x) for x in (False, True)]
        return lambda shapes, values: lambda arrays, report: both[report]

    def in_array_code(self, backend: str) -> Fit:
        operation, library = self.operation, self.operation.library
        keywords = dict(zip(operation.options, self.options, strict=True))
        # Libraries differ on empty arrays.
        if backend == "reference" or not library or any(0 in x for x in self.shapes.inputs):
            routine: Callable[..., Any]
            routine = functools.partial(operation.reference, self.adapter.xp, **keywords)
            if all(x.in_memory and x.device_type == "cpu" and not x.compiled for x in self.specs):
                routine = functools.partial(_in_row_order, self.adapter.xp, routine)
            return _array_code.prepare(self, self.binding, routine, streams=False)
        routine = functools.partial(library, Library(self.adapter, self.specs), **keywords)
        on_host = all(x.in_memory and x.device_type == "cpu" for x in self.specs)
        attempts = False
        if on_host and load_error is None and self.adapter.lapack and operation.attempt_routine:
            from ..backends.attempts._driver import attempting

            attempt = functools.partial(operation.attempt_routine, **keywords)
            ranks = [len(x.axes) for x in self.binding.signature.inputs]
            routine, attempts = attempting(self, attempt, routine, ranks), True
        streams = operation.library_streams
        return _array_code.prepare(self, self.binding, routine, streams, attempts=attempts)

    def as_primitive(self, backend: str, forced: str | None) -> Fit | None:
        adapter, specs = self.adapter, self.specs
        on_host = backend == "cpu" or (forced is None and specs[0].device_type == "cpu")
        if not (self.intercepted or (on_host and all(spec.compiled for spec in specs))):
            return None
        index = next((dtype for dtype in self.dtypes if dtype not in _dtypes.FLOATING), "int64")
        primitive = CellPrimitive(self.operation, self.options, forced, index)
        xp, first_entry = adapter.xp, (..., *[0] * len(self.binding.signature.outputs[0].axes))
        convert = to_floating(self.binding, adapter)

        def run(arrays: Arrays, report: bool) -> Outcome:
            arrays = convert(arrays)
            results = adapter.apply(primitive, arrays)
            if not report:
                return results, None
            adapter.check_reportable(self.name, results[0])
            # A failed cell is NaN, but so is one that held NaN. Only a plain call tells them apart.
            if 0 in results[0].shape or not xp.any(xp.isnan(results[0][first_entry])):
                return results, None
            detached = [*map(adapter.detached, arrays)]
            return results, failed_in(adapter, lambda: primitive.evaluate(detached, "raise"))

        return lambda shapes, values: Runner(run)

    def describe(
        self, plain: Explanation, forced: str | None, arrays: Arrays, outs: Arrays
    ) -> Explanation:
        return replace(plain, details=self.binding.heading(self.name))


def _in_row_order(
    xp: Namespace, routine: Callable[..., tuple[Array, ...]], *arrays: Array
) -> tuple[Array, ...]:
    """A library sums in the order of memory, so a cell's bits would depend on its layout.

    Flattening copies only an array that is not in row order already.
    """
    return routine(*(xp.reshape(xp.reshape(x, (math.prod(x.shape),)), x.shape) for x in arrays))


def to_floating(binding: Binding, adapter: Adapter) -> Callable[[Arrays], Arrays]:
    """Converts integers early: a primitive may run in another library, with other defaults."""
    xp, real = adapter.xp, adapter.dtype(_dtypes.real_of(binding.dtype))
    stays = [
        x.pinned or x.kind == "index" or form.dtype in _dtypes.FLOATING
        for x, form in binding.operands
    ]
    return lambda arrays: [x if stays[i] else xp.astype(x, real) for i, x in enumerate(arrays)]
