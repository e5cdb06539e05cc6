"""Functions of a Hermitian matrix, by divided differences (Daleckii and Krein)."""

from collections.abc import Sequence

from .. import linalg
from .._model._change import Change, Changes
from .._model._shapes import Form
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import hermitian, product, times
from ..contraction._functions import einsum
from ..frameworks import may_hold
from ..reference._cells import conj, identity, real
from ..reference._hermitian_functions import is_negative
from ..reference._scaling import exponent, or_zero
from ..reference._vectors import epsilon
from ._differences import ScalarFunction, power_log
from ._doubt import first_order_only, lost_where, resolution
from ._operator import Composite, Operator, reciprocal
from ._rule import rule
from ._spectrum import from_basis, has_close_pair, in_bases, largest, pairs, to_basis


def _in_eigenbasis(xp: Namespace, vectors: Array, e: Array, weights: Array) -> Array:
    """V·(weights ∘ Vᴴ·E·V)·Vᴴ."""
    return from_basis(xp, vectors, to_basis(xp, vectors, e) * weights)


def _eigh(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """A value can overflow where its function does not, and would give a slope of zero."""
    values, vectors = linalg.eigh(a)
    return lost_where(xp, xp.isinf(values), values), vectors


def _without_noise(xp: Namespace, a: Array, values: Array, vectors: Array) -> Array:
    """Zero for a value that is negative, or less than one rounding of the entries that make it.

    A root's slope at such a value would magnify the rounding of a change that keeps the rank. The
    small values of a graded cell come from small entries, and stay.
    """
    eps = epsilon(xp, values)
    if not may_hold(xp, values[..., 0] <= eps * values[..., -1]):
        return values
    diagonal = a * (identity(xp, a) * (eps / 2))
    noise = real(xp, einsum("...ki,...kl,...li->...i", conj(xp, vectors), diagonal, vectors))
    return xp.where((values < 0) | (values <= noise), 0.0, values)


def _spectrum(
    xp: Namespace, function: ScalarFunction, a: Array, p: Array
) -> tuple[Array, Array, Array]:
    values, vectors = _eigh(xp, a)
    p = xp.astype(p, values.dtype)
    # As in powmh, a value that is negative only by rounding counts as zero.
    if function.logs:
        values = xp.where((values < 0) & ~is_negative(xp, values), 0.0, values)
    elif function.kind == "pow":
        rooted = _without_noise(xp, a, values, vectors)
        is_root, positive = (p != xp.floor(p))[..., None], (p > 0)[..., None]
        zero = is_root & (rooted != values) & (positive | (values < 0))
        values = xp.where(zero, 0.0, values)
    return values, vectors, p


def _crowded(xp: Namespace, a: Array, function: ScalarFunction) -> Array:
    values = linalg.eigvalsh(a)
    scale = largest(xp, values) + (function.kind == "exp")
    return has_close_pair(xp, values, resolution(xp, a) ** 0.5 * scale)


def _nearer_one(xp: Namespace, function: ScalarFunction, values: Array) -> Array:
    """A power of two for values that are all large or all small, if f is the same at any scale."""
    exponents = or_zero(xp, exponent(xp, values))
    low, high = (f(exponents, axis=-1, keepdims=True) for f in (xp.min, xp.max))
    shift = xp.where(low > 0, low - 2, xp.where(high < 0, high + 2, 0.0))
    return xp.ones_like(shift) if function.kind == "exp" or function.logs else 2.0**-shift


class Slope(Operator):
    """The derivative of f(A) in the direction E. Between them comes the power, if f is one."""

    function: ScalarFunction
    subscripts = "nn,,nn->nn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        a, p, e = arrays
        values, vectors, p = _spectrum(xp, self.function, a, p)
        pair = values[..., :, None], values[..., None, :]
        weights = self.function.first_difference(xp, *pair, p[..., None, None])
        return _in_eigenbasis(xp, vectors, e, weights)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        (a, p, e), (da, dp, _) = inputs, changes
        change = self.along(xp, a, p, e, da) if da else da
        if dp:
            mixed = Slope(ScalarFunction("pow", self.function.logs + 1)).at(a, p, e)
            change = change + product(",ij->ij", dp, mixed)
        return change

    def along(self, xp: Namespace, a: Array, p: Array, e: Array, da: Change) -> Change:
        """The second derivative. A third goes through the eigenvectors."""
        values, v, p = _spectrum(xp, self.function, a, p)
        # The weights go as λ^(p - 2). Each direction takes half, as the whole may be out of range.
        unit = _nearer_one(xp, self.function, values)
        weights = self.function.second_differences(xp, values * unit, p)
        half = (unit ** (1 - p[..., None] / 2))[..., None]
        fixed = to_basis(xp, v, e) * half
        dh = first_order_only(hermitian(da), a, _crowded, self.function)
        moved = in_bases(xp, v, dh, v) * half
        both = product("ikj,ik,kj->ij", weights, fixed, moved)
        both = both + product("ikj,ik,kj->ij", weights, moved, fixed)
        return product("ik,kl,jl->ij", v, both, conj(xp, v))


class RootSlope(Operator):
    """The X with √A·X + X·√A = E. Its own rule divides by no gap, so every order is right."""

    subscripts = "nn,nn->nn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        # Not from the root, whose rounding would turn a value of zero into a tiny divisor.
        values, vectors = _eigh(xp, arrays[0])
        roots = xp.sqrt(_without_noise(xp, arrays[0], values, vectors))
        return _in_eigenbasis(xp, vectors, arrays[1], reciprocal(pairs(roots, 1)))

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        (a, e), da = inputs, changes[0]
        root = self.of(hermitian(da), a)
        change = -self.of(times(root, result) + times(result, root), a)
        singular = xp.any(_without_noise(xp, a, *_eigh(xp, a)) == 0, axis=-1)[..., None, None]
        if not may_hold(xp, singular):
            return change
        # The equation says nothing of the null space, which turns even if the rank is kept.
        half = xp.full_like(real(xp, a[..., 0, 0]), 0.5)
        turning = Slope(ScalarFunction("pow")).along(xp, a, half, e, da.where(singular))
        return change.where(~singular) + turning.where(singular)


class PowerLog(Composite):
    """Aᵖ·log(A)^logs. Unlike the logarithm alone, it is finite for a singular A."""

    logs: int
    subscripts = "nn,->nn"

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return (super().forms(inputs)[0]._replace(dtype=inputs[0].dtype),)

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        values, v, p = _spectrum(xp, ScalarFunction("pow", self.logs), *arrays)
        weights = power_log(xp, values, p[..., None], self.logs)
        return einsum("...ik,...k,...jk->...ij", v, weights, conj(xp, v))

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        (a, p), (da, dp) = inputs, changes
        return _power_change(self.logs, a, p, da, dp)


def _power_change(logs: int, a: Array, p: Array, da: Change, dp: Change) -> Change:
    change = Slope(ScalarFunction("pow", logs)).of(hermitian(da), a, p)
    return change + product(",ij->ij", dp, PowerLog(logs + 1).at(a, p)) if dp else change


def _slope(xp: Namespace, function: ScalarFunction, a: Array, da: Change) -> Change:
    no_power = xp.zeros_like(xp.real(a[..., 0, 0]))
    return Slope(function).of(hermitian(da), a, no_power)


@rule()
def sqrtmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return RootSlope().of(hermitian(da), a)


@rule()
def expmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, ScalarFunction("exp"), a, da)


@rule()
def logmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, ScalarFunction("log"), a, da)


@rule()
def powmh(xp: Namespace, a: Array, p: Array, _: Array, da: Change, dp: Change) -> Change:
    return _power_change(0, a, p, da, dp)
