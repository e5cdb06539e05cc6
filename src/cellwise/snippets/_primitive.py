"""The two passes of a native function as primitives, for torch, JAX and Dask."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._primitive import Labels, Primitive
from .._problem import Form
from .._settings import changed
from .._typing import Array, Namespace, Shape
from ..frameworks import adapter_for
from ._problem import Problem, make_problem

if TYPE_CHECKING:
    from ._native import NativeFunction
    from ._plan import Plan


@dataclass(frozen=True)
class _Pass(Primitive):
    function: "NativeFunction" = field(repr=False, compare=False)
    digest: str
    dim: Shape | None
    checked: bool
    backend: str | None
    default_float: str

    @property
    def name(self) -> str:
        return self.function.__name__

    @functools.cached_property
    def _cells(self) -> Labels:
        definition = self.function._definition
        return Labels.of(definition.inputs, definition.outputs)

    @functools.cached_property
    def _ignores_position(self) -> bool:
        definition = self.function._definition
        words = definition.mentions("cpu", True) | definition.mentions("cuda", True)
        shared = definition.mutates or any(x.whole for x in definition.outputs)
        return not (shared or "tid" in words or definition.block_dim or self.dim is not None)

    @property
    def independent(self) -> bool:
        return self._ignores_position and not any(x.whole for x in self.function._definition.inputs)

    def _problem(self, inputs: Sequence[Form]) -> Problem:
        return make_problem(self.function._definition, inputs, self.dim, self.default_float)

    def _plan(self, arrays: Sequence[Array]) -> "Plan":
        with changed(backend=self.backend):
            return self.function._plan(arrays, {}, self.dim, self.checked)[0]

    def linearise(self, *_: Any) -> Any:
        raise RuntimeError(
            f"{self.name} has only first derivatives, in reverse mode, from its adj_snippet; for "
            'others, differentiate its reference under cw.backend("reference")'
        )


@dataclass(frozen=True)
class Forward(_Pass):
    @property
    def cells(self) -> Labels:
        return self._cells

    def may_split(self, label: str) -> bool:
        return self._ignores_position and label.startswith("...")

    @property
    def reverse_only(self) -> bool:
        return True

    @property
    def needs_results(self) -> bool:
        return any(map(self.function._definition.keeps_results, ("cpu", "cuda")))

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return self._problem(inputs).outputs

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return self._plan(arrays).forward(arrays)

    def pull_back(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        adjoints: Sequence[Array | None],
    ) -> Sequence[Array | None]:
        definition, plan = self.function._definition, self._plan(inputs)
        plan.check_differentiable()
        seeds = [
            xp.broadcast_to(plan.adapter.scalar(0, dtype, inputs[0]), shape)
            if seed is None
            else seed
            for x, seed, (shape, dtype) in zip(
                definition.outputs, adjoints, plan.problem.outputs, strict=True
            )
            if x.has_adjoint
        ]
        found = iter(plan.backward(inputs, results, seeds))
        return [next(found) if x.has_adjoint else None for x in definition.inputs]

    def backward(self, given: Sequence[Array], kept: int) -> list[Array]:
        """Run the backward pass as a step, given the inputs, `kept` results and the seeds."""
        from ..derivatives._modes import sum_to

        adapter, fields = adapter_for(self.name, "", given[0]), self.__dataclass_fields__
        step = Backward(**{name: getattr(self, name) for name in fields}, kept=kept)
        wanted = (
            a
            for x, a in zip(self.function._definition.inputs, given, strict=False)
            if x.has_adjoint
        )
        adjoints = adapter.apply(step, given)
        return [
            sum_to(adapter.xp, x, tuple(a.shape)) for x, a in zip(adjoints, wanted, strict=True)
        ]


@dataclass(frozen=True)
class Backward(_Pass):
    """If cells are independent it gives an adjoint for each, as vmap needs, and sums none."""

    kept: int

    @property
    def cells(self) -> Labels:
        definition, (inputs, outputs) = self.function._definition, self._cells
        seeds = (c for x, c in zip(definition.outputs, outputs, strict=True) if x.has_adjoint)
        adjoints = (c for x, c in zip(definition.inputs, inputs, strict=True) if x.has_adjoint)
        return Labels((*inputs, *outputs[: self.kept], *seeds), tuple(adjoints))

    def _spread(self, shapes: Sequence[Shape]) -> list[Shape]:
        if not self.independent:
            return [tuple(shape) for shape in shapes]
        batch, pairs = self.batch(shapes), zip(shapes, self.cells.inputs, strict=True)
        return [(*batch, *shape[len(shape) - len(cell) :]) for shape, cell in pairs]

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        shapes, count = self._spread([form.shape for form in inputs]), len(self._cells.inputs)
        return self._problem(
            [Form(s, f.dtype) for s, f in zip(shapes, inputs[:count], strict=False)]
        ).input_adjoints

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        xp, count = adapter_for(self.name, "", arrays[0]).xp, len(self._cells.inputs)
        shapes = self._spread([x.shape for x in arrays])
        arrays = [
            x if tuple(x.shape) == s else xp.broadcast_to(x, s)
            for x, s in zip(arrays, shapes, strict=True)
        ]
        inputs, first_seed = arrays[:count], count + self.kept
        return self._plan(inputs).backward(inputs, arrays[count:first_seed], arrays[first_seed:])
