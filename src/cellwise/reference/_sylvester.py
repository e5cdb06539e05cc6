"""Sylvester's equation, as Bartels and Stewart (1972) solve it.

In the Schur bases of both matrices it is triangular. The bases are unitary, so the residual is
small beside (‖a‖ + ‖b‖)·‖x‖.
"""

from ._cells import (
    CELL,
    Array,
    Namespace,
    adjoint,
    diagonal,
    finite_cells,
    is_complex,
    magnitude,
    nan_where,
)
from ._diagonals import diagonal_of_product, lines, with_diagonal
from ._scaling import exponent, ldexp, max_exponent, or_zero
from ._schur import SchurSolver, as_complex, leave_bases, schur
from ._vectors import epsilon, to_working_scale, working_exponent


def between_triangles(xp: Namespace, a: Array, b: Array, q: Array) -> Array:
    """Solve a @ x + x @ b = q for upper triangles. An entry needs those below and left of it."""
    x, (m, n) = xp.zeros_like(q), q.shape[-2:]
    of_a, of_b = diagonal(xp, a), diagonal(xp, b)
    for offset in range(1 - m, n):
        rows, columns = lines(q.shape, offset)
        known = diagonal_of_product(xp, a, x, rows, columns)
        known = known + diagonal_of_product(xp, x, b, rows, columns)
        rest = diagonal(xp, q[..., rows, columns]) - known
        x = with_diagonal(xp, x, offset, rest / (of_a[..., rows] + of_b[..., columns]))
    return x


def _is_singular(xp: Namespace, a: Array, b: Array) -> Array:
    """Whether the sum of a value of each triangle is only rounding."""
    first, second = diagonal(xp, a)[..., None], diagonal(xp, b)[..., None, :]
    radius = xp.maximum(*(xp.max(xp.abs(x), axis=CELL, keepdims=True) for x in (first, second)))
    # In single precision any margin would fail some solvable cell in most large batches.
    margin = 0 if max_exponent(xp, a) < 200 else 4 * (a.shape[-1] + b.shape[-1])
    limit = epsilon(xp, a) * (radius + margin * xp.abs(first))
    return xp.any(xp.abs(first + second) <= limit, axis=CELL)


def solve_sylvester(
    xp: Namespace, a: Array, b: Array, q: Array, solver: SchurSolver = schur
) -> tuple[Array, Array]:
    finite = finite_cells(xp, a) & finite_cells(xp, b)
    if 0 in q.shape[-2:]:
        x = q + xp.sum(a, axis=-1)[..., None] + xp.sum(b, axis=-2)[..., None, :]
        return x, xp.zeros_like(finite)
    (a, of_a), (b, of_b), (given, of_q) = (to_working_scale(xp, x) for x in (a, b, q))
    (ta, za, a_converged), (tb, zb, b_converged) = solver(xp, a), solver(xp, b)
    tops = (
        exponent(xp, xp.max(magnitude(xp, t), axis=CELL, keepdims=True)) + scaling.exponent
        for t, scaling in ((ta, of_a), (tb, of_b))
    )
    shift = or_zero(xp, xp.maximum(*tops)) - working_exponent(xp, a)
    ta, tb = ldexp(xp, ta, of_a.exponent - shift), ldexp(xp, tb, of_b.exponent - shift)

    inner = leave_bases(xp, adjoint(xp, za), as_complex(xp, given), adjoint(xp, zb))
    x = leave_bases(xp, za, between_triangles(xp, ta, tb, inner), zb)
    failed = _is_singular(xp, ta, tb) | ~a_converged | ~b_converged | ~finite_cells(xp, x)
    x = ldexp(xp, x if is_complex(xp, q) else xp.real(x), of_q.exponent - shift)
    failed = failed & finite
    return nan_where(xp, (failed | ~finite)[..., None, None] | ~of_q.valid, x + 0.0), failed
