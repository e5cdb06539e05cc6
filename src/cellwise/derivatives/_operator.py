"""Array code as a primitive with a rule of its own.

A map that is computed from eigenvectors can have a derivative where they have none, so it must not
be differentiated through them.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from .._model._change import ZERO, Change, batch_of
from .._model._dtypes import real_of
from .._model._primitive import Primitive
from .._model._promotion import promote_floating
from .._model._shapes import Form, Labels
from .._model._typing import Array, Namespace
from ..contraction._call import contract_cells as contract
from ..frameworks import adapter_for
from ..frameworks._adapter import is_intercepted
from ..reference._cells import is_complex, place, real


@functools.cache
def _labels(subscripts: str) -> Labels:
    inputs, output = subscripts.split("->")
    return Labels(tuple(map(tuple, inputs.split(","))), (tuple(output),))


class Composite(Primitive):
    """Its one result has the dtype that its first and last inputs promote to."""

    @property
    @abstractmethod
    def subscripts(self) -> str:
        """The axes of its cells, as for einsum."""

    @property
    def is_real(self) -> bool:
        """Whether the result is real for complex inputs too."""
        return False

    @abstractmethod
    def compute(self, xp: Namespace, /, *arrays: Array) -> Array: ...

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def cells(self) -> Labels:
        return _labels(self.subscripts)

    @property
    def composite(self) -> bool:
        return True

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        sizes = {
            label: size
            for form, cell in zip(inputs, self.cells.inputs, strict=True)
            for label, size in zip(reversed(cell), reversed(form.shape), strict=False)
        }
        batch = self.batch([form.shape for form in inputs])
        dtype = promote_floating({inputs[0].dtype, inputs[-1].dtype} - {"bool"})
        shape = (*batch, *(sizes[label] for label in self.cells.outputs[0]))
        return (Form(shape, real_of(dtype) if self.is_real else dtype),)

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return (self.compute(adapter_for(self.name, "", arrays[0]).xp, *arrays),)

    def at(self, *arrays: Array) -> Array:
        """Run it as a primitive, which the framework differentiates by `linearise`."""
        return adapter_for(self.name, "", arrays[0]).apply(self, arrays)[0]


class Operator(Composite):
    """A real-linear map of its last input. The inputs before that are its context."""

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        """By default it is its own adjoint."""
        return self.at(*arrays)

    def bend(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        result: Array,
        changes: Sequence[Change],
    ) -> Change:
        """How the result changes with the context."""
        return ZERO

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        change = self.of(changes[-1], *inputs[:-1])
        if any(changes[:-1]):
            change = change + self.bend(xp, inputs, results[0], changes)
        return (change,)

    def of(self, change: Change, *context: Array) -> Change:
        """Map a change."""
        pairs = zip(context, self.cells.inputs[:-1], strict=True)
        return change.spread(*(batch_of(x, len(cell)) for x, cell in pairs)).through(
            lambda e: self.at(*context, e),
            lambda e: self.adjoint_at(change.xp, *context, e),
            len(self.cells.outputs[0]),
        )

    def at(self, *arrays: Array) -> Array:
        adapter = adapter_for(self.name, "", arrays[0])
        specs = [adapter.specify(x) for x in arrays]
        if is_intercepted(specs):
            return adapter.apply(self, arrays)[0]
        if is_intercepted(specs[:-1]):
            return self.without_node(adapter.xp, *arrays)
        return self.compute(adapter.xp, *arrays)

    def without_node(self, xp: Namespace, /, *arrays: Array) -> Array:
        """The map, for a last input that no primitive can take, such as a batch of the vmap in
        torch.autograd. By default it maps a basis, and combines the images.
        """
        *context, e = arrays
        (*cells, given), (output,) = self.cells
        shape = tuple(e.shape[e.ndim - len(given) :])
        size = math.prod(shape)
        basis = xp.reshape(xp.eye(size, dtype=e.dtype, device=place(e)), (size, *shape))
        context = [
            x[(..., None, *[slice(None)] * len(cell))]
            for x, cell in zip(context, cells, strict=True)
        ]
        flat = xp.reshape(e, (*batch_of(e, len(given)), size))
        axes = tuple(f"axis{i}" for i in range(len(output)))

        def combined(units: Array, weights: Array) -> Array:
            return contract([("unit", *axes), ("unit",)], axes, [self.at(*context, units), weights])

        total = combined(basis, real(xp, flat))
        return total + combined(basis * 1j, xp.imag(flat)) if is_complex(xp, e) else total


@dataclass(frozen=True)
class _Reciprocal(Composite):
    """JAX's own rule divides by x², which leaves the range long before the derivative does."""

    subscripts = "->"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return 1 / xp.where(arrays[0] == 0, math.inf, arrays[0])

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        return (changes[0] * results[0] * -results[0],)


def reciprocal(x: Array) -> Array:
    """1 / x, and 0 for 0, with a derivative of 0 there."""
    return _Reciprocal().at(x)


@dataclass(frozen=True)
class _Held(Composite):
    subscripts = "->"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return arrays[0] * 1.0

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        return (ZERO,)


def held(x: Array) -> Array:
    """The values of x, as a constant."""
    return _Held().at(x)
