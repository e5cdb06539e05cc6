"""Polar factors from the SVD, whose vectors are orthonormal for flat and zero cells too."""

from ._cells import Array, Namespace, adjoint
from ._cholesky import hermitian_from
from ._lu import det
from ._svd import SvdSolver, jacobi, scaled_svd
from ._vectors import product


def polar(xp: Namespace, a: Array, solver: SvdSolver = jacobi) -> tuple[Array, Array]:
    u, values, v, scaling = scaled_svd(xp, a, solver)
    stretch = hermitian_from(xp, product(xp, v * values, adjoint(xp, v)))
    return scaling.mark(xp, product(xp, u, adjoint(xp, v))), scaling.restore(xp, stretch)


def nearest_rotation(xp: Namespace, a: Array, solver: SvdSolver = jacobi) -> tuple[Array]:
    """Kabsch (1978): of a reflection, reverse the direction of the smallest singular value."""
    if a.shape[-1] == 0:
        return (a + 0.0,)
    u, _, v, scaling = scaled_svd(xp, a, solver)
    q = product(xp, u, v.mT)
    reflects = det(xp, q)[0][..., None, None] < 0
    return (scaling.mark(xp, xp.where(reflects, q - 2 * u[..., -1:] * v[..., -1:].mT, q)),)
