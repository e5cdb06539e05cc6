"""Triangular systems."""

from .._engine._call import call
from .._engine._operation import Operation, register_solver
from .._model._kernel import SOLVER_CPU_LIMIT, Kernel
from .._model._options import flag
from .._model._signature import Signature
from .._model._typing import Array, OnError
from ..backends.routines import _triangular as routines
from ..frameworks._opaque import opaque
from ..reference import _triangular as reference

SOLVE_TRIANGULAR = register_solver(
    Operation(
        "solve_triangular",
        Signature.parse("a(n,n), b(n,k) -> x(n,k)"),
        reference.solve_triangular,
        "_solvers:solve_triangular",
        Kernel(
            "triangular",
            "SolveTriangular",
            ("n", "k"),
            columns="k",
            cpu_limit=SOLVER_CPU_LIMIT,
            has_team_form=True,
            effort=0.2,
        ),
        routines.solve_triangular,
        options=("upper",),
        failure="singular",
    )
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
