"""The Hermitian problem a·v = λ·b·v.

With b = L·Lᴴ the values are those of L⁻¹·a·L⁻ᴴ, whose vectors L⁻ᴴ takes back. As in LAPACK, the
errors grow with the condition number of b.
"""

from collections.abc import Callable
from typing import NamedTuple

from . import _eigh
from ._cells import Array, Namespace, adjoint, nan_where, set_aside_nonfinite
from ._cholesky import cholesky, hermitian_from
from ._triangular import substitute
from ._vectors import fix_phases


class Steps(NamedTuple):
    """The library route has its own."""

    cholesky: Callable[..., tuple[Array, Array]] = cholesky
    substitute: Callable[..., Array] = substitute


_OWN_STEPS = Steps()


def _reduced(xp: Namespace, a: Array, b: Array, steps: Steps) -> tuple[Array, Array, Array]:
    """L⁻¹·a·L⁻ᴴ, which is NaN if there is no L; then L, and the cells that have failed."""
    factor, failed = steps.cholesky(xp, b, upper=False)
    factor, exists = set_aside_nonfinite(xp, factor)
    a, finite = set_aside_nonfinite(xp, hermitian_from(xp, a))
    a = xp.broadcast_arrays(a, factor)[0]
    half = steps.substitute(xp, factor, a, upper=False)
    reduced = steps.substitute(xp, factor, adjoint(xp, half), upper=False)
    return nan_where(xp, ~(exists & finite)[..., None, None], reduced), factor, failed


def eigh(
    xp: Namespace,
    a: Array,
    b: Array,
    solver: _eigh.EighSolver = _eigh.jacobi,
    steps: Steps = _OWN_STEPS,
) -> tuple[Array, Array, Array]:
    reduced, factor, failed = _reduced(xp, a, b, steps)
    values, vectors = _eigh.eigh(xp, reduced, solver)
    vectors, finite = set_aside_nonfinite(xp, vectors)
    vectors, _ = fix_phases(xp, steps.substitute(xp, adjoint(xp, factor), vectors, upper=True))
    return values, nan_where(xp, ~finite[..., None, None], vectors + 0.0), failed


def eigvalsh(
    xp: Namespace,
    a: Array,
    b: Array,
    solver: _eigh.EighSolver = _eigh.jacobi,
    steps: Steps = _OWN_STEPS,
) -> tuple[Array, Array]:
    reduced, _, failed = _reduced(xp, a, b, steps)
    return *_eigh.eigvalsh(xp, reduced, solver), failed
