"""Matrix norms and condition numbers, which are composed of other functions.

Each takes those functions as arguments. `cellwise.linalg` passes its own, so that every step runs
on the backend that was chosen.
"""

import math
from collections.abc import Callable, Sequence

from ._cells import CELL, Array, Namespace, all_in_cell, finite_cells, nan_where
from ._lu import inv
from ._norms import entrywise_norm, sum_norm, vector_norm
from ._svd import SvdSolver, by_one_sided_jacobi, scaled_svd, svdvals

# Takes `xp` and an array. The first entry of the tuple is its result.
Step = Callable[..., tuple[Array, ...]]

# The matrix norms that are a vector norm of the singular values, and the order of that norm.
OF_SINGULAR_VALUES: dict[float | str, float] = {"nuc": 1.0, 2: math.inf, -2: -math.inf}


def matrix_norm(
    xp: Namespace,
    a: Array,
    ord: float | str = "fro",
    entrywise_norm: Step = entrywise_norm,
    sum_norm: Step = sum_norm,
    vector_norm: Step = vector_norm,
    svdvals: Step = svdvals,
) -> tuple[Array, ...]:
    """Compute a norm of each matrix.

    With σ for the singular values, the formulas are

        "fro"   √(Σᵢⱼ |aᵢⱼ|²)
        1       maxⱼ Σᵢ |aᵢⱼ|, the largest column sum
        inf     maxᵢ Σⱼ |aᵢⱼ|, the largest row sum
        2       max σ, the most that A stretches a vector
        "nuc"   Σ σ

    A negative order takes the minimum instead, and is no norm.

    No term is negative, so nothing cancels, and each norm has a small relative error. The exception
    is -2: the smallest singular value may err by a few eps times the *largest*.
    The Frobenius norm is scaled as `vector_norm` is, so it overflows only if its value does.

    Examples
    --------
    >>> a = [[3.0, 0.0], [0.0, -4.0]]
    >>> [float(cw.reference.matrix_norm(a, ord=ord)) for ord in ("fro", 1, 2, "nuc")]
    [5.0, 4.0, 4.0, 7.0]
    """
    if ord == "fro":
        return entrywise_norm(xp, a, order=2.0)
    if ord in OF_SINGULAR_VALUES:
        (values,) = svdvals(xp, a)
        return vector_norm(xp, values, order=OF_SINGULAR_VALUES[ord])
    return sum_norm(xp, a, order=ord)


def norm(
    xp: Namespace,
    x: Array,
    ord: float | str | None,
    axes: Sequence[int],
    vector_norm: Callable[..., Array],
    matrix_norm: Callable[..., Array],
) -> Array:
    """Compute `vector_norm` along one axis or `matrix_norm` over two, as NumPy's ``norm`` does.

    The default, over any number of axes, is

        √(Σ |x|²)

    With an order, the number of axes decides what it means. So ``ord=2`` is that same formula for a
    vector, but the largest singular value for a matrix. The accuracy and the scaling are those of
    the function that is chosen.

    Examples
    --------
    >>> x = [[3.0, 0.0], [0.0, -4.0]]
    >>> float(cw.reference.norm(x)), float(cw.reference.norm(x, 2))
    (5.0, 4.0)
    >>> cw.reference.norm(x, 2, axis=1)
    array([3., 4.])
    """
    if ord in (None, "fro", "f"):
        return vector_norm(x, axes, 2)
    if len(axes) == 1:
        return vector_norm(x, axes, ord)
    if tuple(axes) != CELL:  # The rows and the columns must come last.
        others = [axis for axis in range(-x.ndim, 0) if axis not in axes]
        x = xp.permute_dims(x, tuple(axis % x.ndim for axis in (*others, *axes)))
    return matrix_norm(x, ord)


def singular_value_ratio(
    xp: Namespace, a: Array, solver: SvdSolver = by_one_sided_jacobi
) -> tuple[Array]:
    """max σ / min σ, and 1 for an empty cell. The ratio is that of the scaled cell too."""
    _, values, _, scaling = scaled_svd(xp, a, solver, "values")
    if values.shape[-1] == 0:
        return (xp.prod(values, axis=CELL),)
    most, least = values[..., 0, 0], values[..., 0, -1]
    ratio = xp.where(least > 0, most / xp.where(least > 0, least, 1.0), math.inf)
    return (nan_where(xp, ~scaling.valid[..., 0, 0], ratio),)


def infinite_if_singular(xp: Namespace, a: Array, kappa: Array) -> tuple[Array]:
    """A finite cell whose κ is NaN has no inverse."""
    return (xp.where(xp.isnan(kappa) & finite_cells(xp, a), math.inf, kappa),)


def cond(
    xp: Namespace,
    a: Array,
    p: float | str = 2,
    singular_value_ratio: Step = singular_value_ratio,
    matrix_norm: Step = matrix_norm,
    inv: Step = inv,
    infinite_if_singular: Step = infinite_if_singular,
) -> tuple[Array, ...]:
    """Compute the condition number of each matrix.

        κ(A) = ‖A‖ · ‖A⁻¹‖

    It bounds how much a relative change of b can grow in the solution of A·x = b. So a backward
    stable solver may lose about log₁₀ κ digits. In the 2-norm κ is the largest singular value over
    the smallest, which needs no inverse and also suits a matrix that is not square. In any other
    norm this inverts A with `inv`.

    κ is as sensitive as the inverse is: its own relative error is about κ · eps. A result above
    1 / eps says only that the matrix is singular to working precision. In the 2-norm even an
    exactly singular one may give such a finite number. In the others, a matrix that `inv` finds
    singular has κ = inf.

    Examples
    --------
    >>> float(cw.reference.cond([[8.0, 0.0], [0.0, 2.0]]))
    4.0
    >>> cw.reference.cond([[[1.0, 2.0], [0.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]]], 1)
    array([ 9., inf])
    """
    if p == 2:
        return singular_value_ratio(xp, a)
    if p == -2:
        (ratio,) = singular_value_ratio(xp, a)
        return (xp.where(all_in_cell(xp, a == 0), math.inf, 1 / ratio),)
    inverse = inv(xp, a)[0]  # NaN for a singular cell.
    kappa = matrix_norm(xp, a, p)[0] * matrix_norm(xp, inverse, p)[0]
    return infinite_if_singular(xp, a, kappa)
