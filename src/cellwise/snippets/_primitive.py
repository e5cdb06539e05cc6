"""The passes of a native function as primitives, for torch, JAX and Dask.

First derivatives in reverse mode come from the adjoint snippet, and all others from the reference.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from .._primitive import Labels
from .._problem import Form
from .._settings import changed
from .._signature import broadcast_batches
from .._typing import Array, Namespace, Shape
from ..frameworks import _autodiff
from ..frameworks._chunked import ChunkedAdapter
from . import _reference
from ._problem import Problem, make_problem

if TYPE_CHECKING:
    from ._native import NativeFunction
    from ._plan import Plan

# A backward step may make adjoints for each cell that are this many times as large as its arrays.
_MOST_GROWTH = 4


@dataclass(frozen=True)
class _Pass(_autodiff.ByReference):
    function: "NativeFunction" = field(repr=False)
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

    def _fields(self) -> dict[str, Any]:
        """What all the steps of one call share."""
        return {name: getattr(self, name) for name in _Pass.__dataclass_fields__}

    def _reference_problem(self, inputs: Sequence[Array]) -> Problem:
        """Raises unless the inputs' library can differentiate the reference."""
        adapter = self._adapter(inputs)
        problem = self._problem([Form(*adapter.specify(x)[:2]) for x in inputs])
        if (lack := _reference.why_not_differentiable(problem, adapter)) is not None:
            raise RuntimeError(
                f"{self.name} has only first derivatives in reverse mode, from an adj_snippet: "
                f"forward mode and higher orders come from the reference, but {lack}"
            )
        return problem


def _broadcast(xp: Namespace, arrays: Sequence[Array], shapes: Sequence[Shape]) -> list[Array]:
    pairs = zip(arrays, shapes, strict=True)
    return [x if tuple(x.shape) == shape else xp.broadcast_to(x, shape) for x, shape in pairs]


@dataclass(frozen=True)
class Forward(_Pass):
    @property
    def cells(self) -> Labels:
        return self._cells

    def may_split(self, label: str) -> bool:
        return self._ignores_position and label.startswith("...")

    @property
    def needs_results(self) -> bool:
        return any(map(self.function._definition.keeps_results, ("cpu", "cuda")))

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return self._problem(inputs).outputs

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return self._plan(arrays).forward(arrays)

    def _by_reference(self, arrays: Sequence[Array]) -> list[Array]:
        problem = self._reference_problem(arrays)
        return _reference.floating_results(problem, self._adapter(arrays), arrays)

    def push_forward(
        self, inputs: Sequence[Array], results: Sequence[Array], tangents: Sequence[Array | None]
    ) -> Sequence[Array | None]:
        definition, adapter = self.function._definition, self._adapter(inputs)
        places = tuple(
            i for i, x in enumerate(definition.inputs) if x.has_adjoint and tangents[i] is not None
        )
        if not places or not any(x.has_adjoint for x in definition.outputs):
            return [None] * len(results)
        given = [tangents[i] for i in places]
        if adapter.library == "JAX":
            kept = results if self.needs_results else ()
            step = Tangent(**self._fields(), kept=len(kept), places=places)
            found = iter(adapter.apply(step, [*inputs, *kept, *given]))
        else:
            found = iter(_autodiff.jvp(adapter, self._by_reference, inputs, places, given))
        return [next(found) if x.has_adjoint else None for x in definition.outputs]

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
        from ..derivatives._change import sum_to

        adapter, step = self._adapter(given), Backward(**self._fields(), kept=kept, summed=0)
        places = [i for i, x in enumerate(self.function._definition.inputs) if x.has_adjoint]
        shapes = [tuple(x.shape) for x in given]
        if self.independent and not isinstance(adapter, ChunkedAdapter):
            spread = step._spread(shapes)
            made = sum(math.prod(spread[i]) for i in places)
            if made > _MOST_GROWTH * sum(map(math.prod, shapes)):
                step = replace(step, summed=len(step.batch(shapes)))
        adjoints = adapter.apply(step, given)
        return [sum_to(adapter.xp, x, shapes[i]) for x, i in zip(adjoints, places, strict=True)]


