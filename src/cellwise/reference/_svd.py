"""The singular value decomposition."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ._cells import Array, Namespace, adjoint, conj
from ._jacobi import orthogonalise
from ._qr import householder, positive_qr
from ._vectors import Scaling, fix_phases, length, take_columns, to_working_scale

Mode = Literal["values", "reduced", "full"]
# Takes finite cells. Returns U, the descending values as a row, V, and which cells converged.
SvdSolver = Callable[[Namespace, Array, Mode], tuple[Array, Array, Array, Array]]


class ScaledSvd(NamedTuple):
    u: Array
    values: Array
    v: Array
    scaling: Scaling


def jacobi(xp: Namespace, a: Array, mode: Mode) -> tuple[Array, Array, Array, Array]:
    m, n = a.shape[-2:]
    if m < n:
        v, values, u, converged = jacobi(xp, adjoint(xp, a), mode)
        return u, values, v, converged
    columns, v, converged = orthogonalise(xp, a)
    values = length(xp, columns, -2)
    order = xp.argsort(-values, axis=-1, stable=True)
    columns, values, v = (take_columns(xp, x, order) for x in (columns, values, v))
    if mode == "values":
        return None, values, None, converged
    # QR normalises the columns, and finds directions for those that are zero or missing.
    u, _ = positive_qr(xp, columns, m if mode == "full" else n, householder)
    return u, values, v, converged


def scaled_svd(xp: Namespace, a: Array, solver: SvdSolver, mode: Mode = "reduced") -> ScaledSvd:
    a, scaling = to_working_scale(xp, a)
    u, values, v, converged = solver(xp, a, mode)
    return ScaledSvd(u, values, v, scaling.provided(converged))


def _svd(xp: Namespace, a: Array, solver: SvdSolver, mode: Mode) -> tuple[Array, Array, Array]:
    u, values, v, scaling = scaled_svd(xp, a, solver, mode)
    v, phases = fix_phases(xp, v)
    k = values.shape[-1]
    paired = u[..., :k] * phases[..., :k]
    u = xp.concat([paired, u[..., k:]], axis=-1) if k < u.shape[-1] else paired
    values = scaling.restore(xp, values)[..., 0, :]
    return scaling.mark(xp, u), values, scaling.mark(xp, conj(xp, v.mT))


def svd(xp: Namespace, a: Array, solver: SvdSolver = jacobi) -> tuple[Array, Array, Array]:
    return _svd(xp, a, solver, "reduced")


def svd_full(xp: Namespace, a: Array, solver: SvdSolver = jacobi) -> tuple[Array, Array, Array]:
    return _svd(xp, a, solver, "full")


def svdvals(xp: Namespace, a: Array, solver: SvdSolver = jacobi) -> tuple[Array]:
    _, values, _, scaling = scaled_svd(xp, a, solver, "values")
    return (scaling.restore(xp, values)[..., 0, :],)
