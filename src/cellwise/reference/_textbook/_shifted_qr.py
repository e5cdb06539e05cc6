"""The Schur form A = Z·T·Zᴴ, with Z unitary and T upper triangular, by the shifted QR iteration.

T is similar to A, so its diagonal holds the eigenvalues. It is complex, as they may be.

1. Reflectors bring A to *Hessenberg* form, which has zeros below the first subdiagonal. No finite
   number of such steps can go further, since eigenvalues are the roots of a polynomial.
2. A *QR step* factors T - μ·I = Q·R and replaces T by Qᴴ·T·Q, which is Hessenberg again. If the
   *shift* μ is an eigenvalue, R is singular. As a rule its last row is then zero, and the new T
   ends in (0, …, 0, μ). If μ is only near one, the last entry of the subdiagonal shrinks: as μ
   improves from step to step, it usually does so quadratically.
3. When that entry is negligible, it is set to zero. An eigenvalue has been found, and the iteration
   goes on with the block above it. That is *deflation*.

For clarity each step here forms Q, in O(n³) work. The kernels use the Hessenberg form to do it in
O(n²), without Q.
"""

import itertools

from .._cells import Array, Namespace, adjoint, identity, indices, place
from .._iteration import is_finished
from .._vectors import as_complex, eye_like, into_bases, last_place, product
from ._householder import householder_qr, reflect, reflector


def hessenberg(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """A = Z·T·Zᴴ with a Hessenberg T. Returns T and Z.

    The reflector H for column k starts at row k + 1. So the product H·A·H, which keeps the
    eigenvalues, does not touch column k from the right, and the new zeros stay.
    """
    n = a.shape[-1]
    z_adjoint = eye_like(xp, a, n, n)
    for k in range(n - 2):
        h = reflector(xp, a[..., :, k : k + 1], k + 1)
        a = reflect(xp, h, a)
        a = adjoint(xp, reflect(xp, h, adjoint(xp, a)))  # A·H = (H·Aᴴ)ᴴ
        z_adjoint = reflect(xp, h, z_adjoint)
    return xp.triu(a, k=-1), adjoint(xp, z_adjoint)


def wilkinson_shift(xp: Namespace, t: Array, last: int) -> Array:
    """Of the eigenvalues of the block [[a, b], [c, d]] that ends at `last`, the one nearer to d.

    With δ = (d - a) / 2 they are d + b·c / (δ ± √(δ² + b·c)). The larger divisor gives the nearer
    one, and is the one in which nothing cancels.
    """
    a, b = t[..., last - 1, last - 1], t[..., last - 1, last]
    c, d = t[..., last, last - 1], t[..., last, last]
    delta = (d - a) / 2
    root = xp.sqrt(delta * delta + b * c)
    divisor = delta + xp.where(xp.abs(delta + root) >= xp.abs(delta - root), root, -root)
    return d + b * c / xp.where(divisor == 0, 1.0, divisor)  # Then b·c is 0 too.


def exceptional_shift(t: Array, last: int) -> Array:
    """An arbitrary shift near the corner, to break a cycle.

    Wilkinson's can stall: for a cyclic permutation it is 0, and the QR step changes only signs.
    """
    return t[..., last, last] + t[..., last, last - 1] * (0.7 + 0.4j)


def qr_step(
    xp: Namespace, t: Array, z: Array, shift: Array, last: int, skip: Array
) -> tuple[Array, Array]:
    """T ← Qᴴ·T·Q and Z ← Z·Q, where Q·R = T - shift·I on the rows and columns up to `last`.

    Only the columns before `last` have anything to clear, so they alone decide Q. In the cells to
    `skip` the identity is factored, for which Q changes only signs.
    """
    eye = identity(xp, t)
    shifted = xp.where(skip[..., None, None], eye, t - shift[..., None, None] * eye)
    q, _ = householder_qr(xp, shifted[..., :last], t.shape[-1])
    return xp.triu(into_bases(xp, q, t, q), k=-1), product(xp, z, q)


def schur(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    """A = Z·T·Zᴴ. Returns the complex T and Z, and which cells converged.

    >>> t, z, _ = schur(np, np.array([[1.0, 2.0], [3.0, 2.0]]))
    >>> np.sort(np.diagonal(t).real)
    array([-1.,  4.])
    """
    t, z = hessenberg(xp, as_complex(xp, a))
    negligible, (row, column) = last_place(xp, a)[..., 0, 0], indices(xp, a)
    converged = xp.ones(a.shape[:-2], dtype=xp.bool, device=place(a))
    for last in reversed(range(1, a.shape[-1])):
        for steps in itertools.count():
            found = xp.abs(t[..., last, last - 1]) <= negligible
            if is_finished(xp, found, steps, blind=16, most=300):
                break
            shift = exceptional_shift(t, last) if steps % 10 == 9 else wilkinson_shift(xp, t, last)
            t, z = qr_step(xp, t, z, shift, last, skip=found)
        t = xp.where((row == last) & (column == last - 1), 0.0, t)  # Deflate.
        converged = converged & found
    return t, z, converged
