"""The packed factors of P·A = L·U, and solving with them. The pivots are constant."""

from functools import partial

from .. import linalg
from .._model._change import ZERO, Change
from .._model._typing import Array, Namespace
from ..contraction._changes import times
from ..reference._cells import adjoint, identity, indices
from ._rule import rule
from ._solvers import only_in, without_lost


def _unpacked(xp: Namespace, lu: Array) -> tuple[Array, Array, Array]:
    """L, U and the mask of L's own entries."""
    row, column = indices(xp, lu)
    below = row > column
    return xp.where(below, lu, identity(xp, lu)), xp.where(below, 0.0, lu), below


def _permutation(xp: Namespace, lu: Array, pivots: Array) -> Array:
    """P, and zeros for pivots that are out of range."""
    eye = identity(xp, lu)
    # A traced call hands its rule the pivots as its kernel takes them.
    p = linalg.lu_solve(eye, xp.astype(pivots, xp.int32), eye, on_error="nan")
    return xp.where(xp.isnan(p), 0.0, p)


def _through_triangle(xp: Namespace, change: Change, t: Array, *, upper: bool) -> Change:
    solve = partial(linalg.solve_triangular, on_error="nan")
    backward = partial(solve, adjoint(xp, t), upper=not upper)
    return change.beside(t).through(partial(solve, t, upper=upper), backward)


@rule()
def lu_factor(xp: Namespace, a: Array, lu: Array, pivots: Array, da: Change) -> tuple[Change, ...]:
    """L⁻¹·dL is the part of L⁻¹·P·dA·U⁻¹ below the diagonal, and dU·U⁻¹ is the rest."""
    lower, upper, below = _unpacked(xp, lu)
    # The last pivot divides no entry of L, and cancels in dU. So it may be zero.
    n, eye = lu.shape[-1], identity(xp, lu)
    is_last = indices(xp, lu)[1] == n - 1
    inverse = linalg.solve_triangular(
        xp.where(is_last, eye, upper), eye, upper=True, on_error="nan"
    )
    moved = _through_triangle(xp, times(_permutation(xp, lu, pivots), da), lower, upper=False)
    turn = times(moved, inverse).where(below)
    return times(lower, turn) + (moved - times(turn, upper)).where(~below), ZERO


@rule()
def lu_solve(
    xp: Namespace, lu: Array, b: Array, pivots: Array, x: Array, dlu: Change, db: Change, dp: Change
) -> Change:
    """From L·dy = P·db - dL·y and U·dx = dy - dU·x, where y = U·x."""
    lower, upper, below = _unpacked(xp, lu)
    change, left, of_upper = times(_permutation(xp, lu, pivots), db), None, ZERO
    if x is not None:
        x, left = without_lost(xp, x)
        y, _ = without_lost(xp, linalg.matmul(upper, x))
        change, of_upper = change - times(dlu.where(below), y), times(dlu.where(~below), x)

    change = _through_triangle(xp, only_in(left, change), lower, upper=False)
    change = change - only_in(left, of_upper)
    return _through_triangle(xp, change, upper, upper=True)
