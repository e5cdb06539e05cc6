"""The cross product, which is linear in each vector."""

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ..reference._cells import conj
from ._rule import rule


@rule()
def cross(xp: Namespace, x1: Array, x2: Array, _: Array, d1: Change, d2: Change) -> Change:
    def times(change: Change, other: Array) -> Change:
        return change.beside(other).through(
            lambda x: linalg.cross(x, other), lambda x: linalg.cross(conj(xp, other), x)
        )

    return times(d1, x2) - times(d2, x1)
