"""Sylvester's equation, from A·dX + dX·B = dQ - dA·X - X·dB."""

from .. import linalg
from .._model._change import Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import times
from ..reference._cells import adjoint
from ._operator import Operator
from ._rule import rule
from ._solvers import without_lost


class Solution(Operator):
    """X, as a map of Q."""

    subscripts = "mm,nn,mn->mn"
    needs_plain_input = True

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        a, b, q = arrays
        return linalg.solve_sylvester(a, b, q, on_error="nan")

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return self.at(adjoint(xp, arrays[0]), adjoint(xp, arrays[1]), arrays[2])

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        x, _ = without_lost(xp, result)
        return -self.of(times(changes[0], x) + times(x, changes[1]), *inputs[:2])


@rule()
def solve_sylvester(
    xp: Namespace, a: Array, b: Array, q: Array, x: Array, da: Change, db: Change, dq: Change
) -> Change:
    if x is not None:
        x, _ = without_lost(xp, x)
        dq = dq - times(da, x) - times(x, db)
    return Solution().of(dq, a, b)
