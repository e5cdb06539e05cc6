"""QR of a tall cell as a tree of short ones (TSQR).

LAPACK sums down a whole column, and over a million rows some builds lose thousands of eps. That
would hide a deficient rank. Here blocks of rows are factored apart, and then their stacked R.
"""

import operator
from collections.abc import Callable
from functools import partial

from ..._model._typing import Array, Namespace
from .._library import Library


def _block_rows(a: Array) -> int:
    """MKL leaves up to a fifth of an eps for each row, and lstsq's cut-off is n·eps."""
    return int(max(64, 2 * a.shape[-1]))


def is_tall(library: Library, a: Array) -> bool:
    """Never on a GPU, whose sums are trees already, and which would take the blocks one by one."""
    return library.on_host and a.shape[-2] > 2 * _block_rows(a)


def reduced_qr(library: Library, a: Array, *, with_q: bool = True) -> tuple[Array, Array]:
    """Q, or None if it is not wanted, and R. The diagonal of R may have any phase."""
    routine, long = library.routine("qr"), partial(is_tall, library)
    factor = routine if with_q else lambda x: (None, routine(x)[1])
    return tree_qr(library.xp, a, factor, operator.matmul, long, _block_rows(a))


def tree_qr(
    xp: Namespace,
    a: Array,
    factor: Callable[[Array], tuple[Array, Array]],
    matmul: Callable[[Array, Array], Array],
    is_long: Callable[[Array], bool],
    block: int,
) -> tuple[Array, Array]:
    """Q and R. If `factor` gives None for Q, so does this."""
    if not is_long(a):
        return factor(a)
    *batch, m, n = a.shape
    count = m // block
    cut = count * block
    qs, rs = factor(xp.reshape(a[..., :cut, :], (-1, block, n)))
    stacked = xp.reshape(rs, (*batch, count * n, n))
    if cut < m:
        stacked = xp.concat([stacked, a[..., cut:, :]], axis=-2)
    top, r = tree_qr(xp, stacked, factor, matmul, is_long, block)
    if top is None:
        return None, r
    q = xp.reshape(matmul(qs, xp.reshape(top[..., : count * n, :], (-1, n, n))), (*batch, cut, n))
    return xp.concat([q, top[..., count * n :, :]], axis=-2) if cut < m else q, r
