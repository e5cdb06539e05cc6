"""CUDA kernels, compiled by NVRTC and launched through CuPy."""

import functools
import warnings
from collections.abc import Sequence

from .._problem import Form, Problem
from .._typing import Array, Outcome
from ..frameworks._adapter import Adapter, Spec
from ..frameworks._cuda import device_for
from ._backend import Backend, Runner, why_unreadable
from ._cpu import can_write_directly
from .cuda import _operations


class CudaBackend(Backend):
    name = "cuda"

    def refusal(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> str | None:
        if problem.operation.kernel is None:
            return f"{problem.operation.name} has no compiled kernel"
        if (reason := why_not_on_cuda(adapter, specs)) is not None:
            return reason
        if _operations.style(problem) is None:
            return "the cells are too large for a CUDA kernel"
        return None

    def warn_if_missing(self) -> None:
        warn_once_if_missing()

    def defers_to_library(self, problem: Problem) -> bool:
        if problem.operation.kernel is None or why_missing() is not None:
            return True
        return _operations.style(problem) is None

    def prepare(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Runner:
        device, kernel = device_for(adapter), problem.operation.kernel
        assert device is not None
        assert kernel is not None
        quiet = device.bind(_operations.Launcher(problem, report=False), problem.outputs)
        report_forms = (*problem.outputs, Form(problem.batch, "bool"), Form((), "int32"))
        reporting = device.bind(_operations.Launcher(problem, report=True), report_forms)
        can_fail = problem.operation.failure is not None
        # Threads that share a matrix read it at different times.
        in_place = kernel.columns is None and problem.can_run_in_place

        def run(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
            pairs = zip(arrays, specs, strict=True)
            arrays = [adapter.resolve(x) if spec.needs_copy else x for x, spec in pairs]
            direct = out is not None and can_write_directly(adapter, out, arrays, in_place=in_place)
            report = report and can_fail
            results = (reporting if report else quiet)(arrays, out if direct else None)
            if out is not None and not direct:
                adapter.assign(out, results[0])
                results[0] = out
            if not report:
                return results, None
            *results, failed, flag = results
            adapter.check_reportable(problem.operation.function, flag)
            with adapter.placed(flag):  # The one transfer, which waits for this stream alone.
                return results, failed if int(flag) else None

        return run


def why_not_on_cuda(adapter: Adapter, specs: Sequence[Spec]) -> str | None:
    """Why no CUDA kernel can take these arrays, or None if one can."""
    if (reason := why_unreadable(specs, "cuda")) is not None:
        return reason
    if device_for(adapter) is None:
        return f"cellwise cannot reach the CUDA streams of {adapter.library}"
    return why_missing()


@functools.cache
def why_missing() -> str | None:
    """Why this installation cannot compile and launch kernels, or None if it can."""
    try:
        import cupy
    except ImportError:
        return "CuPy is not installed, or does not import"
    if cupy.cuda.runtime.is_hip:
        return "CuPy is built for ROCm"
    if not hasattr(cupy.cuda.Stream, "from_external"):
        return f"CuPy {cupy.__version__} is older than 14"
    try:
        major, minor = cupy.cuda.nvrtc.getVersion()
    except (RuntimeError, OSError):
        return "CuPy does not find NVRTC"
    # The headers need __builtin_bit_cast.
    return f"NVRTC {major}.{minor} is older than 12.4" if (major, minor) < (12, 4) else None


@functools.cache
def warn_once_if_missing() -> None:
    if (reason := why_missing()) is not None:
        warnings.warn(
            f"cellwise cannot use its CUDA kernels ({reason}), so slower routines run in their "
            "place. Install cellwise[cuda12] or cellwise[cuda13], to match your CUDA version.",
            RuntimeWarning,
            stacklevel=2,
        )
