"""LU factors that a caller can keep."""

from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._dtypes import FLOATING
from .._model._kernel import Kernel
from .._model._typing import Array, OnError
from ..backends.routines import _lu_factors as routines
from ..backends.routines._decompositions import through
from ..frameworks._opaque import opaque
from ..reference import _lu_factors as reference
from ._arguments import Given

__all__ = ["lu_factor", "lu_solve"]


class LUResult(NamedTuple):
    LU: Array
    pivots: Array


LU_FACTOR = declare(
    "lu_factor: x(n,n) -> LU(n,n), pivots(n):index",
    reference.lu_factor,
    "_lu_factors:lu_factor",
    Kernel(
        "lu_factors", "LuFactor", scratch="nn + 4n", cpu_limit=128, thread_bytes=392, effort=0.5
    ),
    through(reference.lu_factor, routines.factor),
    attempt="_lu:lu_factor",
    result=LUResult,
    in_snippets="lu_factor",
)
LU_SOLVE = declare(
    "lu_solve: LU(n,n), b(n,k), pivots(n):index -> x(n,k)",
    reference.lu_solve,
    "_lu_factors:lu_solve",
    Kernel(
        "lu_factors",
        "LuSolve",
        ("n", "k"),
        "k",
        scratch="nn + 5n",
        cpu_limit=128,
        has_two_stages=True,
        effort=0.2,
    ),
    through(reference.lu_solve, routines.solve_triangle),
    attempt="_triangular:lu_solve",
    failure="singular, or given pivots that no lu_factor returns",
    in_snippets="lu_solve",
)


@opaque
def lu_factor(x: Array, /) -> LUResult:
    """Factor each matrix by Gaussian elimination with partial pivoting, as SciPy packs it.

    A singular cell has factors too, with a zero on the diagonal. It fails in `lu_solve`.

    Parameters
    ----------
    x : array, shape (..., n, n)

    Returns
    -------
    LU : array, shape (..., n, n)
        U on and above the diagonal, and L below it. The diagonal of L is all ones.
    pivots : integer array, shape (..., n)
        Step k swapped row k with row ``pivots[..., k]``. They count from 0.

    Examples
    --------
    >>> LU, pivots = cw.linalg.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> LU
    array([[2. , 4. ],
           [0.5, 1. ]])
    >>> pivots
    array([1, 1])
    """
    result: LUResult = call(LU_FACTOR, (x,))
    return result


@opaque
def lu_solve(
    LU: Array, pivots: Array, b: Array, *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Solve ``a @ x = b`` for each cell, given the factors of `a`.

    Parameters
    ----------
    LU : array, shape (..., n, n)
    pivots : integer array, shape (..., n)
        From `lu_factor`, or from SciPy's or JAX's. torch's count from 1, so subtract that.
    b : array, shape (..., n, k) or (n,)
        A vector only if it is 1-D.
    on_error, out
        As for `inv`. A cell fails if U is singular, or if pivot k is not one of k to n - 1.

    Returns
    -------
    array, shape (..., n, k) or (..., n)

    Examples
    --------
    >>> factors = cw.linalg.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> cw.linalg.lu_solve(*factors, [7.0, 10.0])
    array([1., 2.])
    """
    given = Given("lu_solve", ["LU", "b", "pivots"], LU, b, pivots)
    shape, dtype = given.specs[2].form
    if (dtype in FLOATING or dtype == "bool") and 0 not in shape:
        raise TypeError(
            f"lu_solve: pivots must be integers, not {dtype}; the arguments are LU, pivots and b"
        )
    return call(LU_SOLVE, given.arrays, (), on_error, out)
