"""Polar factors from the SVD, whose vectors are orthonormal for flat and zero cells too."""

from ._cells import Array, Namespace, adjoint
from ._cholesky import hermitian_from
from ._determinant import det
from ._svd import SvdSolver, by_one_sided_jacobi, scaled_svd
from ._vectors import product


def polar(xp: Namespace, a: Array, solver: SvdSolver = by_one_sided_jacobi) -> tuple[Array, Array]:
    """Factor each matrix as A = U·P, an isometry times a stretch, from its SVD.

    If A = W·S·Vᴴ, then U = W·Vᴴ and P = V·S·Vᴴ. P is the positive semidefinite root of AᴴA. U has
    orthonormal columns, or rows if A is wide, and no such matrix is nearer to A.

    The SVD is backward stable, and products with its orthonormal factors magnify no error. Nothing
    is inverted, so U is orthonormal for a singular cell too, although it is then not unique. Near
    one, U may be sensitive to A.

    The scaling and the guards are those of `svd`. P is made exactly Hermitian.

    Examples
    --------
    >>> u, p = cw.reference.polar([[0.0, -3.0], [2.0, 0.0]])
    >>> u
    array([[ 0., -1.],
           [ 1.,  0.]])
    >>> p
    array([[2., 0.],
           [0., 3.]])
    """
    w, values, v, scaling = scaled_svd(xp, a, solver)
    u = product(xp, w, adjoint(xp, v))
    p = hermitian_from(xp, product(xp, v * values, adjoint(xp, v)))
    return scaling.mark(xp, u), scaling.restore(xp, p)


def nearest_rotation(
    xp: Namespace, a: Array, solver: SvdSolver = by_one_sided_jacobi
) -> tuple[Array]:
    """Find the rotation R that minimises ‖A - R‖ in the Frobenius norm, by Kabsch's method.

    If A = U·S·Vᵀ, the nearest orthogonal matrix is Q = U·Vᵀ. Should that be a reflection, one
    direction must be reversed, and that of the smallest singular value costs least:
    R = U·diag(1, …, 1, det Q)·Vᵀ.

    The sign is taken from det Q, which is ±1, and not from det A, whose sign rounding may decide.
    So R is a rotation to rounding for every finite cell. It is sensitive to A only where it is
    nearly not unique: where the two smallest singular values, the last times det Q, sum to about 0.

    The scaling and the guards are those of `svd`.

    Examples
    --------
    >>> cw.reference.nearest_rotation([[3.0, 0.0], [0.0, -1.0]])
    array([[1., 0.],
           [0., 1.]])
    """
    if a.shape[-1] == 0:
        return (a + 0.0,)
    u, _, v, scaling = scaled_svd(xp, a, solver)
    q = product(xp, u, v.mT)
    reflects = det(xp, q)[0][..., None, None] < 0
    last_reversed = q - 2 * u[..., -1:] * v[..., -1:].mT
    return (scaling.mark(xp, xp.where(reflects, last_reversed, q)),)
