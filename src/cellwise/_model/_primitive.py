"""A call as a framework sees it: one pure function from arrays to arrays.

torch's autograd and compiler, JAX and Dask each handle this one type, whether it stands for a
factorisation, a contraction or a user's snippet.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ._change import Change
from ._cut import Cut
from ._shapes import Form, Labels, joint_batch, with_batch_labels
from ._typing import Array, Namespace, Shape


class Primitive(ABC):
    """Subclasses are frozen dataclasses, whose repr is the same in every process."""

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

    def may_split(self, label: str) -> bool:
        """Whether pieces of this axis can be computed apart. If no result has it, they add up."""
        return self.independent and label.startswith("...")

    @abstractmethod
    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        """The results' shapes and dtypes."""

    @abstractmethod
    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        """Compute the results. A failed cell gives NaN."""

    @property
    def composite(self) -> bool:
        """Whether `evaluate` is made of other primitives and array code, and has no kernel."""
        return False

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        """What XLA calls on the CPU: a launch of the core, or a function of NumPy views of the
        inputs and of the results. None if XLA's own code is the better choice.
        """

        def run(arrays: Sequence[Array], results: Sequence[Array]) -> None:
            for result, value in zip(results, self.evaluate(arrays), strict=True):
                result[...] = value

        return run

    def for_export(self, inputs: Sequence[Form]) -> "Primitive":
        """The primitive to run on the CPU, in a program that must do without this process."""
        return self

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        """How the results change with the inputs.

        To transpose a primitive that is linear in an input, JAX passes None for that input and for
        the results.
        """
        raise RuntimeError(f"{self.name} cannot be differentiated")

    def for_gradient(self) -> "Primitive":
        """The primitive to run in its place if the results will be differentiated."""
        return self

    def cut(self, inputs: Sequence[Array], results: Sequence[Array]) -> Cut | None:
        """How to differentiate a piece of the batch at a time, if all at once takes much memory."""
        return None

    @property
    def has_own_modes(self) -> bool:
        """Whether it has the next three methods in place of `linearise`."""
        return False

    def push_forward(
        self, inputs: Sequence[Array], results: Sequence[Array], tangents: Sequence[Array | None]
    ) -> Sequence[Array | None]:
        """The results' tangents. None stands for zero."""
        raise NotImplementedError

    def transposed(
        self,
        xp: Namespace,
        inputs: Sequence[Array | None],
        adjoints: Sequence[Array | None],
        likes: Sequence[Any],
    ) -> list[Array | None]:
        """For JAX, the adjoints of the inputs that are None, which it must be linear in."""
        raise RuntimeError(f"{self.name} is not known to be linear; use jax.vjp or jax.jvp")

    def pull_back(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        adjoints: Sequence[Array | None],
    ) -> Sequence[Array | None]:
        """The inputs' adjoints, in torch's convention. None stands for zero."""
        raise NotImplementedError

    @property
    def needs_results(self) -> bool:
        """Whether its derivative reads the results. If not, users may change them in place."""
        return True

    def batch(self, shapes: Sequence[Shape]) -> Shape:
        pairs = zip(shapes, self.cells.inputs, strict=True)
        return joint_batch(*(tuple(shape[: len(shape) - len(cell)]) for shape, cell in pairs))

    def labels(self, inputs: Sequence[Form]) -> Labels:
        """Label the batch axes too."""
        sides = zip(self.cells, (inputs, self.forms(inputs)), strict=True)
        return Labels(*(with_batch_labels(c, [len(x.shape) for x in forms]) for c, forms in sides))

    def with_mapped_axis_first(
        self, xp: Namespace, arrays: Sequence[Array], axes: Sequence[int | None]
    ) -> list[Array]:
        """Make the axis that ``vmap`` maps over the first of the batch."""
        ranks = [
            x.ndim - len(cell) - (axis is not None)
            for x, cell, axis in zip(arrays, self.cells.inputs, axes, strict=True)
        ]
        return [
            x
            if axis is None
            else xp.moveaxis(x, axis, 0)[(slice(None), *[None] * (max(ranks) - rank))]
            for x, axis, rank in zip(arrays, axes, ranks, strict=True)
        ]
