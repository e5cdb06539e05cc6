"""Measuring pivots and dividing by them: the guards that must sit inside an elimination's loop."""

from ._cells import Array, Namespace, divide_exactly, indices, is_complex
from ._scaling import is_zero_pivot
from ._vectors import epsilon


def pivot_size(xp: Namespace, x: Array) -> Array:
    """|x|, or for a complex x the cheaper |re| + |im|, by which LAPACK too chooses its pivots."""
    return xp.abs(xp.real(x)) + xp.abs(xp.imag(x)) if is_complex(xp, x) else xp.abs(x)


def divide_by_pivot(xp: Namespace, x: Array, pivot: Array) -> Array:
    """x / pivot, for entries of x that are no larger than the pivot.

    If the pivot is zero then so are those entries, and they stay zero. If it is subnormal, both are
    first multiplied by 1 / eps, since complex division fails on subnormal numbers.
    """
    lift = xp.where(is_zero_pivot(xp, pivot), 1 / epsilon(xp, x), xp.ones_like(pivot))
    return divide_exactly(xp, x * lift, xp.where(pivot == 0, 1.0, pivot * lift))


def without_zero_pivots(xp: Namespace, t: Array) -> Array:
    """t with 1 for each zero on its diagonal. The caller reports those cells as singular."""
    i, j = indices(xp, t)
    return xp.where((i == j) & is_zero_pivot(xp, t), 1.0, t)
