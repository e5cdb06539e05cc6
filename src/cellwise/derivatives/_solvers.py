"""Linear systems, from A·dx = db - dA·x, and the Cholesky factor."""

from collections.abc import Callable
from functools import partial

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ..contraction._changes import hermitian, product, times
from ..frameworks import may_hold
from ..reference._cells import adjoint, conj, identity, indices
from ._rule import rule


def without_lost(xp: Namespace, x: Array) -> tuple[Array, Array | None]:
    """The solution with 0 for NaN, and the mask of cells with a column left, or None if all have.

    A lost column or cell must not spoil what the others give an operand that they share.
    """
    lost = xp.isnan(x[..., :1, :])
    if not may_hold(xp, lost):
        return x, None
    return xp.where(lost, 0.0, x), ~xp.all(lost, axis=-1, keepdims=True)


def only_in(left: Array | None, change: Change) -> Change:
    """Zero a change outside the cells that `without_lost` has left."""
    return change if left is None else change.where(left)


def _solution(
    xp: Namespace,
    a: Array,
    x: Array | None,
    da: Change,
    db: Change,
    solve: Callable[..., Array],
    solve_adjoint: Callable[..., Array],
) -> Change:
    change = db.beside(a)
    if x is not None:
        x, left = without_lost(xp, x)
        change = only_in(left, change - times(da, x))
    return change.through(partial(solve, on_error="nan"), partial(solve_adjoint, on_error="nan"))


def _triangle(xp: Namespace, a: Array, upper: bool) -> Array:
    row, column = indices(xp, a)
    return row <= column if upper else row >= column


@rule()
def solve(xp: Namespace, a: Array, b: Array, x: Array, da: Change, db: Change) -> Change:
    forward, backward = partial(linalg.solve, a), partial(linalg.solve, adjoint(xp, a))
    return _solution(xp, a, x, da, db, forward, backward)


@rule()
def solve_triangular(
    xp: Namespace, a: Array, b: Array, x: Array, da: Change, db: Change, *, upper: bool
) -> Change:
    forward = partial(linalg.solve_triangular, a, upper=upper)
    backward = partial(linalg.solve_triangular, adjoint(xp, a), upper=not upper)
    return _solution(xp, a, x, da.where(_triangle(xp, a, upper)), db, forward, backward)


@rule()
def cho_solve(
    xp: Namespace, factor: Array, b: Array, x: Array, df: Change, db: Change, *, upper: bool
) -> Change:
    read = _triangle(xp, factor, upper)
    conjugate = conj(xp, xp.where(read, factor, 0.0))
    half = product("ki,kj->ij" if upper else "jk,ik->ij", conjugate, df.where(read))
    solver = partial(linalg.cho_solve, factor, upper=upper)
    return _solution(xp, factor, x, hermitian(half) * 2, db, solver, solver)


@rule()
def cholesky(xp: Namespace, a: Array, factor: Array, da: Change, *, upper: bool) -> Change:
    """L⁻¹·dL is the lower triangle of L⁻¹·dA·L⁻ᴴ, with half its diagonal."""
    lower = adjoint(xp, factor) if upper else factor
    eye = identity(xp, lower)
    inverse = linalg.solve_triangular(lower, eye, on_error="nan")
    inner = product("ij,jk,lk->il", inverse, hermitian(da), conj(xp, inverse))
    change = product("ij,jk,jk->ik", lower, inner, xp.tril(xp.ones_like(eye)) - eye / 2)
    return change.H if upper else change
