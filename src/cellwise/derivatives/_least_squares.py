"""The pseudoinverse y (Golub and Pereyra 1973), and least squares.

Each rule works on a matrix of size about 1, since its terms hold y twice. No product has the longer
side of the cell twice.
"""

from .. import linalg
from .._model._change import ZERO, Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import times
from ..contraction._functions import einsum
from ..frameworks import may_hold
from ..reference._cells import CELL, adjoint, conj, indices
from ..reference._scaling import max_exponent
from ..reference._vectors import top_exponent
from ._operator import Operator, reciprocal
from ._pieces import cut_lstsq
from ._rule import rule
from ._solvers import only_in, without_lost


def unit_of(xp: Namespace, a: Array) -> Array:
    """The power of two that takes each cell's largest entry to about 1."""
    top, limit = top_exponent(xp, a, CELL), float(max_exponent(xp, a) - 1)
    return 2.0 ** -xp.where(top > limit, limit, xp.where(top < -limit, -limit, top))


def rejected(first: Array, second: Array, change: Change) -> Change:
    """(I - first·second)·change."""
    return change - times(first, times(second, change))


def finite_part(xp: Namespace, x: Array) -> Array:
    return xp.where(xp.isfinite(x), x, 0.0)


class _Kept(Operator):
    """Turns a change E of a cell into the change B of its part above the cut-off.

    The formulas for a constant rank hold for B. With the part R that is cut off, it solves
    B - R·Bᴴ·yᴴ - yᴴ·Bᴴ·R = E. That equation holds no singular vector, so its derivative is right
    at repeated values.
    """

    subscripts = "mn,,mn->mn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        a, rtol, e = arrays
        rank = linalg.matrix_rank(a, rtol=rtol)[..., None, None]
        u, s, vh = linalg.svd(a, full_matrices=False)
        inner = einsum("...ki,...kl,...jl->...ij", conj(xp, u), e, conj(xp, vh))
        row, column = indices(xp, inner)
        across = (row < rank) != (column < rank)
        pair = s[..., :, None], s[..., None, :]
        kept = xp.where(across, xp.where(row < column, *pair), 1.0)
        cut = xp.where(across, xp.where(row > column, *pair), 0.0)
        weights = cut * reciprocal(kept - cut) * (kept / (kept + cut))
        inner = (adjoint(xp, inner) + inner * (cut / kept)) * weights
        return e + einsum("...ik,...kl,...lj->...ij", u, inner, vh)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        (a, rtol, _), da = inputs, changes[0]
        if not da:
            return ZERO
        if a.shape[-2] < a.shape[-1]:
            turned = (adjoint(xp, a), rtol, None)
            return self.bend(xp, turned, adjoint(xp, result), (da.H,)).H
        y, kept = linalg.pinv(a, rtol=rtol), self.of(da, a, rtol)
        ah, yh, bh = adjoint(xp, a), adjoint(xp, y), adjoint(xp, result)
        cut = a
        for _ in range(2):  # The second projection removes the rounding error of the first.
            cut = cut - linalg.matmul(cut, linalg.matmul(y, a))
        beyond = rejected(yh, ah, da)
        d_cut = da - kept + beyond - times(beyond, linalg.matmul(y, a))
        d_yh = _inverse_change(xp, a, y, kept).H
        moved = (
            times(d_cut, linalg.matmul(bh, yh))
            + times(cut, times(bh, d_yh))
            + times(d_yh, linalg.matmul(bh, cut))
            + times(yh, times(bh, d_cut))
        )
        return self.of(moved, a, rtol)


def kept_change(xp: Namespace, a: Array, rtol: Array, da: Change) -> Change:
    if not da:
        return ZERO
    rank = linalg.matrix_rank(a, rtol=rtol)[..., None, None]
    is_cut = (rank < min(a.shape[-2:])) & (rank >= 0)
    if not may_hold(xp, is_cut):
        return da
    return _Kept().of(da.where(is_cut), a, rtol).where(is_cut) + da.where(~is_cut)


def _inverse_change(xp: Namespace, a: Array, y: Array, da: Change) -> Change:
    """dy = -y·da·y + y·yᴴ·daᴴ·(I - a·y) + (I - y·a)·daᴴ·yᴴ·y."""
    ah, yh = adjoint(xp, a), adjoint(xp, y)
    if a.shape[-2] < a.shape[-1]:
        return _inverse_change(xp, ah, yh, da.H).H
    # The second projection removes the rounding error of the first, which y would magnify twice.
    outside = rejected(yh, ah, rejected(yh, ah, da))
    inner = times(y, da)
    null = rejected(y, a, rejected(y, a, inner.H))
    return times(linalg.matmul(y, yh), outside.H) + times(null - inner, y)


@rule()
def pinv(xp: Namespace, a: Array, rtol: Array, y: Array, da: Change, _: Change) -> Change:
    if not da:
        return ZERO
    unit = unit_of(xp, a)
    a, y = a * unit, y / unit
    total: Change = _inverse_change(xp, a, y, kept_change(xp, a, rtol, da * unit)) * unit
    return total


def fit_change(
    xp: Namespace, a: Array, y: Array, x: Array, r: Array, z: Array, da: Change, db: Change
) -> Change:
    """dx = y·(db - da·x + yᴴ·daᴴ·r) + (I - y·a)·daᴴ·z, with the residual r and z = yᴴ·x."""
    inside = db - times(da, x) + times(adjoint(xp, y), times(da.H, r))
    return times(y, inside) + rejected(y, a, times(da.H, z))


@rule(cut=cut_lstsq)
def lstsq(
    xp: Namespace, a: Array, b: Array, rtol: Array, x: Array, da: Change, db: Change, _: Change
) -> Change:
    (x, left), unit = without_lost(xp, x), unit_of(xp, a)
    a, da, db = a * unit, da * unit, db * unit
    y = linalg.pinv(a, rtol=rtol)
    if left is not None:
        a, y, b = (finite_part(xp, m) for m in (a, y, b))
    if da:
        r = b * unit - linalg.matmul(a, x)
        r = r - linalg.matmul(a, linalg.matmul(y, r))  # Rounding left some of it in the range of a.
        z = linalg.matmul(adjoint(xp, y), x)
        change = fit_change(xp, a, y, x, r, z, kept_change(xp, a, rtol, da), db)
    else:
        change = times(y, db)
    return only_in(left, change)


@rule()
def matrix_rank(xp: Namespace, *_: Array) -> Change:
    return ZERO
