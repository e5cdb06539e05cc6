"""The Hermitian problem A·v = λ·B·v, which `eigh` and `eigvalsh` solve when they are given `b`.

With B = L·Lᴴ and w = Lᴴ·v, it reads (L⁻¹·A·L⁻ᴴ)·w = λ·w, which is an ordinary Hermitian problem. As
in LAPACK, the errors grow with the condition number of B.
"""

from collections.abc import Callable
from typing import NamedTuple

from ._cells import Array, Namespace, adjoint, nan_where, set_aside_nonfinite
from ._cholesky import cholesky, hermitian_from
from ._conventions import fix_phases
from ._eigh import EighSolver, by_jacobi, eigh, eigvalsh
from ._triangular import substitute


class Steps(NamedTuple):
    """How to factor B, and how to solve with a triangle. The library route has its own."""

    cholesky: Callable[..., tuple[Array, Array]] = cholesky
    substitute: Callable[..., Array] = substitute


_OWN_STEPS = Steps()


def _reduced(xp: Namespace, a: Array, b: Array, steps: Steps) -> tuple[Array, Array, Array]:
    """L⁻¹·A·L⁻ᴴ, which is NaN if there is no L; then L, and the cells whose B is not definite."""
    factor, failed = steps.cholesky(xp, b, upper=False)
    factor, exists = set_aside_nonfinite(xp, factor)
    a, finite = set_aside_nonfinite(xp, hermitian_from(xp, a))
    a = xp.broadcast_arrays(a, factor)[0]
    half = steps.substitute(xp, factor, a, upper=False)  # L⁻¹·A, whose adjoint is A·L⁻ᴴ.
    reduced = steps.substitute(xp, factor, adjoint(xp, half), upper=False)
    return nan_where(xp, ~(exists & finite)[..., None, None], reduced), factor, failed


def generalised_eigh(
    xp: Namespace, a: Array, b: Array, solver: EighSolver = by_jacobi, steps: Steps = _OWN_STEPS
) -> tuple[Array, Array, Array]:
    """The values λ, the vectors v = L⁻ᴴ·w, which have vᴴ·B·v = 1, and the cells that failed."""
    reduced, factor, failed = _reduced(xp, a, b, steps)
    values, vectors = eigh(xp, reduced, solver)
    vectors, finite = set_aside_nonfinite(xp, vectors)
    vectors, _ = fix_phases(xp, steps.substitute(xp, adjoint(xp, factor), vectors, upper=True))
    return values, nan_where(xp, ~finite[..., None, None], vectors + 0.0), failed


def generalised_eigvalsh(
    xp: Namespace, a: Array, b: Array, solver: EighSolver = by_jacobi, steps: Steps = _OWN_STEPS
) -> tuple[Array, Array]:
    """The values λ, and the cells that failed."""
    reduced, _, failed = _reduced(xp, a, b, steps)
    return *eigvalsh(xp, reduced, solver), failed
