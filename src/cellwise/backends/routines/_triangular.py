"""Triangular systems through the library."""

from collections.abc import Callable

from ..._typing import Array
from ...reference._cells import diagonal, finite_cells
from .._library import Library
from ._lu import set_aside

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


def solve_guarded(
    library: Library, t: Array, b: Array, solver: Callable[[Array, Array], Array]
) -> tuple[Array, Array]:
    """Run a solver for the triangle `t`, on the cells and columns that have a solution."""
    xp = library.xp
    finite = finite_cells(xp, t)
    singular = finite & xp.any(diagonal(xp, t) == 0, axis=-1)
    unusable = singular | ~finite
    lost_columns = ~xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    x = solver(set_aside(library, t, unusable), b)
    return library.nan_where(unusable[..., None, None] | lost_columns, x), singular


def solve_triangular(library: Library, a: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    triangle = library.xp.triu(a) if upper else library.xp.tril(a)
    return solve_guarded(library, triangle, b, lambda t, y: substitute(library, t, y, upper=upper))
