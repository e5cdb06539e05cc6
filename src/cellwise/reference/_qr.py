"""QR by Householder reflectors, which are unitary to rounding whatever vector they come from."""

from collections.abc import Callable

from ._cells import Array, Namespace, conj, diagonal, finite_cells, indices, real
from ._scaling import ldexp
from ._sums import pairwise_sum
from ._vectors import Scaling, eye_like, squared, top_exponent

# Takes finite cells and the number of columns of Q. The diagonal of R may have any phase.
QrSolver = Callable[[Namespace, Array, int], tuple[Array, Array]]


def phase(xp: Namespace, x: Array) -> Array:
    """x / |x|, and 1 for zero."""
    x = xp.where(x == 0, 1.0, x)
    x = ldexp(xp, x, -top_exponent(xp, x[..., None], -1)[..., 0])
    return x / xp.abs(x)


def reflector(xp: Namespace, x: Array, k: int) -> tuple[Array, Array]:
    """v and tau, for which I - tau·v·vᴴ takes x[k:] onto its first axis. x is a column."""
    row, _ = indices(xp, x)
    x = xp.where(row >= k, x, 0.0)
    x = ldexp(xp, x, -top_exponent(xp, x, -2))
    squares = pairwise_sum(xp, squared(xp, x), axis=-2, keepdims=True)
    size, head = xp.sqrt(xp.where(squares == 0, 1.0, squares)), x[..., k : k + 1, :]
    v = xp.where(row == k, head + phase(xp, head) * size, x)  # A sum in which nothing cancels.
    v = v / v[..., k : k + 1, :]
    return v, xp.where(
        squares == 0, 0.0, 2 / pairwise_sum(xp, squared(xp, v), axis=-2, keepdims=True)
    )


def reflect(xp: Namespace, v: Array, tau: Array, a: Array) -> Array:
    return a - v * (tau * pairwise_sum(xp, conj(xp, v) * a, axis=-2, keepdims=True))


def householder(xp: Namespace, a: Array, columns: int) -> tuple[Array, Array]:
    m, n = a.shape[-2:]
    reflectors = []
    for k in range(min(m - 1, n)):
        reflectors.append(reflector(xp, a[..., :, k : k + 1], k))
        a = reflect(xp, *reflectors[-1], a)
    q = eye_like(xp, a, m, columns)
    for v, tau in reversed(reflectors):
        q = reflect(xp, v, tau, q)
    return q, a[..., :columns, :]


def positive_qr(xp: Namespace, a: Array, columns: int, solver: QrSolver) -> tuple[Array, Array]:
    """The factors in which the diagonal of R is real and not negative."""
    q, r = solver(xp, a, columns)
    phases = phase(xp, diagonal(xp, r))
    r = r * conj(xp, phases)[..., :, None]
    row, column = indices(xp, r)
    r = xp.where(row == column, xp.astype(real(xp, r), r.dtype), r)
    return q * phases[..., None, :], xp.where(row <= column, r, 0.0)


def _qr(xp: Namespace, a: Array, columns: int, solver: QrSolver) -> tuple[Array, Array]:
    finite = finite_cells(xp, a)[..., None, None]
    a = xp.where(finite, a, 0.0)
    scaling = Scaling(top_exponent(xp, a, -2), finite)  # Each column has its own.
    q, r = positive_qr(xp, ldexp(xp, a, -scaling.exponent), columns, solver)
    return scaling.mark(xp, q), scaling.restore(xp, r)


def qr(xp: Namespace, a: Array, solver: QrSolver = householder) -> tuple[Array, Array]:
    return _qr(xp, a, min(a.shape[-2:]), solver)


def qr_complete(xp: Namespace, a: Array, solver: QrSolver = householder) -> tuple[Array, Array]:
    return _qr(xp, a, a.shape[-2], solver)
