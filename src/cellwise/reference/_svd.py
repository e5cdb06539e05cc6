"""The singular value decomposition."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ._cells import Array, Namespace, adjoint
from ._conventions import fix_paired_phases, with_positive_diagonal
from ._textbook._householder import householder_qr
from ._textbook._one_sided_jacobi import one_sided_jacobi
from ._working_scale import Scaling, to_working_scale

Mode = Literal["values", "reduced", "full"]
# Takes finite cells. Returns U, the descending values as a row, V, and which cells converged. For
# the mode "values", U and V may be None. The library route has its own.
SvdSolver = Callable[[Namespace, Array, Mode], tuple[Array, Array, Array, Array]]


class ScaledSvd(NamedTuple):
    """A = 2**scaling.exponent · U·diag(values)·Vᴴ, where `values` is a row (..., 1, k)."""

    u: Array
    values: Array
    v: Array
    scaling: Scaling


def by_one_sided_jacobi(xp: Namespace, a: Array, mode: Mode) -> tuple[Array, Array, Array, Array]:
    """The reference's own `SvdSolver`, for cells of any shape and rank."""
    m, n = a.shape[-2:]
    if m < n:  # Aᴴ = V·S·Uᴴ is tall.
        v, values, u, converged = by_one_sided_jacobi(xp, adjoint(xp, a), mode)
        return u, values, v, converged
    us, values, v, converged = one_sided_jacobi(xp, a)
    if mode == "values":
        return None, values, None, converged
    # Dividing U·S by S would fail for a value of zero. But U·S is a QR factorisation too, and
    # Householder's also finds directions for the columns that are zero or missing.
    u, _ = with_positive_diagonal(xp, *householder_qr(xp, us, m if mode == "full" else n))
    return u, values, v, converged


def scaled_svd(xp: Namespace, a: Array, solver: SvdSolver, mode: Mode = "reduced") -> ScaledSvd:
    """Guard, scale and solve, for all the functions that rest on the SVD."""
    a, scaling = to_working_scale(xp, a)
    u, values, v, converged = solver(xp, a, mode)
    return ScaledSvd(u, values, v, scaling.provided(converged))


def svd(
    xp: Namespace, a: Array, solver: SvdSolver = by_one_sided_jacobi, full_matrices: bool = False
) -> tuple[Array, Array, Array]:
    """Decompose each matrix as A = U·diag(S)·Vᴴ, by one-sided Jacobi (Hestenes' method).

    U and V have orthonormal columns, and the singular values S descend and are not negative. A
    plane rotation of two columns makes them orthogonal. Sweeps over all pairs are repeated until
    all are, and V is the product of the rotations. Then A·V = U·diag(S): the lengths of its columns
    are S, and a QR factorisation gives their directions U. A wide cell is taken by its adjoint.

    Rotations change no length, so the result is exact for a matrix within a small multiple of
    eps·‖A‖ of A. AᴴA, which would square the condition number, is never formed. Each column is
    rounded relative to its own length, so if a square or tall cell is ill conditioned only by the
    scales of its columns, its small values keep their digits. That holds until fourth powers
    underflow: for scales that span up to 10¹⁴⁰, or 10¹⁴ in float32.

    The cell is scaled by a power of two, so that no square overflows. One with NaN or inf gives
    NaN, as does one that has not converged. The largest component of each column of V is made real
    and positive, and U follows.

    Examples
    --------
    >>> u, s, vh = cw.reference.svd([[0.0, -3.0], [2.0, 0.0]])
    >>> s
    array([3., 2.])
    >>> u * s @ vh
    array([[ 0., -3.],
           [ 2.,  0.]])
    """
    u, values, v, scaling = scaled_svd(xp, a, solver, "full" if full_matrices else "reduced")
    u, v = fix_paired_phases(xp, u, v, values.shape[-1])
    values = scaling.restore(xp, values)[..., 0, :]
    return scaling.mark(xp, u), values, scaling.mark(xp, adjoint(xp, v))


def svd_full(
    xp: Namespace, a: Array, solver: SvdSolver = by_one_sided_jacobi
) -> tuple[Array, Array, Array]:
    """`svd` with a square U and V. Its shapes differ, so it is an operation of its own."""
    return svd(xp, a, solver, full_matrices=True)


def svdvals(xp: Namespace, a: Array, solver: SvdSolver = by_one_sided_jacobi) -> tuple[Array]:
    """Find the descending singular values of each matrix, by one-sided Jacobi.

    They are the square roots of the min(m, n) largest eigenvalues of AᴴA, but are not computed so:
    that would lose every value below √eps times the largest. As in `svd`, whose scaling and guards
    this shares, rotations make the columns orthogonal, and the values are then their lengths.

    They are exact for A + E, where ‖E‖ is a small multiple of eps·‖A‖, and E moves no singular
    value by more than ‖E‖₂.

    Examples
    --------
    >>> s = cw.reference.svdvals([[1.0, 1.0], [1e-10, 0.0], [0.0, 1e-10]])  # AᴴA rounds to rank 1.
    >>> print(f"{s[0]:.6f} {s[1]:.6e}")
    1.414214 1.000000e-10
    """
    _, values, _, scaling = scaled_svd(xp, a, solver, "values")
    return (scaling.restore(xp, values)[..., 0, :],)
