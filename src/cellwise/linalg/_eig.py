"""Eigenvalues and eigenvectors of general cells. They have no kernel."""

from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._typing import Array
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _eig as reference

__all__ = ["eig", "eigvals"]


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


EIG = declare(
    "eig: x(n,n) -> eigenvalues(n):complex, eigenvectors(n,n):complex",
    reference.eig,
    "_eig:eig",
    library=routines.through(reference.eig, routines.eig, "eig"),
    result=EigResult,
)
EIGVALS = declare(
    "eigvals: x(n,n) -> eigenvalues(n):complex",
    reference.eigvals,
    "_eig:eigvals",
    library=routines.through(reference.eigvals, routines.eig, "eigvals"),
)


@opaque
def eig(x: Array, /) -> EigResult:
    """Compute the eigenvalues and eigenvectors of each matrix, with the array's own library.

    Parameters
    ----------
    x : array, shape (..., n, n)

    Returns
    -------
    eigenvalues : complex array, shape (..., n)
        In no particular order.
    eigenvectors : complex array, shape (..., n, n)
        Columns of length 1. The largest component of each is real and positive.

    Examples
    --------
    >>> eigenvalues, eigenvectors = cw.linalg.eig([[1.0, 3.0], [0.0, 5.0]])
    >>> eigenvalues
    array([1.+0.j, 5.+0.j])
    >>> eigenvectors.real
    array([[1. , 0.6],
           [0. , 0.8]])
    """
    result: EigResult = call(EIG, (x,))
    return result


@opaque
def eigvals(x: Array, /, *, out: Array | None = None) -> Array:
    """Compute the eigenvalues of each matrix, in no particular order.

    Parameters
    ----------
    x : array, shape (..., n, n)
    out : array, optional
        As for `inv`.

    Returns
    -------
    complex array, shape (..., n)

    Examples
    --------
    >>> np.sort(cw.linalg.eigvals([[0.0, -1.0], [1.0, 0.0]]).imag)
    array([-1.,  1.])
    """
    return call(EIGVALS, (x,), out=out)
