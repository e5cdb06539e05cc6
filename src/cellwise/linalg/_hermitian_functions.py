"""Functions of Hermitian cells."""

from .._engine._call import call
from .._engine._operation import Operation, declare
from .._model._typing import Array, OnError, Routine
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _hermitian_functions as reference
from ._arguments import Given
from ._eigh import eigh_kernel

__all__ = ["expmh", "logmh", "powmh", "sqrtmh"]


def _register(definition: Routine, failure: str | None, *parameters: str) -> Operation:
    name = definition.__name__
    inputs = "x(n,n)" + "".join(f", {parameter}():real" for parameter in parameters)
    return declare(
        f"{name}: {inputs} -> result(n,n)",
        definition,
        f"_hermitian_functions:{name}",
        eigh_kernel("hermitian_functions", name.capitalize(), "3nn + 7n"),
        routines.through(definition, routines.eigh),
        attempt=f"_eigen:{name}",
        failure=failure,
        parameters=parameters,
        in_snippets=name,
    )


SQRTMH = _register(reference.sqrtmh, "not positive semidefinite")
LOGMH = _register(reference.logmh, "not positive definite")
EXPMH = _register(reference.expmh, None)
POWMH = _register(reference.powmh, "outside the domain of this power", "p")


@opaque
def sqrtmh(x: Array, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Compute the positive semidefinite square root of each Hermitian matrix.

    An eigenvalue above ``-8 * n * eps`` times the largest is negative only by rounding, and counts
    as zero. A lower one fails.

    Parameters
    ----------
    x : array, shape (..., n, n)
        As for `eigh`.
    on_error, out
        As for `inv`.

    Returns
    -------
    array, shape (..., n, n)
        Exactly Hermitian.

    Examples
    --------
    >>> cw.linalg.sqrtmh([[5.0, 4.0], [4.0, 5.0]])
    array([[2., 1.],
           [1., 2.]])
    """
    return call(SQRTMH, (x,), (), on_error, out)


@opaque
def logmh(x: Array, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Compute the logarithm of each Hermitian matrix. One that is not positive definite fails.

    Parameters
    ----------
    x, on_error, out
        As for `sqrtmh`.

    Returns
    -------
    array, shape (..., n, n)
        Exactly Hermitian.

    Examples
    --------
    >>> cw.linalg.logmh([[1.0, 0.0], [0.0, np.e**2]])
    array([[0., 0.],
           [0., 2.]])
    """
    return call(LOGMH, (x,), (), on_error, out)


@opaque
def expmh(x: Array, *, out: Array | None = None) -> Array:
    """Compute the exponential of each Hermitian matrix.

    Parameters
    ----------
    x, out
        As for `sqrtmh`.

    Returns
    -------
    array, shape (..., n, n)
        Exactly Hermitian.

    Examples
    --------
    >>> cw.linalg.expmh([[0.0, np.log(2)], [np.log(2), 0.0]])
    array([[1.25, 0.75],
           [0.75, 1.25]])
    """
    return call(EXPMH, (x,), out=out)


@opaque
def powmh(
    x: Array, p: float | Array, *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Raise each Hermitian matrix to a real power.

    Unless `p` is whole, a cell must be positive semidefinite, as for `sqrtmh`. If `p` is negative,
    it must not be singular.

    Parameters
    ----------
    x, on_error, out
        As for `sqrtmh`.
    p : float or real array of shape (...)

    Returns
    -------
    array, shape (..., n, n)
        Exactly Hermitian.

    Examples
    --------
    >>> cw.linalg.powmh([[4.0, 0.0], [0.0, 16.0]], -0.5)
    array([[0.5 , 0.  ],
           [0.  , 0.25]])
    """
    given = Given("powmh", ["x"], x)
    return call(POWMH, given.with_parameter(p), (), on_error, out)
