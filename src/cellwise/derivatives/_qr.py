"""The QR factorisation of a cell of full rank."""

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ..contraction._changes import product, skew, times
from ..contraction._functions import einsum
from ..reference._cells import conj, identity, indices, is_complex
from ._doubt import resolution, spoiled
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


def _dependent(xp: Namespace, r: Array, last_is_fixed: bool) -> Array:
    """The columns from the first whose diagonal entry is little more than rounding.

    The last column of a real square Q follows from the others, whatever its entry is.
    """
    sizes, (row, column) = xp.abs(r), indices(xp, r)
    # As products, since reductions over short axes are slow.
    tilt = identity(xp, sizes) - resolution(xp, r)
    small = einsum("...ij,ij->...j", sizes, tilt) <= 0
    reach = (row <= column) & (row < r.shape[-1] - last_is_fixed)
    return einsum("...i,ij->...j", *(xp.astype(x, sizes.dtype) for x in (small, reach))) > 0


@rule()
def qr(xp: Namespace, a: Array, basis: Array, whole_r: Array, da: Change) -> tuple[Change, Change]:
    """Qᴴ·dA·R⁻¹ is the sum of Qᴴ·dQ, which is skew, and dR·R⁻¹, which is upper triangular."""
    (m, n), k = a.shape[-2:], min(a.shape[-2:])
    q, r = basis[..., :k], whole_r[..., :k, :]
    square = r[..., :k]
    inverse = linalg.solve_triangular(square, identity(xp, square), upper=True, on_error="nan")
    b = times(da.columns(0, k, n), inverse)
    c = product("ki,kj->ij", conj(xp, q), b)
    row, column = indices(xp, square)
    turn = skew(c.where(row > column)) * 2 + skew(c.where(row == column))
    dq = b - times(q, c - turn) if m > k else times(q, turn)
    dr = product("ki,kj->ij", conj(xp, q), da) - times(turn, r)
    lost = _dependent(xp, square, m == k and not is_complex(xp, a))[..., None, :]
    dq, dr = spoiled(dq, lost), spoiled(dr, lost.mT)
    row, column = indices(xp, r)
    dr = dr.where(row <= column).H.padded(0, k, whole_r.shape[-2]).H
    return with_complement(xp, basis, k, dq), dr
