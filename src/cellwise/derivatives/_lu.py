"""The inverse and the logarithm of the determinant."""

from .. import linalg
from .._model._change import ZERO, Change
from .._model._typing import Array, Namespace
from ..contraction._changes import product
from ..frameworks import may_hold
from ..reference._cells import is_complex
from ._rule import rule


@rule()
def inv(xp: Namespace, a: Array, inverse: Array, da: Change) -> Change:
    return -product("ij,jk,kl->il", inverse, da, inverse)


@rule()
def slogdet(xp: Namespace, a: Array, sign: Array, _: Array, da: Change) -> tuple[Change, Change]:
    inverse, singular = linalg.inv(a, on_error="nan"), sign == 0
    if may_hold(xp, singular):  # Like a failed cell, it must not spoil an input that it shares.
        inverse = xp.where(singular[..., None, None], 0.0, inverse)
    trace = product("ji,ij->", inverse, da)
    return trace.imaginary * sign if is_complex(xp, a) else ZERO, trace.real
