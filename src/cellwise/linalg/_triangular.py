"""Triangular systems."""

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import solver_kernel
from .._model._options import flag
from .._model._typing import Array, OnError
from ..backends.routines import _triangular as routines
from ..frameworks._opaque import opaque
from ..reference import _triangular as reference

__all__ = ["solve_triangular"]

SOLVE_TRIANGULAR = declare(
    "solve_triangular: a(n,n), b(n,k) -> x(n,k)",
    reference.solve_triangular,
    "_solvers:solve_triangular",
    solver_kernel("triangular", "SolveTriangular", columns="k", effort=0.2),
    routines.solve_triangular,
    attempt="_triangular:solve_triangular",
    options=("upper",),
    failure="singular",
    in_snippets="solve_triangular",
)


@opaque
def solve_triangular(
    a: Array, b: Array, *, upper: bool = False, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Solve ``a @ x = b`` for each triangular matrix, by substitution.

    Parameters
    ----------
    a : array, shape (..., n, n)
        Only one triangle is read.
    b : array, shape (..., n, k) or (n,)
    upper : bool
        Read the upper triangle, not the lower.
    on_error, out
        As for `inv`. A cell fails if its diagonal holds a zero.

    Returns
    -------
    array, shape (..., n, k) or (..., n)

    Examples
    --------
    >>> cw.linalg.solve_triangular([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0], upper=True)
    array([1., 2.])
    """
    return call(SOLVE_TRIANGULAR, (a, b), (flag("upper", upper),), on_error, out)
