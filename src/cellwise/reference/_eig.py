"""The general eigenproblem: the Schur form, and then back substitution in its triangle.

Each eigenpair is exact for a cell within rounding of the balanced one.
"""

from collections.abc import Callable

from ._balance import balance, entry_range
from ._cells import Array, Namespace, diagonal, finite_cells, indices, is_complex
from ._scaling import exponent, ldexp, max_exponent
from ._schur import roundoff, schur
from ._vectors import (
    Scaling,
    epsilon,
    eye_like,
    fix_phases,
    length,
    product,
    take_columns,
    to_working_scale,
)

# Takes finite cells and whether vectors are wanted. Returns the eigenvalues as a row, the vectors
# if wanted, at any length, and which cells converged.
EigSolver = Callable[[Namespace, Array, bool], tuple[Array, Array, Array]]


def _with_conjugates(xp: Namespace, values: Array, vectors: Array) -> tuple[Array, Array]:
    """Make the values of a real cell real or conjugate, where it is plain which they are.

    Complex steps leave them so only to rounding, which would decide their order.
    """
    near = xp.abs(values - xp.conj(values.mT)) <= roundoff(xp, values) / epsilon(xp, values) ** 0.5
    counts = xp.sum(xp.astype(near, xp.int32), axis=-2, keepdims=True)
    partner = xp.argmax(xp.astype(near, xp.int8), axis=-2, keepdims=True)
    plain = (counts == 1) & (take_columns(xp, counts, partner) == 1)
    _, column = indices(xp, near)

    def matched(x: Array) -> Array:
        mirrored = xp.conj(take_columns(xp, x, partner))
        x = xp.where(plain & (partner == column), (x + mirrored) / 2, x)
        return xp.where(plain & (partner < column), mirrored, x)

    return matched(values), None if vectors is None else matched(fix_phases(xp, vectors)[0])


def _triangle_vectors(xp: Namespace, t: Array, values: Array) -> Array:
    x, (row, column) = eye_like(xp, t, *t.shape[-2:]), indices(xp, t)
    for i in reversed(range(t.shape[-1] - 1)):
        gaps = values - values[..., i : i + 1]
        gaps = xp.where(xp.abs(gaps) < roundoff(xp, t), roundoff(xp, t), gaps)
        x = xp.where((row == i) & (column > i), product(xp, t[..., i : i + 1, :], x) / gaps, x)
        x = x / length(xp, x, -2)  # Or a defective cell's vectors would overflow.
    return x


def _solve_schur(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    t, z, converged = schur(xp, a)
    values = diagonal(xp, t)[..., None, :]
    vectors = product(xp, z, _triangle_vectors(xp, t, values)) if with_vectors else None
    if is_complex(xp, a) or 0 in a.shape:
        return values, vectors, converged
    return *_with_conjugates(xp, values, vectors), converged


def shifted_qr(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    """Like LAPACK, it balances every cell first."""
    values, vectors, scaling = _solve_balanced(xp, a, _solve_schur, with_vectors, least_span=0)
    return ldexp(xp, values, scaling.exponent), vectors, scaling.valid[..., 0, 0]


def _solve_balanced(
    xp: Namespace, a: Array, solver: EigSolver, with_vectors: bool, least_span: int
) -> tuple[Array, Array, Scaling]:
    """Balance the cells whose entries span `least_span` bits or more, then scale and solve all."""
    finite = finite_cells(xp, a)
    a, shifts = xp.where(finite[..., None, None], a, 0.0), None
    if 0 not in a.shape:
        least, largest = (exponent(xp, size) for size in entry_range(xp, a))
        # No cycle has a lower mean than the least entry, and a cell without one needs no more.
        a, shifts = balance(xp, a, largest - least >= least_span, floor=least)
    a, scaling = to_working_scale(xp, a)
    values, vectors, converged = solver(xp, a, with_vectors)
    if with_vectors and shifts is not None:
        top = xp.max(exponent(xp, vectors) + shifts, axis=-2, keepdims=True)
        vectors = ldexp(xp, vectors, shifts - top)
    return values, vectors, scaling.provided(finite & converged)


def _scaled_eig(
    xp: Namespace, a: Array, solver: EigSolver, with_vectors: bool
) -> tuple[Array, Array, Scaling]:
    """An entry that the working scale would lose can matter, if a huge one multiplies it."""
    return _solve_balanced(xp, a, solver, with_vectors, least_span=max_exponent(xp, a) * 3 // 4)


def _order(xp: Namespace, values: Array) -> Array:
    """Descending by the real parts, and then by the imaginary ones."""
    order = xp.argsort(-xp.imag(values), axis=-1, stable=True)
    along = take_columns(xp, -xp.real(values), order)
    return take_columns(xp, order, xp.argsort(along, axis=-1, stable=True))


def eig(xp: Namespace, a: Array, solver: EigSolver = shifted_qr) -> tuple[Array, Array, Array]:
    values, vectors, scaling = _scaled_eig(xp, a, solver, with_vectors=True)
    vectors, _ = fix_phases(xp, vectors / length(xp, vectors, -2))
    values, vectors = scaling.restore(xp, values), scaling.mark(xp, vectors)
    order, failed = _order(xp, values), finite_cells(xp, a) & ~scaling.valid[..., 0, 0]
    return take_columns(xp, values, order)[..., 0, :], take_columns(xp, vectors, order), failed


def eigvals(xp: Namespace, a: Array, solver: EigSolver = shifted_qr) -> tuple[Array, Array]:
    values, _, scaling = _scaled_eig(xp, a, solver, with_vectors=False)
    values, failed = scaling.restore(xp, values), finite_cells(xp, a) & ~scaling.valid[..., 0, 0]
    return take_columns(xp, values, _order(xp, values))[..., 0, :], failed
