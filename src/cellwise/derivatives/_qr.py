"""The QR factorisation of a cell of full rank."""

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import conj, identity, indices
from ._change import Change, product
from ._rule import rule


def with_complement(xp: Namespace, basis: Array, k: int, change: Change) -> Change:
    """Extend the change of the first k columns of an orthonormal basis to all of them.

    Only the span of the others is defined, and they turn as little as keeps them orthogonal.
    """
    width = basis.shape[-1]
    if width == k:
        return change
    rest = product("ik,kl,lj->ij", basis[..., :k], change.H, basis[..., k:])
    return change.padded(0, k, width) - rest.padded(k, width, width)


@rule("qr", "qr_complete")
def qr(xp: Namespace, a: Array, basis: Array, whole_r: Array, da: Change) -> tuple[Change, Change]:
    """Qᴴ·dA·R⁻¹ is the sum of Qᴴ·dQ, which is skew, and dR·R⁻¹, which is upper triangular."""
    n, k = a.shape[-1], min(a.shape[-2:])
    q, r = basis[..., :k], whole_r[..., :k, :]
    square = r[..., :k]
    inverse = linalg.solve_triangular(square, identity(xp, square), upper=True, on_error="nan")
    b = product("ij,jk->ik", da.columns(0, k, n), inverse)
    c = product("ki,kj->ij", conj(xp, q), b)
    row, column = indices(xp, square)
    turn = c.where(row > column).skew * 2 + c.where(row == column).skew
    dq = b - product("ij,jk->ik", q, c - turn)
    dr = product("ki,kj->ij", conj(xp, q), da) - product("ij,jk->ik", turn, r)
    row, column = indices(xp, r)
    dr = dr.where(row <= column).H.padded(0, k, whole_r.shape[-2]).H
    return with_complement(xp, basis, k, dq), dr
