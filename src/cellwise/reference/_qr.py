"""The QR factorisation."""

from collections.abc import Callable

from ._cells import Array, Namespace
from ._conventions import with_positive_diagonal
from ._scaling import ldexp
from ._textbook._householder import householder_qr
from ._vectors import top_exponent
from ._working_scale import Scaling, zero_nonfinite

# Takes finite cells and the number of columns of Q. Returns Q and the triangle R, whose diagonal
# may have any phases. The library route has its own.
QrSolver = Callable[[Namespace, Array, int], tuple[Array, Array]]


def qr(
    xp: Namespace, a: Array, solver: QrSolver = householder_qr, complete: bool = False
) -> tuple[Array, Array]:
    """Factor each matrix as A = Q·R, by Householder's reflectors.

    Q has orthonormal columns, and R is upper triangular. For each column in turn, a reflector
    H = I - τ·v·vᴴ mirrors the part from the diagonal down onto its first axis, which clears the
    entries below the diagonal. What remains is R, and Q is the product of the reflectors.

    A reflector is unitary to rounding, whatever v is. So Q is orthonormal even if A is singular,
    which Gram-Schmidt's is not, and nothing grows, so no pivoting is needed. Q·R matches each
    column of A to a small multiple of eps times that column's own length.

    Each column is scaled by its own power of two, which changes R by the same and Q not at all. A
    cell with NaN or inf gives NaN. The diagonal of R is made real and not negative, which makes
    the reduced factors unique if the columns are independent.

    Examples
    --------
    >>> q, r = cw.reference.qr([[3.0, 1.0], [4.0, 3.0]])
    >>> q
    array([[ 0.6, -0.8],
           [ 0.8,  0.6]])
    >>> r
    array([[5., 3.],
           [0., 1.]])
    """
    a, finite = zero_nonfinite(xp, a)
    scaling = Scaling(top_exponent(xp, a, -2), finite)  # An exponent for each column.
    columns = a.shape[-2] if complete else min(a.shape[-2:])
    q, r = with_positive_diagonal(xp, *solver(xp, ldexp(xp, a, -scaling.exponent), columns))
    return scaling.mark(xp, q), scaling.restore(xp, r)


def qr_complete(xp: Namespace, a: Array, solver: QrSolver = householder_qr) -> tuple[Array, Array]:
    """`qr` with a square Q. Its shapes differ, so it is an operation of its own."""
    return qr(xp, a, solver, complete=True)
