"""Triangular systems through the library."""

from ..._model._typing import Array
from ...reference._cells import diagonal
from ...reference._scaling import is_zero_pivot
from .._library import Library
from ._screening import Screened, screen, set_aside, solve_screened

_BLOCK = 32


def substitute(library: Library, t: Array, b: Array, *, upper: bool) -> Array:
    """Use the library's triangular solver, or halve the system until its general one is cheap."""
    xp, half = library.xp, t.shape[-1] // 2
    if library.has("solve_triangular"):
        return library.solve("solve_triangular", t, b, upper=upper)
    if not upper:  # Reversed, it is an upper triangle, in which elimination has nothing to do.
        flipped = substitute(library, xp.flip(t, axis=(-2, -1)), xp.flip(b, axis=-2), upper=True)
        return xp.flip(flipped, axis=-2)
    if t.shape[-1] <= _BLOCK:
        return library.solve("solve", t, b)
    low = substitute(library, t[..., half:, half:], b[..., half:, :], upper=True)
    rest = b[..., :half, :] - t[..., :half, half:] @ low
    return xp.concat([substitute(library, t[..., :half, :half], rest, upper=True), low], axis=-2)


def screen_triangle(library: Library, t: Array, *, columns_too: bool) -> tuple[Screened, Array]:
    """`screen`, which also sets the singular triangles aside, and returns which they are."""
    xp, screened = library.xp, screen(library, t, columns_too=columns_too)
    singular = xp.any(is_zero_pivot(xp, diagonal(xp, screened.cells)), axis=-1)
    return screened._replace(cells=set_aside(library, screened.cells, singular)), singular


def solve_triangular(library: Library, a: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    triangle = library.xp.triu(a) if upper else library.xp.tril(a)
    t, singular = screen_triangle(library, triangle, columns_too=True)
    x = solve_screened(
        library, t, b, lambda y: substitute(library, t.cells, y, upper=upper), singular
    )
    return x, singular
