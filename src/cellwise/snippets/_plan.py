"""Choosing how each pass of a call runs: the snippet on the arrays' device, or the reference."""

from collections.abc import Callable, Hashable, Sequence
from types import ModuleType
from typing import NamedTuple

from .. import _dtypes
from .._explain import Explanation, heading
from .._problem import Form
from .._typing import Array, Shape
from ..frameworks import check_one_device
from ..frameworks._adapter import Adapter, Spec, as_kernels_see, is_intercepted
from . import _cpu, _cuda, _reference
from ._definition import Definition
from ._mutable import Mutables, snapshot
from ._passes import backward_pass, forward_pass
from ._primitive import Forward
from ._problem import Problem, make_problem

BACKENDS: dict[str, ModuleType] = {"cpu": _cpu, "cuda": _cuda}

# Takes a pass's arrays, and one that tells the library's device.
Runner = Callable[[Sequence[Array], Array], list[Array]]


class Choice(NamedTuple):
    backend: str
    reason: str


class Plan:
    """All that a call needs but its arrays."""

    def __init__(
        self,
        definition: Definition,
        adapter: Adapter,
        arrays: Sequence[Array],
        dim: Shape | None,
        checked: bool,
        forced: str | None,
        as_step: Callable[[str], Forward] | None = None,
    ) -> None:
        """`as_step` makes the function's primitive, given the default floating dtype."""
        self.adapter, self.checked, self.forced = adapter, checked, forced
        self.specs = [adapter.specify(x) for x in arrays]
        self.device = device_of(self.specs)
        self.problem = problem_for(definition, adapter, self.specs, arrays, dim)
        unpinned = [
            s.dtype for x, s in zip(definition.inputs, self.specs, strict=True) if not x.pinned
        ]
        # A library's default dtype can change at any time.
        self.default_float = None
        if arrays and not (unpinned and set(unpinned) <= set(_dtypes.FLOATING)):
            self.default_float = adapter.default_dtypes(arrays[0])[0]
        self._mutables = Mutables(definition, adapter, self.specs) if definition.mutates else None

        self._step = as_step and as_step(adapter.default_dtypes(arrays[0] if arrays else None)[0])
        intercepted = self._intercepts(self.specs)
        self.choice = self.choose(self.specs, backward=False)
        self._run: Runner = self._run_reference
        if self.choice.backend != "reference" and intercepted:
            self._run = self._run_as_step
        elif self.choice.backend != "reference":
            work = forward_pass(self.problem, self.choice.backend, checked)
            self._run = BACKENDS[self.choice.backend].prepare(work, adapter, self.specs)
        self._backward_runners: dict[Hashable, Runner] = {}

    def _intercepts(self, specs: Sequence[Spec]) -> bool:
        """Whether the snippet runs as a step of the arrays' framework.

        Without an adjoint, torch and JAX take the reference, which they can differentiate.
        """
        definition = self.problem.definition
        if self._step is None or not is_intercepted(specs):
            return False
        if definition.mutates and any(spec.traced for spec in specs):
            return False
        has_adjoint = definition.why_missing(self.device, True) is None
        return (
            has_adjoint or _reference.why_not_differentiable(self.problem, self.adapter) is not None
        )

    def _run_reference(self, arrays: Sequence[Array], _: Array) -> list[Array]:
        return _reference.run(self.problem, self.adapter, self.kept_apart(arrays))

    def _run_as_step(self, arrays: Sequence[Array], _: Array) -> list[Array]:
        assert self._step is not None
        adapter, problem = self.adapter, self.problem
        # A step may run on another library's views, whose default dtype differs.
        floating = [
            array
            if x.pinned or spec.dtype in _dtypes.FLOATING
            else adapter.xp.astype(array, adapter.dtype(_dtypes.real_of(problem.dtype)))
            for x, spec, array in zip(problem.definition.inputs, self.specs, arrays, strict=True)
        ]
        return list(adapter.apply(self._step, self.kept_apart(floating)))

    def choose(self, specs: Sequence[Spec], backward: bool) -> Choice:
        """Raises if neither a snippet nor the reference can run the pass."""
        definition, device = self.problem.definition, self.forced or self.device
        specs = as_kernels_see(specs) if self._intercepts(specs) else specs
        if device in BACKENDS:
            reason = definition.why_missing(device, False) or definition.why_missing(
                device, backward
            )
            reason = reason or BACKENDS[device].why_unable(self.adapter, specs)
            if reason is None:
                return Choice(device, "the compiled snippet reads the arrays where they are")
        else:
            reason = "chosen with cw.backend" if device == "reference" else "it has no snippets"
        if self.forced not in (None, "reference"):
            raise RuntimeError(f"{definition.name}: the {device} backend cannot serve: {reason}")

        if backward:
            if (lack := _reference.why_not_differentiable(self.problem, self.adapter)) is not None:
                raise RuntimeError(f"{definition.name} has no gradient here: {reason}, and {lack}")
        elif definition.reference is None:
            raise RuntimeError(
                f"{definition.name} has no reference, and its snippet cannot run: {reason}"
            )
        if self.forced is None:
            BACKENDS[device].warn_if_missing(reason)
        return Choice("reference", reason)

    def explanation(self) -> Explanation:
        problem, backend = self.problem, self.choice.backend
        details = heading(problem.definition.name, problem.batch, problem.sizes, problem.dtype)
        copies = sum(spec.needs_copy or backend == "reference" for spec in self.specs)
        return Explanation(backend, self.choice.reason, copies, details)

    def forward(self, arrays: Sequence[Array]) -> list[Array]:
        """The results, from the inputs."""
        if self._mutables is not None:
            self._mutables.check(arrays)
        return self._run(arrays, arrays[0] if arrays else None)

    def forward_and_keep(
        self, arrays: Sequence[Array]
    ) -> tuple[list[Array], list[Array], list[Array]]:
        """The results, and the inputs and results for `backward`, safe from later writes."""
        definition, adapter = self.problem.definition, self.adapter
        inputs = [
            array if x.mutable else snapshot(adapter, array, spec)
            for x, array, spec in zip(definition.inputs, arrays, self.specs, strict=True)
        ]
        results = self.forward(inputs)
        kept = results if definition.keeps_results(self.device) else ()
        return results, inputs, [snapshot(adapter, x, adapter.specify(x)) for x in kept]

    def kept_apart(self, arrays: Sequence[Array]) -> Sequence[Array]:
        """The arrays, with a copy of each input that shares memory with a `mut` argument."""
        return arrays if self._mutables is None else self._mutables.kept_apart(arrays)

    def check_differentiable(self) -> None:
        """Raise now if the backward pass could not run."""
        definition = self.problem.definition
        for side, parameters in (("input", definition.inputs), ("result", definition.outputs)):
            if not any(x.has_adjoint for x in parameters):
                raise RuntimeError(f"{definition.name} has no gradient: no {side} is floating")
        if not self._backward_runners:
            self.choose(self.specs, backward=True)

    def backward(
        self, arrays: Sequence[Array], results: Sequence[Array], seeds: Sequence[Array]
    ) -> list[Array]:
        """The inputs' adjoints, from those of the floating results.

        `results` may be empty unless the definition `keeps_results`.
        """
        kept = results if self.problem.definition.keeps_results(self.device) else ()
        given = [*arrays, *kept, *seeds]
        key = tuple(map(self.adapter.key, given))
        run = self._backward_runners.get(key)
        if run is None:
            run = self._backward_runners[key] = self._prepare_backward(given, len(seeds))
        return run(given, given[0])

    def _prepare_backward(self, given: Sequence[Array], seed_count: int) -> Runner:
        problem, adapter = self.problem, self.adapter
        definition = problem.definition
        inputs, first_seed = len(self.specs), len(given) - seed_count
        specs = [adapter.specify(x) for x in given]
        seeded = [
            (x, f)
            for x, f in zip(definition.outputs, problem.outputs, strict=True)
            if x.has_adjoint
        ]
        for (x, wanted), spec in zip(seeded, specs[first_seed:], strict=True):
            _check_seed(f"{definition.name}: the adjoint of {x.name}", spec, wanted, specs[0])
        backend = self.choose(specs, backward=True).backend
        if backend == "reference":
            return lambda a, _: _reference.pull_back(problem, adapter, a[:inputs], a[first_seed:])
        if self._intercepts(specs) and (step := self._step) is not None:
            return lambda a, _: step.backward(a, first_seed - inputs)
        seeds = [Form(spec.shape, spec.dtype) for spec in specs[first_seed:]]
        work = backward_pass(problem, backend, self.checked, seeds)
        runner: Runner = BACKENDS[backend].prepare(work, adapter, specs)
        return runner


