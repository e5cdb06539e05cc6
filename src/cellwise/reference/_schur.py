"""The guards around the Schur form, for a function f(A) = Z·f(T)·Zᴴ of a general cell."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ._balance import balance, entry_range
from ._cells import CELL, Array, Namespace, finite_cells, is_complex, nan_where, set_aside_nonfinite
from ._scaling import exponent, ldexp
from ._vectors import epsilon, out_of_bases
from ._working_scale import Scaling, to_working_scale

# Takes finite cells at the working scale. Returns the upper triangle T and the unitary Z for which
# A = Z·T·Zᴴ, and which cells converged. The library route has its own.
SchurSolver = Callable[[Namespace, Array], tuple[Array, Array, Array]]


class ScaledSchur(NamedTuple):
    """A = 2**scaling.exponent · D·Z·T·Zᴴ·D⁻¹, where D = diag(2**shifts) balances the cell."""

    t: Array
    z: Array
    shifts: Array | None
    scaling: Scaling
    finite: Array
    """Which cells hold neither NaN nor inf. The identity stands in for the others."""


def scaled_schur(xp: Namespace, a: Array, solver: SchurSolver) -> ScaledSchur:
    """Guard, balance, scale and decompose."""
    a, finite = set_aside_nonfinite(xp, a)
    a, shifts = balance(xp, a, finite[..., None, None], exponent(xp, entry_range(xp, a)[0]))
    a, scaling = to_working_scale(xp, a)
    t, z, converged = solver(xp, a)
    return ScaledSchur(t, z, shifts, scaling.provided(converged), finite)


def from_triangle(
    xp: Namespace, a: Array, form: ScaledSchur, image: Array, e: Array, failed: Array
) -> tuple[Array, Array]:
    """f(A) = 2**e · D·Z·image·Zᴴ·D⁻¹, in the dtype of A; and the cells that have failed.

    Those are the finite cells that had `failed` already, whose Schur form was not found, whose
    result is not finite, or which are real while their result is not.
    """
    x = out_of_bases(xp, form.z, image, form.z)
    if not is_complex(xp, a):
        # Two negative values may have passed for a conjugate pair. The result then shows it.
        limit = 16 * math.sqrt(a.shape[-1] * epsilon(xp, a)) * xp.max(xp.abs(x), axis=CELL)
        x, failed = xp.real(x), failed | (xp.max(xp.abs(xp.imag(x)), axis=CELL) > limit)
    x = ldexp(xp, x, e if form.shifts is None else e + form.shifts - form.shifts.mT)
    failed = (failed | ~finite_cells(xp, x) | ~form.scaling.valid[..., 0, 0]) & form.finite
    return nan_where(xp, (failed | ~form.finite)[..., None, None], x + 0.0), failed
