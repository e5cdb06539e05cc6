"""Norms that overflow or underflow only if the norm itself does."""

import math

from ._cells import CELL, Array, Namespace
from ._scaling import exponent, ldexp, max_exponent
from ._sums import pairwise_sum
from ._vectors import top_exponent


def extreme(xp: Namespace, x: Array, axis: int | tuple[int, int], *, largest: bool) -> Array:
    """The largest or the smallest of some sizes; of none, 0 or inf."""
    if 0 in x.shape:
        return xp.sum(x, axis=axis) + (0.0 if largest else math.inf)
    return xp.max(x, axis=axis) if largest else xp.min(x, axis=axis)


def _is_regular(size: Array) -> Array:
    return (size > 0) & (size < math.inf)


def _euclidean(xp: Namespace, sizes: Array) -> Array:
    shift = top_exponent(xp, xp.where(sizes < math.inf, sizes, 0.0), CELL)
    squares = pairwise_sum(xp, ldexp(xp, sizes, -shift) ** 2, axis=CELL)
    root = xp.sqrt(xp.where(squares == 0, 1.0, squares))  # The slope at 0 is 0.
    return ldexp(xp, xp.where(squares == 0, 0.0, root), shift[..., 0, 0])


def _power_norm(xp: Namespace, sizes: Array, order: float) -> Array:
    """Relative to the entry with the largest term, every term is at most 1, and one is 1."""
    top = extreme(xp, sizes, CELL, largest=order > 0)
    unit = xp.where(_is_regular(top), top, 1.0)[..., None, None]
    regular = _is_regular(sizes)
    sizes = xp.where(regular, sizes, unit)
    # A ratio may be out of range where its power, for a small order, is not.
    gap = exponent(xp, sizes) - exponent(xp, unit)
    gap = xp.where(xp.abs(gap) > max_exponent(xp, sizes) // 2, gap, 0.0)
    terms = (ldexp(xp, sizes, -gap) / unit) ** order * 2.0 ** (gap * order)
    total = pairwise_sum(xp, xp.where(regular & (terms == terms), terms, 0.0), axis=CELL)
    root = xp.where(_is_regular(top), total, 1.0) ** (0.5 / order)
    return top * root * root


def entrywise_norm(xp: Namespace, a: Array, *, order: float) -> tuple[Array]:
    sizes = xp.abs(a)
    if order == 2:
        return (_euclidean(xp, sizes),)
    if order == 1:
        return (pairwise_sum(xp, sizes, axis=CELL),)
    if order == 0:
        return (pairwise_sum(xp, xp.astype(sizes != 0, sizes.dtype), axis=CELL),)
    if math.isinf(order):
        return (extreme(xp, sizes, CELL, largest=order > 0),)
    return (_power_norm(xp, sizes, order),)


def vector_norm(xp: Namespace, x: Array, *, order: float) -> tuple[Array]:
    return entrywise_norm(xp, x[..., None, :], order=order)


def sum_norm(xp: Namespace, a: Array, *, order: float) -> tuple[Array]:
    sums = pairwise_sum(xp, xp.abs(a), axis=-1 if math.isinf(order) else -2)
    return (extreme(xp, sums, -1, largest=order > 0),)
