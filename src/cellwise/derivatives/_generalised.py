"""The problem A·v = λ·B·v. With B = L·Lᴴ its values are those of C = L⁻¹·A·L⁻ᴴ, and `_eigh`'s
rules for ties hold."""

from .. import linalg
from .._model._change import Change
from .._model._typing import Array, Namespace
from ..contraction._changes import hermitian, product, times
from ..reference._cells import adjoint, identity
from ..reference._cholesky import hermitian_from
from ._doubt import first_order_only
from ._eigh import over_gaps, phase_drift
from ._rule import SortedValues, rule
from ._spectrum import Hermitian, Spectrum, from_basis, in_bases, where_crowded


def _values(
    xp: Namespace, a: Array, b: Array, values: Array, vectors: Array, da: Change, db: Change
) -> tuple[Change, Array]:
    """The change of the values, and C. Through C, the next order sees how the vectors turn."""
    factor, eye = linalg.cholesky(b, on_error="nan"), identity(xp, b)
    inverse = linalg.solve_triangular(factor, eye, on_error="nan")
    reduced, back = from_basis(xp, inverse, hermitian_from(xp, a)), adjoint(xp, inverse)
    # L⁻¹·dL is the lower triangle of L⁻¹·dB·L⁻ᴴ, with half its diagonal.
    growth = in_bases(xp, back, hermitian(db), back) * (xp.tril(xp.ones_like(eye)) * 2 - eye)
    change = in_bases(xp, back, hermitian(da), back) - hermitian(times(growth, reduced))
    own = linalg.matmul(adjoint(xp, factor), vectors)
    return Hermitian().change(Spectrum(own, values, own, reduced), change), reduced


@rule(spectrum=SortedValues(0))
def eigh(
    xp: Namespace, a: Array, b: Array, values: Array, vectors: Array, da: Change, db: Change
) -> tuple[Change, Change]:
    dw, reduced = _values(xp, a, b, values, vectors, da, db)
    of_a, of_b = (in_bases(xp, vectors, hermitian(change), vectors) for change in (da, db))
    inner = of_a - hermitian(of_b * values[..., None, :])
    turn = over_gaps(xp, values, first_order_only(inner, reduced, where_crowded, Hermitian()))
    dv = times(vectors, turn - of_b * 0.5)
    return dw, dv - product("ij,j->ij", vectors, phase_drift(xp, vectors, dv))


def _with_vectors(a: Array, b: Array) -> tuple[Array, Array]:
    return linalg.eigh(a, b=b, on_error="nan")


@rule(spectrum=SortedValues(0, False, _with_vectors))
def eigvalsh(xp: Namespace, a: Array, b: Array, values: Array, da: Change, db: Change) -> Change:
    return _values(xp, a, b, values, _with_vectors(a, b)[1], da, db)[0]
