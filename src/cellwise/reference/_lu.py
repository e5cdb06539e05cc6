"""Linear systems and inverses, from the factors P·A = L·U."""

from typing import NamedTuple

from ._cells import Array, Namespace, diagonal, identity, set_aside_nonfinite
from ._pivots import without_zero_pivots
from ._right_sides import empty_solution, solve_scaled
from ._scaling import equilibrate, is_extreme, is_zero_pivot
from ._textbook._elimination import eliminate, solve_with_factors


def solve(xp: Namespace, a: Array, b: Array) -> tuple[Array, Array]:
    """Solve A·X = B for each cell, by Gaussian elimination with partial pivoting.

    Elimination writes A, with its rows in another order, as a lower times an upper triangle. That
    leaves two triangular systems, which substitution solves:

        P·A = L·U,   L·Y = P·B,   U·X = Y

    It is backward stable: each computed column solves a system whose matrix differs from A by about
    n · eps · ρ in relative norm. The *growth factor* ρ is the largest entry that arises, over the
    largest of A. Pivoting keeps the multipliers at most 1, so for a real matrix ρ ≤ 2ⁿ⁻¹. Contrived
    matrices reach that bound, but in practice ρ is small. The relative error of X itself can be
    `cond` times the backward error, whatever the algorithm.

    The guards add three things. A cell with huge or tiny entries has its rows and columns scaled by
    powers of two, which is exact, to keep the steps far from overflow and underflow. A cell with a
    zero pivot fails as singular; one that is only nearly singular does not. NaN or inf in A makes
    its cell NaN, and in B only its column.

    Examples
    --------
    Elimination without a swap would give (0, 1) here.

    >>> cw.reference.solve([[1e-20, 1.0], [1.0, 1.0]], [1.0, 2.0])
    array([1., 1.])
    """
    if a.shape[-1] == 0:
        return empty_solution(xp, a, b)
    f = factor(xp, a)
    lu, unusable = without_zero_pivots(xp, f.lu), f.singular | ~f.finite
    x = solve_scaled(
        xp, lambda y: solve_with_factors(xp, lu, f.swaps, y), b, f.rows, f.columns, unusable
    )
    return x, f.singular


def solve_vector(xp: Namespace, a: Array, b: Array) -> tuple[Array, Array]:
    """Solve A·x = b with one vector for each matrix.

    This is `solve` with b as a single column: Gaussian elimination with partial pivoting,

        P·A = L·U,   L·y = P·b,   U·x = y

    and it has the same backward stability and the same guards.

    Examples
    --------
    >>> cw.reference.solve_vector([np.eye(2), 2 * np.eye(2)], [[1.0, 2.0], [3.0, 4.0]])
    array([[1. , 2. ],
           [1.5, 2. ]])
    """
    x, singular = solve(xp, a, b[..., None])
    return x[..., 0], singular


def inv(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """Invert each matrix, by Gaussian elimination with partial pivoting.

    The inverse is the solution of

        A·X = I

    so this is `solve`, with its guards, on the columns of the identity. Each column is backward
    stable, which makes the residual A·X - I small: about n · eps · ‖A‖·‖X‖, unless the entries grow
    in the elimination. The other residual, X·A - I, may be larger.

    Multiplying b by the inverse is *not* a backward stable way to solve A·x = b. Use `solve`.

    Examples
    --------
    >>> cw.reference.inv([[4.0, 7.0], [2.0, 6.0]])
    array([[ 0.6, -0.7],
           [-0.2,  0.4]])
    """
    return solve(xp, a, identity(xp, a))


class Factors(NamedTuple):
    """A = 2**rows · Pᵀ·L·U · 2**columns, with `lu` and `swaps` as `eliminate` returns them."""

    lu: Array
    swaps: Array
    rows: Array
    columns: Array
    finite: Array
    singular: Array


def factor(xp: Namespace, a: Array) -> Factors:
    """`eliminate` for cells of any scale. The identity stands for a cell that holds NaN or inf."""
    a, finite = set_aside_nonfinite(xp, a)
    a, rows, columns = equilibrate(xp, a, is_extreme(xp, a))
    lu, swaps = eliminate(xp, a, a.shape[-1])
    singular = xp.any(is_zero_pivot(xp, diagonal(xp, lu)), axis=-1)
    return Factors(lu, swaps, rows, columns, finite, singular)
