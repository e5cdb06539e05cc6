"""Inverses, linear systems and determinants."""

from dataclasses import replace
from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import solver_kernel
from .._model._signature import Signature
from .._model._typing import Array, OnError
from ..backends.routines import _determinant as determinants
from ..backends.routines import _lu as routines
from ..frameworks._opaque import opaque
from ..reference import _determinant
from ..reference import _lu as reference

__all__ = ["det", "inv", "slogdet", "solve", "solve_vector"]


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


INV = declare(
    "inv: x(n,n) -> inverse(n,n)",
    reference.inv,
    "_lu:inv",
    solver_kernel("lu", "Inv", attempts=True, scratch="2nn + 4n"),
    routines.inv,
    attempt="_lu:inv",
    failure="singular",
    in_snippets="inv",
)
SOLVE = declare(
    "solve: x1(n,n), x2(n,k) -> x(n,k)",
    reference.solve,
    "_solvers:solve",
    solver_kernel("lu", "Solve", columns="k", attempts=True),
    routines.solve,
    attempt="_lu:solve",
    failure="singular",
    for_vectors="use solve_vector",
    in_snippets="solve",
)
SOLVE_VECTOR = replace(
    SOLVE.on_one_column(),
    name="solve_vector",
    public_name=None,
    reference=reference.solve_vector,
    signature=Signature.parse("a(n,n), b(n) -> x(n)"),
).register()
DET = declare(
    "det: x(n,n) -> det()",
    _determinant.det,
    "_det:det",
    solver_kernel("lu", "Det", attempts=True),
    determinants.det,
    attempt="_lu:det",
    in_snippets="det",
)
SLOGDET = declare(
    "slogdet: x(n,n) -> sign(), logabsdet():real",
    _determinant.slogdet,
    "_lu:slogdet",
    solver_kernel("lu", "Slogdet"),
    determinants.slogdet,
    attempt="_lu:slogdet",
    result=SlogdetResult,
    in_snippets="slogdet",
)


@opaque
def inv(x: Array, /, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Invert each matrix, by Gaussian elimination with partial pivoting.

    Parameters
    ----------
    x : array, shape (..., n, n)
    on_error : {"raise", "nan"}, optional
        What a singular cell does: raise `cellwise.LinAlgError`, or only give NaN. The default is
        to raise where the array's own library would.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.

    Returns
    -------
    array, shape (..., n, n)

    Examples
    --------
    >>> cw.linalg.inv([[4.0, 7.0], [2.0, 6.0]])
    array([[ 0.6, -0.7],
           [-0.2,  0.4]])
    """
    return call(INV, (x,), (), on_error, out)


@opaque
def solve(x1: Array, x2: Array, /, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Solve ``x1 @ x = x2`` for each cell.

    A matrix that is broadcast against many right-hand sides is factored once.

    Parameters
    ----------
    x1 : array, shape (..., n, n)
    x2 : array, shape (..., n, k) or (n,)
        A vector only if it is 1-D. For a vector per matrix, use `solve_vector`.
    on_error, out
        As for `inv`.

    Returns
    -------
    array, shape (..., n, k) or (..., n)

    Examples
    --------
    >>> cw.linalg.solve([[2.0, 0.0], [1.0, 1.0]], [4.0, 5.0])
    array([2., 3.])
    """
    return call(SOLVE, (x1, x2), (), on_error, out)


@opaque
def solve_vector(
    a: Array, b: Array, *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Solve ``a @ x = b`` with one vector for each matrix.

    Parameters
    ----------
    a : array, shape (..., n, n)
    b : array, shape (..., n)
    on_error, out
        As for `inv`.

    Returns
    -------
    array, shape (..., n)

    Examples
    --------
    >>> cw.linalg.solve_vector([np.eye(2), 2 * np.eye(2)], [[1.0, 2.0], [3.0, 4.0]])
    array([[1. , 2. ],
           [1.5, 2. ]])
    """
    return call(SOLVE_VECTOR, (a, b), (), on_error, out)


@opaque
def det(x: Array, /, *, out: Array | None = None) -> Array:
    """Compute each determinant, as the product of the pivots.

    It overflows or underflows only if the determinant itself does. A singular cell gives 0.

    Parameters
    ----------
    x : array, shape (..., n, n)
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (...)

    Examples
    --------
    >>> cw.linalg.det([[[1.0, 2.0], [3.0, 4.0]], [[1.0, 2.0], [2.0, 4.0]]])
    array([-2.,  0.])
    """
    return call(DET, (x,), out=out)


@opaque
def slogdet(x: Array, /) -> SlogdetResult:
    """Compute the sign of each determinant and the logarithm of its magnitude.

    Parameters
    ----------
    x : array, shape (..., n, n)

    Returns
    -------
    sign : array, shape (...)
        Of modulus 1, or 0 for a singular cell.
    logabsdet : real array, shape (...)
        ``-inf`` for a singular cell.

    Examples
    --------
    >>> sign, logabsdet = cw.linalg.slogdet(-1e200 * np.eye(3))
    >>> float(sign), round(float(logabsdet), 2)
    (-1.0, 1381.55)
    """
    result: SlogdetResult = call(SLOGDET, (x,))
    return result
