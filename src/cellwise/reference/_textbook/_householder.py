"""The QR factorisation, by Householder's reflectors.

A *reflector* H = I - τ·v·vᴴ, with τ = 2 / vᴴv, mirrors space in the plane that is orthogonal to v.
It is Hermitian and unitary, so it is its own inverse. With the right v it takes a given vector onto
an axis. One reflector for each column clears that column below the diagonal, which leaves
R = Hₖ···H₂·H₁·A, and so A = Q·R with Q = H₁·H₂···Hₖ.
"""

from typing import NamedTuple

from .._cells import Array, Namespace, conj, indices
from .._vectors import column_sums, eye_like, phase, squared, to_unit_scale


class Reflector(NamedTuple):
    """H = I - τ·v·vᴴ. v is a column (..., m, 1), and H itself is never formed."""

    v: Array
    tau: Array


def reflector(xp: Namespace, x: Array, k: int) -> Reflector:
    """The H that makes the column x zero below row k, and touches no row above k.

    Let y be x from row k down. The mirror between y and ∓‖y‖·eₖ has v = y ± ‖y‖·eₖ. With the sign
    of y's own entry k, or its phase if it is complex, nothing cancels in that sum.
    """
    row, _ = indices(xp, x)
    y = to_unit_scale(xp, xp.where(row >= k, x, 0.0), -2)  # Only its direction matters.
    head, norm = y[..., k : k + 1, :], xp.sqrt(column_sums(xp, squared(xp, y)))
    is_zero = norm == 0  # There is nothing to clear, and τ = 0 makes H the identity.
    v_k = xp.where(is_zero, 1.0, head + phase(xp, head) * norm)
    v = xp.where(row == k, 1.0, y / v_k)  # Any multiple of v is the same mirror.
    return Reflector(v, xp.where(is_zero, 0.0, 2 / column_sums(xp, squared(xp, v))))


def reflect(xp: Namespace, h: Reflector, a: Array) -> Array:
    """H·A = A - v·(τ·vᴴA), which takes O(m·n) work where a product with H would take O(m²·n)."""
    return a - h.v * (h.tau * column_sums(xp, conj(xp, h.v) * a))


def householder_qr(xp: Namespace, a: Array, columns: int) -> tuple[Array, Array]:
    """A = Q·R, where Q has this many orthonormal `columns`, from min(m, n) to m.

    R is upper triangular, and its diagonal may have any signs or phases.

    >>> q, r = householder_qr(np, np.array([[3.0, 1.0], [4.0, 3.0]]), 2)
    >>> r
    array([[-5., -3.],
           [ 0.,  1.]])
    """
    m, n = a.shape[-2:]
    reflectors = []
    for k in range(min(m - 1, n)):
        reflectors.append(reflector(xp, a[..., :, k : k + 1], k))
        a = reflect(xp, reflectors[-1], a)

    # Q = H₁·(H₂·(···(Hₖ·I))). From the right, only the wanted columns of I need be carried along.
    q = eye_like(xp, a, m, columns)
    for h in reversed(reflectors):
        q = reflect(xp, h, q)
    return q, xp.triu(a[..., :columns, :])
