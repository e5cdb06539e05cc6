"""QR of a tall cell as a tree of short ones (TSQR).

LAPACK sums down a whole column, and over a million rows some builds lose thousands of eps. That
would hide a deficient rank. Here blocks of rows are factored apart, and then their stacked R.
"""

from ..._model._typing import Array
from .._library import Library


def _block_rows(a: Array) -> int:
    return int(max(64, 8 * a.shape[-1]))


def is_tall(library: Library, a: Array) -> bool:
    """Never on a GPU, whose sums are trees already, and which would take the blocks one by one."""
    return library.on_host and a.shape[-2] > 2 * _block_rows(a)


def reduced_qr(library: Library, a: Array, *, with_q: bool = True) -> tuple[Array, Array]:
    """Q, or None if it is not wanted, and R. The diagonal of R may have any phase."""
    xp, factor = library.xp, library.routine("qr")
    if not is_tall(library, a):
        q, r = factor(a)
        return q if with_q else None, r
    (*batch, m, n), block = a.shape, _block_rows(a)
    count = m // block
    cut = count * block
    qs, rs = factor(xp.reshape(a[..., :cut, :], (-1, block, n)))
    stacked = xp.reshape(rs, (*batch, count * n, n))
    if cut < m:
        stacked = xp.concat([stacked, a[..., cut:, :]], axis=-2)
    top, r = reduced_qr(library, stacked, with_q=with_q)
    if not with_q:
        return None, r
    q = xp.reshape(qs @ xp.reshape(top[..., : count * n, :], (-1, n, n)), (*batch, cut, n))
    return xp.concat([q, top[..., count * n :, :]], axis=-2) if cut < m else q, r
