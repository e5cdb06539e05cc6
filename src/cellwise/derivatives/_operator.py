"""Linear maps of a cell that depend on a matrix, as primitives with rules of their own.

Such a map is computed from eigenvectors, which have no derivative at repeated values. The map does,
so it must not be differentiated through them.
"""

from abc import abstractmethod
from collections.abc import Sequence

from .._dtypes import promote_floating
from .._primitive import Labels, Primitive
from .._problem import Form
from .._typing import Array, Namespace
from ..contraction._functions import einsum
from ..frameworks import adapter_for
from ..frameworks._adapter import is_intercepted
from ..reference._cells import conj, place
from ._change import Change
from ._rule import apply


class Operator(Primitive):
    """Takes the matrix, the cell that is mapped, and then `scalars` more inputs."""

    scalars = 0

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def cells(self) -> Labels:
        return Labels((("n", "n"), ("n", "n"), *[()] * self.scalars), (("n", "n"),))

    @property
    def composite(self) -> bool:
        return True

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        shape = (*self.batch([form.shape for form in inputs]), *inputs[0].shape[-2:])
        return (Form(shape, promote_floating(form.dtype for form in inputs[:2])),)

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return (self.compute(adapter_for(self.name, "", arrays[0]).xp, *arrays),)

    @abstractmethod
    def compute(self, xp: Namespace, a: Array, e: Array, /, *scalars: Array) -> Array: ...

    def of(self, a: Array, change: Change, *scalars: Array) -> Change:
        """Map a change. This is for operators that are their own adjoints."""

        def run(e: Array) -> Array:
            return self.at(a, e, *scalars)

        return change.through(run, run)

    def at(self, a: Array, e: Array, *scalars: Array) -> Array:
        """Map a cell, as a step that the framework differentiates by `linearise`."""
        adapter = adapter_for(self.name, "", a)
        specs = [adapter.specify(x) for x in (e, a, *scalars)]
        if is_intercepted(specs) or not is_intercepted(specs[1:]):
            return apply(self, a, e, *scalars)
        # No step can take this e, such as a batch of torch.autograd's vmap. So map a basis.
        n, xp = a.shape[-1], adapter.xp
        basis = xp.reshape(xp.eye(n * n, dtype=a.dtype, device=place(a)), (n, n, n, n))
        images = apply(
            self, a[..., None, None, :, :], basis, *(x[..., None, None] for x in scalars)
        )
        return einsum("...klij,...kl->...ij", images, e)


def in_eigenbasis(xp: Namespace, vectors: Array, e: Array, weights: Array) -> Array:
    """V·(weights ∘ Vᴴ·E·V)·Vᴴ."""
    inner = einsum("...ki,...kl,...lj->...ij", conj(xp, vectors), e, vectors)
    return einsum("...ik,...kl,...jl->...ij", vectors, inner * weights, conj(xp, vectors))
