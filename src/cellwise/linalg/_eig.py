"""Eigenvalues and eigenvectors of general cells."""

from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._typing import Array, OnError
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _eig as reference

__all__ = ["eig", "eigvals"]


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def schur_kernel(
    family: str,
    name: str,
    scratch: str,
    real: str,
    sizes: tuple[str, ...] = ("n",),
    limit: int = 64,
) -> Kernel:
    """One that rests on the Schur form. That is complex, so `real` cells have more scratch."""
    return Kernel(
        family, name, sizes, cpu_limit=limit, scratch=scratch, real_scratch=real, effort=30
    )


EIG = declare(
    "eig: x(n,n) -> eigenvalues(n):complex, eigenvectors(n,n):complex",
    reference.eig,
    "_eig:eig",
    schur_kernel("eig", "Eig", "3nn + 4n", "8nn + 4n", limit=32),
    routines.through(reference.eig, routines.eig),
    attempt="_eigen:eig",
    failure="too hard for the QR iteration",
    result=EigResult,
    in_snippets="eig",
)
EIGVALS = declare(
    "eigvals: x(n,n) -> eigenvalues(n):complex",
    reference.eigvals,
    "_eig:eigvals",
    schur_kernel("eig", "Eigvals", "2nn + 4n", "5nn + 4n", limit=32),
    routines.through(reference.eigvals, routines.eig),
    attempt="_eigen:eigvals",
    failure=EIG.failure,
    in_snippets="eigvals",
)


@opaque
def eig(x: Array, /, *, on_error: OnError = None) -> EigResult:
    """Compute the eigenvalues and eigenvectors of each matrix, by balancing and QR steps.

    Parameters
    ----------
    x : array, shape (..., n, n)
    on_error
        As for `inv`. A cell fails if the iteration does not converge.

    Returns
    -------
    eigenvalues : complex array, shape (..., n)
        Descending by their real parts, and then by their imaginary parts.
    eigenvectors : complex array, shape (..., n, n)
        Columns of length 1. The largest component of each is real and positive.

    Examples
    --------
    >>> eigenvalues, eigenvectors = cw.linalg.eig([[1.0, 3.0], [0.0, 5.0]])
    >>> eigenvalues
    array([5.+0.j, 1.+0.j])
    >>> eigenvectors.real
    array([[0.6, 1. ],
           [0.8, 0. ]])
    """
    result: EigResult = call(EIG, (x,), (), on_error)
    return result


@opaque
def eigvals(x: Array, /, *, on_error: OnError = None, out: Array | None = None) -> Array:
    """Compute the eigenvalues of each matrix, in the order that `eig` gives them.

    Parameters
    ----------
    x : array, shape (..., n, n)
    on_error, out
        As for `inv`. A cell fails if the iteration does not converge.

    Returns
    -------
    complex array, shape (..., n)

    Examples
    --------
    >>> cw.linalg.eigvals([[0.0, -1.0], [1.0, 0.0]])
    array([0.+1.j, 0.-1.j])
    """
    return call(EIGVALS, (x,), (), on_error, out)
