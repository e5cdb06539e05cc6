"""The determinant, whose slopes are the cofactors. They exist at singular cells too."""

import math

from .. import linalg
from .._model._change import Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import product
from ..frameworks import may_hold
from ..reference._cells import CELL, conj, diagonal, identity, indices, magnitude, real
from ..reference._scaling import exponent, ldexp, max_exponent
from ._doubt import alarm, first_order_only, lost_where, resolution
from ._operator import Composite, Operator
from ._rule import rule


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
        # Made where `a` is, since a copy from the host would wait for a GPU.
        others = column[:, :-1] + xp.astype(column[:, :-1] >= row, row.dtype)
        places = others[:, None, :, None] * n + others[None, :, None, :]
        entries = xp.reshape(a, (*a.shape[:-2], n * n))
        taken = xp.take(entries, xp.reshape(places, (-1,)), axis=-1)
        minors = linalg.det(xp.reshape(taken, (*a.shape[:-2], *places.shape)))
    return xp.where((row + column) % 2 == 0, minors, -minors)


def _products(xp: Namespace, d: Array, left_out: int) -> tuple[Array, Array]:
    """The products of d without one entry (a row) or without two (a matrix), as weights·2^powers.

    A partial product may leave the range, so the exponents are summed apart.
    """
    exponents = exponent(xp, d * math.sqrt(2))
    near_one = xp.where(d == 0, 1.0, ldexp(xp, d, -exponents))
    weights = xp.prod(near_one, axis=-1, keepdims=True) / near_one
    powers = xp.sum(exponents, axis=-1, keepdims=True) - exponents
    if left_out == 2:
        return weights / near_one.mT, powers - exponents.mT
    return weights, powers


def _cofactors_from_svd(xp: Namespace, a: Array) -> Array:
    """Singular values are accurate only in a balanced cell, so the cell is scaled first."""
    rows = _exponents(xp, a, -1)
    a = ldexp(xp, a, -rows)
    columns = _exponents(xp, a, -2)
    u, s, vh = linalg.svd(ldexp(xp, a, -columns))
    weights, powers = _products(xp, s[..., None, :], 1)
    shift = xp.max(powers, axis=CELL, keepdims=True)
    phase = (linalg.det(u) * linalg.det(vh))[..., None, None]
    balanced = conj(xp, linalg.matmul(u * (weights * 2.0 ** (powers - shift)), vh)) * phase
    total = sum(xp.sum(x, axis=CELL, keepdims=True) for x in (rows, columns))
    return ldexp(xp, ldexp(xp, balanced, -columns), shift + total - rows)


def _diagonalised(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    """X, a row d and Y with X·A·Y = diag(d), by elimination with complete pivoting.

    Unlike singular vectors, X and Y keep the digits of small rows and columns beside large ones.
    """
    n, (row, column) = a.shape[-1], indices(xp, a)
    left = right = xp.zeros_like(a) + identity(xp, a)
    free, rows, pivots, columns = left == left, [], [], []

    def line(mask: Array, m: Array, axis: int) -> Array:
        return xp.sum(xp.where(mask, m, 0.0), axis=axis, keepdims=True)

    for _ in range(n):
        sizes = xp.reshape(xp.where(free, magnitude(xp, a), -1.0), (*a.shape[:-2], 1, n * n))
        at = xp.argmax(sizes, axis=-1, keepdims=True)
        in_row, in_column = row == at // n, column == at % n
        across, down = line(in_row & free, a, -2), line(in_column & free, a, -1)
        pivots.append(line(in_column, across, -1))
        rows.append(line(in_row, left, -2))
        columns.append(line(in_column, right, -1))
        divisor = xp.where(pivots[-1] == 0, 1.0, pivots[-1])
        a, left = a - down / divisor * across, left - down / divisor * rows[-1]
        right, free = right - columns[-1] * (across / divisor), free & ~in_row & ~in_column
    return xp.concat(rows, axis=-2), xp.concat(pivots, axis=-1), xp.concat(columns, axis=-1)


def _exponents(xp: Namespace, a: Array, axis: int) -> Array:
    """The exponent of each row's or column's largest entry. One of zeros counts as the smallest."""
    sizes = xp.max(magnitude(xp, a), axis=axis, keepdims=True)
    least = xp.min(xp.where(sizes == 0, math.inf, sizes), axis=CELL, keepdims=True)
    return exponent(xp, xp.where(sizes == 0, xp.where(xp.isinf(least), 1.0, least), sizes))


def _multipliers_underflow(xp: Namespace, a: Array) -> Array:
    rows, columns = _exponents(xp, a, -1), _exponents(xp, a, -2)
    span = xp.max(rows, axis=CELL, keepdims=True) - xp.minimum(rows, columns)
    return xp.any(span > max_exponent(xp, a) - 8, axis=CELL, keepdims=True)


def _is_out_of_range(xp: Namespace, det: Array) -> Array:
    return (xp.abs(det) < float(xp.finfo(det.dtype).smallest_normal)) | xp.isinf(det)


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
        return xp.where(special[..., None, None], _cofactors_from_svd(xp, a), regular)

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        return _Curvature().of(changes[0], inputs[0])


def _is_ill(xp: Namespace, a: Array, power: float) -> Array:
    """Whether that power of the condition number is too large to multiply a rounding error."""
    bound = linalg.matmul(xp.abs(linalg.inv(a, on_error="nan")), xp.abs(a))
    return ~(xp.max(bound, axis=CELL, keepdims=True) <= resolution(xp, a, 2) ** (-1 / power))


class _Curvature(Operator):
    """The change of the cofactors. For a diagonal cell it holds only products of its entries."""

    subscripts = "nn,nn->nn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        a, e = arrays
        (x, d, y), (row, column) = _diagonalised(xp, a), indices(xp, a)
        weights = xp.where(row == column, 0.0, ldexp(xp, *_products(xp, d, 2)))
        inner = linalg.matmul(linalg.matmul(x, e), y)
        sums = xp.sum(weights * diagonal(xp, inner)[..., None, :], axis=-1, keepdims=True)
        inner = xp.where(row == column, sums, -weights * inner)
        # X and Y are triangular with a unit diagonal, but for the order of the pivots.
        sign = xp.sign(real(xp, linalg.det(x) * linalg.det(y)))[..., None, None]
        change = linalg.matmul(linalg.matmul(y, inner), x).mT * sign
        return lost_where(xp, _multipliers_underflow(xp, a), change)

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return self.at(conj(xp, arrays[0]), arrays[1])

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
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
        change: Change = inner * xp.where(ill, 0.0, det)
        return change + product(",ij->ij", product("ji,ij->", x, da), result) + alarm(da, ill)


@rule()
def det(xp: Namespace, a: Array, value: Array, da: Change) -> Change:
    cofactors = _cofactors_from_minors(xp, a) if a.shape[-1] <= 4 else _Cofactors().at(a, value)
    return product("ij,ij->", cofactors, da)
