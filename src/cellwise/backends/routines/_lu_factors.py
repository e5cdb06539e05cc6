"""lu_factor and lu_solve through the library. NumPy and CuPy have no routine for either."""

from ..._model._typing import Array, Namespace
from ...reference._cells import finite_cells, identity
from ...reference._lu_factors import factor_plainly, permuted
from .._library import Library
from ._triangular import substitute

_PANEL = 8


def _by_halves(library: Library, a: Array) -> tuple[Array, Array]:
    """Recursion on the columns leaves nearly all the work to matrix products (Toledo 1997)."""
    xp, half = library.xp, a.shape[-1] // 2
    if a.shape[-1] <= _PANEL:
        return factor_plainly(xp, a)
    left, first = _by_halves(library, a[..., :half])
    corner, below = left[..., :half, :], left[..., half:, :]
    right = permuted(xp, a[..., half:], first)
    unit = xp.tril(corner, k=-1) + identity(xp, corner)
    beside = substitute(library, unit, right[..., :half, :], upper=False)
    rest, second = _by_halves(library, right[..., half:, :] - below @ beside)
    rows = [[corner, beside], [permuted(xp, below, second), rest]]
    lu = xp.concat([xp.concat(row, axis=-1) for row in rows], axis=-2)
    return lu, xp.concat([first, second + half], axis=-1)


def factor(library: Library, xp: Namespace, a: Array) -> tuple[Array, Array]:
    if library.has("pivoted_lu") and library.can_read(a):
        lu, pivots = library.routine("pivoted_lu")(a)
        if xp.all(finite_cells(xp, lu)):  # Some divide by a pivot that is zero or subnormal.
            return lu, pivots
    return _by_halves(library, a)


def solve_triangle(library: Library, xp: Namespace, t: Array, b: Array, *, upper: bool) -> Array:
    return substitute(library, t, b, upper=upper)
