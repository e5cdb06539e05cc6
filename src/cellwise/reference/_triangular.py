"""Triangular systems."""

from typing import NamedTuple

from ._cells import Array, Namespace, diagonal, set_aside_nonfinite
from ._pivots import without_zero_pivots
from ._right_sides import empty_solution, solve_scaled
from ._scaling import equilibrate, is_extreme, is_zero_pivot
from ._textbook._substitution import back_substitute, forward_substitute


def solve_triangular(xp: Namespace, a: Array, b: Array, *, upper: bool) -> tuple[Array, Array]:
    """Solve A·X = B for each triangular matrix, by substitution.

    For a lower triangle the unknowns come in order, each from those before it:

        xₖ = (bₖ - Σⱼ aₖⱼ·xⱼ) / aₖₖ,   summed over j < k

    For an upper triangle they come in reverse order.

    Substitution is backward stable entry by entry: each computed column solves a system whose
    entries differ from those of A by a relative n · eps at most, or a small multiple of that if
    they are complex. It needs no pivoting. The error of X itself can still be as large as the
    condition number of A times that.

    A cell with huge or tiny entries is first scaled by powers of two, as in `solve`. A cell fails
    if its diagonal holds a zero. NaN or inf in the triangle that is read gives NaN.

    Examples
    --------
    >>> cw.reference.solve_triangular([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0], upper=True)
    array([1., 2.])
    """
    if a.shape[-1] == 0:
        return empty_solution(xp, a, b)
    t = scaled_triangle(xp, xp.triu(a) if upper else xp.tril(a), columns_too=True)
    unusable = t.singular | ~t.finite
    x = solve_scaled(
        xp, lambda y: substitute(xp, t.cells, y, upper=upper), b, t.rows, t.columns, unusable
    )
    return x, t.singular


def substitute(xp: Namespace, t: Array, b: Array, *, upper: bool) -> Array:
    """Solve with one triangle of t, never dividing by zero. A singular cell gives nonsense."""
    t = without_zero_pivots(xp, t)
    return back_substitute(xp, t, b) if upper else forward_substitute(xp, t, b)


class Triangle(NamedTuple):
    """The original is 2**rows · cells · 2**columns. The identity stands for one not `finite`."""

    cells: Array
    rows: Array
    columns: Array
    finite: Array
    singular: Array


def scaled_triangle(xp: Namespace, t: Array, *, columns_too: bool) -> Triangle:
    """Set NaN and inf aside, equilibrate the extreme cells, and look for zeros on the diagonal."""
    t, finite = set_aside_nonfinite(xp, t)
    t, rows, columns = equilibrate(xp, t, is_extreme(xp, t), columns_too=columns_too)
    return Triangle(t, rows, columns, finite, xp.any(is_zero_pivot(xp, diagonal(xp, t)), axis=-1))
