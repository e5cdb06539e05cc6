"""Norms that overflow or underflow only if the norm itself does."""

import math

from ._cells import CELL, Array, Namespace
from ._scaling import exponent, ldexp, max_exponent
from ._sums import pairwise_sum
from ._vectors import top_exponent

# The axes of one vector: the last (-1), or the last two (CELL).
Axes = int | tuple[int, int]


def vector_norm(xp: Namespace, x: Array, *, order: float, axis: Axes = -1) -> tuple[Array]:
    """Compute a norm of each vector.

        ‖x‖ₚ = (Σᵢ |xᵢ|ᵖ)^(1/p)

    As p goes to inf that becomes the largest |xᵢ|, and as it goes to -inf the smallest. The order 0
    counts the entries that are not zero. An order below 1 gives no true norm.

    No term is negative, so nothing cancels, and for p ≥ 1 the relative error is a small multiple of
    eps. A long sum is added in blocks, so that its length hardly matters.

    The plain formula would lose half the range: the square of 1e200 overflows, and that of 1e-200
    is 0. So the entries are first divided by the one with the largest term, or for p = 2 by a power
    of two near it, and the result is multiplied by the same.

    Examples
    --------
    >>> cw.reference.vector_norm([[3e200, 4e200], [3e-200, 4e-200]], axis=-1)
    array([5.e+200, 5.e-200])
    """
    sizes = xp.abs(x)
    if order == 2:
        return (euclidean_norm(xp, sizes, axis),)
    if order == 1:
        return (pairwise_sum(xp, sizes, axis),)
    if order == 0:
        return (pairwise_sum(xp, xp.astype(sizes != 0, sizes.dtype), axis),)
    if math.isinf(order):
        return (extreme(xp, sizes, axis, largest=order > 0),)
    return (power_norm(xp, sizes, axis, order),)


def entrywise_norm(xp: Namespace, a: Array, *, order: float) -> tuple[Array]:
    """`vector_norm` of all the entries of each matrix. The order 2 gives the Frobenius norm."""
    return vector_norm(xp, a, order=order, axis=CELL)


def sum_norm(xp: Namespace, a: Array, *, order: float) -> tuple[Array]:
    """The largest sum of |aᵢⱼ| in a column (order 1) or a row (inf); if negative, the smallest."""
    sums = pairwise_sum(xp, xp.abs(a), axis=-1 if math.isinf(order) else -2)
    return (extreme(xp, sums, -1, largest=order > 0),)


def extreme(xp: Namespace, sizes: Array, axis: Axes, *, largest: bool) -> Array:
    """The largest or the smallest of some sizes. If there are none, 0 or inf."""
    if 0 in sizes.shape:
        return xp.sum(sizes, axis=axis) + (0.0 if largest else math.inf)
    return xp.max(sizes, axis=axis) if largest else xp.min(sizes, axis=axis)


def euclidean_norm(xp: Namespace, sizes: Array, axis: Axes) -> Array:
    """2ᵉ · √Σ (size / 2ᵉ)², where 2ᵉ is near the largest finite size."""
    shift = top_exponent(xp, xp.where(sizes < math.inf, sizes, 0.0), axis)
    squares = pairwise_sum(xp, ldexp(xp, sizes, -shift) ** 2, axis)
    root = xp.sqrt(xp.where(squares == 0, 1.0, squares))  # The slope at 0 is 0.
    return ldexp(xp, xp.where(squares == 0, 0.0, root), xp.squeeze(shift, axis=axis))


def power_norm(xp: Namespace, sizes: Array, axis: Axes, order: float) -> Array:
    """top · (Σ (size / top)ᵖ)^(1/p), where top is the size with the largest term.

    Every term is then at most 1, and one is 1. If top is 0, inf or NaN, so is the norm.
    """
    top = extreme(xp, sizes, axis, largest=order > 0)
    unit = xp.where(_is_regular(top), top, 1.0)
    unit = unit[..., None, None] if axis == CELL else unit[..., None]
    regular = _is_regular(sizes)
    sizes = xp.where(regular, sizes, unit)
    # For a small order, size / top may be out of range although its power is not. Then the ratio
    # is split into 2**gap and the rest, and each part is raised by itself.
    gap = exponent(xp, sizes) - exponent(xp, unit)
    gap = xp.where(xp.abs(gap) > max_exponent(xp, sizes) // 2, gap, 0.0)
    terms = (ldexp(xp, sizes, -gap) / unit) ** order * 2.0 ** (gap * order)
    total = pairwise_sum(xp, xp.where(regular & (terms == terms), terms, 0.0), axis)
    root = xp.where(_is_regular(top), total, 1.0) ** (0.5 / order)
    return top * root * root  # The whole root, in one factor, might be out of range too.


def _is_regular(size: Array) -> Array:
    """Whether a size is none of 0, inf and NaN, so that it can be divided by."""
    return (size > 0) & (size < math.inf)
