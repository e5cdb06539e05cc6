"""cholesky and cho_solve through the library."""

from ..._model._typing import Array, Namespace
from ...reference._cells import CELL, adjoint, diagonal, finite_cells, indices, real
from ...reference._cholesky import hermitian_from, root_exponents
from ...reference._scaling import ldexp
from ...reference._vectors import squared
from .._library import Library
from ._screening import any_extreme, set_aside, solve_screened
from ._triangular import screen_triangle, substitute


def has_singular_pair(xp: Namespace, a: Array) -> Array:
    """Whether some 2×2 minor is not positive, as for a variable that is there twice.

    The kernels' pivot is then zero. LAPACK takes roots, whose rounding can leave it positive.
    """
    (row, column), entries = indices(xp, a), real(xp, diagonal(xp, a))[..., None]
    return xp.any((squared(xp, a) >= entries * entries.mT) & (row > column), axis=CELL)


def cholesky(library: Library, a: Array, *, upper: bool) -> tuple[Array, Array]:
    xp = library.xp
    a = hermitian_from(xp, a, upper=upper)  # JAX would average the two triangles.
    finite = finite_cells(xp, a)
    a = set_aside(library, a, ~finite)
    scaled = library.may_hold(any_extreme(xp, xp.abs(real(xp, diagonal(xp, a)))))
    if scaled:
        shift = root_exponents(xp, a)
        a = ldexp(xp, a, -(shift + shift.mT))
    failed = has_singular_pair(xp, a)
    factor = library.run("cholesky", set_aside(library, a, failed))
    failed = failed | ~finite_cells(xp, factor)
    if scaled:
        factor = ldexp(xp, factor, shift)
    factor = adjoint(xp, factor) + 0.0 if upper else factor
    return library.nan_where((failed | ~finite)[..., None, None], factor), failed


def cho_solve(library: Library, factor: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    xp = library.xp
    triangle = xp.tril(adjoint(xp, factor) if upper else factor)
    lower, singular = screen_triangle(library, triangle, columns_too=False)

    def solver(y: Array) -> Array:
        y = substitute(library, lower.cells, y, upper=False)
        return substitute(library, adjoint(xp, lower.cells), y, upper=True)

    # The rows of L are the columns of Lᴴ, so one set of exponents serves both sides.
    both_sides = lower._replace(columns=lower.rows.mT)
    return solve_screened(library, both_sides, b, solver, singular), singular
