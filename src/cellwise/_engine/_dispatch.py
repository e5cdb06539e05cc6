"""Choosing the backend. The batch size plays no part, so that no cell's bits depend on it."""

from collections.abc import Sequence

from .._runtime import _extension
from ..backends._problem import Problem
from ..backends.cuda import _availability as cuda
from ..frameworks._cuda import device_for
from ..frameworks._spec import Spec, as_kernels_see

DEVICES = ("cpu", "cuda")


def choose(problem: Problem, forced: str | None) -> tuple[str, str]:
    """The backend, and the reason for it."""
    specs = as_kernels_see(problem.specs) if problem.intercepted else problem.specs
    if forced in problem.elsewhere:
        specs = [x._replace(device_type=forced) if x.device is None else x for x in specs]
    if forced is None:
        backend, reason = _best(problem, specs)
    elif (refusal := _refusal(forced, problem, specs)) is not None:
        raise RuntimeError(f"{problem.name}: the {forced} backend cannot serve: {refusal}")
    else:
        backend, reason = forced, "chosen with cw.backend"
    if forced or not problem.elsewhere:
        problem.accept(backend, reason)
    return backend, reason


def _best(problem: Problem, specs: Sequence[Spec]) -> tuple[str, str]:
    """The device's own kernels; the library for what they leave out; or else the reference."""
    device = specs[0].device_type if specs else "cpu"
    if device not in DEVICES:
        return "reference", f"there are no kernels for a {device} device"
    if (reason := _refusal(device, problem, specs)) is None:
        reason = problem.why_library_wins() if device == "cpu" else None
        return ("library", reason) if reason else (device, problem.kernel_reason)
    unavailable = device == "cuda" and reason == cuda.why_missing(problem.specs)
    if device == "cpu":
        _extension.warn_once_if_missing()
    elif unavailable and not problem.elsewhere:
        cuda.warn_once(reason)
    has_library = problem.falls_back_to_library and problem.why_not("library") is None
    if has_library and (unavailable or problem.why_not(device) is not None):
        return "library", reason
    return "reference", reason


def _refusal(backend: str, problem: Problem, specs: Sequence[Spec]) -> str | None:
    if backend not in DEVICES:
        return problem.why_not(backend)
    reason = why_unreadable(specs, backend) or problem.why_not(backend)
    return reason or _why_missing(backend, problem)


def why_unreadable(specs: Sequence[Spec], device_type: str) -> str | None:
    """Why a kernel for this type of device cannot read the arrays, or None if it can."""
    for spec in specs:
        if spec.device_type != device_type:
            return f"the array is on a {spec.device_type} device"
        if spec.obstacle is not None:
            return spec.obstacle
    return None if specs or device_type == "cpu" else "no argument is on a CUDA device"


def _why_missing(device: str, problem: Problem) -> str | None:
    if device == "cpu":
        return None if _extension.load_error is None else "the compiled core is missing"
    if device_for(problem.adapter) is None:
        return f"cellwise cannot reach the CUDA streams of {problem.adapter.library}"
    return cuda.why_missing(problem.specs)