@dataclass(frozen=True)
class Backward(_Pass):
    """If cells are independent it gives an adjoint for each, as vmap and shards need."""

    kept: int
    summed: int
    """Along this many last axes of the batch, the kernel sums the adjoints of shared inputs."""

    def may_split(self, label: str) -> bool:
        return not self.summed and super().may_split(label)

    @property
    def cells(self) -> Labels:
        definition, (inputs, outputs) = self.function._definition, self._cells
        seeds = (c for x, c in zip(definition.outputs, outputs, strict=True) if x.has_adjoint)
        adjoints = (c for x, c in zip(definition.inputs, inputs, strict=True) if x.has_adjoint)
        return Labels((*inputs, *outputs[: self.kept], *seeds), tuple(adjoints))

    def _spread(self, shapes: Sequence[Shape]) -> list[Shape]:
        if not self.independent:
            return [tuple(shape) for shape in shapes]
        batch, spread = self.batch(shapes), []
        for i, (shape, cell) in enumerate(zip(shapes, self.cells.inputs, strict=True)):
            own = len(cell) + (self.summed if i < len(self._cells.inputs) else 0)
            padded = (*[1] * (len(batch) + len(cell) - len(shape)), *shape)
            spread.append((*batch[: len(padded) - own], *padded[len(padded) - own :]))
        return spread

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        shapes, count = self._spread([form.shape for form in inputs]), len(self._cells.inputs)
        return self._problem(
            [Form(s, f.dtype) for s, f in zip(shapes, inputs[:count], strict=False)]
        ).input_adjoints

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        inputs, kept, seeds = self._parts(arrays)
        return self._plan(inputs).backward(inputs, kept, seeds)

    def _by_reference(self, arrays: Sequence[Array]) -> list[Array]:
        inputs, _, seeds = self._parts(arrays)
        problem = self._reference_problem(inputs)
        return _reference.pull_back(problem, self._adapter(arrays), inputs, seeds)

    def _parts(self, arrays: Sequence[Array]) -> tuple[list[Array], list[Array], list[Array]]:
        """The inputs, the kept results and the seeds, spread over the batch."""
        shapes, count = self._spread([x.shape for x in arrays]), len(self._cells.inputs)
        spread = _broadcast(self._adapter(arrays).xp, arrays, shapes)
        return spread[:count], spread[count : count + self.kept], spread[count + self.kept :]


@dataclass(frozen=True)
class Tangent(_Pass):
    """The floating results' tangents, from the inputs, `kept` results and the inputs' tangents.

    JAX's reverse mode is its forward mode, transposed. So this step runs the reference only in
    forward mode proper, and its transpose is the adjoint snippet.
    """

    kept: int
    places: tuple[int, ...]
    """The inputs that have tangents."""

    @property
    def composite(self) -> bool:
        return True

    @property
    def cells(self) -> Labels:
        definition, (inputs, outputs) = self.function._definition, self._cells
        floating = (c for x, c in zip(definition.outputs, outputs, strict=True) if x.has_adjoint)
        tangents = (inputs[i] for i in self.places)
        return Labels((*inputs, *outputs[: self.kept], *tangents), tuple(floating))

    def _input_shapes(self, likes: Sequence[Any]) -> list[Shape]:
        """Each input broadcasts against its tangent, since vmap may have mapped only one."""
        shapes = [tuple(x.shape) for x in likes[: len(self._cells.inputs)]]
        for i, tangent in zip(self.places, likes[-len(self.places) :], strict=True):
            rank = len(self._cells.inputs[i])
            pair = {"input": shapes[i], "tangent": tuple(tangent.shape)}
            batch = broadcast_batches({name: s[: len(s) - rank] for name, s in pair.items()})
            shapes[i] = (*batch, *shapes[i][len(shapes[i]) - rank :])
        return shapes

    def _outputs(self, inputs: Sequence[Any]) -> tuple[Form, ...]:
        pairs = zip(self._input_shapes(inputs), inputs, strict=False)
        return self._problem([Form(shape, str(x.dtype)) for shape, x in pairs]).outputs

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        pairs = zip(self.function._definition.outputs, self._outputs(inputs), strict=True)
        return [form for x, form in pairs if x.has_adjoint]

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return self._by_reference(arrays)

    def _by_reference(self, arrays: Sequence[Array]) -> list[Array]:
        adapter, shapes = self._adapter(arrays), self._input_shapes(arrays)
        inputs = _broadcast(adapter.xp, arrays[: len(shapes)], shapes)
        tangents = _broadcast(
            adapter.xp, arrays[-len(self.places) :], [shapes[i] for i in self.places]
        )
        function = Forward(**self._fields())._by_reference
        return _autodiff.jvp(adapter, function, inputs, self.places, tangents)

    def transposed(
        self,
        xp: Namespace,
        inputs: Sequence[Array | None],
        adjoints: Sequence[Array | None],
        likes: Sequence[Any],
    ) -> list[Array | None]:
        from ..derivatives._change import sum_to

        likes = [like if x is None else x for x, like in zip(inputs, likes, strict=True)]
        shapes, first_tangent = self._input_shapes(likes), len(inputs) - len(self.places)
        shapes += [form.shape for form in self._outputs(likes)[: self.kept]]
        known, seeds = _broadcast(xp, inputs[:first_tangent], shapes), iter(adjoints)
        count = first_tangent - self.kept
        found = Forward(**self._fields()).pull_back(
            xp,
            known[:count],
            known[count:],
            [next(seeds) if x.has_adjoint else None for x in self.function._definition.outputs],
        )
        return [None] * first_tangent + [
            sum_to(xp, found[i], tuple(likes[at].shape)) if inputs[at] is None else None
            for at, i in enumerate(self.places, first_tangent)
        ]
