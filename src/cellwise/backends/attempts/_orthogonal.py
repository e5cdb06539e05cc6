"""Attempts at qr, the SVD and what continues from it. LAPACK scales for itself."""

import math

import numpy as np

from ..._model._typing import Array
from ..._runtime._extension import core
from ...frameworks._lapack import Lapack
from ..routines._tall import tree_qr
from ._checks import RANGES, is_within, require, require_finite, require_within
from ._eigen import composed
from ._norms import power_sums

# LAPACK's sum down a constant column loses up to a tenth of an eps for each row. So longer cells
# than this are cut into blocks.
_MOST_ROWS, _BLOCK_ROWS = 1024, 256
_EXACT_ROWS = 128  # Those of the guarded routine, which leave a few eps.


def is_long(a: Array) -> bool:
    return bool(a.shape[-2] > max(_MOST_ROWS, 16 * a.shape[-1]))


def reduced_qr(lapack: Lapack, a: Array, *, with_q: bool = True) -> tuple[Array, Array]:
    """Q, or None if it is not wanted, and R. The diagonal of R is real."""
    factor = lapack.qr if with_q else lambda x: (None, lapack.qr_triangle(x))
    return tree_qr(np, a, factor, lapack.matmul, is_long, max(_BLOCK_ROWS, 8 * a.shape[-1]))


def _with_positive_diagonal(q: Array, r: Array) -> tuple[Array, Array]:
    # NaN and inf have reached R, whose columns are as long as those of the cell.
    limits = RANGES[r.dtype]
    require_within(power_sums(r.mT, 1, 1)[0], limits.low * r.shape[-2], limits.high, or_zero=True)
    core.fix_signs(q, r)
    return q, r


def qr(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    return _with_positive_diagonal(*reduced_qr(lapack, a))


def qr_complete(lapack: Lapack, a: Array) -> tuple[Array, Array]:
    return _with_positive_diagonal(*lapack.qr(a, "complete"))


def _require_range(values: Array) -> None:
    limits = RANGES[values.dtype]
    require_within(values[..., :1], limits.low, limits.high, or_zero=True)


def _values(lapack: Lapack, a: Array) -> Array:
    a = a.mT if a.shape[-2] < a.shape[-1] else a  # LAPACK is quicker down columns.
    if is_long(a):
        a = reduced_qr(lapack, a, with_q=False)[1]
    require_finite(a)
    _require_range(values := lapack.svdvals(a))
    return values + 0.0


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
    _require_range(values)
    return u, values + 0.0, vh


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


def matrix_rank(lapack: Lapack, a: Array, rtol: Array) -> tuple[Array]:
    return (np.add.reduce(significant(a, _values(lapack, a), rtol), -1),)


def cond(lapack: Lapack, a: Array) -> tuple[Array]:
    values, limits = _values(lapack, a), RANGES[a.dtype]
    require_within(values[..., -1:], limits.low * limits.eps, limits.high, or_zero=True)
    return (np.fmin(values[..., 0] / values[..., -1], np.inf),)  # 0 / 0 is inf too.


def pinv(lapack: Lapack, a: Array, rtol: Array) -> tuple[Array]:
    u, values, vh = _factors(lapack, a)
    reciprocals = np.where(significant(a, values, rtol), 1 / values, 0)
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