def device_of(specs: Sequence[Spec]) -> str:
    """Whose snippet would run."""
    return "cuda" if specs and specs[0].device_type == "cuda" else "cpu"


def problem_for(
    definition: Definition,
    adapter: Adapter,
    specs: Sequence[Spec],
    arrays: Sequence[Array],
    dim: Shape | None,
) -> Problem:
    check_one_device(definition.name, definition.inputs, specs)
    default_float = adapter.default_dtypes(arrays[0] if arrays else None)[0]
    forms = [Form(spec.shape, spec.dtype) for spec in specs]
    problem = make_problem(definition, forms, dim, default_float)
    if adapter.library == "JAX" and default_float == "float32":
        for x, (_, dtype) in zip(definition.outputs, problem.outputs, strict=True):
            if _dtypes.ITEM_BYTES[_dtypes.real_of(dtype)] == 8:
                raise TypeError(
                    f"{definition.name}: {x.name} is {dtype}, which needs jax_enable_x64"
                )
    return problem


def _check_seed(subject: str, spec: Spec, wanted: Form, first: Spec) -> None:
    if spec.shape != wanted.shape:
        raise ValueError(f"{subject} must have shape {wanted.shape}, not {spec.shape}")
    too_complex = spec.dtype in _dtypes.COMPLEX and wanted.dtype not in _dtypes.COMPLEX
    if too_complex or spec.dtype not in _dtypes.ITEM_BYTES:
        raise TypeError(f"{subject} must be {wanted.dtype}, not {spec.dtype}")
    if None not in (spec.device, first.device) and spec.device != first.device:
        raise ValueError(f"{subject} is on {spec.device}, and the inputs on {first.device}")
