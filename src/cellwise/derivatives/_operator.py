"""Array code as a primitive with a rule of its own.

A map that is computed from eigenvectors can have a derivative where they have none, so it must not
be differentiated through them.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence

from .._model._change import ZERO, Change, Changes, batch_of
from .._model._dtypes import real_of
from .._model._primitive import Primitive
from .._model._promotion import promote_floating
from .._model._shapes import Form, Labels
from .._model._typing import Array, Arrays, Namespace
from ..contraction._call import contract_cells as contract
from ..frameworks import adapter_for
from ..frameworks._spec import is_intercepted
from ..reference._cells import is_complex, place, real


class Composite(Primitive):
    """Array code with one result, in the dtype that the first and last inputs promote to."""

    composite = True
    is_real = False
    """Whether the result is real for complex inputs too."""

    @property
    @abstractmethod
    def subscripts(self) -> str:
        """The axes of its cells, as for einsum."""

    @abstractmethod
    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        """The change of the result."""

    @abstractmethod
    def compute(self, xp: Namespace, /, *arrays: Array) -> Array: ...

    @property
    def name(self) -> str:
        return type(self).__name__

    @functools.cached_property
    def cells(self) -> Labels:
        inputs, output = self.subscripts.split("->")
        return Labels(tuple(map(tuple, inputs.split(","))), (tuple(output),))

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        dtype = promote_floating({inputs[0].dtype, inputs[-1].dtype} - {"bool"})
        return (Form(self.shape_by_labels(inputs), real_of(dtype) if self.is_real else dtype),)

    def evaluate(self, arrays: Arrays) -> Arrays:
        return (self.compute(adapter_for(self.name, "", arrays[0]).xp, *arrays),)

    def linearise(
        self, xp: Namespace, inputs: Arrays, results: Arrays, changes: Changes
    ) -> Changes:
        return (self.change(xp, inputs, results[0], changes),)

    def at(self, *arrays: Array) -> Array:
        """Run it as a primitive, which the framework differentiates by `linearise`."""
        return adapter_for(self.name, "", arrays[0]).apply(self, arrays)[0]


class Operator(Composite):
    """A real-linear map of its last input. The inputs before that are its context."""

    needs_plain_input = False
    """Whether `compute` fails on a last input that no kernel can read."""

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        """By default it is its own adjoint."""
        return self.at(*arrays)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        """How the result changes with the context."""
        return ZERO

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        change = self.of(changes[-1], *inputs[:-1])
        if any(changes[:-1]):
            change = change + self.bend(xp, inputs, result, changes)
        return change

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
        if is_intercepted(specs[:-1]) or (self.needs_plain_input and specs[-1].obstacle):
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


class _Reciprocal(Composite):
    """JAX's own rule divides by x², which leaves the range long before the derivative does."""

    subscripts = "->"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return 1 / xp.where(arrays[0] == 0, math.inf, arrays[0])

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        total: Change = changes[0] * result * -result
        return total


def reciprocal(x: Array) -> Array:
    """1 / x, and 0 for 0, with a derivative of 0 there."""
    return _Reciprocal().at(x)


class _Held(Composite):
    subscripts = "->"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return arrays[0] * 1.0

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        return ZERO


def held(x: Array) -> Array:
    """The values of x, as a constant."""
    return _Held().at(x)
