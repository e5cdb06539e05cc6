"""The compiled core."""

import math
from collections.abc import Sequence

from .. import _dtypes
from .._extension import core, load_error, warn_once_if_missing
from .._memory import safe_to_write
from .._problem import Problem
from .._typing import Array, Outcome
from ..frameworks._adapter import Adapter, Spec
from ._backend import Backend, Runner, why_unreadable


class CpuBackend(Backend):
    name = "cpu"

    def refusal(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> str | None:
        kernel = problem.operation.kernel
        if kernel is None:
            return f"{problem.operation.name} has no compiled kernel"
        if load_error is not None:
            return "the compiled core is missing"
        if (obstacle := why_unreadable(specs, "cpu")) is not None:
            return obstacle
        if kernel.extent(problem.sizes) > kernel.cpu_limit:
            return f"the kernel takes cells up to size {kernel.cpu_limit}"
        if max(problem.sizes.values(), default=0) >= 2**31:
            return "the kernel takes fewer than 2**31 right-hand sides"
        return None

    def warn_if_missing(self) -> None:
        warn_once_if_missing()

    def defers_to_library(self, problem: Problem) -> bool:
        kernel = problem.operation.kernel
        return kernel is None or kernel.extent(problem.sizes) > kernel.cpu_limit

    def prepare(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Runner:
        launch = make_launch(problem).run
        allocators = [adapter.allocator(shape, dtype) for shape, dtype in problem.outputs]
        copied = [spec.needs_copy for spec in specs]
        any_copied, in_place = any(copied), problem.can_run_in_place
        read, finish = adapter.read, adapter.finish

        def run(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
            if any_copied:
                arrays = [
                    adapter.resolve(x) if c else x for x, c in zip(arrays, copied, strict=True)
                ]
            like = arrays[0]
            buffers = [*map(read, arrays)]
            results = []
            if out is not None and can_write_directly(adapter, out, arrays, in_place=in_place):
                buffers.append(adapter.write(out))
                flags = launch(buffers, report)
                results.append(out)
            else:
                allocated = []
                for allocate in allocators:
                    owner, buffer = allocate(like)
                    allocated.append(owner)
                    buffers.append(buffer)
                flags = launch(buffers, report)
                for owner in allocated:
                    results.append(finish(owner, like))
                if out is not None:
                    adapter.assign(out, results[0])
                    results[0] = out
            return results, None if flags is None else adapter.from_numpy(flags, like)

        return run


def can_write_directly(
    adapter: Adapter, out: Array, inputs: Sequence[Array], *, in_place: bool
) -> bool:
    spec = adapter.specify(out)
    if spec.obstacle is not None or spec.needs_copy:
        return False
    return safe_to_write(adapter.region(out), map(adapter.region, inputs), in_place=in_place)


def make_launch(problem: Problem) -> "core.Launch":
    kernel, signature = problem.operation.kernel, problem.operation.signature
    assert kernel is not None
    operands = [
        (
            form.dtype,
            problem.computing_type_of(argument) in _dtypes.COMPLEX,
            argument.cell_shape(problem.sizes),
            kernel.columns in argument.axes,
        )
        for argument, form in zip(
            signature.inputs + signature.outputs, problem.inputs + problem.outputs, strict=True
        )
    ]
    # Moving a byte takes about 0.02 ns, and each element takes part in about n operations.
    size = _dtypes.ITEM_BYTES[problem.computing_type]
    cell_bytes = size * sum(math.prod(cell_shape) for _, _, cell_shape, _ in operands)
    return core.Launch(
        kernel.name,
        problem.computing_type,
        [size if isinstance(size, int) else problem.sizes[size] for size in kernel.sizes],
        [float(option) for option in problem.options],
        operands,
        inputs=len(signature.inputs),
        column_size=-1 if kernel.columns is None else kernel.sizes.index(kernel.columns),
        nanoseconds=cell_bytes * (0.02 + 0.006 * kernel.effort * kernel.extent(problem.sizes)),
    )
