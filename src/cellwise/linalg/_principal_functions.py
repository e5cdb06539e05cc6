"""The principal square root and logarithm of general cells."""

from .._engine._call import call
from .._engine._operation import Operation, declare
from .._model._typing import Array, OnError, Routine
from ..backends.routines import _schur as routines
from ..backends.routines._decompositions import through
from ..frameworks._opaque import opaque
from ..reference import _principal_functions as reference
from ._eig import schur_kernel

__all__ = ["logm", "sqrtm"]


def _register(definition: Routine, library: Routine, result: str) -> Operation:
    name = definition.__name__
    return declare(
        f"{name}: x(n,n) -> result(n,n)",
        definition,
        f"_principal_functions:{name}",
        schur_kernel("principal_functions", name.capitalize(), "4nn + 4n", "8nn + 6n"),
        library,
        attempt=f"_principal_functions:{name}",
        failure=f"without a principal {result}",
        real_failure=(
            f"without a real principal {result} (if one has a negative eigenvalue, pass it as "
            "complex)"
        ),
        in_snippets=name,
    )


SQRTM = _register(reference.sqrtm, through(reference.sqrtm, routines.schur), "square root")
LOGM = _register(reference.logm, routines.logm, "logarithm")


@opaque
def sqrtm(x: Array, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Compute the principal square root of each matrix, from its Schur form.

    The root's eigenvalues are in the right half-plane, or are zero or positive imaginary. A real
    cell fails if it has a negative eigenvalue, beyond the rounding that `sqrtmh` allows: pass it as
    complex. Any cell fails if an eigenvalue of zero is defective.

    Parameters
    ----------
    x : array, shape (..., n, n)
    on_error, out
        As for `inv`.

    Returns
    -------
    array, shape (..., n, n)
        In the dtype of `x`.

    Examples
    --------
    >>> cw.linalg.sqrtm([[4.0, 8.0], [0.0, 4.0]])
    array([[2., 2.],
           [0., 2.]])
    """
    return call(SQRTM, (x,), (), on_error, out)


@opaque
def logm(x: Array, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Compute the principal logarithm of each matrix, from its Schur form.

    The logarithm's eigenvalues have imaginary parts in (-π, π]. A real cell fails if it has a
    negative eigenvalue: pass it as complex. Any cell fails if it is singular.

    Parameters
    ----------
    x : array, shape (..., n, n)
    on_error, out
        As for `inv`.

    Returns
    -------
    array, shape (..., n, n)
        In the dtype of `x`.

    Examples
    --------
    >>> cw.linalg.logm([[1.0, 5.0], [0.0, 1.0]])
    array([[0., 5.],
           [0., 0.]])
    """
    return call(LOGM, (x,), (), on_error, out)
