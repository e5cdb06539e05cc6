"""Polar factors and the square root, through a Sylvester equation. It divides by no gap."""

from collections.abc import Sequence
from dataclasses import dataclass

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import adjoint, conj, indices, is_complex
from ._change import Change, product
from ._operator import Operator, in_eigenbasis
from ._rule import reciprocal, rule


@dataclass(frozen=True)
class Sylvester(Operator):
    """The X with P·X + X·P = E, for a Hermitian P."""

    skew: bool
    """E is real and skew, so it has no diagonal in any basis, and one value of P may be zero."""

    def compute(self, xp: Namespace, p: Array, e: Array, /, *scalars: Array) -> Array:
        values, vectors = linalg.eigh(p)
        sums = values[..., :, None] + values[..., None, :]
        if self.skew:
            row, column = indices(xp, p)
            sums = xp.where(row == column, 0.0, sums)
        return in_eigenbasis(xp, vectors, e, reciprocal(xp, sums))

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        (p, _), (x,), dp = inputs, results, changes[0].hermitian
        return (self.of(p, changes[1] - product("ij,jk->ik", dp, x) - product("ij,jk->ik", x, dp)),)


def _orthonormal_factor(xp: Namespace, a: Array, u: Array, da: Change) -> Change:
    """With A = U·P, the skew Ω = Uᴴ·dU has P·Ω + Ω·P = Uᴴ·dA - dAᴴ·U."""
    m, n = a.shape[-2:]
    if m < n:
        return _orthonormal_factor(xp, adjoint(xp, a), adjoint(xp, u), da.H).H
    p = linalg.matmul(adjoint(xp, u), a)
    inner = product("ki,kj->ij", conj(xp, u), da)
    du = product("ij,jk->ik", u, Sylvester(not is_complex(xp, a)).of(p, inner.skew * 2).skew)
    if m == n:
        return du
    return du + product(
        "ij,jk->ik", da - product("ij,jk->ik", u, inner), linalg.inv(p, on_error="nan")
    )


@rule("polar")
def polar(xp: Namespace, a: Array, u: Array, p: Array, da: Change) -> tuple[Change, Change]:
    du = _orthonormal_factor(xp, a, u, da)
    return du, (product("ij,jk->ik", du.H, a) + product("ki,kj->ij", conj(xp, u), da)).hermitian


@rule("nearest_rotation")
def nearest_rotation(xp: Namespace, a: Array, rotation: Array, da: Change) -> Change:
    return _orthonormal_factor(xp, a, rotation, da)


@rule("sqrtmh")
def sqrtmh(xp: Namespace, a: Array, root: Array, da: Change) -> Change:
    return Sylvester(skew=False).of(root, da.hermitian)
