"""Polar factors, through a Sylvester equation. It divides by no gap."""

from .. import linalg
from .._model._change import Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import hermitian, product, skew, times
from ..frameworks import may_hold
from ..reference._cells import adjoint, conj, diagonal, is_complex
from ._doubt import first_order_only, lost_where, resolution, spoiled
from ._operator import Operator, reciprocal
from ._rule import rule
from ._spectrum import from_basis, largest, off_diagonal, pairs, to_basis


class Sylvester(Operator):
    """The X with P·X + X·P = E, for a Hermitian P. A divisor that is only rounding gives NaN."""

    skew: bool
    """E is real and skew, so it has no diagonal in any basis, and one value of P may be zero."""
    subscripts = "nn,nn->nn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        p, e = arrays
        values, v = linalg.eigh(p)
        sums = pairs(values, 1)
        if self.skew:
            sums = xp.where(off_diagonal(xp, p), sums, 0.0)
        inner = to_basis(xp, v, e) * reciprocal(sums)
        # The values ascend, so the first two have the smallest sum.
        second = min(int(self.skew), values.shape[-1] - 1)
        limit = resolution(xp, p) * values[..., -1, None, None]
        if may_hold(xp, sums[..., :1, second : second + 1] <= limit):
            inner = lost_where(xp, (sums <= limit) & (inner != 0), inner)
        return from_basis(xp, v, inner)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        dp = hermitian(changes[0])
        moved = times(dp, result) + times(result, dp)
        return -self.of(moved, inputs[0])


def _orthonormal_factor(xp: Namespace, a: Array, u: Array, da: Change) -> Change:
    """With A = U·P, the skew Ω = Uᴴ·dU has P·Ω + Ω·P = Uᴴ·dA - dAᴴ·U."""
    m, n = a.shape[-2:]
    if m < n:
        return _orthonormal_factor(xp, adjoint(xp, a), adjoint(xp, u), da.H).H
    p = linalg.matmul(adjoint(xp, u), a)
    inner = product("ki,kj->ij", conj(xp, u), da)
    du = times(u, skew(Sylvester(not is_complex(xp, a)).of(skew(inner) * 2, p)))
    if m == n:
        return du
    inverse = linalg.inv(p, on_error="nan")
    # A condition number that the scale of a column does not change.
    condition = xp.max(xp.abs(diagonal(xp, p) * diagonal(xp, inverse)), axis=-1)
    outside = times(da - times(u, inner), inverse)
    return du + spoiled(outside, (condition * resolution(xp, a) >= 1)[..., None, None])


def _is_flat(xp: Namespace, a: Array) -> Array:
    """Whether P has a kink here, which a loss such as the square of P smooths away."""
    values, (m, n) = linalg.svdvals(a), a.shape[-2:]
    last = -2 if m == n > 1 and not is_complex(xp, a) else -1
    return values[..., last, None, None] <= resolution(xp, a, 2) * largest(xp, values)


@rule()
def polar(xp: Namespace, a: Array, u: Array, p: Array, da: Change) -> tuple[Change, Change]:
    da = first_order_only(da, a, _is_flat)
    du = _orthonormal_factor(xp, a, u, da)
    return du, hermitian(times(du.H, a) + product("ki,kj->ij", conj(xp, u), da))


@rule()
def nearest_rotation(xp: Namespace, a: Array, rotation: Array, da: Change) -> Change:
    return _orthonormal_factor(xp, a, rotation, da)
