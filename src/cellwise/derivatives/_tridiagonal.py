"""Tridiagonal systems, from T·dx = db - dT·x."""

from functools import partial

from .. import linalg
from .._model._change import Change, batch_of
from .._model._typing import Array, Namespace
from ..reference._cells import conj
from ._rule import rule
from ._solvers import without_lost


@rule()
def solve_tridiagonal(
    xp: Namespace,
    diagonal: Array,
    b: Array,
    lower: Array,
    upper: Array,
    x: Array,
    d_diagonal: Change,
    db: Change,
    d_lower: Change,
    d_upper: Change,
) -> Change:
    change, n = db.spread(*(batch_of(y, 1) for y in (diagonal, lower, upper))), diagonal.shape[-1]
    if x is not None:
        x = without_lost(xp, x[..., None])[0][..., 0]
        change = change - d_diagonal * x
        if n > 1:
            change = change - (d_lower * x[..., :-1]).padded(1, n, n)
            change = change - (d_upper * x[..., 1:]).padded(0, n - 1, n)
    solve = partial(linalg.solve_tridiagonal, on_error="nan")
    backward = partial(solve, conj(xp, upper), conj(xp, diagonal), conj(xp, lower))
    return change.through(partial(solve, lower, diagonal, upper), backward)
