"""inv and solve through the library."""

from ..._model._typing import Array
from ...reference._cells import finite_cells
from ...reference._scaling import ldexp
from .._library import Library
from ._screening import Screened, screen, set_aside, solve_screened
from ._twins import has_twin_rows


def screen_for_elimination(library: Library, a: Array) -> tuple[Screened, Array]:
    """`screen`, which also sets aside the cells that twin rows make singular, and returns which."""
    screened = screen(library, a)
    singular = has_twin_rows(library, screened.cells)
    return screened._replace(cells=set_aside(library, screened.cells, singular)), singular


def _with_zero_pivots(library: Library, a: Screened, singular: Array, x: Array) -> Array:
    """`x` may also have overflowed, but only a zero pivot spoils the solution for zero."""
    xp = library.xp
    in_doubt = xp.any(~finite_cells(xp, x) & a.finite & ~singular)
    if not library.may_hold(in_doubt):
        return singular
    # Made from `x`, so that XLA runs the two solves in turn: at once, jaxlib's can deadlock.
    zeros = xp.zeros_like(a.cells[..., :1]) + xp.astype(~in_doubt, x.dtype)
    return singular | (in_doubt & ~finite_cells(xp, library.solve("solve", a.cells, zeros)))


def inv(library: Library, a: Array) -> tuple[Array, Array]:
    screened, singular = screen_for_elimination(library, a)
    x = library.run("inv", screened.cells)
    singular = _with_zero_pivots(library, screened, singular, x)
    if screened.scaled:
        x = ldexp(library.xp, x, -(screened.columns.mT + screened.rows.mT))
    return library.nan_where((singular | ~screened.finite)[..., None, None], x), singular


def solve(library: Library, a: Array, b: Array) -> tuple[Array, Array]:
    screened, singular = screen_for_elimination(library, a)
    x = solve_screened(
        library, screened, b, lambda y: library.solve("solve", screened.cells, y), singular
    )
    singular = _with_zero_pivots(library, screened, singular, x)
    return library.nan_where(singular[..., None, None], x), singular
