"""What rests on the singular values above a cut-off. The normal equations are never formed."""

from ._cells import Array, Namespace, adjoint, finite_cells
from ._scaling import ldexp
from ._svd import ScaledSvd, SvdSolver, jacobi, scaled_svd
from ._vectors import Scaling, product, top_exponent, working_exponent


def _significant(values: Array, rtol: Array) -> Array:
    largest = values[..., : min(1, values.shape[-1])]
    return (values > rtol[..., None, None] * largest) & (values > 0)


def _pseudoinverse(xp: Namespace, f: ScaledSvd, rtol: Array) -> tuple[Array, Array, Scaling]:
    """Two factors of the pseudoinverse, and the scaling of their product."""
    kept = _significant(f.values, rtol)
    reciprocals = xp.where(kept, 1 / xp.where(kept, f.values, 1.0), 0.0)
    scaling = Scaling(-f.scaling.exponent, f.scaling.valid).provided(rtol == rtol)
    return f.v * reciprocals, adjoint(xp, f.u), scaling


def pinv(xp: Namespace, a: Array, rtol: Array, solver: SvdSolver = jacobi) -> tuple[Array]:
    left, right, scaling = _pseudoinverse(xp, scaled_svd(xp, a, solver), rtol)
    return (scaling.restore(xp, product(xp, left, right)),)


def matrix_rank(xp: Namespace, a: Array, rtol: Array, solver: SvdSolver = jacobi) -> tuple[Array]:
    _, values, _, scaling = scaled_svd(xp, a, solver, "values")
    rank = xp.sum(xp.astype(_significant(values, rtol), values.dtype), axis=(-2, -1))
    return (xp.where(scaling.provided(rtol == rtol).valid[..., 0, 0], rank, -1.0),)


def lstsq(
    xp: Namespace, a: Array, b: Array, rtol: Array, solver: SvdSolver = jacobi
) -> tuple[Array]:
    left, right, scaling = _pseudoinverse(xp, scaled_svd(xp, a, solver), rtol)
    finite = xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    b = xp.where(finite, b, 0.0)
    shift = top_exponent(xp, b, -2) - working_exponent(xp, b)
    # One factor at a time: a product with the whole pseudoinverse is not backward stable.
    x = product(xp, left, product(xp, right, ldexp(xp, b, -shift)))
    return (Scaling(scaling.exponent + shift, scaling.valid & finite).restore(xp, x),)


def lstsq_weighted(
    xp: Namespace, a: Array, b: Array, weights: Array, rtol: Array, solver: SvdSolver = jacobi
) -> tuple[Array, Array]:
    weights = weights[..., None]
    a, b = (xp.where(weights == 0, 0.0, x) for x in (a, b))  # Such a row may hold NaN.
    roots = xp.sqrt(weights)
    # A common factor changes no solution. With this one no root exceeds 1.
    roots = ldexp(xp, roots, -1 - top_exponent(xp, roots, -2))
    negative = xp.any(weights < 0, axis=(-2, -1)) & finite_cells(xp, weights) & finite_cells(xp, a)
    return *lstsq(xp, a * roots, b * roots, rtol, solver), negative
