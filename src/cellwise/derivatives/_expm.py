"""The exponential. Its derivative along E is a corner of the exponential of [[A, E], [0, A]]."""

from collections.abc import Sequence
from dataclasses import dataclass

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import CELL, adjoint
from ..reference._scaling import ldexp
from ..reference._vectors import top_exponent
from ._change import Change
from ._operator import Operator
from ._rule import rule


def _blocks(xp: Namespace, a: Array, e: Array) -> tuple[Array, Array]:
    """The block matrix, and the exponent taken from E so that its size does not set the scaling."""
    shift = top_exponent(xp, e, CELL) + 4
    dtype = xp.result_type(a, e)
    a, e = xp.broadcast_arrays(xp.astype(a, dtype), xp.astype(ldexp(xp, e, -shift), dtype))
    rows = [xp.concat([a, e], axis=-1), xp.concat([xp.zeros_like(a), a], axis=-1)]
    return xp.concat(rows, axis=-2), shift


@dataclass(frozen=True)
class ExpSlope(Operator):
    def compute(self, xp: Namespace, a: Array, e: Array, /, *scalars: Array) -> Array:
        n, (blocks, shift) = a.shape[-1], _blocks(xp, a, e)
        return ldexp(xp, linalg.expm(blocks)[..., :n, n:], shift)

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        (a, e), (da, de) = inputs, changes
        if not da:
            return (_slope(xp, a, de),)
        n, (blocks, shift) = a.shape[-1], _blocks(xp, a, e)
        first, second = (da.padded(i, i + n, 2 * n).H.padded(i, i + n, 2 * n).H for i in (0, n))
        corner = (
            _slope(xp, blocks, first + second).columns(n, 2 * n, 2 * n).H.columns(0, n, 2 * n).H
        )
        return (_slope(xp, a, de) + corner * ldexp(xp, xp.ones_like(shift), shift),)


def _slope(xp: Namespace, a: Array, change: Change) -> Change:
    return change.through(lambda e: ExpSlope().at(a, e), lambda e: ExpSlope().at(adjoint(xp, a), e))


@rule("expm")
def expm(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, a, da)
