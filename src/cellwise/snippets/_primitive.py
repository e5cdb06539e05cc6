"""The passes of a native function as primitives, for torch, JAX and Dask.

First derivatives in reverse mode come from the adjoint snippet, and all others from the reference.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import field, fields, replace
from typing import TYPE_CHECKING, Any

from .._model._binding import Binding
from .._model._change import sum_to
from .._model._promotion import Defaults
from .._model._settings import changed
from .._model._shapes import Form, Labels, joint_batch
from .._model._typing import Array, Arrays, Namespace, OnError, Shape
from .._runtime._extension import core
from ..backends._problem import Request
from ..frameworks import _autodiff
from ..frameworks._chunked import ChunkedAdapter
from ._binding import bind_call, input_adjoints
from ._cpu import compiled
from ._reference import Reference, why_not_differentiable

if TYPE_CHECKING:
    from ._native import NativeFunction
    from ._problem import Pass

# A backward pass may make adjoints for each cell that are this many times as large as its arrays.
_MOST_GROWTH = 4


class _OfPass(_autodiff.ByReference):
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
        return self.function._definition.signature.cells

    @property
    def _ignores_position(self) -> bool:
        return self.dim is None and self.function._definition.why_not_split is None

    @property
    def independent(self) -> bool:
        return self._ignores_position and not any(x.whole for x in self.function._definition.inputs)

    def _bind(self, inputs: Sequence[Form]) -> Binding:
        return bind_call(self.function._definition, inputs, self.dim, self.default_float)

    def _launch(self, callee: "Pass", inputs: Sequence[Form]) -> Any:
        """The pass as a launch of the core, for XLA to run without Python, where it needs none."""
        defaults = Defaults(self.default_float, "")
        problem = callee.problem(Request.on_host(self.checked, self.dim, inputs, defaults))
        if self.checked or problem.why_not("cpu") is not None or problem.is_empty("cpu"):
            return super().host_kernel(inputs)
        dtypes = core.Dtypes([form.dtype for form in inputs], problem.dtypes)
        return compiled(problem.program("cpu")).on(dtypes, problem.shapes.batch)

    def _fields(self) -> dict[str, Any]:
        """What all the primitives of one call share."""
        return {x.name: getattr(self, x.name) for x in fields(_OfPass)}

    def _for_reference(self, inputs: Arrays) -> Reference:
        """Raises unless the inputs' library can differentiate the reference."""
        adapter, definition = self._adapter(inputs), self.function._definition
        if (lack := why_not_differentiable(definition, adapter)) is not None:
            raise RuntimeError(
                f"{self.name} has only first derivatives in reverse mode, from an adj_snippet: "
                f"forward mode and higher orders come from the reference, but {lack}"
            )
        return Reference(definition, self._bind([adapter.specify(x).form for x in inputs]), adapter)


def _broadcast(xp: Namespace, arrays: Arrays, shapes: Sequence[Shape]) -> list[Array]:
    pairs = zip(arrays, shapes, strict=True)
    return [x if tuple(x.shape) == shape else xp.broadcast_to(x, shape) for x, shape in pairs]


