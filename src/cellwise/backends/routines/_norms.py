"""Norms of long vectors and large cells, in few passes."""

import math

from ..._model._typing import Array
from ...reference import _norms as reference
from ...reference._cells import CELL
from ...reference._sums import pairwise_sum
from ...reference._vectors import epsilon, squared
from .._library import Library

_CHUNK_ENTRIES = 2**18


def entrywise_norm(library: Library, a: Array, *, order: float) -> tuple[Array]:
    """The norm of the norms of chunks, which overflow or underflow only if the whole does."""
    axis = -2 if a.shape[-2] >= a.shape[-1] else -1
    length = a.shape[axis]
    step = max(2, _CHUNK_ENTRIES * length // math.prod(a.shape)) if library.can_read(a) else length
    if step >= length:
        return _whole_norm(library, a, order)
    parts = (slice(start, min(start + step, length)) for start in range(0, length, step))
    chunks = (a[..., part, :] if axis == -2 else a[..., part] for part in parts)
    norms = library.xp.stack([_whole_norm(library, chunk, order)[0] for chunk in chunks], axis=-1)
    return _whole_norm(library, norms[..., None, :], order or 1.0)  # Counts add up.


def _whole_norm(library: Library, a: Array, order: float) -> tuple[Array]:
    xp = library.xp
    if order == 2:
        squares = pairwise_sum(xp, squared(xp, a), axis=CELL)
        tiny = float(xp.finfo(a.dtype).smallest_normal) / epsilon(xp, a) ** 2
        if not library.may_hold(~xp.isfinite(squares) | (squares < tiny)):
            return (xp.sqrt(squares),)
    return reference.entrywise_norm(xp, a, order=order)


def vector_norm(library: Library, x: Array, *, order: float) -> tuple[Array]:
    return entrywise_norm(library, x[..., None, :], order=order)


def sum_norm(library: Library, a: Array, *, order: float) -> tuple[Array]:
    return reference.sum_norm(library.xp, a, order=order)
