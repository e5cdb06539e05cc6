"""Norms. At a zero the slope is taken as 0, and entries that tie for an extreme share it."""

import math

from .. import linalg
from .._model._change import ZERO, Change, Changes, widened
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import product
from ..frameworks import is_readable, may_hold
from ..reference._cells import CELL, conj, is_complex
from ..reference._scaling import max_exponent
from ._doubt import first_order_only, lost_where
from ._operator import Composite, reciprocal
from ._rule import rule
from ._spectrum import Singular
from ._svd import singular_spectrum


def _toward_one(xp: Namespace, sizes: Array) -> Array | None:
    """A power of two for the sizes whose squares are extreme, if there may be any."""
    safe = 2.0 ** (max_exponent(xp, sizes) * 3 // 8)
    large, small = sizes > safe, sizes < 1 / safe
    if not may_hold(xp, large | small) or not may_hold(xp, large | (small & (sizes != 0))):
        return None
    return xp.where(large, safe**-2, xp.where(small, safe**2, xp.ones_like(sizes)))


def _direction(xp: Namespace, x: Array) -> Array:
    """The slope of |x|."""
    if not is_complex(xp, x):
        return xp.sign(x)
    unit = _toward_one(xp, xp.abs(x))
    x = x if unit is None else x * unit
    zero = x == 0
    return xp.where(zero, 0.0, xp.conj(x) / xp.abs(xp.where(zero, 1.0, x)))


def _shares(xp: Namespace, sizes: Array, order: float) -> Array:
    extreme = (xp.max if order > 0 else xp.min)(sizes, axis=CELL, keepdims=True)
    chosen = xp.astype(sizes == extreme, sizes.dtype)
    return chosen / xp.sum(chosen, axis=CELL, keepdims=True)


def _not_curved(xp: Namespace, x: Array, order: float) -> Array:
    """Where the norm is zero, its square may be smooth. For an order between 1 and 2, the
    curvature at an entry of zero is infinite."""
    zero = x == 0
    if 1 < order < 2:
        return zero
    return (xp.all if order > 0 else xp.any)(zero, axis=CELL, keepdims=True)


def _rescaled(xp: Namespace, x: Array, norm: Array, unit: Array, order: float) -> Array:
    """The norm of x·unit. One that overflowed, or has few digits left, is computed again. In a
    trace every cell would pay for that, so there it is NaN."""
    if is_readable(norm == 0):
        return linalg.vector_norm(x * unit, axis=CELL, keepdims=True, ord=order)
    lost = xp.isinf(norm) | (norm < float(xp.finfo(norm.dtype).smallest_normal) / 2**10)
    return lost_where(xp, lost & (norm != 0), norm * unit)


@rule()
def entrywise_norm(xp: Namespace, x: Array, norm: Array, dx: Change, *, order: float) -> Change:
    if order == 0:
        return ZERO
    dx, norm = first_order_only(dx, x, _not_curved, order), norm[..., None, None]
    if order == 1:
        return product("ij,ij->", _direction(xp, x), dx).real
    if math.isinf(order):
        return product("ij,ij->", _direction(xp, x) * _shares(xp, xp.abs(x), order), dx).real
    if (unit := _toward_one(xp, norm)) is not None:  # The slope is the same at any scale.
        x, norm = x * unit, _rescaled(xp, x, norm, unit, order)
    if order == 2:
        slope = conj(xp, x) / xp.where(norm == 0, 1.0, norm)
    else:
        unused = (x == 0) | (norm == 0)
        relative = xp.where(unused, 1.0, xp.abs(xp.where(unused, 1.0, x)) * reciprocal(norm))
        slope = xp.where(unused, 0.0, _direction(xp, x) * relative ** (order - 1))
    return product("ij,ij->", slope, dx).real


@rule()
def vector_norm(xp: Namespace, x: Array, norm: Array, dx: Change, *, order: float) -> Change:
    return entrywise_norm(xp, x[..., None], norm, dx.as_column(), order=order)


def _sums(xp: Namespace, x: Array, order: float) -> Array:
    return xp.sum(xp.abs(x), axis=-1 if math.isinf(order) else -2, keepdims=True)


def _sum_is_zero(xp: Namespace, x: Array, order: float) -> Array:
    return _not_curved(xp, _sums(xp, x, order), math.copysign(1, order))


@rule()
def sum_norm(xp: Namespace, x: Array, norm: Array, dx: Change, *, order: float) -> Change:
    dx = first_order_only(dx, x, _sum_is_zero, order)
    # Sums that overflow would all tie.
    finite = xp.where(xp.isinf(norm), 2.0**-32, xp.ones_like(norm))[..., None, None]
    sums = _sums(xp, x * finite if may_hold(xp, xp.isinf(norm)) else x, order)
    return product("ij,ij->", _direction(xp, x) * _shares(xp, sums, order), dx).real


def _value_is_zero(xp: Namespace, a: Array, order: float) -> Array:
    return _not_curved(xp, linalg.svdvals(a)[..., None], order)


class SingularNorm(Composite):
    """The norm of the singular values, of order 1 or ±inf.

    As one primitive it is known to be linear in them, so a tie among values that it weighs alike
    leaves its second derivative finite.
    """

    order: float
    subscripts = "mn->"
    is_real = True

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return linalg.vector_norm(linalg.svdvals(arrays[0]), axis=-1, ord=self.order)

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        (a,), norm, (da,) = inputs, result, changes
        if 0 in a.shape:
            return ZERO
        a = widened(xp, a)
        da = da.through(lambda x: widened(xp, x), lambda x: x)
        lost = xp.isnan(norm)[..., None, None]
        da = da.where(~lost) if may_hold(xp, lost) else da
        of = singular_spectrum(xp, a)
        weights = xp.astype(of.values != 0, of.values.dtype)
        if math.isinf(self.order):
            weights = weights * _shares(xp, of.values[..., None], self.order)[..., 0]
        da = first_order_only(da, a, _value_is_zero, self.order)
        return Singular().weighted_change(xp, of, weights, da)
