"""Weighted least squares, as the plain problem with each row scaled by the root of its weight.

A root has no derivative at zero, and its derivatives cancel near zero. So the root of a *light*
weight is held constant, and the weight's offset δ from there enters through the normal equations:
(N + aᴴ·δ·a)·x = aᴴ·(w + δ)·b. δ is zero, but has a derivative, which gives the higher orders.
"""

from functools import partial

from .. import linalg
from .._model._change import Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import product, times
from ..frameworks import may_hold
from ..reference._cells import CELL, adjoint, identity
from ..reference._vectors import epsilon
from ._doubt import resolution, spoiled
from ._least_squares import finite_part, fit_change, kept_change, rejected, unit_of
from ._operator import Composite, held, reciprocal
from ._pieces import cut_lstsq
from ._rule import rule
from ._solvers import only_in, without_lost


class _Offset(Composite):
    """Zero, with the derivative of the weights, or NaN under the mask."""

    subscripts = "m,m->m"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return xp.zeros_like(xp.broadcast_arrays(*arrays)[1])

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        return spoiled(changes[1], inputs[0])


def _chain(first: Array, second: Array, third: Array) -> Array:
    """Their product, in the order with the smaller intermediate."""
    if first.shape[-2] * second.shape[-1] <= second.shape[-2] * third.shape[-1]:
        return linalg.matmul(linalg.matmul(first, second), third)
    return linalg.matmul(first, linalg.matmul(second, third))


def _relaxed(xp: Namespace, left: Array, right: Array, x: Array) -> Array:
    """(I + left·right)⁻¹·x, by a system of the smaller size (Woodbury)."""
    if left.shape[-2] <= left.shape[-1]:
        small = linalg.matmul(left, right)
        return linalg.solve(identity(xp, small) + small, x, on_error="nan")
    return x - linalg.matmul(left, _relaxed(xp, right, left, linalg.matmul(right, x)))


@rule(cut=cut_lstsq)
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
    x, left = without_lost(xp, x)
    # A row that is left out may hold anything, and so may a cell that is lost.
    whole_row, given = xp.all(xp.isfinite(a), axis=-1, keepdims=True), xp.isfinite(b)
    usable = None
    if may_hold(xp, ~whole_row) or may_hold(xp, ~given):
        a, b, usable = xp.where(whole_row, a, 0.0), xp.where(given, b, 0.0), whole_row & given
        da, db = da.where(whole_row), db.where(given)
    if left is not None:
        w = xp.where(xp.isfinite(w) & (w >= 0), w, 0.0)

    light = w <= epsilon(xp, w) ** 0.5 * xp.max(w, axis=-1, keepdims=True)
    any_light = may_hold(xp, light)
    roots = xp.sqrt(xp.where(light, 1.0, w))
    roots = xp.where(light, held(xp.sqrt(held(w))), roots) if any_light else roots
    common = unit_of(xp, roots[..., None])[..., 0]  # A common factor changes no solution.
    roots, dw = roots * common, dw * common * common
    d_roots, rows = dw.where(~light) * (reciprocal(roots) / 2), roots[..., None]
    unit = unit_of(xp, a * rows)
    a, b, da, db = a * unit, b * unit, da * unit, db * unit
    if any_light:
        a, b = (xp.where((rows == 0) & xp.isinf(m), 0.0, m) for m in (a, b))
    aw = a * rows
    daw, dbw = (dm * rows + product("i,ij->ij", d_roots, m) for m, dm in ((a, da), (b, db)))
    y = linalg.pinv(aw, rtol=rtol)
    y = y if left is None else finite_part(xp, y)
    yh, r = adjoint(xp, y), b - linalg.matmul(a, x)

    if not any_light:
        rw = r * rows
        rw = rw - linalg.matmul(aw, linalg.matmul(y, rw))
        daw = kept_change(xp, aw, rtol, daw)
        change = fit_change(xp, aw, y, x, rw, linalg.matmul(yh, x), daw, dbw)
        return only_in(left, change)

    r = finite_part(xp, r if usable is None else xp.where(usable, r, 0.0))
    gain = finite_part(xp, _chain(y, yh, adjoint(xp, a)))  # N⁺·aᴴ
    # What a row holds outside the space that is fitted turns that space as its weight changes.
    outside = finite_part(xp, a - _chain(a, y, aw))
    sizes = [xp.max(xp.abs(m), axis=CELL)[..., None] for m in (outside, a)]
    turns = light & (sizes[0] > resolution(xp, w, 2) ** 0.5 * sizes[1])
    offset = xp.where(light, _Offset().at(turns, w) * common * common, 0.0)[..., None]
    dw = dw.where(light if usable is None else light & xp.any(usable, axis=-1))

    force, stiffer = offset * r, offset * a
    rw = r * rows
    rw = rw - linalg.matmul(aw, linalg.matmul(y, rw) + linalg.matmul(gain, force))
    relax = partial(_relaxed, xp, gain, stiffer)
    relax_adjoint = partial(_relaxed, xp, adjoint(xp, stiffer), adjoint(xp, gain))
    relaxed = relax_adjoint(x)
    turn = product("i,ij->ij", dw, outside)
    if a.shape[-2] >= a.shape[-1]:
        turn = times(yh, times(adjoint(xp, a), turn))
    else:
        turn = times(adjoint(xp, linalg.matmul(a, y)), turn)
    daw = kept_change(xp, aw, rtol, daw + turn)
    change = (
        fit_change(xp, aw, y, x, rw, linalg.matmul(yh, relaxed), daw, dbw)
        + times(gain, product("i,ij->ij", dw, r) + (db - times(da, x)) * offset)
        + times(y, times(yh, times(da.H, force)))
        + rejected(y, aw, times(da.H, offset * linalg.matmul(adjoint(xp, gain), relaxed)))
    )
    change = change.beside(x).through(relax, relax_adjoint)
    return only_in(left, change)
