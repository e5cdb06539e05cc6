"""Packed LU factors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._model._typing import Array, Shape
from .. import _domains as on
from .._measures import Errors, holds, largest, norm, product, relative
from .._table import define


def _unpacked(lu: Array, pivots: Array) -> tuple[Array, Array]:
    """Pᵀ·L and U."""
    n = lu.shape[-1]
    batch, row = np.broadcast_shapes(lu.shape[:-2], pivots.shape[:-1]), np.arange(n)
    order = np.broadcast_to(row, (*batch, n))
    for k in reversed(range(n)):
        chosen = row == pivots[..., k, None]  # Not an index, since a wrong pivot may be anything.
        other = np.where(chosen, order, 0).sum(axis=-1, keepdims=True)
        order = np.where(row == k, other, np.where(chosen, order[..., k, None], order))
    lower = np.broadcast_to(np.tril(lu, -1) + np.eye(n), (*batch, n, n))
    return np.take_along_axis(lower, order[..., None], axis=-2), np.triu(lu)


def lu_factor(a: Array, lu: Array, pivots: Array) -> Errors:
    in_range = (pivots >= np.arange(a.shape[-1])) & (pivots < a.shape[-1])
    yield "pivot k is one of k to n - 1", holds(in_range.all(axis=-1))
    lower, upper = _unpacked(lu, pivots)
    yield "Pᵀ @ L @ U = a", relative(norm(product(lower, upper) - a), norm(a))
    bound = 2**0.5 if a.dtype.kind == "c" else 1
    yield "no multiplier is large", np.maximum(largest(largest(lower)) - bound, 0)


def lu_solve(lu: Array, pivots: Array, b: Array, x: Array) -> Errors:
    lower, upper = _unpacked(lu, pivots)
    residuals = np.abs(lower @ (upper @ x) - b).sum(axis=-2)
    # The 1-norm of |L| @ |U| needs only the sums of the columns of |L|.
    size = norm(np.abs(lower).sum(axis=-2, keepdims=True) @ np.abs(upper))
    scale = size[..., None] * np.abs(x).sum(axis=-2)
    yield "Pᵀ @ L @ U @ x = b", largest(relative(residuals, scale))


def _lu_solve_1d(lu: Array, pivots: Array, b: Array, x: Array) -> Errors:
    return lu_solve(lu, pivots, b[..., None], x[..., None])


def _with_multipliers(upper: Callable[..., Any]) -> Callable[..., Any]:
    def packed(u: Array) -> Array:
        return u + np.tril(np.cos(np.arange(u.size)).reshape(u.shape), -1) / u.shape[-1]

    def cells(shape: Shape, dtype: str, seed: int) -> Any:
        found = upper(shape, dtype, seed)
        return packed(found) if isinstance(found, np.ndarray) else map(packed, found)

    return cells


_PACKED = on.Domain(_with_multipliers(on.UPPER.ordinary), _with_multipliers(on.UPPER.hard))
# L is not scaled along with U, so the factors keep their size.
_SOLVER: dict[str, Any] = {"name": "lu_solve", "spoil": on.singular, "reach": (0, 0, 1)}

define(lu_factor, "a(n,n) -> LU(n,n), pivots(n):index", on.GENERAL)
define(lu_solve, "LU(n,n), pivots(n):index, b(n,k) -> x(n,k)", _PACKED, **_SOLVER)
define(_lu_solve_1d, "LU(n,n), pivots(n):index, b(n) -> x(n)", _PACKED, batched=False, **_SOLVER)
