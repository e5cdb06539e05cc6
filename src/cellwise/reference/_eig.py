"""The general eigenproblem: the complex Schur form by shifted QR steps, then back substitution.

The steps are unitary similarities, so each eigenpair is exact for a cell within rounding of
the balanced one.
"""

from collections.abc import Callable

from ._balance import balance, entry_range
from ._cells import (
    CELL,
    Array,
    Namespace,
    adjoint,
    diagonal,
    finite_cells,
    identity,
    indices,
    is_complex,
)
from ._iteration import is_finished
from ._qr import householder, reflect, reflector
from ._scaling import exponent, ldexp, max_exponent
from ._vectors import (
    Scaling,
    epsilon,
    eye_like,
    fix_phases,
    length,
    product,
    to_working_scale,
    working_exponent,
)

# Takes finite cells and whether vectors are wanted. Returns the eigenvalues as a row, the vectors
# if wanted, at any length, and which cells converged.
EigSolver = Callable[[Namespace, Array, bool], tuple[Array, Array, Array]]


def as_complex(xp: Namespace, x: Array) -> Array:
    if is_complex(xp, x):
        return x
    return xp.astype(x, xp.complex64 if x.dtype == xp.float32 else xp.complex128)


def _roundoff(xp: Namespace, a: Array) -> float:
    return float(epsilon(xp, a) * 2.0 ** working_exponent(xp, a))


def _hessenberg(xp: Namespace, t: Array) -> tuple[Array, Array]:
    """h and z with t = z·h·zᴴ."""
    zh = eye_like(xp, t, *t.shape[-2:])
    for k in range(t.shape[-1] - 2):
        v, tau = reflector(xp, t[..., :, k : k + 1], k + 1)
        t = adjoint(xp, reflect(xp, v, tau, adjoint(xp, reflect(xp, v, tau, t))))
        zh = reflect(xp, v, tau, zh)
    return xp.triu(t, k=-1), adjoint(xp, zh)


def _shift(xp: Namespace, t: Array, last: int, step: int) -> Array:
    """The eigenvalue of the last 2×2 block that is nearer to its corner."""
    corner, below = t[..., last, last], t[..., last, last - 1]
    if step % 10 == 9:  # An arbitrary shift breaks a cycle, such as that of a permutation.
        return corner + below * (0.7 + 0.4j)
    half_gap, coupling = (corner - t[..., last - 1, last - 1]) / 2, below * t[..., last - 1, last]
    root = xp.sqrt(half_gap * half_gap + coupling)
    larger = half_gap + xp.where(xp.abs(half_gap + root) >= xp.abs(half_gap - root), root, -root)
    return corner + coupling / xp.where(larger == 0, 1.0, larger)


def _schur(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    t, z = _hessenberg(xp, as_complex(xp, a))
    n, eye, (row, column) = t.shape[-1], identity(xp, t), indices(xp, t)
    converged = xp.all(t == t, axis=CELL)
    for last in reversed(range(1, n)):
        step = 0
        while True:
            done = xp.abs(t[..., last, last - 1]) <= _roundoff(xp, t)
            if is_finished(xp, done, step, blind=16, most=300):
                break
            shifted = t - _shift(xp, t, last, step)[..., None, None] * eye
            active = (row <= last) & (column <= last) & ~done[..., None, None]
            q, _ = householder(xp, xp.where(active, shifted, eye), n)
            t = xp.triu(product(xp, product(xp, adjoint(xp, q), t), q), k=-1)
            z, step = product(xp, z, q), step + 1
        converged = converged & done
        t = xp.where((row == last) & (column < last), 0.0, t)
    return t, z, converged


def _solve_schur(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    t, z, converged = _schur(xp, a)
    values = diagonal(xp, t)[..., None, :]
    if not with_vectors:
        return values, None, converged
    x, (row, column) = eye_like(xp, t, *t.shape[-2:]), indices(xp, t)
    for i in reversed(range(t.shape[-1] - 1)):
        gaps = values - values[..., i : i + 1]
        gaps = xp.where(xp.abs(gaps) < _roundoff(xp, t), _roundoff(xp, t), gaps)
        x = xp.where((row == i) & (column > i), product(xp, t[..., i : i + 1, :], x) / gaps, x)
        x = x / length(xp, x, -2)  # Or a defective cell's vectors would overflow.
    return values, product(xp, z, x), converged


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


def eig(xp: Namespace, a: Array, solver: EigSolver = shifted_qr) -> tuple[Array, Array]:
    values, vectors, scaling = _scaled_eig(xp, a, solver, with_vectors=True)
    vectors, _ = fix_phases(xp, vectors / length(xp, vectors, -2))
    return scaling.restore(xp, values)[..., 0, :], scaling.mark(xp, vectors)


def eigvals(xp: Namespace, a: Array, solver: EigSolver = shifted_qr) -> tuple[Array]:
    values, _, scaling = _scaled_eig(xp, a, solver, with_vectors=False)
    return (scaling.restore(xp, values)[..., 0, :],)
