"""The polar decomposition and the nearest rotation."""

from dataclasses import replace
from typing import NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._typing import Array
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _polar as reference
from ._rectangular import side_of_equal_area
from ._svd import svd_kernel

__all__ = ["nearest_rotation", "polar"]


class PolarResult(NamedTuple):
    U: Array
    P: Array


POLAR = declare(
    "polar: x(m,n) -> U(m,n), P(n,n)",
    reference.polar,
    "_polar:polar",
    replace(
        svd_kernel("polar", "Polar", "3mn + 2ss + 8s | 2mn + ss + nn + s"),
        measure=lambda sizes: max(side_of_equal_area(sizes), sizes["n"]),
    ),
    routines.through(reference.polar, routines.svd),
    attempt="_orthogonal:polar",
    result=PolarResult,
    in_snippets="polar",
)
NEAREST_ROTATION = declare(
    "nearest_rotation: x(n,n):real -> rotation(n,n):real",
    reference.nearest_rotation,
    "_polar:nearest_rotation",
    replace(svd_kernel("polar", "NearestRotation", "5nn + 8n", ("n",)), measure=None),
    routines.through(reference.nearest_rotation, routines.svd),
    attempt="_orthogonal:nearest_rotation",
    in_snippets="nearest_rotation",
)


@opaque
def polar(x: Array) -> PolarResult:
    """Factor each matrix as ``U @ P``, from the SVD.

    Parameters
    ----------
    x : array, shape (..., m, n)

    Returns
    -------
    U : array, shape (..., m, n)
        Orthonormal columns, or rows if m < n, also where `x` is rank-deficient. It may be a
        reflection; `nearest_rotation` never is.
    P : array, shape (..., n, n)
        Exactly Hermitian, and positive semidefinite.

    Examples
    --------
    >>> U, P = cw.linalg.polar([[0.0, -3.0], [2.0, 0.0]])
    >>> U
    array([[ 0., -1.],
           [ 1.,  0.]])
    >>> P
    array([[2., 0.],
           [0., 3.]])
    """
    result: PolarResult = call(POLAR, (x,))
    return result


@opaque
def nearest_rotation(x: Array, *, out: Array | None = None) -> Array:
    """Find the rotation that is nearest to each real matrix, in the Frobenius norm.

    Its determinant is +1 for reflected and rank-deficient cells too. Where several are equally
    near, it is one of them; for a zero cell it is the identity.

    Parameters
    ----------
    x : real array, shape (..., n, n)
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (..., n, n)

    Examples
    --------
    >>> cw.linalg.nearest_rotation([[-3.0, 0.0], [0.0, 1.0]])
    array([[-1.,  0.],
           [ 0., -1.]])
    """
    return call(NEAREST_ROTATION, (x,), out=out)
