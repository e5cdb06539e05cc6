"""The pseudoinverse at a constant rank (Golub and Pereyra 1973), and least squares through it."""

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import adjoint, conj, indices
from ._change import ZERO, Change, product
from ._rule import may_hold, reciprocal, rule
from ._solvers import without_lost_columns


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
    yh = adjoint(xp, y)
    left = product("ij,jk,kl->il", y, yh, da.H)
    right = product("ij,jk,kl->il", da.H, yh, y)
    return (
        left
        + right
        - product("ij,jk,kl->il", y, da, y)
        - product("ij,jk,kl->il", left, a, y)
        - product("ij,jk,kl->il", y, a, right)
        + _truncation(xp, a, rtol, da)
    )


@rule("lstsq")
def lstsq(
    xp: Namespace, a: Array, b: Array, rtol: Array, x: Array, da: Change, db: Change, _: Change
) -> Change:
    y = linalg.pinv(a, rtol=rtol)
    b = xp.where(xp.isfinite(b), b, 0.0)
    return product("ij,jk->ik", pinv(xp, a, rtol, y, da, ZERO), b) + product("ij,jk->ik", y, db)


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
    d_roots, rows, b = (
        dw * (reciprocal(xp, roots) / 2),
        roots[..., None],
        xp.where(xp.isfinite(b), b, 0.0),
    )
    da, db = (dm * rows + product("i,ij->ij", d_roots, m) for m, dm in ((a, da), (b, db)))
    change = lstsq(xp, a * rows, b * rows, rtol, x, da, db, ZERO)
    if not dw or not may_hold(xp, unused):
        return change
    # At a weight of zero the root has no derivative, but the normal equations have.
    y = linalg.pinv(a * rows, rtol=rtol)
    pull = linalg.matmul(linalg.matmul(y, adjoint(xp, y)), adjoint(xp, a))
    residual = b - linalg.matmul(a, without_lost_columns(xp, x))
    return change + product("im,m,mk->ik", pull, dw.where(unused), residual)


@rule("matrix_rank")
def matrix_rank(xp: Namespace, *_: Array) -> Change:
    return ZERO
