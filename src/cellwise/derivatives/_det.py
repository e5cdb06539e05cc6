"""The determinant, whose slopes are the cofactors. They exist at singular cells too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import linalg
from .._typing import Array, Namespace
from ..contraction._functions import einsum
from ..reference._cells import CELL, conj, diagonal, indices, magnitude, place
from ..reference._scaling import exponent, ldexp
from ._change import Change, product
from ._doubt import alarm, first_order_only, resolution
from ._operator import Composite, Operator
from ._rule import may_hold, rule


def _cofactors_from_minors(xp: Namespace, a: Array) -> Array:
    """Polynomials in the entries, so derivatives of every order are right at singular cells."""
    n = a.shape[-1]
    if n == 1:
        return xp.ones_like(a)
    if n == 3:
        return linalg.cross(xp.roll(a, -1, axis=-2), xp.roll(a, -2, axis=-2))
    row, column = indices(xp, a)
    if n == 2:
        minors = xp.flip(a, axis=(-2, -1))
    else:
        others = np.nonzero(1 - np.eye(n))[1].reshape(n, n - 1)
        places = others[:, None, :, None] * n + others[None, :, None, :]
        entries = xp.reshape(a, (*a.shape[:-2], n * n))
        taken = xp.take(entries, xp.asarray(places.ravel().tolist(), device=place(a)), axis=-1)
        minors = linalg.det(xp.reshape(taken, (*a.shape[:-2], *places.shape)))
    return xp.where((row + column) % 2 == 0, minors, -minors)


class _Factors(NamedTuple):
    """A = 2^rows·U·diag(s)·Vh·2^columns. Singular values are accurate only in a balanced cell."""

    rows: Array
    u: Array
    s: Array
    vh: Array
    columns: Array

    @classmethod
    def of(cls, xp: Namespace, a: Array) -> "_Factors":
        rows = _exponents(xp, a, -1)
        a = ldexp(xp, a, -rows)
        columns = _exponents(xp, a, -2)
        return cls(rows, *linalg.svd(ldexp(xp, a, -columns)), columns)

    def products(self, xp: Namespace, left_out: int) -> tuple[Array, Array]:
        """Those of all values but one (a row) or but two (a matrix), as weights·2^shift."""
        exponents = exponent(xp, self.s * math.sqrt(2))[..., None, :]
        near_one = xp.where(self.s == 0, 1.0, ldexp(xp, self.s, -exponents[..., 0, :]))[
            ..., None, :
        ]
        weights = xp.prod(near_one, axis=-1, keepdims=True) / near_one
        powers = xp.sum(exponents, axis=-1, keepdims=True) - exponents
        if left_out == 2:
            row, column = indices(xp, self.u)
            weights = xp.where(row == column, 0.0, weights / near_one.mT)
            powers = xp.where(row == column, -math.inf, powers - exponents.mT)
        shift = xp.max(powers, axis=CELL, keepdims=True)
        return weights * 2.0 ** (powers - shift), shift

    def cofactors(self, xp: Namespace, left: Array, shift: Array) -> Array:
        """Those of A, given U times those of diag(s), conjugated."""
        phase = (linalg.det(self.u) * linalg.det(self.vh))[..., None, None]
        total = sum(xp.sum(x, axis=CELL, keepdims=True) for x in (self.rows, self.columns))
        balanced = conj(xp, linalg.matmul(left, self.vh)) * phase
        return ldexp(xp, ldexp(xp, balanced, -self.columns), shift + total - self.rows)


def _exponents(xp: Namespace, a: Array, axis: int) -> Array:
    """That of the largest entry of each row or column. One of zeros counts as the smallest."""
    sizes = xp.max(magnitude(xp, a), axis=axis, keepdims=True)
    least = xp.min(xp.where(sizes == 0, math.inf, sizes), axis=CELL, keepdims=True)
    return exponent(xp, xp.where(sizes == 0, xp.where(xp.isinf(least), 1.0, least), sizes))


def _is_out_of_range(xp: Namespace, det: Array) -> Array:
    return (xp.abs(det) < float(xp.finfo(det.dtype).smallest_normal)) | xp.isinf(det)


@dataclass(frozen=True)
class _Cofactors(Composite):
    """det·A⁻ᵀ is accurate however ill-conditioned A is, as both come from one LU (Stewart 1998).

    Its derivative is not: that is a difference of terms with two inverses.
    """

    subscripts = "nn,->nn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        a, det = arrays
        regular = det[..., None, None] * linalg.inv(a, on_error="nan").mT
        special = _is_out_of_range(xp, det) | ~xp.isfinite(xp.sum(regular, axis=CELL))
        if not may_hold(xp, special):
            return regular
        factors = _Factors.of(xp, a)
        weights, shift = factors.products(xp, 1)
        from_svd = factors.cofactors(xp, factors.u * weights, shift)
        return xp.where(special[..., None, None], from_svd, regular)

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        return (_Curvature().of(changes[0], inputs[0]),)


def _is_ill(xp: Namespace, a: Array, power: float) -> Array:
    """Whether that power of the condition number is too large to multiply a rounding error."""
    bound = linalg.matmul(xp.abs(linalg.inv(a, on_error="nan")), xp.abs(a))
    return ~(xp.max(bound, axis=CELL, keepdims=True) <= resolution(xp, a, 2) ** (-1 / power))


@dataclass(frozen=True)
class _Curvature(Operator):
    """The change of the cofactors. For a diagonal cell it holds only products of its entries."""

    subscripts = "nn,nn->nn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        a, e = arrays
        f, (row, column) = _Factors.of(xp, a), indices(xp, a)
        weights, shift = f.products(xp, 2)
        size = xp.max(exponent(xp, e) - f.rows - f.columns, axis=CELL, keepdims=True)
        e = ldexp(xp, e, -f.rows - f.columns - size)
        inner = einsum("...ki,...kl,...jl->...ij", conj(xp, f.u), e, conj(xp, f.vh))
        sums = xp.sum(weights * diagonal(xp, inner)[..., None, :], axis=-1, keepdims=True)
        inner = xp.where(row == column, sums, -weights * inner.mT)
        return f.cofactors(xp, linalg.matmul(f.u, conj(xp, inner)), shift + size)

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return self.at(conj(xp, arrays[0]), arrays[1])

    def bend(
        self, xp: Namespace, inputs: Sequence[Array], result: Array, changes: Sequence[Change]
    ) -> Change:
        """The result is det·(tr(X·E)·X - X·E·X)ᵀ, with X = A⁻¹."""
        a, e = inputs
        det, x = linalg.det(a)[..., None, None], linalg.inv(a, on_error="nan")
        ill = _is_ill(xp, a, 2) | _is_out_of_range(xp, det)
        x = xp.where(ill, 0.0, x)
        da = first_order_only(changes[0], a, _is_ill, 4)
        xe, dx = linalg.matmul(x, e), -product("ij,jk,kl->il", x, da, x)
        inner = (
            product(",ij->ji", product("ij,ji->", dx, e), x)
            + product("ij,->ji", dx, linalg.trace(xe))
            - product("ij,jk->ki", dx, linalg.matmul(e, x))
            - product("ij,jk->ki", xe, dx)
        )
        change = inner * xp.where(ill, 0.0, det) + product(
            ",ij->ij", product("ji,ij->", x, da), result
        )
        total: Change = change + alarm(da, ill)
        return total


@rule("det")
def det(xp: Namespace, a: Array, value: Array, da: Change) -> Change:
    cofactors = _cofactors_from_minors(xp, a) if a.shape[-1] <= 4 else _Cofactors().at(a, value)
    return product("ij,ij->", cofactors, da)
