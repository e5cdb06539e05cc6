"""The Hermitian eigenproblem."""

from collections.abc import Callable

from ._cells import Array, Namespace
from ._cholesky import hermitian_from
from ._jacobi import diagonalise
from ._vectors import Scaling, fix_phases, take_columns, to_working_scale

# Takes finite Hermitian cells and whether vectors are wanted. Returns the ascending eigenvalues as
# a row, the vectors if wanted, and which cells converged.
EighSolver = Callable[[Namespace, Array, bool], tuple[Array, Array, Array]]


def jacobi(xp: Namespace, a: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    values, vectors, converged = diagonalise(xp, a)
    order = xp.argsort(values, axis=-1, stable=True)
    return take_columns(xp, values, order), take_columns(xp, vectors, order), converged


def scaled_eigh(
    xp: Namespace, a: Array, solver: EighSolver, with_vectors: bool = True
) -> tuple[Array, Array, Scaling]:
    a, scaling = to_working_scale(xp, hermitian_from(xp, a))
    values, vectors, converged = solver(xp, a, with_vectors)
    return values, vectors, scaling.provided(converged)


def eigh(xp: Namespace, a: Array, solver: EighSolver = jacobi) -> tuple[Array, Array]:
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    vectors, _ = fix_phases(xp, vectors)
    return scaling.restore(xp, values)[..., 0, :], scaling.mark(xp, vectors)


def eigvalsh(xp: Namespace, a: Array, solver: EighSolver = jacobi) -> tuple[Array]:
    values, _, scaling = scaled_eigh(xp, a, solver, with_vectors=False)
    return (scaling.restore(xp, values)[..., 0, :],)
