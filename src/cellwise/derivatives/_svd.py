"""Singular values and vectors. As in `_eigh`, turning within a repeated value counts as zero."""

from functools import partial

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ..contraction._changes import hermitian, product, skew, times
from ..reference._cells import adjoint, conj, indices
from ._doubt import first_order_only
from ._eigh import over_gaps, phase_drift
from ._operator import reciprocal
from ._qr import with_complement
from ._rule import SortedValues, rule
from ._spectrum import Singular, Spectrum, in_bases, pairs, where_crowded


def singular_spectrum(xp: Namespace, a: Array) -> Spectrum:
    u, s, vh = linalg.svd(a, full_matrices=False)
    return Spectrum(u, s, adjoint(xp, vh), a)


def _vectors(xp: Namespace, u: Array, s: Array, v: Array, da: Change, turn: Change) -> Change:
    """The change of U, given that within its span. A tall cell's also leaves the span."""
    du = times(u, turn)
    if u.shape[-2] == u.shape[-1]:
        return du
    moved = product("ij,jk,k->ik", da, v, reciprocal(s))
    return du + moved - times(u, product("lk,lj->kj", conj(xp, u), moved))


@rule(spectrum=SortedValues(1, True))
def svd(
    xp: Namespace, a: Array, left: Array, s: Array, vh: Array, da: Change
) -> tuple[Change, ...]:
    k, right = s.shape[-1], adjoint(xp, vh)
    u, v = left[..., :k], right[..., :k]
    ds = Singular().change(Spectrum(u, s, v, a), da)
    da = first_order_only(da, a, where_crowded, Singular())
    inner = in_bases(xp, u, da, v)
    together = over_gaps(xp, s, hermitian(inner))
    apart = skew(inner) * (lambda: reciprocal(pairs(s, 1)))
    du = _vectors(xp, u, s, v, da, together + apart)
    dv = _vectors(xp, v, s, u, da.H, together - apart)
    drift = phase_drift(xp, v, dv)
    du, dv = du - product("ij,j->ij", u, drift), dv - product("ij,j->ij", v, drift)
    return with_complement(xp, left, k, du), ds, with_complement(xp, right, k, dv).H


@rule(spectrum=SortedValues(0, True, partial(linalg.svd, full_matrices=False)))
def svdvals(xp: Namespace, a: Array, s: Array, da: Change) -> Change:
    return Singular().change(singular_spectrum(xp, a)._replace(values=s), da)


@rule()
def cond(xp: Namespace, a: Array, ratio: Array, da: Change) -> Change:
    of = singular_spectrum(xp, a)
    k, place = of.values.shape[-1], indices(xp, of.left)[1][0]
    most, least = (
        Singular().weighted_change(xp, of, xp.astype(place == i, ratio.dtype), da)
        for i in (0, k - 1)
    )
    # Like a failed cell, a singular one must not spoil an input that it shares.
    ratio, smallest = (xp.where(xp.isinf(ratio), 0.0, x) for x in (ratio, of.values[..., -1]))
    over = reciprocal(smallest)
    total: Change = most * over - least * over * ratio
    return total
