"""What rests on the singular values above a cut-off. The normal equations are never formed."""

from ._cells import CELL, Array, Namespace, adjoint, any_in_cell, finite_cells
from ._scaling import ldexp
from ._svd import SvdSolver, by_one_sided_jacobi, scaled_svd
from ._vectors import product, top_exponent
from ._working_scale import Scaling, columns_to_working_scale


def _significant(values: Array, rtol: Array) -> Array:
    """Which of the descending values are above `rtol` times the largest, and not zero."""
    largest = values[..., : min(1, values.shape[-1])]
    return (values > rtol[..., None, None] * largest) & (values > 0)


def _reciprocals(xp: Namespace, values: Array, rtol: Array) -> Array:
    """S⁺: 1 / s for each significant value s, and 0 for the others."""
    kept = _significant(values, rtol)
    return xp.where(kept, 1 / xp.where(kept, values, 1.0), 0.0)


def pinv(
    xp: Namespace, a: Array, rtol: Array, solver: SvdSolver = by_one_sided_jacobi
) -> tuple[Array]:
    """Compute each Moore-Penrose pseudoinverse, A⁺ = V·S⁺·Uᴴ, from the SVD A = U·S·Vᴴ.

    S⁺ holds the reciprocals of the singular values that exceed `rtol` times the largest, and zeros
    for the rest. Without that cut-off, a zero that rounding has made 10⁻¹⁶ would count as 10¹⁶.

    The SVD is backward stable, so the relative error is about eps times the ratio of the largest
    value to the smallest that is kept. (AᴴA)⁻¹·Aᴴ would square that ratio. But A⁺ jumps where a
    value crosses the cut-off, and there rounding decides.

    The scaling and the guards are those of `svd`. An `rtol` of NaN gives NaN.

    Examples
    --------
    >>> cw.reference.pinv([[1.0, 1.0], [1.0, 1.0]])
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    u, values, v, scaling = scaled_svd(xp, a, solver)
    inverse = product(xp, v * _reciprocals(xp, values, rtol), adjoint(xp, u))
    scaling = Scaling(-scaling.exponent, scaling.valid)  # (c·A)⁺ = A⁺ / c
    return (scaling.provided(~xp.isnan(rtol)).restore(xp, inverse),)


def matrix_rank(
    xp: Namespace, a: Array, rtol: Array, solver: SvdSolver = by_one_sided_jacobi
) -> tuple[Array]:
    """Count the singular values of each matrix that exceed `rtol` times the largest.

    The (k + 1)th singular value is the distance, in the 2-norm, to the nearest matrix of rank k.
    So the count is the least rank of any matrix within rtol·‖A‖₂ of A. Counting the small pivots of
    an elimination has no such meaning: a nearly singular matrix need have none.

    The values come from one-sided Jacobi, as in `svdvals`, and are right to a small multiple of eps
    times the largest. Only one that is so near to the cut-off can be miscounted. The scaling
    cancels. A cell with NaN or inf, or an `rtol` of NaN, gives -1.

    Examples
    --------
    >>> cw.reference.matrix_rank([[[1.0, 2.0], [2.0, 4.0]], [[1.0, 2.0], [3.0, 4.0]]])
    array([1, 2])
    """
    _, values, _, scaling = scaled_svd(xp, a, solver, "values")
    rank = xp.sum(xp.astype(_significant(values, rtol), values.dtype), axis=CELL)
    return (xp.where(scaling.provided(~xp.isnan(rtol)).valid[..., 0, 0], rank, -1.0),)


def lstsq(
    xp: Namespace, a: Array, b: Array, rtol: Array, solver: SvdSolver = by_one_sided_jacobi
) -> tuple[Array]:
    """Find the shortest x that minimises ‖A·x - b‖₂: x = V·S⁺·(Uᴴ·b), from the SVD A = U·S·Vᴴ.

    In the bases U and V the problem falls apart into one equation s·y = c for each singular value.
    S⁺ solves those whose s exceeds `rtol` times the largest, and takes y = 0 for the rest.

    The factors are applied to b one at a time, which is backward stable. A product with the whole
    pseudoinverse is not, and the normal equations AᴴA·x = Aᴴ·b square the condition number κ. The
    problem itself is sensitive by κ if the fit is close, and by up to κ² if it is poor.

    A and each column of b are scaled by their own powers of two. NaN or inf in a column of b spoils
    only that column of x. With `weights`, each row of A and of b is first multiplied by the square
    root of its weight, and a row of weight 0 is left out.

    Examples
    --------
    >>> line = [[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]]
    >>> cw.reference.lstsq(line, [0.0, 3.0, 3.0])
    array([0.5, 1.5])
    >>> cw.reference.lstsq(line, [1.0, 3.0, 99.0], weights=[1.0, 1.0, 0.0])
    array([1., 2.])
    """
    u, values, v, of_a = scaled_svd(xp, a, solver)
    b, of_b = columns_to_working_scale(xp, b)
    x = product(xp, v * _reciprocals(xp, values, rtol), product(xp, adjoint(xp, u), b))
    scaling = Scaling(of_b.exponent - of_a.exponent, of_a.valid & of_b.valid)
    return (scaling.provided(~xp.isnan(rtol)).restore(xp, x),)


def lstsq_weighted(
    xp: Namespace,
    a: Array,
    b: Array,
    weights: Array,
    rtol: Array,
    solver: SvdSolver = by_one_sided_jacobi,
) -> tuple[Array, Array]:
    """Minimise Σ w·|A·x - b|² = ‖√w·A·x - √w·b‖². Also returns the cells with a negative weight."""
    weights = weights[..., None]
    a, b = (xp.where(weights == 0, 0.0, x) for x in (a, b))  # Such a row may hold NaN.
    roots = xp.sqrt(weights)
    # A common factor changes no solution. With this one no root exceeds 1, so no row overflows.
    roots = ldexp(xp, roots, -1 - top_exponent(xp, roots, -2))
    negative = any_in_cell(xp, weights < 0) & finite_cells(xp, weights) & finite_cells(xp, a)
    return *lstsq(xp, a * roots, b * roots, rtol, solver), negative
