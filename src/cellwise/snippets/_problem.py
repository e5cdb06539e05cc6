"""A pass of a native function as the engine calls it, and how each backend computes it."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._engine._call import job_for
from .._engine._cell_problem import to_floating
from .._engine._dispatch import DEVICES, choose
from .._engine._plan import Callee
from .._engine._report import failed_in
from .._model import _dtypes
from .._model._binding import Binding
from .._model._explanation import Explanation
from .._model._settings import changed
from .._model._shapes import Form, Labels, Shapes, batch_labels, broadcasts_to
from .._model._signature import Signature
from .._model._typing import Array, Arrays, Outcome, Shape
from ..backends._problem import Fit, FitOnDevice, FitOnHost, Problem, Request, Runner
from ..frameworks._adapter import Adapter
from . import _cpu, _cuda, _fusing
from ._binding import bind_call, input_adjoints
from ._mutable import Mutables, snapshot
from ._passes import Program, backward_program, forward_program
from ._reference import Reference, why_not_differentiable
from ._results import named_tuple

if TYPE_CHECKING:
    from ._native import NativeFunction


class Pass(Callee):
    """A call's option is ``checked``, and its value is ``dim``.

    The forward pass takes the inputs. A backward pass takes those, the first `kept` results, and
    the adjoint of each floating result.
    """

    def __init__(self, native: "NativeFunction", kept: int | None) -> None:
        definition = native._definition
        self.native, self.kept, self.function = native, kept, definition.name
        seeds = [x._replace(name=f"the adjoint of {x.name}") for x in definition.seeded]
        others = () if kept is None else (*definition.outputs[:kept], *seeds)
        self.signature = Signature((*definition.inputs, *others), ())
        self.names = [x.name for x in self.signature.inputs]

    def plan_key(self, shapes: Sequence[Shape], values: Shape | None) -> Hashable:
        return self.signature.plan_key(shapes), values and tuple(min(n, 2) for n in values)

    def problem(self, request: Request) -> "PassProblem":
        return PassProblem(self, request)


class PassProblem(Problem):
    kernel_reason = "the compiled snippet reads the arrays where they are"
    _is_differentiable = False

    def __init__(self, callee: Pass, request: Request) -> None:
        """For a backward pass, it may have the inputs alone, to ask which backend would run."""
        super().__init__(callee.function, request)
        self.checked, self.dim, adapter, specs, (self.default_float, _) = request
        self.callee, self.raises, forms = callee, False, [spec.form for spec in specs]
        self.definition = definition = callee.native._definition
        self.backward, self.count = callee.kept is not None, len(definition.inputs)
        self._first_seed = self.count + (callee.kept or 0)
        self.device = "cuda" if specs and specs[0].device_type == "cuda" else "cpu"
        """The device whose snippet would run."""
        self.binding = binding = self._bind(forms, self.dim)
        self.intercepted = self.intercepted and self._is_primitive()
        results = input_adjoints(binding) if self.backward else binding.outputs
        self.shapes = Shapes([x.shape for x in forms], [x.shape for x in results], binding.batch)
        self.dtypes = [form.dtype for form in results]
        for x, (_, dtype) in zip(definition.outputs, binding.outputs, strict=True):
            if specs and (lack := adapter.why_lacking(dtype, specs[0].device)) is not None:
                raise TypeError(f"{self.name}: {x.name} is {dtype}, which {lack}")

        if self.backward:
            self.pack = lambda *adjoints: adjoints
            self._check_seeds(forms[self._first_seed :])
        else:
            causes = (x.failure for x in definition.kernels(self.device, False) if x.failure)
            self.failure = " or ".join(dict.fromkeys(causes)) or None
            if len(results) != 1:
                names = tuple(x.name for x in definition.outputs)
                self.pack = functools.partial(named_tuple, names) if names else lambda: None

    def _bind(self, forms: Sequence[Form], dim: Shape | None) -> Binding:
        return bind_call(self.definition, forms[: self.count], dim, self.default_float)

    def _check_seeds(self, seeds: Sequence[Form]) -> None:
        seeded = [pair for pair in self.binding.operands[self.count :] if pair[0].has_adjoint]
        for (x, wanted), (shape, dtype) in zip(seeded, seeds, strict=False):
            subject = f"{self.name}: the adjoint of {x.name}"
            if shape != wanted.shape:
                raise ValueError(f"{subject} must have shape {wanted.shape}, not {shape}")
            too_complex = dtype in _dtypes.COMPLEX and wanted.dtype not in _dtypes.COMPLEX
            if too_complex or dtype not in _dtypes.ITEM_BYTES:
                raise TypeError(f"{subject} must be {wanted.dtype}, not {dtype}")

    @property
    def labels(self) -> Labels:
        inputs, (*outputs, batch) = self.binding.labels
        own = Labels(inputs, tuple(outputs))
        if self.callee.kept is not None:
            own = self.definition.backward_labels(own, self.callee.kept)
        dim = [batch_labels(len(self.dim))] if self.dim is not None else []
        return Labels((*own.inputs, *dim), (*own.outputs, batch))

    def sized_by(self, inputs: Sequence[Shape], values: Shape | None) -> Sequence[Shape]:
        return inputs if values is None else [*inputs, values]

    def _is_primitive(self) -> bool:
        """Without an adjoint, torch and JAX take the reference, which they can differentiate."""
        if self.definition.mutates and any(x.traced for x in self.specs):
            return False
        devices = {self.device, *self.elsewhere.intersection(DEVICES)}
        has_adjoint = any(self.definition.why_missing(x, True) is None for x in devices)
        return has_adjoint or why_not_differentiable(self.definition, self.adapter) is not None

    def is_empty(self, backend: str) -> bool:
        return backend == "cpu" and not self.intercepted and 0 in self.shapes.batch

    def takes_number(self, place: int) -> bool:
        return not self.definition.inputs[place].whole

    def why_not(self, backend: str) -> str | None:
        if backend not in DEVICES:
            return None if backend == "reference" else "it has no snippets"
        missing = self.definition.why_missing
        reason = missing(backend, False) or missing(backend, self.backward)
        return reason or (_cpu.why_no_compiler() if backend == "cpu" else None)

    def accept(self, backend: str, reason: str) -> None:
        if backend != "reference":
            return
        if self.backward and (lack := self._why_no_gradient_by_reference()):
            raise RuntimeError(f"{self.name} has no gradient here: {reason}, and {lack}")
        if self.definition.reference is None:
            raise RuntimeError(
                f"{self.name} has no reference, and its snippet cannot run: {reason}"
            )
        if self.device == "cpu" and reason == _cpu.why_no_compiler():
            _cpu.warn_once(reason)

    def _why_no_gradient_by_reference(self) -> str | None:
        if self.adapter.autodiff is None:
            return _fusing.why_not_fused(self.definition)
        return why_not_differentiable(self.definition, self.adapter)

    def check_differentiable(self, forced: str | None) -> None:
        """Raise if the backward pass of this call could not run."""
        if self._is_differentiable:
            return
        for side, arguments in zip(("input", "result"), self.definition.signature, strict=True):
            if not any(x.has_adjoint for x in arguments):
                raise RuntimeError(f"{self.name} has no gradient: no {side} is floating")
        choose(PassProblem(self.callee.native._backward[0], self.request), forced)
        self._is_differentiable = True

    def program(self, device: str) -> Program:
        if not self.backward:
            return forward_program(self.definition, self.binding, device, self.checked)
        seeds = [spec.dtype for spec in self.specs[self._first_seed :]]
        return backward_program(self.definition, self.binding, device, self.checked, seeds)

    def on_host(self) -> FitOnHost:
        return _cpu.prepare(self.program("cpu"), [x.dtype for x in self.specs], self.dtypes)

    def on_device(self) -> FitOnDevice:
        return _cuda.prepare(self.program("cuda"), [*(x.dtype for x in self.specs), *self.dtypes])

    def in_array_code(self, backend: str) -> Fit:
        count, native = self.count, self.callee.native

        def fit(shapes: Shapes, dim: Shape | None) -> Runner:
            forms = [Form(x, spec.dtype) for x, spec in zip(shapes.inputs, self.specs, strict=True)]
            reference = Reference(self.definition, self._bind(forms, dim), self.adapter)

            def run(arrays: Arrays, report: bool) -> Outcome:
                if self.backward:
                    seeds = arrays[self._first_seed :]
                    if self.adapter.autodiff is not None:
                        return reference.pull_back(arrays[:count], seeds), None
                    return _fusing.pull_back(native, self.adapter, arrays[:count], seeds), None
                if not report:
                    return reference.run(arrays), None
                masks: list[Array] = []
                with changed(failures=masks):
                    return reference.run(arrays), _any_of(self.adapter, masks, shapes.batch)

            return Runner(run)

        return fit

    def as_primitive(self, backend: str, forced: str | None) -> Fit | None:
        if not self.intercepted or (backend == "reference" and (forced or not self.elsewhere)):
            return None
        native, adapter = self.callee.native, self.adapter
        convert = to_floating(self.binding, adapter)

        def fit(shapes: Shapes, dim: Shape | None) -> Runner:
            primitive = native._primitive(dim, self.checked, forced, self.default_float)

            def run(arrays: Arrays, report: bool) -> Outcome:
                if self.backward:
                    return primitive.backward(arrays, self.callee.kept or 0), None
                arrays, failed = convert(arrays), None
                if report:  # First, and on copies of the mut arguments, which the node changes.
                    pairs = zip(self.definition.inputs, map(adapter.detached, arrays), strict=True)
                    plain = [
                        snapshot(adapter, a, adapter.specify(a)) if x.mutable else a
                        for x, a in pairs
                    ]
                    failed = failed_in(adapter, lambda: primitive.evaluate(plain, "raise"))
                return adapter.apply(primitive, arrays), failed

            return Runner(run)

        return fit

    def around(self, fit: Fit, backend: str, forced: str | None) -> Fit:
        """Check the ``mut`` arguments, and keep their writes from reaching the other inputs."""
        direct = backend in DEVICES and not self.intercepted
        if backend == "cuda" and any(x.whole for x in self.definition.outputs):
            # Whole results start as zeros, and CUDA clears only dense memory. So no `out` is given.
            fit = _without_run_into(fit)
        if not self.definition.mutates:
            return fit
        adapter, mutables = self.adapter, Mutables(self.definition, self.adapter, self.specs)
        if not self.backward:
            mutables.check_gradients()
        lagging = [i for i in mutables.places if direct and self.specs[i].needs_copy]
        if lagging and backend == "cuda":
            raise ValueError(f"{self.name}: a mut argument is a conjugated or negated view")

        def guarded(dim: Shape | None, run: Callable[..., Outcome]) -> Callable[..., Outcome]:
            def run_guarded(arrays: Arrays, report: bool, *outs: Any) -> Outcome:
                if not self.backward:
                    mutables.check(arrays)
                if lagging:
                    return self._on_clean_copies(lagging, arrays, dim, report)
                for i in mutables.places if direct else ():
                    adapter.write(arrays[i])
                # The core itself copies an input that overlaps, unless each cell meets only itself.
                apart = arrays if direct and backend == "cpu" else mutables.kept_apart(arrays)
                return run(apart, report, *outs)

            return run_guarded

        inner = _without_run_into(fit) if lagging else fit
        return lambda shapes, dim: inner(shapes, dim).wrapped(functools.partial(guarded, dim))

    def _on_clean_copies(
        self, places: Sequence[int], arrays: Arrays, dim: Shape | None, report: bool
    ) -> Outcome:
        """For ``mut`` arguments whose memory does not hold their values as they are."""
        adapter, clean = self.adapter, list(arrays)
        for i in places:
            dtype = adapter.dtype(self.specs[i].dtype)
            clean[i] = adapter.xp.astype(adapter.resolve(arrays[i]), dtype, copy=True)
        outcome = job_for(self.callee, clean, self.checked, dim)[0].runner.run(clean, report)
        for i in places:
            adapter.assign(arrays[i], clean[i])
        return outcome

    def describe(
        self, plain: Explanation, forced: str | None, arrays: Arrays, outs: Arrays
    ) -> Explanation:
        lines = [self.binding.heading(self.name)]
        if plain.backend == "cpu" and 0 not in self.shapes.batch:
            lines += _cpu.describe(self.program("cpu"))
        reason = self.definition.why_not_split or (self.dim is not None and "the call states dim")
        if reason and plain.backend != "reference":
            lines.append(f"chunks and shards: joined into one batch, because {reason}")
        return replace(plain, details="\n".join(lines))


def _without_run_into(fit: Fit) -> Fit:
    return lambda shapes, dim: Runner(fit(shapes, dim).run)


def _any_of(adapter: Adapter, masks: Arrays, batch: Shape) -> Array | None:
    """The cells that some call within a reference has failed in."""
    xp, failed = adapter.xp, None
    for mask in masks:
        if mask.ndim > len(batch):  # Each cell holds several matrices.
            mask = xp.any(mask, axis=tuple(range(len(batch), mask.ndim)))
        mask = xp.broadcast_to(mask if broadcasts_to(mask.shape, batch) else xp.any(mask), batch)
        failed = mask | (mask if failed is None else failed)
    return failed
