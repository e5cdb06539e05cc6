"""The exponential."""

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ._corner import CornerSlope
from ._rule import rule


class ExpSlope(CornerSlope):
    def function(self, blocks: Array) -> Array:
        return linalg.expm(blocks)


@rule()
def expm(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return ExpSlope().of(da, a)