class Forward(_OfPass):
    @property
    def cells(self) -> Labels:
        return self._cells

    def may_split(self, label: str) -> bool:
        return self._ignores_position and label.startswith("...")

    @property
    def needs_results(self) -> bool:
        return self.function._definition.is_given_results

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return self._bind(inputs).outputs

    def evaluate(self, arrays: Arrays, on_error: OnError = None) -> Arrays:
        with changed(backend=self.backend, failures=None):
            result = self.function._run(arrays, self.dim, self.checked, on_error)
        return self.function._unpacked(result)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        return self._launch(self.function._forward, inputs)

    def _by_reference(self, arrays: Arrays) -> list[Array]:
        return self._for_reference(arrays).floating_results(arrays)

    def push_forward(self, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
        definition, adapter = self.function._definition, self._adapter(inputs)
        places = tuple(i for i in definition.differentiable if tangents[i] is not None)
        if not places or not definition.seeded:
            return [None] * len(results)
        given = [tangents[i] for i in places]
        if adapter.transposes_tangents:
            kept = results if self.needs_results else ()
            primitive = Tangent(**self._fields(), kept=len(kept), places=places)
            found = iter(adapter.apply(primitive, [*inputs, *kept, *given]))
        else:
            found = iter(_autodiff.jvp(adapter, self._by_reference, inputs, places, given))
        return [next(found) if x.has_adjoint else None for x in definition.outputs]

    def pull_back(self, xp: Namespace, inputs: Arrays, results: Arrays, adjoints: Arrays) -> Arrays:
        function, definition = self.function, self.function._definition
        with changed(backend=self.backend):
            problem = function._differentiable(inputs, self.dim, self.checked)
            seeds, adapter = [], problem.adapter
            for i, (x, seed) in enumerate(zip(definition.outputs, adjoints, strict=True)):
                if x.has_adjoint and seed is None:
                    shape, dtype = self.forms([adapter.specify(a).form for a in inputs])[i]
                    seed = xp.broadcast_to(adapter.scalar(0, dtype, inputs[0]), shape)
                seeds += [seed] * x.has_adjoint
            kept = results if definition.is_given_results else ()
            found = iter(function._pull_back(inputs, kept, seeds, self.dim, self.checked))
        return [next(found) if x.has_adjoint else None for x in definition.inputs]

    def backward(self, given: Arrays, kept: int) -> list[Array]:
        """Run the backward pass as a primitive, given the inputs, `kept` results and the seeds."""
        adapter, primitive = self._adapter(given), Backward(**self._fields(), kept=kept, summed=0)
        places = self.function._definition.differentiable
        shapes = [tuple(x.shape) for x in given]
        if self.independent and not isinstance(adapter, ChunkedAdapter):
            spread = primitive._spread(shapes)
            made = sum(math.prod(spread[i]) for i in places)
            if made > _MOST_GROWTH * sum(map(math.prod, shapes)):
                primitive = replace(primitive, summed=len(primitive.batch(shapes)))
        adjoints = adapter.apply(primitive, given)
        return [sum_to(adapter.xp, x, shapes[i]) for x, i in zip(adjoints, places, strict=True)]


class Backward(_OfPass):
    """If cells are independent it gives an adjoint for each, as vmap and shards need."""

    kept: int
    summed: int
    """Along this many last axes of the batch, the kernel sums the adjoints of shared inputs."""

    def may_split(self, label: str) -> bool:
        return not self.summed and super().may_split(label)

    @property
    def cells(self) -> Labels:
        return self.function._definition.backward_labels(self._cells, self.kept)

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
        spread = [Form(s, f.dtype) for s, f in zip(shapes, inputs[:count], strict=False)]
        return input_adjoints(self._bind(spread))

    def evaluate(self, arrays: Arrays) -> Arrays:
        with changed(backend=self.backend):
            return self.function._pull_back(*self._parts(arrays), self.dim, self.checked)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        # XLA's buffers are not spread over the batch, but the driver broadcasts what it reads.
        pairs = zip(self._spread([form.shape for form in inputs]), inputs, strict=True)
        spread = [Form(shape, form.dtype) for shape, form in pairs]
        return self._launch(self.function._backward[self.kept], spread)

    def _by_reference(self, arrays: Arrays) -> list[Array]:
        inputs, _, seeds = self._parts(arrays)
        return self._for_reference(inputs).pull_back(inputs, seeds)

    def _parts(self, arrays: Arrays) -> tuple[list[Array], list[Array], list[Array]]:
        """The inputs, the kept results and the seeds, spread over the batch."""
        shapes, count = self._spread([x.shape for x in arrays]), len(self._cells.inputs)
        spread = _broadcast(self._adapter(arrays).xp, arrays, shapes)
        return spread[:count], spread[count : count + self.kept], spread[count + self.kept :]


class Tangent(_OfPass):
    """The floating results' tangents, from the inputs, `kept` results and the inputs' tangents.

    JAX's reverse mode is its forward mode, transposed. So this primitive runs the reference only in
    forward mode proper, and its transpose is the adjoint snippet.
    """

    kept: int
    places: tuple[int, ...]
    """The inputs that have tangents."""
    composite = True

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
            batch = joint_batch(*(x[: len(x) - rank] for x in (shapes[i], tuple(tangent.shape))))
            shapes[i] = (*batch, *shapes[i][len(shapes[i]) - rank :])
        return shapes

    def _outputs(self, inputs: Sequence[Any]) -> tuple[Form, ...]:
        pairs = zip(self._input_shapes(inputs), inputs, strict=False)
        return self._bind([Form(shape, str(x.dtype)) for shape, x in pairs]).outputs

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        pairs = zip(self.function._definition.outputs, self._outputs(inputs), strict=True)
        return [form for x, form in pairs if x.has_adjoint]

    def evaluate(self, arrays: Arrays) -> Arrays:
        return self._by_reference(arrays)

    def _by_reference(self, arrays: Arrays) -> list[Array]:
        adapter, shapes = self._adapter(arrays), self._input_shapes(arrays)
        inputs = _broadcast(adapter.xp, arrays[: len(shapes)], shapes)
        wanted = [shapes[i] for i in self.places]
        tangents = _broadcast(adapter.xp, arrays[-len(wanted) :], wanted)
        function = Forward(**self._fields())._by_reference
        return _autodiff.jvp(adapter, function, inputs, self.places, tangents)

    def transposed(
        self, xp: Namespace, inputs: Arrays, adjoints: Arrays, likes: Sequence[Any]
    ) -> list[Array]:
        likes = [like if x is None else x for x, like in zip(inputs, likes, strict=True)]
        shapes, first_tangent = self._input_shapes(likes), len(inputs) - len(self.places)
        shapes += [form.shape for form in self._outputs(likes)[: self.kept]]
        known, seeds = _broadcast(xp, inputs[:first_tangent], shapes), iter(adjoints)
        count = first_tangent - self.kept
        each = [next(seeds) if x.has_adjoint else None for x in self.function._definition.outputs]
        found = Forward(**self._fields()).pull_back(xp, known[:count], known[count:], each)
        return [None] * first_tangent + [
            sum_to(xp, found[i], tuple(likes[at].shape)) if inputs[at] is None else None
            for at, i in enumerate(self.places, first_tangent)
        ]
