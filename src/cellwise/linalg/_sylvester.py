"""Sylvester's equation."""

from .._engine._call import call
from .._engine._operation import declare
from .._model._typing import Array, OnError
from ..backends.routines._decompositions import through
from ..backends.routines._schur import schur
from ..frameworks._opaque import opaque
from ..reference import _sylvester as reference
from ._eig import schur_kernel

__all__ = ["solve_sylvester"]

SOLVE_SYLVESTER = declare(
    "solve_sylvester: a(m,m), b(n,n), q(m,n) -> x(m,n)",
    reference.solve_sylvester,
    "_sylvester:solve_sylvester",
    schur_kernel(
        "sylvester",
        "SolveSylvester",
        "3mm + 4m | 2mm + 3nn + m + 4n | 2mm + 2nn + 3mn + m + n",
        "8mm + 4m | 4mm + 8nn + m + 4n | 4mm + 4nn + 6mn + m + n",
        ("m", "n"),
    ),
    through(reference.solve_sylvester, schur),
    attempt="_schur:solve_sylvester",
    failure="singular (a and -b share an eigenvalue)",
    in_snippets="solve_sylvester",
)


@opaque
def solve_sylvester(
    a: Array, b: Array, q: Array, *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Solve ``a @ x + x @ b = q`` for each cell. With ``b = aᴴ`` that is Lyapunov's equation.

    Parameters
    ----------
    a : array, shape (..., m, m)
    b : array, shape (..., n, n)
    q : array, shape (..., m, n)
    on_error, out
        As for `inv`. A cell fails if `a` and `-b` share an eigenvalue, to within the rounding of
        their largest.

    Returns
    -------
    array, shape (..., m, n)

    Examples
    --------
    >>> cw.linalg.solve_sylvester([[1.0, 1.0], [0.0, 1.0]], [[3.0]], [[6.0], [8.0]])
    array([[1.],
           [2.]])
    """
    return call(SOLVE_SYLVESTER, (a, b, q), (), on_error, out)
