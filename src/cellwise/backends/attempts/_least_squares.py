"""Attempts at lstsq."""

import numpy as np

from ..._model._typing import Array
from ...frameworks._lapack import Lapack
from .._library import with_shared_matrix
from ._checks import (
    RANGES,
    Unusual,
    greatest,
    is_within,
    largest,
    least,
    require,
    rescaled,
    unit_for,
)
from ._norms import power_sums
from ._orthogonal import is_long, reduced_qr, rounding_of_sums, significant

_FEW_COLUMNS = 16  # With no more, the SVD of the triangle costs less than a proof that spares it.


def _triangular(lapack: Lapack, a: Array, b: Array) -> tuple[Array, Array]:
    """R and Qᴴ·b, where a = Q·R. With few columns of b, Q need not be formed."""
    n, k = a.shape[-1], b.shape[-1]
    if k > (step := max(n, _FEW_COLUMNS)):
        if is_long(a):  # A product with Q would be one long sum.
            parts = [_triangular(lapack, a, b[..., j : j + step]) for j in range(0, k, step)]
            return parts[0][0], np.concatenate([part[1] for part in parts], axis=-1)
        q, r = lapack.qr(a)
        return r, lapack.matmul(q.mT.conj(), b)
    both = np.empty((*a.shape[:-2], n + k, a.shape[-2]), a.dtype).mT  # In LAPACK's order.
    both[..., :n], both[..., n:] = a, b
    r = reduced_qr(lapack, both, with_q=False)[1]
    return r[..., :n, :n], r[..., :n, n:]


def _if_full_rank(lapack: Lapack, t: Array, b: Array, upper: bool, rtol: float) -> Array | None:
    """T⁻¹·b, if ‖T‖·‖T⁻¹‖ proves that the cut-off drops nothing, in any cell."""
    n, diagonal = t.shape[-1], np.abs(t.diagonal(0, -2, -1))
    if not (least(diagonal, -1) > rtol * greatest(diagonal, -1)).all():
        return None
    right = np.zeros((*b.shape[:-2], n + b.shape[-1], n), b.dtype).mT
    np.einsum("...ii->...i", right[..., :n])[...], right[..., n:] = 1, b
    both = lapack.solve_bare_triangle(t, right, upper)
    sizes = power_sums(t, 2, 2)[0] * power_sums(both[..., :n], 2, 2)[0]
    return both[..., n:].copy() if is_within(sizes, 0, (2 * rtol) ** -2) else None


def _shortest(lapack: Lapack, a: Array, b: Array, rtol: Array) -> Array:
    """For operands of the same batch."""
    (m, n), square, c, q = a.shape[-2:], a, b, None
    if m >= n and (n > _FEW_COLUMNS or is_long(a)):
        square, c = _triangular(lapack, a, b)
    elif m < n and (m > _FEW_COLUMNS or is_long(a.mT)):
        q, r = reduced_qr(lapack, a.mT.conj())  # x = Q·y, where Rᴴ·y = b.
        square = r.mT.conj()
    noise, x = rounding_of_sums(a), None
    if min(m, n) > _FEW_COLUMNS:
        x = _if_full_rank(lapack, square, c, m >= n, max(float(rtol), noise, 1e-100))
    if x is None:
        x, values = lapack.lstsq(square, c, float(rtol))
        if not (values[..., -1] > noise * values[..., 0]).all():
            try:
                significant(a, values, rtol)
            except Unusual:  # Its mask is of the folded batch.
                raise Unusual from None
    return x if q is None else lapack.matmul(q, x)


def lstsq(lapack: Lapack, a: Array, b: Array, rtol: Array) -> tuple[Array]:
    if rtol.ndim or not 0 < rtol < 1:  # LAPACK would take any other for eps.
        raise Unusual
    limits = RANGES[a.dtype]
    of_a, of_b = (unit_for(largest(x), limits.moderate) for x in (a, b))
    a, y = a if of_a is None else a * of_a, b if of_b is None else b * of_b
    x = with_shared_matrix(np, lambda a, y: _shortest(lapack, a, y, rtol), a, y)
    # A column that is tiny beside the others may have lost digits.
    sizes = greatest(np.abs(x), -2)
    if not is_within(sizes, limits.moderate**-2, np.inf):
        columns = np.abs(b).max(-2) * (1 if of_b is None else of_b[..., 0])
        is_safe = (columns >= 1 / limits.moderate) | ~b.any(-2)
        require(((sizes >= limits.moderate**-2) | is_safe).all(-1))
    return (rescaled(x, of_a, of_b),)


def lstsq_weighted(lapack: Lapack, a: Array, b: Array, weights: Array, rtol: Array) -> tuple[Array]:
    roots = np.sqrt(weights)[..., None]  # A negative weight gives NaN, which `lstsq` refuses.
    try:
        with np.errstate(under="raise"):
            a, b = a * roots, b * roots
    except FloatingPointError:
        raise Unusual from None
    return lstsq(lapack, a, b, rtol)
