"""Attempts at qr, the SVD and what continues from it. LAPACK's SVD scales for itself."""

import math

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
from ...frameworks._lapack import Lapack
from ..routines._tall import tree_qr
from ._checks import (
    RANGES,
    divisor_range,
    is_within,
    largest,
    require,
    require_finite,
    require_within,
)
from ._eigen import composed
from ._norms import power_sums

# LAPACK's sum down a constant column loses up to a tenth of an eps for each row. So longer cells
# than this are cut into blocks.
_MOST_ROWS, _BLOCK_ROWS = 1024, 256
_EXACT_ROWS = 128  # Those of the guarded routine, which leave a few eps.
# The core's QR beats LAPACK's matrix products up to these short sides: on a wide cell, on a long
# one, and on any other that stays in the cache. "c" is for complex cells.
_SHORT_SIDES = {"f": (24, 48, 256), "c": (16, 24, 80)}
_CACHED_BYTES = 2**19  # In double precision.


def is_narrow(a: Array) -> bool:
    """Whether the core factors it."""
    (m, n), kind = a.shape[-2:], a.dtype.kind
    wide, long, cached = _SHORT_SIDES[kind]
    is_cached = m * n * (16 if kind == "c" else 8) <= _CACHED_BYTES
    return bool(min(m, n) <= (wide if n > 2 * m else cached if is_cached else long))


def _is_long_for_lapack(a: Array) -> bool:
    return bool(a.shape[-2] > max(_MOST_ROWS, 16 * a.shape[-1]))


def is_long(a: Array) -> bool:
    """Whether it is first reduced to a triangle, for speed or for accuracy."""
    return a.shape[-2] > 4 * a.shape[-1] and (is_narrow(a) or _is_long_for_lapack(a))


def _require_short_columns(a: Array) -> None:
    """MKL's Q is wrong, though finite, if a complex column's squared length just overflows."""
    if a.dtype.kind == "c":
        require_within(largest(a)[..., None], 0, divisor_range(a)[1] / math.sqrt(a.shape[-2]))


def reduced_qr(lapack: Lapack, a: Array, *, with_q: bool = True) -> tuple[Array, Array]:
    """Q, or None if it is not wanted, and R. The diagonal of R is real."""
    if is_narrow(a):
        return core.qr(a, None, min(a.shape[-2:]), with_q)[:2]
    _require_short_columns(a)
    factor = lapack.qr if with_q else lambda x: (None, lapack.qr_triangle(x))
    block = max(_BLOCK_ROWS, 8 * a.shape[-1])
    return tree_qr(np, a, factor, lapack.matmul, _is_long_for_lapack, block)


def _with_positive_diagonal(a: Array, q: Array, r: Array) -> tuple[Array, Array]:
    # NaN and inf have reached R, whose columns are as long as those of the cell.
    limits = RANGES[r.dtype]
    require_within(power_sums(r.mT, 1, 1)[0], limits.low * r.shape[-2], limits.high, or_zero=True)
    if not is_narrow(a):
        core.fix_signs(q, r)
    return q, r


