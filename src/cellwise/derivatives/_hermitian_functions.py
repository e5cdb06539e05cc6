"""Functions of a Hermitian matrix, by divided differences (Daleckii and Krein).

Each difference is written so that it does not cancel as two eigenvalues meet.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from array_api_compat import device

from .. import linalg
from .._typing import Array, Namespace
from ..contraction._functions import einsum
from ..reference._cells import conj
from ._change import Change, product
from ._operator import Operator, in_eigenbasis
from ._rule import apply, rule


def _ratio(xp: Namespace, top: Array, bottom: Array, limit: Array | float) -> Array:
    zero = bottom == 0
    return xp.where(zero, limit, top / xp.where(zero, 1.0, bottom))


def _first_difference(xp: Namespace, function: str, a: Array, b: Array, p: Array) -> Array:
    """(f(a) - f(b)) / (a - b)."""
    low, gap = xp.minimum(a, b), xp.abs(a - b)
    if function == "exp":
        return xp.exp(xp.maximum(a, b)) * _ratio(xp, -xp.expm1(-gap), gap, 1.0)
    if function == "log":
        return _ratio(xp, xp.log1p(gap / low), gap, 1 / low)
    close = gap <= xp.abs(b) / 2
    step = _ratio(xp, xp.where(close, a - b, 0.0), b, 0.0)
    near = b ** (p - 1) * _ratio(xp, xp.expm1(p * xp.log1p(step)), step, p)
    return xp.where(p == 0, 0.0, xp.where(close, near, _ratio(xp, a**p - b**p, a - b, 0.0)))


def _second_derivative(xp: Namespace, function: str, x: Array, p: Array) -> Array:
    if function == "pow":
        return xp.where((p == 0) | (p == 1), 0.0, p * (p - 1) * x ** (p - 2))
    return xp.exp(x) if function == "exp" else -1 / x**2


def _second_differences(xp: Namespace, function: str, values: Array, p: Array) -> Array:
    """f[λᵢ, λₖ, λⱼ] for all i, k and j. Three close values use f″, to within eps^(2/3)."""
    n = values.shape[-1]
    triples = np.sort(np.indices((n, n, n)).reshape(3, -1), axis=0).tolist()
    low, middle, high = (
        xp.take(values, xp.asarray(t, device=device(values)), axis=-1) for t in triples
    )
    p = p[..., None]
    scale = 1.0 if function == "exp" else xp.abs(middle)
    close = high - low <= scale * float(xp.finfo(values.dtype).eps) ** (1 / 3)
    rise = _first_difference(xp, function, middle, high, p) - _first_difference(
        xp, function, low, middle, p
    )
    near = _second_derivative(xp, function, (low + middle + high) / 3, p) / 2
    result = xp.where(close, near, rise / xp.where(close, 1.0, high - low))
    return xp.reshape(result, (*result.shape[:-1], n, n, n))


@dataclass(frozen=True)
class Slope(Operator):
    """The derivative of f(A) in the direction E. The last input is the power, if f is one."""

    function: str
    scalars = 1

    def _spectrum(self, xp: Namespace, a: Array, p: Array) -> tuple[Array, Array, Array]:
        values, vectors = linalg.eigh(a)
        p = xp.astype(p, values.dtype)
        if self.function == "pow":  # As in powmh, where a value is negative only by rounding.
            values = xp.where((values < 0) & (p != xp.floor(p))[..., None], 0.0, values)
        return values, vectors, p

    def compute(self, xp: Namespace, a: Array, e: Array, /, *scalars: Array) -> Array:
        values, vectors, p = self._spectrum(xp, a, scalars[0])
        pair = values[..., :, None], values[..., None, :]
        return in_eigenbasis(
            xp, vectors, e, _first_difference(xp, self.function, *pair, p[..., None, None])
        )

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        (a, e, p), (da, de, dp) = inputs, changes
        change = self.of(a, de, p)
        if da:
            values, v, typed = self._spectrum(xp, a, p)
            weights = _second_differences(xp, self.function, values, typed)
            fixed = einsum("...ki,...kl,...lj->...ij", conj(xp, v), e, v)
            moved = product("ki,kl,lj->ij", conj(xp, v), da.hermitian, v)
            both = product("ikj,ik,kj->ij", weights, fixed, moved) + product(
                "ikj,ik,kj->ij", weights, moved, fixed
            )
            change = change + product("ik,kl,jl->ij", v, both, conj(xp, v))
        if dp:
            logarithm, power = linalg.logmh(a, on_error="nan"), linalg.powmh(a, p, on_error="nan")
            mixed = linalg.matmul(results[0], logarithm) + linalg.matmul(
                power, apply(Slope("log"), a, e, p)
            )
            change = change + product(",ij->ij", dp, mixed)
        return (change,)


def _slope(xp: Namespace, function: str, a: Array, da: Change) -> Change:
    no_power = xp.zeros_like(xp.real(a[..., 0, 0]))
    return Slope(function).of(a, da.hermitian, no_power)


@rule("expmh")
def expmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, "exp", a, da)


@rule("logmh")
def logmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, "log", a, da)


@rule("powmh")
def powmh(xp: Namespace, a: Array, p: Array, power: Array, da: Change, dp: Change) -> Change:
    change = Slope("pow").of(a, da.hermitian, p)
    if not dp:
        return change
    return change + product(",ij->ij", dp, linalg.matmul(power, linalg.logmh(a, on_error="nan")))
