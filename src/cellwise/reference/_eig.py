"""The general eigenproblem: the Schur form, and then back substitution in its triangle."""

from collections.abc import Callable

from ._balance import balance, entry_range
from ._cells import Array, Namespace, diagonal, finite_cells, is_complex
from ._conventions import descending_order, fix_phases, with_exact_conjugates
from ._scaling import exponent, ldexp, max_exponent
from ._textbook._shifted_qr import schur
from ._textbook._triangular_recurrences import triangle_eigenvectors
from ._vectors import length, product, take_columns
from ._working_scale import Scaling, to_working_scale, zero_nonfinite

# Takes finite cells and whether vectors are wanted. Returns the eigenvalues as a row, the vectors
# if wanted, at any length, and which cells converged. The library route has its own.
EigSolver = Callable[[Namespace, Array, bool], tuple[Array, Array, Array]]


def _from_schur_form(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    """If A = Z·T·Zᴴ and T·X = X·diag(λ), then A has the values λ and the vectors Z·X."""
    t, z, converged = schur(xp, a)
    values = diagonal(xp, t)[..., None, :]
    vectors = product(xp, z, triangle_eigenvectors(xp, t)) if with_vectors else None
    if is_complex(xp, a) or 0 in a.shape:
        return values, vectors, converged
    return *with_exact_conjugates(xp, values, vectors), converged


def _solve_balanced(
    xp: Namespace, a: Array, solver: EigSolver, with_vectors: bool, least_span: int
) -> tuple[Array, Array, Scaling]:
    """Guard; balance the cells whose entries span `least_span` bits or more; scale; and solve.

    Returns the scaled values, the vectors of the cells as they were given, and the scaling.
    """
    (a, finite), shifts = zero_nonfinite(xp, a), None
    if 0 not in a.shape:
        least, largest = (exponent(xp, size) for size in entry_range(xp, a))
        # No cycle has a lower mean than the least entry, and a cell without one needs no more.
        a, shifts = balance(xp, a, largest - least >= least_span, floor=least)
    a, scaling = to_working_scale(xp, a)
    values, vectors, converged = solver(xp, a, with_vectors)
    if with_vectors and shifts is not None:  # D·v, at a length that cannot overflow.
        top = xp.max(exponent(xp, vectors) + shifts, axis=-2, keepdims=True)
        vectors = ldexp(xp, vectors, shifts - top)
    return values, vectors, scaling.provided(finite[..., 0, 0] & converged)


def by_shifted_qr(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    """The reference's own `EigSolver`. Like LAPACK's, it balances every cell that gains by it."""
    values, vectors, scaling = _solve_balanced(xp, a, _from_schur_form, with_vectors, least_span=0)
    return ldexp(xp, values, scaling.exponent), vectors, scaling.valid[..., 0, 0]


def _scaled_eig(
    xp: Namespace, a: Array, solver: EigSolver, with_vectors: bool
) -> tuple[Array, Array, Scaling, Array]:
    """Guard, scale and solve. Also returns the finite cells on which the solver gave up.

    A solver balances for itself, but too late for an entry that the scaling has lost. That can
    matter, if a huge one multiplies it. So a cell of so wide a span is balanced beforehand.
    """
    wide = max_exponent(xp, a) * 3 // 4
    values, vectors, scaling = _solve_balanced(xp, a, solver, with_vectors, least_span=wide)
    return values, vectors, scaling, finite_cells(xp, a) & ~scaling.valid[..., 0, 0]


def eig(xp: Namespace, a: Array, solver: EigSolver = by_shifted_qr) -> tuple[Array, Array, Array]:
    """Find the eigenvalues and eigenvectors of each matrix, A·v = λ·v, by the QR algorithm.

    Householder's reflectors bring A to Hessenberg form. QR steps with Wilkinson's shift, in complex
    arithmetic, then give the Schur form A = Z·T·Zᴴ. The diagonal of the triangle T holds the
    values. Back substitution finds the vectors of T, and Z takes them to those of A.

    All steps up to T are unitary similarities, and substitution is backward stable. So each pair is
    exact for a matrix within a small multiple of eps·‖A‖ of A. It need not be near an exact pair
    of A: a defective value of multiplicity k moves by about the kth root of eps, and its vectors
    come out nearly parallel.

    A badly scaled cell is first balanced by a diagonal similarity, and the bound then holds for the
    balanced cell. One with NaN or inf gives NaN, and one that does not converge fails. The values
    descend by real part, and then by imaginary part. Each vector has length 1, and its largest
    component is real and positive. In a real cell, values that are well apart are made exactly real
    or conjugate.

    Examples
    --------
    >>> values, vectors = cw.reference.eig([[1.0, 3.0], [0.0, 5.0]])
    >>> values
    array([5.+0.j, 1.+0.j])
    >>> vectors.real
    array([[0.6, 1. ],
           [0.8, 0. ]])
    """
    values, vectors, scaling, failed = _scaled_eig(xp, a, solver, with_vectors=True)
    vectors, _ = fix_phases(xp, vectors / length(xp, vectors, -2))
    values, vectors = scaling.restore(xp, values), scaling.mark(xp, vectors)
    order = descending_order(xp, values)
    return take_columns(xp, values, order)[..., 0, :], take_columns(xp, vectors, order), failed


def eigvals(xp: Namespace, a: Array, solver: EigSolver = by_shifted_qr) -> tuple[Array, Array]:
    """Find the eigenvalues of each matrix, the roots of det(A - λ·I), by the QR algorithm.

    That polynomial is never formed, since its roots can be far more sensitive to its coefficients
    than to A. As in `eig`, whose balancing, guards and order this shares, reflectors and shifted QR
    steps make A triangular, and the values are then its diagonal.

    The steps are unitary similarities, so the values are exact for a matrix within a small multiple
    of eps·‖A‖ of the balanced A. A simple value moves by about that over |yᴴ·x|, where x and y are
    its right and left unit vectors: little if A is normal, and much if it is nearly defective.

    Examples
    --------
    >>> cw.reference.eigvals([[1.0, -2.0], [2.0, 1.0]])
    array([1.+2.j, 1.-2.j])
    """
    values, _, scaling, failed = _scaled_eig(xp, a, solver, with_vectors=False)
    values = scaling.restore(xp, values)
    return take_columns(xp, values, descending_order(xp, values))[..., 0, :], failed
