"""Tridiagonal systems in array code of logarithmic depth, since libraries have no routine for them.

Two neighbouring equations are a *segment*, which links a pair of unknowns on its left to a pair on
its right. Two segments become one when the pair between them is eliminated, with partial pivoting
among their four equations. So this is Gaussian elimination with the unknowns in the order of a
nested dissection. Each level halves the count, and so the work is linear.
"""

from ..._model._typing import Array, Namespace
from ...reference._cells import place
from ...reference._scaling import is_zero_pivot
from ...reference._textbook._elimination import eliminate
from ...reference._triangular import substitute
from ...reference._vectors import epsilon
from .._library import Library


def _segments(xp: Namespace, equations: Array) -> Array:
    """Of shape (..., count, 2, 5): the left pair, the right pair and the right-hand side. Further
    equations x[k] = 0 make the count a power of two."""
    *batch, n, _ = equations.shape
    trivial = xp.astype(xp.arange(4, device=place(equations)) == 1, equations.dtype)
    padding = xp.broadcast_to(trivial, (*batch, 2 ** max(n - 1, 1).bit_length() - n, 4))
    equations = xp.concat([equations, padding], axis=-2)
    even, odd = equations[..., 0::2, :], equations[..., 1::2, :]
    zero = xp.zeros_like(even[..., :1])
    rows = [[even[..., :3], zero, even[..., 3:]], [zero, odd]]
    return xp.stack([xp.concat(row, axis=-1) for row in rows], axis=-2)


def _solve_pair(xp: Namespace, rows: Array, right: Array) -> tuple[Array, Array]:
    """Given the two pivot rows of an elimination. Also returns the singular cells.

    In this order a singular matrix of small whole numbers need not cancel exactly, as it does in
    the kernel. So a pivot that is only the rounding of what was subtracted counts as zero.
    """
    first, second, subtracted = rows[..., 0, 0], rows[..., 1, 1], rows[..., 1, 0] * rows[..., 0, 1]
    cancelled = xp.abs(second) <= 4 * epsilon(xp, rows) * xp.abs(subtracted)
    singular = xp.any(is_zero_pivot(xp, first) | is_zero_pivot(xp, second) | cancelled, axis=-1)
    return substitute(xp, rows[..., :2], right[..., None], upper=True)[..., 0], singular


def _inner_pairs(xp: Namespace, segments: Array) -> tuple[Array, Array]:
    """The pair on the left of each segment and that after the last, and the singular cells."""
    if segments.shape[-3] == 1:  # The outermost unknowns, x[-1] and x[n], are zero.
        rows, _ = eliminate(xp, xp.concat([segments[..., 1:3], segments[..., 4:]], axis=-1), 2)
        ends, singular = _solve_pair(xp, rows, rows[..., 2])
        zero = xp.zeros_like(ends[..., :1])
        return xp.reshape(
            xp.concat([zero, ends, zero], axis=-1), (*ends.shape[:-2], 2, 2)
        ), singular

    first, second = segments[..., 0::2, :, :], segments[..., 1::2, :, :]
    zeros = xp.zeros_like(first[..., :2])
    top = xp.concat([first[..., 2:4], first[..., :2], zeros, first[..., 4:]], axis=-1)
    bottom = xp.concat([second[..., :2], zeros, second[..., 2:]], axis=-1)
    rows, _ = eliminate(xp, xp.concat([top, bottom], axis=-2), 2)
    outer, singular = _inner_pairs(xp, rows[..., 2:, 2:])

    rows, left = rows[..., :2, :], outer[..., :-1, :]
    known = xp.concat([left, outer[..., 1:, :]], axis=-1)[..., None, :]
    middle, also = _solve_pair(xp, rows, rows[..., 6] - xp.sum(rows[..., 2:6] * known, axis=-1))
    both = xp.reshape(xp.concat([left, middle], axis=-1), (*segments.shape[:-2], 2))
    return xp.concat([both, outer[..., -1:, :]], axis=-2), singular | also


def by_dissection(library: Library, xp: Namespace, equations: Array) -> tuple[Array, Array]:
    pairs, singular = _inner_pairs(xp, _segments(xp, equations))
    x = xp.reshape(pairs, (*pairs.shape[:-2], 2 * pairs.shape[-2]))
    return x[..., 1 : equations.shape[-2] + 1], singular
