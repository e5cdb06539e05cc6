"""cholesky and cho_solve through the library."""

from ..._typing import Array
from ...reference._cells import adjoint, finite_cells
from ...reference._cholesky import hermitian_from
from .._library import Library
from ._lu import set_aside
from ._triangular import solve_guarded, substitute


def cholesky(library: Library, a: Array, *, upper: bool) -> tuple[Array, Array]:
    xp = library.xp
    a = hermitian_from(xp, a, upper=upper)  # JAX would average the two triangles.
    finite = finite_cells(xp, a)
    factor = library.run("cholesky", set_aside(library, a, ~finite))
    failed = ~finite_cells(xp, factor)
    factor = adjoint(xp, factor) + 0.0 if upper else factor
    return library.nan_where((failed | ~finite)[..., None, None], factor), failed


def cho_solve(library: Library, factor: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    xp = library.xp

    def solver(lower: Array, y: Array) -> Array:
        y = substitute(library, lower, y, upper=False)
        return substitute(library, adjoint(xp, lower), y, upper=True)

    return solve_guarded(library, xp.tril(adjoint(xp, factor) if upper else factor), b, solver)