def qr(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    return _with_positive_diagonal(a, *reduced_qr(lapack, a))


def qr_complete(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    if is_narrow(a):
        return _with_positive_diagonal(a, *core.qr(a, None, a.shape[-2], True)[:2])
    _require_short_columns(a)
    return _with_positive_diagonal(a, *lapack.qr(a, "complete"))


def _in_range(values: Array) -> Array:
    """The singular values, with no negative zero."""
    limits = RANGES[values.dtype]
    if is_within(values, limits.low, limits.high):
        return values
    require_within(values[..., :1], limits.low, limits.high, or_zero=True)
    return values + 0.0


def _values(lapack: Lapack, a: Array) -> Array:
    m, n = a.shape[-2:]
    a = a.mT if m < n else a  # LAPACK is quicker down columns.
    if m != n and is_long(a):
        a = reduced_qr(lapack, a, with_q=False)[1]
    require_finite(a)
    return _in_range(lapack.svdvals(a))


def _factors(lapack: Lapack, a: Array, full: bool = False) -> tuple[Array, Array, Array]:
    if not full and is_long(a.mT):
        u, values, vh = _factors(lapack, a.mT)
        return vh.mT, values, u.mT
    if not full and is_long(a):
        q, r = reduced_qr(lapack, a)
        u, values, vh = _factors(lapack, r)
        return lapack.matmul(q, u), values, vh
    require_finite(a)
    u, values, vh = lapack.svd(a, full)
    return u, _in_range(values), vh


def svdvals(lapack: Lapack, a: Array) -> tuple[Array]:
    return (_values(lapack, a),)


def svd(lapack: Lapack, a: Array, full: bool = False) -> tuple[Array, Array, Array]:
    u, values, vh = _factors(lapack, a, full)
    core.fix_paired_phases(vh.mT, u)
    return u, values, vh


def svd_full(lapack: Lapack, a: Array) -> tuple[Array, Array, Array]:
    return svd(lapack, a, full=True)


def rounding_of_sums(a: Array) -> float:
    """A bound on what LAPACK's long sums make of a singular value of 0, over the largest."""
    rows: int = max(a.shape[-2:])
    return min(rows, _MOST_ROWS) * RANGES[a.dtype].eps if rows > _EXACT_ROWS else 0.0


def significant(a: Array, values: Array, rtol: Array) -> Array:
    """Which values are above the cut-off. None of those may be the rounding of a long sum."""
    limits, top = RANGES[a.dtype], values[..., :1]
    kept = values > rtol[..., None] * top
    noise, tiny = rounding_of_sums(a), limits.low * limits.eps
    if not (is_within(rtol, noise, math.inf) and is_within(values, tiny, math.inf)):
        require(~(kept & (values < np.maximum(noise * top, tiny))).any(-1) & (rtol >= 0))
    return kept


def _keeps_all(a: Array, values: Array, rtol: Array) -> bool:
    """A quick test for one cell, whose values are then all `significant` by a margin."""
    if values.ndim > 1 or rtol.ndim or not (cut := rtol.item()) >= 0:
        return False
    least = max(cut, rounding_of_sums(a)) * values.item(0)
    return bool(values.item(-1) > max(2 * least, RANGES[a.dtype].low))


def matrix_rank(lapack: Lapack, a: Array, rtol: Array) -> tuple[Array]:
    if _keeps_all(a, values := _values(lapack, a), rtol):
        return (np.array(values.size),)
    return (np.add.reduce(significant(a, values, rtol), -1),)


def cond(lapack: Lapack, a: Array) -> tuple[Array]:
    values, limits = _values(lapack, a), RANGES[a.dtype]
    require_within(values[..., -1:], limits.low * limits.eps, limits.high, or_zero=True)
    return (np.fmin(values[..., 0] / values[..., -1], np.inf),)  # 0 / 0 is inf too.


def pinv(lapack: Lapack, a: Array, rtol: Array) -> tuple[Array]:
    u, values, vh = _factors(lapack, a)
    reciprocals = 1 / values
    if not _keeps_all(a, values, rtol):
        reciprocals = np.where(significant(a, values, rtol), reciprocals, 0)
    x = lapack.matmul(u, vh * reciprocals[..., None])
    return (np.conjugate(x, out=x).mT if x.dtype.kind == "c" else x.mT,)


def polar(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    u, values, vh = _factors(lapack, a)
    return lapack.matmul(u, vh), composed(lapack, vh.mT.conj(), values)


def nearest_rotation(lapack: Lapack, a: Array) -> tuple[Array]:
    u, values, vh = _factors(lapack, a)
    require(values[..., 0] > 0)  # A zero cell has a convention of its own.
    u[..., -1] *= lapack.sign_of_det(lapack.matmul(u, vh))[..., None]
    return (lapack.matmul(u, vh),)
