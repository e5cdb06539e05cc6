"""Attempts at lstsq."""

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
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
from ._orthogonal import is_long, is_narrow, reduced_qr, rounding_of_sums, significant

_FEW_COLUMNS = 16  # With no more, the SVD of the triangle costs less than its inverse.


def _projected(lapack: Lapack, q: Array, b: Array) -> Array:
    """Qᴴ·b, by halves, since one long sum would lose accuracy."""
    if not is_long(q):
        return lapack.matmul(q.mT.conj(), b)
    half = q.shape[-2] // 2
    first = _projected(lapack, q[..., :half, :], b[..., :half, :])
    return first + _projected(lapack, q[..., half:, :], b[..., half:, :])


def _triangular(lapack: Lapack, a: Array, b: Array) -> tuple[Array, Array]:
    """R and Qᴴ·b, where a = Q·R. With few columns of b, Q need not be formed."""
    n, k = a.shape[-1], b.shape[-1]
    if k > max(n, _FEW_COLUMNS) and not (is_long(a) and is_narrow(a)):
        q, r = reduced_qr(lapack, a)
        return r, _projected(lapack, q, b)
    if is_narrow(a):
        return core.qr(a, b, n, False)[1:]
    both = np.empty((*a.shape[:-2], n + k, a.shape[-2]), a.dtype).mT  # In LAPACK's order.
    both[..., :n], both[..., n:] = a, b
    r = reduced_qr(lapack, both, with_q=False)[1]
    return r[..., :n, :n], r[..., :n, n:]


def _has_full_rank(lapack: Lapack, t: Array, rtol: float) -> Array:
    """The upper triangles for which ‖T‖·‖T⁻¹‖ proves that the cut-off drops nothing."""
    proved = np.asarray(core.bound_condition(t) < 0.5 / rtol)
    if t.shape[-1] <= _FEW_COLUMNS or proved.all():
        return proved
    diagonal = np.abs(t.diagonal(0, -2, -1))
    if (open_ := ~proved & (least(diagonal, -1) > rtol * greatest(diagonal, -1))).any():
        t = t[open_]
        identity = np.broadcast_to(np.eye(t.shape[-1], dtype=t.dtype), t.shape)
        inverse = lapack.solve_bare_triangle(t, identity, True)
        proved[open_] = power_sums(t, 2, 2)[0] * power_sums(inverse, 2, 2)[0] < (2 * rtol) ** -2
    return proved


def _by_svd(lapack: Lapack, a: Array, t: Array, c: Array, rtol: Array) -> Array:
    """Given the triangles that some cells of `a` were reduced to, and their right-hand sides."""
    x, values = lapack.lstsq(t, c, float(rtol))
    if not (values[..., -1] > rounding_of_sums(a) * values[..., 0]).all():
        try:
            significant(a, values, rtol)
        except Unusual:  # Its mask is of another batch.
            raise Unusual from None
    return x


def _shortest(lapack: Lapack, a: Array, b: Array, rtol: Array) -> Array:
    """For operands of the same batch."""
    if is_tall := a.shape[-2] >= a.shape[-1]:
        r, c = _triangular(lapack, a, b)
        t = r
    else:
        q, r = reduced_qr(lapack, a.mT.conj())  # x = Q·y, where Rᴴ·y = b.
        t, c = r.mT.conj(), b
    full = _has_full_rank(lapack, r, max(float(rtol), rounding_of_sums(a), 1e-100))
    if full.all():
        x = lapack.solve_bare_triangle(t, c, is_tall)
    else:
        x = np.empty(c.shape, c.dtype)
        x[~full] = _by_svd(lapack, a, t[~full], c[~full], rtol)
        if full.any():
            x[full] = lapack.solve_bare_triangle(t[full], c[full], is_tall)
    return x if is_tall else lapack.matmul(q, x)


def lstsq(lapack: Lapack, a: Array, b: Array, rtol: Array) -> tuple[Array]:
    if rtol.ndim or not 0 < float(rtol) < 1:  # LAPACK would take any other for eps.
        raise Unusual
    limits = RANGES[a.dtype]
    of_a, of_b = [unit_for(largest(x), limits.moderate, a.real.dtype) for x in (a, b)]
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
