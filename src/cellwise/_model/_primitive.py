"""A call as a framework sees it: one pure function from arrays to arrays.

torch's autograd and compiler, JAX and Dask each handle this one type, whether it stands for a
factorisation, a contraction or a user's snippet.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, dataclass_transform

from ._change import Changes
from ._cut import Cut
from ._shapes import Form, Labels, joint_batch, with_batch_labels
from ._typing import Array, Arrays, Namespace, Shape


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Primitive(ABC):
    """Each subclass becomes a frozen dataclass. Its repr must be the same in every process."""

    composite = False
    """Whether `evaluate` is made of other primitives and array code, and has no kernel."""
    has_own_modes = False
    """Whether it has `push_forward`, `pull_back` and `transposed` in place of `linearise`."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def cells(self) -> Labels:
        """The trailing axes. Any axes before them are the batch, and broadcast."""

    @property
    def independent(self) -> bool:
        """Whether a cell's result is the same in any batch, so batches may be split or joined."""
        return True

    @property
    def needs_results(self) -> bool:
        """Whether its derivative reads the results. If not, users may change them in place."""
        return True

    def may_split(self, label: str) -> bool:
        """Whether pieces of this axis can be computed apart. If no result has it, they add up."""
        return self.independent and label.startswith("...")

    @abstractmethod
    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        """The results' shapes and dtypes."""

    @abstractmethod
    def evaluate(self, arrays: Arrays) -> Arrays:
        """Compute the results. A failed cell gives NaN."""

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        """What XLA calls on the CPU: a launch of the core, or a function of NumPy views of the
        inputs and of the results. None if XLA's own code is the better choice.
        """

        def run(arrays: Arrays, results: Arrays) -> None:
            for result, value in zip(results, self.evaluate(arrays), strict=True):
                result[...] = value

        return run

    def for_export(self, inputs: Sequence[Form]) -> "Primitive":
        """The primitive to run on the CPU, in a program that must do without this process."""
        return self

    def linearise(
        self, xp: Namespace, inputs: Arrays, results: Arrays, changes: Changes
    ) -> Changes:
        """How the results change with the inputs.

        To transpose a primitive that is linear in an input, JAX passes None for that input and for
        the results.
        """
        raise RuntimeError(f"{self.name} cannot be differentiated")

    def for_gradient(self) -> "Primitive":
        """The primitive to run in its place if the results will be differentiated."""
        return self

    def for_adjoints(self, wanted: Sequence[bool]) -> "Primitive":
        """The primitive whose `pull_back` to call, if only these inputs' adjoints are needed."""
        return self

    def cut(self, inputs: Arrays, results: Arrays) -> Cut | None:
        """How to differentiate a piece of the batch at a time, if all at once takes much memory."""
        return None

    def push_forward(self, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
        """The results' tangents. None stands for zero."""
        raise NotImplementedError

    def transposed(
        self, xp: Namespace, inputs: Arrays, adjoints: Arrays, likes: Sequence[Any]
    ) -> list[Array]:
        """For JAX, the adjoints of the inputs that are None, which it must be linear in."""
        raise RuntimeError(f"{self.name} is not known to be linear; use jax.vjp or jax.jvp")

    def pull_back(self, xp: Namespace, inputs: Arrays, results: Arrays, adjoints: Arrays) -> Arrays:
        """The inputs' adjoints, in torch's convention. None stands for zero."""
        raise NotImplementedError

    def batch(self, shapes: Sequence[Shape]) -> Shape:
        pairs = zip(shapes, self.cells.inputs, strict=True)
        return joint_batch(*(tuple(shape[: len(shape) - len(cell)]) for shape, cell in pairs))

    def sizes(self, inputs: Sequence[Form]) -> dict[str, int]:
        """The size of each label of the cells."""
        pairs = zip(self.cells.inputs, inputs, strict=True)
        return {a: n for cell, x in pairs for a, n in zip(cell[::-1], x.shape[::-1], strict=False)}

    def shape_by_labels(self, inputs: Sequence[Form]) -> Shape:
        """The shape of the first result, if the inputs have all its labels."""
        sizes, batch = self.sizes(inputs), self.batch([form.shape for form in inputs])
        return *batch, *(sizes[label] for label in self.cells.outputs[0])

    def labels(self, inputs: Sequence[Form]) -> Labels:
        """Label the batch axes too."""
        sides = zip(self.cells, (inputs, self.forms(inputs)), strict=True)
        return Labels(*(with_batch_labels(c, [len(x.shape) for x in forms]) for c, forms in sides))

    def with_mapped_axis_first(
        self, xp: Namespace, arrays: Arrays, axes: Sequence[int | None]
    ) -> list[Array]:
        """Make the axis that ``vmap`` maps over the first of the batch."""
        ranks = [
            x.ndim - len(cell) - (axis is not None)
            for x, cell, axis in zip(arrays, self.cells.inputs, axes, strict=True)
        ]
        moved = list(arrays)
        for i, (axis, rank) in enumerate(zip(axes, ranks, strict=True)):
            if axis is not None:
                moved[i] = xp.moveaxis(moved[i], axis, 0)[:, *[None] * (max(ranks) - rank)]
        return moved
