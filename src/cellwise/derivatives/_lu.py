"""The inverse and the logarithm of the determinant."""

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import is_complex
from ._change import ZERO, Change, product
from ._rule import may_hold, rule


@rule("inv")
def inv(xp: Namespace, a: Array, inverse: Array, da: Change) -> Change:
    return -product("ij,jk,kl->il", inverse, da, inverse)


@rule("slogdet")
def slogdet(xp: Namespace, a: Array, sign: Array, _: Array, da: Change) -> tuple[Change, Change]:
    inverse, singular = linalg.inv(a, on_error="nan"), sign == 0
    if may_hold(xp, singular):  # Like a failed cell, it must not spoil an input that it shares.
        inverse = xp.where(singular[..., None, None], 0.0, inverse)
    trace = product("ji,ij->", inverse, da)
    return trace.imaginary * sign if is_complex(xp, a) else ZERO, trace.real
