"""Sylvester's equation."""

from ._cells import (
    CELL,
    Array,
    Namespace,
    any_in_cell,
    diagonal,
    finite_cells,
    is_complex,
    magnitude,
)
from ._scaling import exponent, ldexp, or_zero
from ._schur import SchurSolver
from ._textbook._shifted_qr import schur
from ._textbook._triangular_recurrences import triangle_sylvester
from ._vectors import as_complex, epsilon, into_bases, is_single, out_of_bases
from ._working_scale import Scaling, to_working_scale, working_exponent


def _to_one_scale(
    xp: Namespace, s: Array, of_s: Scaling, t: Array, of_t: Scaling
) -> tuple[Array, Array, Array]:
    """Two scaled triangles, at the working scale of the one that was larger; and its exponent.

    Their eigenvalues are to be added, so they must be in the same units.
    """
    tops = (
        exponent(xp, xp.max(magnitude(xp, x), axis=CELL, keepdims=True)) + scaling.exponent
        for x, scaling in ((s, of_s), (t, of_t))
    )
    shift = or_zero(xp, xp.maximum(*tops)) - working_exponent(xp, s)
    return ldexp(xp, s, of_s.exponent - shift), ldexp(xp, t, of_t.exponent - shift), shift


def _is_singular(xp: Namespace, s: Array, t: Array) -> Array:
    """Whether the sum of an eigenvalue of each triangle, which is a divisor, is only rounding."""
    first, second = diagonal(xp, s)[..., None], diagonal(xp, t)[..., None, :]
    radius = xp.maximum(*(xp.max(xp.abs(x), axis=CELL, keepdims=True) for x in (first, second)))
    # In single precision any margin would fail some solvable cell in most large batches.
    margin = 0 if is_single(xp, s) else 4 * (s.shape[-1] + t.shape[-1])
    limit = epsilon(xp, s) * (radius + margin * xp.abs(first))
    return any_in_cell(xp, xp.abs(first + second) <= limit)


def _empty_solution(xp: Namespace, a: Array, b: Array, q: Array) -> tuple[Array, Array]:
    """An X without entries, in the batch shape of all three, and that no cell failed."""
    x = q + xp.sum(a, axis=-1)[..., None] + xp.sum(b, axis=-2)[..., None, :]
    return x, ~finite_cells(xp, x)


def solve_sylvester(
    xp: Namespace, a: Array, b: Array, q: Array, solver: SchurSolver = schur
) -> tuple[Array, Array]:
    """Solve A·X + X·B = Q for each cell, by Bartels and Stewart's method.

    The QR algorithm gives the Schur forms A = U·S·Uᴴ and B = V·T·Vᴴ. For Y = Uᴴ·X·V the equation
    reads S·Y + Y·T = Uᴴ·Q·V. S and T are triangular, so substitution finds the entries of Y in
    turn, each with one division by S[i, i] + T[j, j]. Then X = U·Y·Vᴴ.

    U and V are unitary and substitution is stable, so the residual is a small multiple of
    eps·(‖A‖ + ‖B‖)·‖X‖. X itself is sensitive if an eigenvalue of A is near one of -B, and may be
    so anyway if A or B is far from normal.

    A and B are brought to one scale, and Q to its own, by powers of two. A cell fails if one of the
    divisors is only rounding. One with NaN or inf gives NaN.

    Examples
    --------
    >>> cw.reference.solve_sylvester([[1.0, 2.0], [0.0, 3.0]], [[1.0]], [[6.0], [8.0]])
    array([[1.],
           [2.]])
    """
    if 0 in q.shape[-2:]:
        return _empty_solution(xp, a, b, q)
    (a, of_a), (b, of_b), (q, of_q) = (to_working_scale(xp, x) for x in (a, b, q))
    (s, u, a_converged), (t, v, b_converged) = solver(xp, a), solver(xp, b)
    s, t, shift = _to_one_scale(xp, s, of_a, t, of_b)

    y = triangle_sylvester(xp, s, t, into_bases(xp, u, as_complex(xp, q), v))
    x = out_of_bases(xp, u, y, v)

    finite = of_a.valid & of_b.valid
    solved = a_converged & b_converged & ~_is_singular(xp, s, t) & finite_cells(xp, x)
    scaling = Scaling(of_q.exponent - shift, finite & of_q.valid).provided(solved)
    return scaling.restore(xp, x if is_complex(xp, q) else xp.real(x)), finite[..., 0, 0] & ~solved
