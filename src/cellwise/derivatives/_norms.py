"""Norms. At a zero the slope is taken as 0, and entries that tie for an extreme share it."""

import math

from .._typing import Array, Namespace
from ..reference._cells import CELL, conj
from ._change import ZERO, Change, product
from ._rule import rule


def _direction(xp: Namespace, x: Array) -> Array:
    """The slope of |x|."""
    zero = x == 0
    return xp.where(zero, 0.0, conj(xp, x) / xp.abs(xp.where(zero, 1.0, x)))


def _shares(xp: Namespace, sizes: Array, order: float) -> Array:
    extreme = (xp.max if order > 0 else xp.min)(sizes, axis=CELL, keepdims=True)
    chosen = xp.astype(sizes == extreme, sizes.dtype)
    return chosen / xp.sum(chosen, axis=CELL, keepdims=True)


@rule("entrywise_norm")
def entrywise_norm(xp: Namespace, x: Array, norm: Array, dx: Change, *, order: float) -> Change:
    if order == 0:
        return ZERO
    flat = (norm == 0)[..., None, None]
    norm = xp.where(flat, 1.0, norm[..., None, None])
    if order == 2:
        slope = conj(xp, x) / norm
    elif math.isinf(order):
        slope = _direction(xp, x) * _shares(xp, xp.abs(x), order)
    else:
        relative = xp.abs(xp.where(x == 0, 1.0, x / norm))
        slope = xp.where(flat, 0.0, _direction(xp, x) * relative ** (order - 1))
    return product("ij,ij->", slope, dx).real


@rule("vector_norm")
def vector_norm(xp: Namespace, x: Array, norm: Array, dx: Change, *, order: float) -> Change:
    return entrywise_norm(xp, x[..., None], norm, dx.as_column(), order=order)


@rule("sum_norm")
def sum_norm(xp: Namespace, x: Array, _: Array, dx: Change, *, order: float) -> Change:
    sums = xp.sum(xp.abs(x), axis=-1 if math.isinf(order) else -2, keepdims=True)
    return product("ij,ij->", _direction(xp, x) * _shares(xp, sums, order), dx).real
