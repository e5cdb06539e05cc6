"""Tridiagonal systems."""

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._typing import Array, OnError
from ..backends.routines._decompositions import through
from ..backends.routines._tridiagonal import by_dissection
from ..frameworks._opaque import opaque
from ..reference import _tridiagonal as reference

__all__ = ["solve_tridiagonal"]

SOLVE_TRIDIAGONAL = declare(
    "solve_tridiagonal: diagonal(n), b(n), lower(n-1), upper(n-1) -> x(n)",
    reference.solve_tridiagonal,
    "_tridiagonal:solve_tridiagonal",
    # The core counts a cell's numbers in 32 bits.
    Kernel(
        "tridiagonal_system",
        "SolveTridiagonal",
        cpu_limit=2**29,
        scratch="3n",
        thread_bytes=96,
        effort=4,
        is_linear=True,
    ),
    through(reference.solve_tridiagonal, by_dissection),
    failure="singular",
    in_snippets="solve_tridiagonal",
)


@opaque
def solve_tridiagonal(
    lower: Array,
    diagonal: Array,
    upper: Array,
    b: Array,
    *,
    on_error: OnError = None,
    out: Array | None = None,
) -> Array:
    """Solve each tridiagonal system with partial pivoting, in time and memory linear in n.

    Parameters
    ----------
    lower : array, shape (..., n - 1)
    diagonal : array, shape (..., n)
    upper : array, shape (..., n - 1)
    b : array, shape (..., n)
        One vector for each cell. For several, give the matrix a batch axis of length 1.
    on_error, out
        As for `inv`.

    Returns
    -------
    array, shape (..., n)

    Examples
    --------
    >>> cw.linalg.solve_tridiagonal([1.0, 1.0], [0.0, 2.0, 2.0], [1.0, 1.0], [2.0, 8.0, 8.0])
    array([1., 2., 3.])
    """
    return call(SOLVE_TRIDIAGONAL, (diagonal, b, lower, upper), (), on_error, out)
