"""The complex Schur form, by shifted QR steps. They are unitary similarities, and so stable."""

from collections.abc import Callable

from ._cells import CELL, Array, Namespace, adjoint, identity, indices, is_complex
from ._iteration import is_finished
from ._qr import householder, reflect, reflector
from ._vectors import epsilon, eye_like, product, working_exponent

# Takes finite cells at the working scale. Returns the upper triangle t and the unitary z for which
# a = z·t·zᴴ, and which cells converged.
SchurSolver = Callable[[Namespace, Array], tuple[Array, Array, Array]]


def as_complex(xp: Namespace, x: Array) -> Array:
    if is_complex(xp, x):
        return x
    return xp.astype(x, xp.complex64 if x.dtype == xp.float32 else xp.complex128)


def roundoff(xp: Namespace, a: Array) -> float:
    """The rounding error of the largest entry, at the working scale."""
    return float(epsilon(xp, a) * 2.0 ** working_exponent(xp, a))


def leave_bases(xp: Namespace, left: Array, middle: Array, right: Array) -> Array:
    return product(xp, product(xp, left, middle), adjoint(xp, right))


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


def schur(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    t, z = _hessenberg(xp, as_complex(xp, a))
    n, eye, (row, column) = t.shape[-1], identity(xp, t), indices(xp, t)
    converged = xp.all(t == t, axis=CELL)
    for last in reversed(range(1, n)):
        step = 0
        while True:
            done = xp.abs(t[..., last, last - 1]) <= roundoff(xp, t)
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
