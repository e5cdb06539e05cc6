"""Eigenvalues and eigenvectors of Hermitian cells."""

from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._typing import Array, OnError
from ..backends.routines import _decompositions as routines
from ..backends.routines._generalised import through
from ..frameworks._opaque import opaque
from ..reference import _eigh as reference
from ..reference._generalised import generalised_eigh, generalised_eigvalsh

__all__ = ["eigh", "eigvalsh"]


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def eigh_kernel(family: str, name: str, scratch: str) -> Kernel:
    """A 2×2 cell takes one rotation, so a fused function does without the call."""
    return Kernel(family, name, scratch=scratch, effort=8, inlined="run", most_inlined=4)


EIGH = declare(
    "eigh: x(n,n) -> eigenvalues(n):real, eigenvectors(n,n)",
    reference.eigh,
    "_eigh:eigh",
    eigh_kernel("eigh", "Eigh", "2nn + 5n"),
    routines.through(reference.eigh, routines.eigh),
    attempt="_eigen:eigh",
    result=EighResult,
    in_snippets="eigh",
)
EIGVALSH = declare(
    "eigvalsh: x(n,n) -> eigenvalues(n):real",
    reference.eigvalsh,
    "_eigh:eigvalsh",
    eigh_kernel("eigh", "Eigvalsh", "nn + 4n"),
    routines.through(reference.eigvalsh, routines.eigh),
    attempt="_eigen:eigvalsh",
    in_snippets="eigvalsh",
)
GENERALISED_EIGH = declare(
    "generalised_eigh: x(n,n), b(n,n) -> eigenvalues(n):real, eigenvectors(n,n)",
    generalised_eigh,
    "_generalised:eigh",
    Kernel("generalised", "GeneralisedEigh", scratch="5nn + 6n", effort=8),
    through(generalised_eigh),
    attempt="_eigen:generalised_eigh",
    failure="given a b that is not positive definite",
    result=EighResult,
    in_snippets="eigh",
    public_name="eigh",
)
GENERALISED_EIGVALSH = declare(
    "generalised_eigvalsh: x(n,n), b(n,n) -> eigenvalues(n):real",
    generalised_eigvalsh,
    "_generalised:eigvalsh",
    Kernel("generalised", "GeneralisedEigvalsh", scratch="4nn + 5n", effort=8),
    through(generalised_eigvalsh),
    attempt="_eigen:generalised_eigvalsh",
    failure=GENERALISED_EIGH.failure,
    in_snippets="eigvalsh",
    public_name="eigvalsh",
)


@opaque
def eigh(x: Array, /, *, b: Array | None = None, on_error: OnError = None) -> EighResult:
    """Compute the eigenvalues and eigenvectors of each Hermitian matrix.

    Parameters
    ----------
    x : array, shape (..., n, n)
        Only the lower triangle and the real part of the diagonal are read.
    b : array, shape (..., n, n), optional
        Solve ``x @ v = w * b @ v``. It is read like `x`.
    on_error
        As for `inv`. A cell fails only if its `b` is not positive definite.

    Returns
    -------
    eigenvalues : real array, shape (..., n)
        Ascending.
    eigenvectors : array, shape (..., n, n)
        Orthonormal columns, or with `b` such that ``Vᴴ @ b @ V`` is the identity. The largest
        component of each is real and positive.

    Examples
    --------
    >>> eigenvalues, eigenvectors = cw.linalg.eigh([[41.0, 12.0], [12.0, 34.0]])
    >>> eigenvalues
    array([25., 50.])
    >>> eigenvectors
    array([[-0.6,  0.8],
           [ 0.8,  0.6]])
    >>> cw.linalg.eigh([[8.0, 0.0], [0.0, 3.0]], b=[[4.0, 0.0], [0.0, 1.0]]).eigenvectors
    array([[0.5, 0. ],
           [0. , 1. ]])
    """
    operation, arrays = (EIGH, (x,)) if b is None else (GENERALISED_EIGH, (x, b))
    result: EighResult = call(operation, arrays, (), on_error)
    return result


@opaque
def eigvalsh(
    x: Array, /, *, b: Array | None = None, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Compute the ascending eigenvalues of each Hermitian matrix.

    Parameters
    ----------
    x, b, on_error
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
    operation, arrays = (EIGVALSH, (x,)) if b is None else (GENERALISED_EIGVALSH, (x, b))
    return call(operation, arrays, (), on_error, out)
