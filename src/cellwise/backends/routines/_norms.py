"""Norms of long vectors and large cells, in few passes."""

from ..._typing import Array
from ...reference import _norms as reference
from ...reference._cells import CELL
from ...reference._sums import pairwise_sum
from ...reference._vectors import epsilon, squared
from .._library import Library


def entrywise_norm(library: Library, a: Array, *, order: float) -> tuple[Array]:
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
