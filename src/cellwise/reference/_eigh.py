"""The Hermitian eigenproblem."""

from collections.abc import Callable

from ._cells import Array, Namespace
from ._cholesky import hermitian_from
from ._conventions import fix_phases
from ._textbook._jacobi import jacobi_eigh
from ._working_scale import Scaling, to_working_scale

# Takes finite Hermitian cells and whether vectors are wanted. Returns the ascending eigenvalues as
# a row, the vectors if wanted, and which cells converged. The library route has its own.
EighSolver = Callable[[Namespace, Array, bool], tuple[Array, Array, Array]]


def by_jacobi(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    """The reference's own `EighSolver`. It finds the vectors whether or not they are wanted."""
    return jacobi_eigh(xp, a)


def scaled_eigh(
    xp: Namespace, a: Array, solver: EighSolver, with_vectors: bool = True
) -> tuple[Array, Array, Scaling]:
    """Guard, scale and solve. Returns the scaled values as a row, the vectors, and the scaling."""
    a, scaling = to_working_scale(xp, hermitian_from(xp, a))
    values, vectors, converged = solver(xp, a, with_vectors)
    return values, vectors, scaling.provided(converged)


def eigh(xp: Namespace, a: Array, solver: EighSolver = by_jacobi) -> tuple[Array, Array]:
    """Decompose each Hermitian matrix as A = V·diag(λ)·Vᴴ, by Jacobi's method.

    V is unitary, and the eigenvalues λ are real and ascend. A plane rotation J, applied as
    A ← Jᴴ·A·J, makes one entry off the diagonal zero. Sweeps over all entries are repeated until
    each has |A[p, q]| ≤ eps·√|A[p, p]·A[q, q]|. V is the product of the rotations.

    Rotations change no length, so no error grows: the result is exact for a matrix within a small
    multiple of eps·‖A‖ of A. Each eigenvalue is that accurate, and each vector is to that over the
    gap to the other values. V is orthonormal even where values repeat.

    A *graded* matrix is D·M·D, where D is diagonal and M is well conditioned. If it is definite,
    its small values keep their digits too, since the test compares an entry with its own diagonal.
    That holds until squares underflow: for a diagonal that spans up to 10²⁰⁰, or 10²⁰ in float32.

    Only the lower triangle is read. It is scaled by a power of two, so that no square overflows. A
    cell with NaN or inf gives NaN, as does one that has not converged. The largest component of
    each vector is made real and positive.

    With `b`, the problem is A·v = λ·B·v. Cholesky's B = L·Lᴴ turns it into the one above for
    L⁻¹·A·L⁻ᴴ, and L⁻ᴴ takes its vectors back. That is no rotation, so errors grow with the
    condition number of B.

    Examples
    --------
    >>> values, vectors = cw.reference.eigh([[5.0, 2.0], [2.0, 2.0]])
    >>> values
    array([1., 6.])
    >>> vectors * np.sqrt(5)
    array([[-1.,  2.],
           [ 2.,  1.]])
    """
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    vectors, _ = fix_phases(xp, vectors)
    return scaling.restore(xp, values)[..., 0, :], scaling.mark(xp, vectors)


def eigvalsh(xp: Namespace, a: Array, solver: EighSolver = by_jacobi) -> tuple[Array]:
    """Find the ascending eigenvalues of each Hermitian matrix, by Jacobi's method.

    They are the λ for which A - λ·I is singular; or with `b`, A - λ·B. The steps, the scaling and
    the guards are those of `eigh`: plane rotations make A diagonal.

    The values are exact for A + E, where ‖E‖ is a small multiple of eps·‖A‖. By Weyl's inequality,
    E moves no eigenvalue of a Hermitian matrix by more than ‖E‖₂, however close together they are.
    With `b`, errors grow with its condition number.

    Examples
    --------
    >>> cw.reference.eigvalsh([[2.0, 1.0], [1.0, 2.0]])
    array([1., 3.])
    >>> cw.reference.eigvalsh([[2.0, 1.0], [1.0, 2.0]], b=4 * np.eye(2))
    array([0.25, 0.75])
    """
    values, _, scaling = scaled_eigh(xp, a, solver, with_vectors=False)
    return (scaling.restore(xp, values)[..., 0, :],)
