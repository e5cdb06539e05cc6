"""Positive definite matrices."""

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import solver_kernel
from .._model._options import flag
from .._model._typing import Array, OnError
from ..backends.routines import _cholesky as routines
from ..frameworks._opaque import opaque
from ..reference import _cholesky as reference

__all__ = ["cho_solve", "cholesky"]

CHOLESKY = declare(
    "cholesky: x(n,n) -> factor(n,n)",
    reference.cholesky,
    "_solvers:cholesky",
    solver_kernel("cholesky", "Cholesky", effort=0.4, attempts=True),
    routines.cholesky,
    attempt="_triangular:cholesky",
    options=("upper",),
    failure="not positive definite",
    in_snippets="cholesky",
)
CHO_SOLVE = declare(
    "cho_solve: factor(n,n), b(n,k) -> x(n,k)",
    reference.cho_solve,
    "_solvers:cho_solve",
    solver_kernel("cholesky", "ChoSolve", columns="k", effort=0.4),
    routines.cho_solve,
    attempt="_triangular:cho_solve",
    options=("upper",),
    failure="singular",
    in_snippets="cho_solve",
)


@opaque
def cholesky(
    x: Array, /, *, upper: bool = False, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Factor each Hermitian positive definite matrix as ``L @ Lᴴ``.

    Parameters
    ----------
    x : array, shape (..., n, n)
        Only the triangle that is returned is read, and only the real part of the diagonal.
    upper : bool
        Return ``U = Lᴴ`` instead.
    on_error, out
        As for `inv`. A cell fails if it is not positive definite.

    Returns
    -------
    array, shape (..., n, n)
        Triangular, with a real and positive diagonal.

    Examples
    --------
    >>> cw.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]])
    array([[2., 0.],
           [1., 3.]])
    """
    return call(CHOLESKY, (x,), (flag("upper", upper),), on_error, out)


@opaque
def cho_solve(
    factor: Array,
    b: Array,
    *,
    upper: bool = False,
    on_error: OnError = None,
    out: Array | None = None,
) -> Array:
    """Solve ``a @ x = b``, given the Cholesky factor of `a`.

    Parameters
    ----------
    factor : array, shape (..., n, n)
        As `cholesky` returns it. The other triangle is not read.
    b : array, shape (..., n, k) or (n,)
    upper : bool
        Whether `factor` is the upper one.
    on_error, out
        As for `inv`. A cell fails if its diagonal holds a zero.

    Returns
    -------
    array, shape (..., n, k) or (..., n)

    Examples
    --------
    >>> factor = cw.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]])
    >>> cw.linalg.cho_solve(factor, [8.0, 22.0])
    array([1., 2.])
    """
    return call(CHO_SOLVE, (factor, b), (flag("upper", upper),), on_error, out)
