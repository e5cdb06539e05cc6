"""The square root and the logarithm of a general cell. Neither rule divides by a gap."""

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ..reference._cells import CELL, is_complex
from ..reference._vectors import top_exponent
from ._corner import CornerSlope
from ._rule import rule
from ._sylvester import Solution


class LogSlope(CornerSlope):
    needs_plain_input = True

    def function(self, blocks: Array) -> Array:
        return linalg.logm(blocks, on_error="nan")

    def scale(self, xp: Namespace, a: Array) -> Array:
        return top_exponent(xp, a, CELL)

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        """A real direction leaves a cell without imaginary parts so, and on the same branch."""
        a, e = arrays
        if not is_complex(xp, e):
            return super().compute(xp, a, e)
        return super().compute(xp, a, xp.real(e)) + super().compute(xp, a, xp.imag(e)) * 1j


@rule()
def sqrtm(xp: Namespace, a: Array, root: Array, da: Change) -> Change:
    """From root·droot + droot·root = da."""
    return Solution().of(da, root, root)


@rule()
def logm(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return LogSlope().of(da, a)
