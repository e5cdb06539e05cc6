"""The singular value decomposition."""

from dataclasses import replace
from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._options import flag
from .._model._typing import Array
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _svd as reference
from ._rectangular import shorter_side, side_of_equal_area, side_with_full_factors

__all__ = ["svd", "svdvals"]


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def svd_kernel(family: str, name: str, scratch: str, sizes: tuple[str, ...] = ("m", "n")) -> Kernel:
    return Kernel(family, name, sizes, scratch=scratch, effort=10, measure=side_of_equal_area)


SVD = declare(
    "svd: x(m,n) -> U(m,k), S(k):real, Vh(k,n)",
    reference.svd,
    "_svd:svd",
    svd_kernel("svd", "Svd", "2mn + ss + 7s", ("m", "n", "k", "k")),
    routines.through(reference.svd, routines.svd),
    attempt="_orthogonal:svd",
    result=SVDResult,
    derive=shorter_side,
    in_snippets="svd",
)
SVD_FULL = declare(
    "svd_full: x(m,n) -> U(m,m), S(k):real, Vh(n,n)",
    reference.svd_full,
    "_svd:svd",
    replace(
        svd_kernel("svd", "Svd", "mn + mm + nn + 7s", ("m", "n", "m", "n")),
        measure=side_with_full_factors,
    ),
    routines.through(reference.svd_full, routines.svd),
    attempt="_orthogonal:svd_full",
    result=SVDResult,
    derive=shorter_side,
    public_name="svd",
)
SVDVALS = declare(
    "svdvals: x(m,n) -> S(k):real",
    reference.svdvals,
    "_svd:svdvals",
    svd_kernel("svd", "Svdvals", "mn + m + n + 2s"),
    routines.through(reference.svdvals, routines.svd),
    attempt="_orthogonal:svdvals",
    derive=shorter_side,
    in_snippets="svdvals",
)


@opaque
def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    """Factor each matrix as ``(U[..., :k] * S[..., None, :]) @ Vh[..., :k, :]``, k = min(m, n).

    Parameters
    ----------
    x : array, shape (..., m, n)
    full_matrices : bool, default True
        Whether `U` and `Vh` are square, or hold only k vectors each.

    Returns
    -------
    U : array, shape (..., m, m) or (..., m, k)
        Orthonormal columns, also for singular values of zero.
    S : real array, shape (..., k)
        Descending.
    Vh : array, shape (..., n, n) or (..., k, n)
        Orthonormal rows. The largest component of each is real and positive.

    Examples
    --------
    >>> U, S, Vh = cw.linalg.svd([[0.0, -2.0], [3.0, 0.0]])
    >>> S
    array([3., 2.])
    >>> U
    array([[ 0., -1.],
           [ 1.,  0.]])
    """
    result: SVDResult = call(SVD_FULL if flag("full_matrices", full_matrices) else SVD, (x,))
    return result


@opaque
def svdvals(x: Array, /, *, out: Array | None = None) -> Array:
    """Compute the descending singular values of each matrix.

    Parameters
    ----------
    x : array, shape (..., m, n)
    out : array, optional
        As for `inv`.

    Returns
    -------
    real array, shape (..., min(m, n))

    Examples
    --------
    >>> cw.linalg.svdvals([[3.0, 0.0], [4.0, 0.0], [0.0, 1.0]])
    array([5., 1.])
    """
    return call(SVDVALS, (x,), out=out)
