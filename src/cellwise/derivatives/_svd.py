"""Singular values and vectors. As in `_eigh`, turning within a repeated value counts as zero."""

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import adjoint, conj
from ._change import Change, product
from ._eigh import over_gaps, phase_drift
from ._qr import with_complement
from ._rule import reciprocal, rule


def _values(xp: Namespace, u: Array, v: Array, da: Change) -> Change:
    return product("ki,kl,li->i", conj(xp, u), da, v).real


def _vectors(xp: Namespace, u: Array, s: Array, v: Array, da: Change, turn: Change) -> Change:
    """The change of U, given that within its span. A tall cell's also leaves the span."""
    du = product("ij,jk->ik", u, turn)
    if u.shape[-2] == u.shape[-1]:
        return du
    moved = product("ij,jk,k->ik", da, v, reciprocal(xp, s))
    return du + moved - product("ik,lk,lj->ij", u, conj(xp, u), moved)


@rule("svd", "svd_full")
def svd(
    xp: Namespace, a: Array, left: Array, s: Array, vh: Array, da: Change
) -> tuple[Change, ...]:
    k, right = s.shape[-1], adjoint(xp, vh)
    u, v = left[..., :k], right[..., :k]
    inner = product("ki,kl,lj->ij", conj(xp, u), da, v)
    together = inner.hermitian * (lambda: over_gaps(xp, s))
    apart = inner.skew * (lambda: reciprocal(xp, s[..., None, :] + s[..., :, None]))
    du, dv = (
        _vectors(xp, u, s, v, da, together + apart),
        _vectors(xp, v, s, u, da.H, together - apart),
    )
    drift = phase_drift(xp, v, dv)
    du, dv = du - product("ij,j->ij", u, drift), dv - product("ij,j->ij", v, drift)
    return (
        with_complement(xp, left, k, du),
        _values(xp, u, v, da),
        with_complement(xp, right, k, dv).H,
    )


@rule("svdvals")
def svdvals(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    u, _, vh = linalg.svd(a, full_matrices=False)
    return _values(xp, u, adjoint(xp, vh), da)


@rule("cond")
def cond(xp: Namespace, a: Array, ratio: Array, da: Change) -> Change:
    u, s, vh = linalg.svd(a, full_matrices=False)
    k, ds = s.shape[-1], _values(xp, u, adjoint(xp, vh), da)
    most, least = (ds.columns(i, i + 1, k).as_vector() for i in (0, k - 1))
    # Like a failed cell, a singular one must not spoil an input that it shares.
    ratio, smallest = (xp.where(xp.isinf(ratio), 0.0, x) for x in (ratio, s[..., -1]))
    change: Change = (most - least * ratio) * reciprocal(xp, smallest)
    return change
