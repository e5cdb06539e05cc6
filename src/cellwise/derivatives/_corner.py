"""The derivative of a matrix function f along E is a corner of f of [[A, E], [0, A]]."""

from abc import abstractmethod

from .._model._change import Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..reference._cells import CELL, adjoint
from ..reference._scaling import ldexp
from ..reference._vectors import top_exponent
from ._operator import Operator


class CornerSlope(Operator):
    subscripts = "nn,nn->nn"

    @abstractmethod
    def function(self, blocks: Array) -> Array: ...

    def scale(self, xp: Namespace, a: Array) -> Array | float:
        """The exponent of the changes over which f varies."""
        return 0.0

    def _blocks(self, xp: Namespace, a: Array, e: Array) -> tuple[Array, Array]:
        """The block matrix, and the exponent taken from E so that its size sets no scaling."""
        shift = top_exponent(xp, e, CELL) + 4 - self.scale(xp, a)
        dtype = xp.result_type(a, e)
        a, e = xp.broadcast_arrays(xp.astype(a, dtype), xp.astype(ldexp(xp, e, -shift), dtype))
        rows = [xp.concat([a, e], axis=-1), xp.concat([xp.zeros_like(a), a], axis=-1)]
        return xp.concat(rows, axis=-2), shift

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        n, (blocks, shift) = arrays[0].shape[-1], self._blocks(xp, *arrays)
        return ldexp(xp, self.function(blocks)[..., :n, n:], shift)

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        """The slope at Aᴴ would be on the wrong side of a branch cut."""
        return adjoint(xp, self.at(arrays[0], adjoint(xp, arrays[1])))

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        n, (blocks, shift), da = inputs[0].shape[-1], self._blocks(xp, *inputs), changes[0]
        first, second = (da.padded(i, i + n, 2 * n).H.padded(i, i + n, 2 * n).H for i in (0, n))
        corner = self.of(first + second, blocks).columns(n, 2 * n, 2 * n).H.columns(0, n, 2 * n).H
        total: Change = corner * ldexp(xp, xp.ones_like(shift), shift)
        return total
