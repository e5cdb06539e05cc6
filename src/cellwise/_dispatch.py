"""Choosing the backend for a problem."""

from collections.abc import Sequence
from dataclasses import dataclass

from ._cell_primitive import intercepted_runner
from ._explain import Explanation, heading
from ._problem import Problem
from .backends import BACKENDS
from .backends._array_code import empty_runner
from .backends._backend import Backend, Runner
from .frameworks._adapter import Adapter, Spec, as_kernels_see, is_intercepted


@dataclass(frozen=True)
class Plan:
    """All that a call needs but its arrays."""

    problem: Problem
    specs: tuple[Spec, ...]
    backend: Backend
    reason: str
    run: Runner
    traced: bool

    def explanation(self) -> Explanation:
        problem = self.problem
        details = heading(problem.operation.function, problem.batch, problem.sizes, problem.dtype)
        copies = self.backend.copies(self.specs)
        return Explanation(self.backend.name, self.reason, copies, details)


def make_plan(
    problem: Problem, adapter: Adapter, specs: Sequence[Spec], forced: str | None
) -> Plan:
    intercepted = is_intercepted(specs)
    seen = as_kernels_see(specs) if intercepted else specs
    if forced is None:
        backend, reason = _choose(problem, adapter, seen)
    else:
        backend, reason = _require(forced, problem, adapter, seen), "chosen with cw.backend"
    on_host = backend.name == "cpu" or (forced is None and specs[0].device_type == "cpu")
    if problem.is_empty and not intercepted and all(s.obstacle is None or s.traced for s in specs):
        run = empty_runner(problem, adapter, specs)
    elif intercepted or (on_host and all(spec.compiled for spec in specs)):
        run = intercepted_runner(problem, adapter, forced)
    else:
        run = backend.prepare(problem, adapter, specs)
    return Plan(problem, tuple(specs), backend, reason, run, any(spec.traced for spec in specs))


def _require(name: str, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Backend:
    backend = BACKENDS[name]
    if (refusal := backend.refusal(problem, adapter, specs)) is not None:
        raise RuntimeError(
            f"{problem.operation.function}: the {name} backend cannot serve: {refusal}"
        )
    return backend


def _choose(problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> tuple[Backend, str]:
    """The device's own kernels; the library for what they leave out; or else the reference.

    The batch size plays no part, so that a cell's bits do not depend on it.
    """
    native = BACKENDS.get(specs[0].device_type)
    if native is None:
        return BACKENDS["reference"], f"there are no kernels for a {specs[0].device_type} device"
    reason = native.refusal(problem, adapter, specs)
    if reason is None:
        return native, "a compiled kernel reads the arrays where they are"
    native.warn_if_missing()
    library = BACKENDS["library"]
    if native.defers_to_library(problem) and library.refusal(problem, adapter, specs) is None:
        return library, reason
    return BACKENDS["reference"], reason
