"""The pseudoinverse y at a constant rank (Golub and Pereyra 1973), and least squares.

Each rule works on a matrix of size about 1, since its terms hold y twice. Products are taken one
factor at a time: y·yᴴ would square the condition number.
"""

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import CELL, adjoint, conj, indices
from ..reference._scaling import max_exponent
from ..reference._vectors import top_exponent
from ._change import ZERO, Change, product
from ._rule import may_hold, reciprocal, rule
from ._solvers import without_lost_columns


def _unit(xp: Namespace, a: Array) -> Array:
    """The power of two that takes each cell's largest entry to about 1."""
    top, limit = top_exponent(xp, a, CELL), float(max_exponent(xp, a) - 1)
    return 2.0 ** -xp.where(top > limit, limit, xp.where(top < -limit, -limit, top))


def _times(left: Array | Change, right: Array | Change) -> Change:
    return product("ij,jk->ik", left, right)


def _rejected(first: Array, second: Array, change: Change) -> Change:
    """(I - first·second)·change."""
    return change - _times(first, _times(second, change))


def _truncation(xp: Namespace, a: Array, rtol: Array, da: Change) -> Change:
    """What the usual formula misses where the singular values that were cut off are not zero."""
    rank = linalg.matrix_rank(a, rtol=rtol)[..., None, None]
    if not may_hold(xp, rank < min(a.shape[-2:])):
        return ZERO
    u, s, vh = linalg.svd(a, full_matrices=False)
    inner = product("ki,kl,jl->ij", conj(xp, u), da, conj(xp, vh))
    row, column = indices(xp, vh[..., : s.shape[-1]])
    across = (row < rank) != (column < rank)
    pair = s[..., :, None], s[..., None, :]
    kept = xp.where(across, xp.where(row < column, *pair), 1.0)
    dropped = xp.where(across, xp.where(row > column, *pair), 0.0)
    size = dropped / kept / kept
    inner = inner.hermitian * (size * reciprocal(xp, kept - dropped)) + inner.skew * (
        size / (kept + dropped)
    )
    return product("ki,kl,jl->ij", conj(xp, vh), inner, conj(xp, u))


@rule("pinv")
def pinv(xp: Namespace, a: Array, rtol: Array, y: Array, da: Change, _: Change) -> Change:
    if not da:
        return ZERO
    unit = _unit(xp, a)
    a, y, da = a * unit, y / unit, da * unit
    ah, yh = adjoint(xp, a), adjoint(xp, y)
    # The second projection removes the rounding error of the first, which y would magnify twice.
    outside = _rejected(yh, ah, _rejected(yh, ah, da))
    null = _rejected(y, a, _rejected(y, a, da.H))
    change = _times(y, _times(yh, outside.H) - _times(da, y)) + _times(_times(null, yh), y)
    scaled: Change = (change + _truncation(xp, a, rtol, da)) * unit
    return scaled


@rule("lstsq")
def lstsq(
    xp: Namespace, a: Array, b: Array, rtol: Array, x: Array, da: Change, db: Change, _: Change
) -> Change:
    """dx = y·(db - da·x + yᴴ·daᴴ·r) + (I - y·a)·daᴴ·yᴴ·x, with the residual r."""
    unit = _unit(xp, a)
    a, da, db = a * unit, da * unit, db * unit
    y = linalg.pinv(a, rtol=rtol)
    if not da:
        return _times(y, db)
    b, x, yh = xp.where(xp.isfinite(b), b, 0.0) * unit, without_lost_columns(xp, x), adjoint(xp, y)
    r = b - linalg.matmul(a, x)
    r = r - linalg.matmul(a, linalg.matmul(y, r))  # Rounding left some of it in the range of a.
    return (
        _times(y, db - _times(da, x) + _times(yh, _times(da.H, r)))
        + _rejected(y, a, _times(da.H, linalg.matmul(yh, x)))
        + _times(_truncation(xp, a, rtol, da), b)
    )


@rule("lstsq_weighted")
def lstsq_weighted(
    xp: Namespace,
    a: Array,
    b: Array,
    w: Array,
    rtol: Array,
    x: Array,
    da: Change,
    db: Change,
    dw: Change,
    _: Change,
) -> Change:
    unused = w == 0
    roots = xp.where(unused, 0.0, xp.sqrt(xp.where(unused, 1.0, w)))
    common = _unit(xp, roots[..., None])[..., 0]  # A common factor changes no solution.
    roots, dw = roots * common, dw * common * common
    d_roots, rows = dw * (reciprocal(xp, roots) / 2), roots[..., None]
    unit = _unit(xp, a * rows)
    a, b, da, db = a * unit, xp.where(xp.isfinite(b), b, 0.0) * unit, da * unit, db * unit
    da, db = (dm * rows + product("i,ij->ij", d_roots, m) for m, dm in ((a, da), (b, db)))
    change = lstsq(xp, a * rows, b * rows, rtol, x, da, db, ZERO)
    if not dw or not may_hold(xp, unused):
        return change
    # At a weight of zero the root has no derivative, but the normal equations have.
    y = linalg.pinv(a * rows, rtol=rtol)
    residual = b - linalg.matmul(a, without_lost_columns(xp, x))
    pull = _times(adjoint(xp, a), product("m,mk->mk", dw.where(unused), residual))
    return change + _times(y, _times(adjoint(xp, y), pull))


@rule("matrix_rank")
def matrix_rank(xp: Namespace, *_: Array) -> Change:
    return ZERO
