"""Running a kernel on the compiled core."""

import math
from collections.abc import Sequence
from typing import Any

from .._model import _dtypes
from .._model._binding import Binding
from .._model._kernel import Kernel
from .._model._shapes import Shapes
from .._model._typing import Arrays, Outcome
from .._runtime._extension import core
from ._problem import Fit, Problem, Runner

# An inverse moves a byte in about the first time, and takes the second for each byte and row.
_NANOSECONDS_PER_BYTE, _NANOSECONDS_PER_BYTE_AND_ROW = 0.02, 0.006


def prepare(problem: Problem) -> Fit:
    adapter, dtypes = problem.adapter, problem.dtypes
    launch_for = problem.on_host()

    def fit(shapes: Shapes, values: Any) -> Runner:
        launch = launch_for(shapes, values)

        def run_into(arrays: Arrays, report: bool, outs: Arrays) -> Outcome:
            failed = launch([*map(adapter.read, arrays), *map(adapter.write, outs)], report)
            return outs, None if failed is None else adapter.from_numpy(failed, outs[0])

        return Runner(adapter.on_host(launch, shapes.results, dtypes), run_into)

    return fit


def launch_of(kernel: Kernel, binding: Binding, options: Sequence[Any]) -> "core.Launch":
    """One of the core's own kernels, ready for any batch."""
    sizes = binding.sizes
    operands = []
    for x, form in binding.operands:
        is_complex = binding.computing_type_of(x) in _dtypes.COMPLEX
        operands.append((form.dtype, is_complex, x.cell_shape(sizes), kernel.columns in x.axes))
    item_bytes = _dtypes.ITEM_BYTES[binding.computing_type]
    cell_bytes = item_bytes * sum(math.prod(cell_shape) for _, _, cell_shape, _ in operands)
    rows = kernel.effort * (1 if kernel.is_linear else kernel.extent(sizes))
    return core.built_in(
        kernel.name,
        binding.computing_type,
        [size if isinstance(size, int) else sizes[size] for size in kernel.sizes],
        [float(option) for option in options],
        operands,
        inputs=len(binding.inputs),
        column_size=-1 if kernel.columns is None else kernel.sizes.index(kernel.columns),
        nanoseconds=cell_bytes * (_NANOSECONDS_PER_BYTE + _NANOSECONDS_PER_BYTE_AND_ROW * rows),
    )
