"""Eigenvalues and eigenvectors of a Hermitian cell, by first-order perturbation.

Two vectors with the same value have no derivative within their plane. That part is taken as zero,
so a loss that does not depend on it, such as one on the values alone, never sees NaN.
"""

import functools

from .. import linalg
from .._model._change import ZERO, Change
from .._model._typing import Array, Namespace
from ..contraction._changes import hermitian, product, times
from ..frameworks import may_hold
from ..reference._cells import adjoint, indices, is_complex
from ._doubt import first_order_only, lost_where, resolution
from ._operator import Operator, reciprocal
from ._rule import SortedValues, rule
from ._spectrum import Hermitian, Spectrum, in_bases, largest_end, pairs, where_crowded


class _Resolved(Operator):
    """The identity on the turn of some vectors, but NaN between two values that nearly tie.

    Only the skew part of an adjoint acts on the turn. If that part stands clear of rounding, the
    gradient is right for the vectors as they were returned, and stays finite.
    """

    backwards: bool = False
    subscripts = "k,kk->kk"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        values, e = arrays
        gaps, limit = xp.abs(pairs(values, -1)), resolution(xp, values)
        lost = (gaps != 0) & (gaps <= limit * largest_end(xp, values)) & (e != 0)
        if self.backwards:
            lost = lost & (xp.abs(e - adjoint(xp, e)) <= limit * xp.abs(e))
        return lost_where(xp, lost, e)

    without_node = compute

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return _Resolved(not self.backwards).at(*arrays)


def over_gaps(xp: Namespace, values: Array, change: Change) -> Change:
    """Divide by λⱼ - λᵢ, for sorted real values. At a tie the result is zero."""
    weights = functools.cache(lambda: reciprocal(pairs(values, -1)))

    def checked(node: _Resolved, e: Array) -> Array:
        # A bound for the whole batch is far cheaper than the test, and most batches pass it.
        bound = xp.max(weights()) * xp.max(xp.abs(values))
        return node.at(values, e) if may_hold(xp, ~(bound < 1 / resolution(xp, values))) else e

    return (change * weights).through(
        lambda e: checked(_Resolved(), e), lambda e: checked(_Resolved(backwards=True), e)
    )


def phase_drift(xp: Namespace, vectors: Array, change: Change) -> Change:
    """i times the angle by which each column would turn, but for its real largest entry."""
    if not is_complex(xp, vectors):
        return ZERO
    candidates = xp.where(xp.imag(vectors) == 0, xp.real(vectors), -1.0)
    top = indices(xp, vectors)[0] == xp.argmax(candidates, axis=-2, keepdims=True)
    return product("ij,ij->j", reciprocal(xp.where(top, vectors, 0.0)), change).imaginary


@rule(spectrum=SortedValues(0))
def eigh(
    xp: Namespace, a: Array, values: Array, vectors: Array, da: Change
) -> tuple[Change, Change]:
    dh = hermitian(da)
    inner = in_bases(xp, vectors, first_order_only(dh, a, where_crowded, Hermitian()), vectors)
    dv = times(vectors, over_gaps(xp, values, inner))
    dw = Hermitian().change(Spectrum(vectors, values, vectors, a), dh)
    return dw, dv - product("ij,j->ij", vectors, phase_drift(xp, vectors, dv))


@rule(spectrum=SortedValues(0, False, linalg.eigh))
def eigvalsh(xp: Namespace, a: Array, values: Array, da: Change) -> Change:
    vectors = linalg.eigh(a).eigenvectors
    return Hermitian().change(Spectrum(vectors, values, vectors, a), hermitian(da))
