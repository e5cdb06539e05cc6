"""Cholesky's factorisation A = L·Lᴴ, in its outer product form.

It is Gaussian elimination that keeps the symmetry. With d for the first entry of A, and v for the
column below it,

    ⎡ d  vᴴ ⎤ = ⎡  √d   0 ⎤ · ⎡ 1       0       ⎤ · ⎡ √d  vᴴ/√d ⎤
    ⎣ v  B  ⎦   ⎣ v/√d  I ⎦   ⎣ 0  B - (v/d)·vᴴ ⎦   ⎣ 0     I   ⎦

That gives the first column of L, and leaves the same problem for B - (v/d)·vᴴ. A is positive
definite exactly if d > 0 and that smaller matrix is positive definite, so the algorithm is also the
test for it.
"""

from .._cells import Array, Namespace, adjoint, divide_exactly, place, real
from .._parts import assign, at, column, entry


def outer_product_cholesky(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """L for a Hermitian A, and which cells are positive definite. For the others L means nothing.

    >>> lower, definite = outer_product_cholesky(np, np.array([[4.0, 2.0], [2.0, 10.0]]))
    >>> lower
    array([[2., 0.],
           [1., 3.]])
    """
    lower = xp.zeros_like(a)
    definite = xp.ones(a.shape[:-2], dtype=xp.bool, device=place(a))
    for k in range(a.shape[-1]):
        # 1. The pivot d must be positive. A cell that has failed goes on with 1, beside the others.
        d = real(xp, entry(a, k, k))
        positive = d > 0
        definite, d = definite & positive[..., 0, 0], xp.where(positive, d, 1.0)

        # 2. Eliminate: B ← B - (v/d)·vᴴ. With no root in this step, equal rows cancel exactly.
        v = assign(xp, column(a, k), at[: k + 1, :], 0.0)
        multipliers = divide_exactly(xp, v, xp.astype(d, a.dtype))
        a = a - multipliers * adjoint(xp, v)

        # 3. Column k of L is (1, v/d)·√d.
        lower = assign(xp, lower, at[:, k], assign(xp, multipliers, at[k, :], 1.0) * xp.sqrt(d))
    return lower, definite
