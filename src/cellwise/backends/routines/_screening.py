"""What the solvers' kernels do by themselves and LAPACK does not: NaN, and extreme scales.

Scaling is lazy. Where values can be read and no cell needs it, it costs only the look.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..._model._typing import Array, Namespace
from ...reference._cells import finite_cells, identity, magnitude
from ...reference._right_sides import solve_scaled
from ...reference._scaling import equilibrate, max_exponent
from .._library import Library


class Screened(NamedTuple):
    """The original is 2**rows · cells · 2**columns. The identity stands for one not `finite`."""

    cells: Array
    finite: Array
    scaled: bool
    """False if all the exponents are 0."""
    rows: Array
    columns: Array


def set_aside(library: Library, a: Array, cells: Array) -> Array:
    """Replace some cells by the identity, since NaN can make a library raise or hang."""
    if not library.may_hold(cells):
        return a
    return library.xp.where(cells[..., None, None], identity(library.xp, a), a)


def any_extreme(xp: Namespace, sizes: Array) -> Array:
    """Whether one along the last axis is so far from 1 that a product of a few leaves the range."""
    limit = 2.0 ** (max_exponent(xp, sizes) // 4)
    return xp.any((sizes > limit) | ((sizes < 1 / limit) & (sizes != 0)), axis=-1)


def screen(library: Library, a: Array, *, columns_too: bool = True) -> Screened:
    """Set NaN and inf aside, and equilibrate the cells with an extreme row or column."""
    xp = library.xp
    finite = finite_cells(xp, a)
    a = set_aside(library, a, ~finite)
    size = magnitude(xp, a)
    extreme = any_extreme(xp, xp.concat([xp.max(size, axis=-1), xp.max(size, axis=-2)], axis=-1))
    if not library.may_hold(extreme):
        zeros = xp.zeros_like(size[..., :1])
        return Screened(a, finite, False, zeros, zeros.mT)
    a, rows, columns = equilibrate(xp, a, extreme, columns_too=columns_too)
    return Screened(a, finite, True, rows, columns)


def solve_screened(
    library: Library, a: Screened, b: Array, solver: Callable[[Array], Array], singular: Array
) -> Array:
    """Solve with the original of `a`, given a solver for its cells. `b` may have any scale."""
    xp, unusable = library.xp, singular | ~a.finite
    ordinary = finite_cells(xp, b) & ~any_extreme(xp, xp.max(magnitude(xp, b), axis=-2))
    if a.scaled or library.may_hold(~ordinary):
        return solve_scaled(xp, solver, b, a.rows, a.columns, unusable)
    return library.nan_where(unusable[..., None, None], solver(b))
