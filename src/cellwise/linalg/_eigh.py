"""Eigenvalues and eigenvectors of Hermitian cells."""

from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._typing import Array
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _eigh as reference

__all__ = ["eigh", "eigvalsh"]


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def eigh_kernel(family: str, name: str) -> Kernel:
    """A CUDA thread runs Jacobi sweeps, whose cost soon outgrows the library's.

    A 2×2 cell takes one rotation, so a fused function does without the call.
    """
    return Kernel(family, name, cuda_limit=8, effort=8, inlined="run", most_inlined=4)


EIGH = declare(
    "eigh: x(n,n) -> eigenvalues(n):real, eigenvectors(n,n)",
    reference.eigh,
    "_eigh:eigh",
    eigh_kernel("eigh", "Eigh"),
    routines.through(reference.eigh, routines.eigh),
    result=EighResult,
    in_snippets="eigh",
)
EIGVALSH = declare(
    "eigvalsh: x(n,n) -> eigenvalues(n):real",
    reference.eigvalsh,
    "_eigh:eigvalsh",
    eigh_kernel("eigh", "Eigvalsh"),
    routines.through(reference.eigvalsh, routines.eigh),
    in_snippets="eigvalsh",
)


@opaque
def eigh(x: Array, /) -> EighResult:
    """Compute the eigenvalues and eigenvectors of each Hermitian matrix.

    Parameters
    ----------
    x : array, shape (..., n, n)
        Only the lower triangle and the real part of the diagonal are read.

    Returns
    -------
    eigenvalues : real array, shape (..., n)
        Ascending.
    eigenvectors : array, shape (..., n, n)
        Orthonormal columns. The largest component of each is real and positive.

    Examples
    --------
    >>> eigenvalues, eigenvectors = cw.linalg.eigh([[41.0, 12.0], [12.0, 34.0]])
    >>> eigenvalues
    array([25., 50.])
    >>> eigenvectors
    array([[-0.6,  0.8],
           [ 0.8,  0.6]])
    """
    result: EighResult = call(EIGH, (x,))
    return result


@opaque
def eigvalsh(x: Array, /, *, out: Array | None = None) -> Array:
    """Compute the ascending eigenvalues of each Hermitian matrix.

    Parameters
    ----------
    x : array, shape (..., n, n)
        As for `eigh`.
    out : array, optional
        As for `inv`.

    Returns
    -------
    real array, shape (..., n)

    Examples
    --------
    >>> cw.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]])
    array([1., 3.])
    """
    return call(EIGVALSH, (x,), out=out)
