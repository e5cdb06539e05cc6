"""Eigenvalues and eigenvectors of a general cell, which may be defective or nearly so.

The gradient of a loss on the values is Σ gᵢ·Pᵢ, with the spectral projectors Pᵢ. Near a defective
cell these are huge and cancel. If the gᵢ of such values are all equal, their projectors add up to
what the others leave of the identity, and nothing cancels. But equal values have equal gᵢ under any
symmetric loss, whatever its gradient is. So `Parted` moves them apart by a few roundings, off the
real axis, where even the smallest difference survives. Equal gᵢ then show that the loss is linear.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .. import linalg
from .._model._change import Change, Changes
from .._model._primitive import Primitive
from .._model._shapes import Form, Labels
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import product, times
from ..contraction._functions import einsum
from ..frameworks import adapter_for
from ..reference._cells import CELL, adjoint, identity, indices
from ..reference._vectors import epsilon
from ._doubt import first_order_only, lost_where, resolution, spoiled
from ._eigh import phase_drift
from ._operator import reciprocal
from ._rule import rule
from ._spectrum import (
    Family,
    Spectrum,
    in_bases,
    larger,
    largest_entry,
    off_diagonal,
    pairs,
    where_crowded,
)

# No low power of it is real, so every derivative of a loss shows in the imaginary part of g.
_DIRECTION = 4 + 3j


def _rounding(xp: Namespace, a: Array, values: Array) -> Array:
    """One rounding of each value. For a zero, that of the cell, or of 1 if that is less."""
    top = largest_entry(xp, a)[..., 0]
    return epsilon(xp, values) * xp.where(values == 0, xp.where(top > 1, 1.0, top), xp.abs(values))


def _ties(xp: Namespace, a: Array, values: Array) -> Array:
    """The pairs that may have been equal before they were parted."""
    reach = 2 * abs(_DIRECTION) * values.shape[-1] * larger(xp, _rounding(xp, a, values))
    return (xp.abs(pairs(values, -1)) <= reach) & off_diagonal(xp, a)


class Parted(Primitive):
    """`eig` or `eigvals` as it runs for a gradient."""

    primitive: Primitive
    composite = True

    @property
    def name(self) -> str:
        return self.primitive.name

    @property
    def cells(self) -> Labels:
        return self.primitive.cells

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return self.primitive.forms(inputs)

    def evaluate(self, arrays: Arrays) -> Arrays:
        (a,), (values, *vectors) = arrays, self.primitive.evaluate(arrays)
        if 0 in a.shape:
            return values, *vectors
        xp = adapter_for(self.name, "", a).xp
        a = xp.astype(a, values.dtype)
        gaps, (row, column) = xp.abs(pairs(values, -1)), indices(xp, a)
        near = (gaps <= resolution(xp, values, 2) * largest_entry(xp, a)) & (row > column)
        near = near & xp.any((a != 0) & (row != column), axis=CELL, keepdims=True)
        repeats = xp.sum(xp.astype(near & (gaps == 0), gaps.dtype), axis=-1)
        lift = xp.sum(xp.where(near, gaps, 0.0), axis=-1) * epsilon(xp, values)
        lift = xp.minimum(lift, _rounding(xp, a, values))
        moved = values + repeats * _rounding(xp, a, values) * _DIRECTION + lift * 1j
        return xp.where(xp.any(near, axis=-1), moved, values), *vectors

    def linearise(
        self, xp: Namespace, inputs: Arrays, results: Arrays, changes: Changes
    ) -> Changes:
        return self.primitive.linearise(xp, inputs, results, changes)


def _conditions(xp: Namespace, of: Spectrum) -> Array:
    """About the condition number of each value, as the right vectors have length 1."""
    return xp.max(xp.abs(of.left), axis=-2)


def _inaccurate(xp: Namespace, of: Spectrum) -> Array:
    """The values with wrong projectors. One inverse gives all left vectors, so any may be."""
    limit = epsilon(xp, of.values) / resolution(xp, of.values)
    image, conditions = linalg.matmul(adjoint(xp, of.a), of.left), _conditions(xp, of)
    residual = xp.max(xp.abs(image - of.left * xp.conj(of.values)[..., None, :]), axis=-2)
    sound = residual / conditions <= limit * largest_entry(xp, of.a)[..., 0]
    defective = xp.any(_ties(xp, of.a, of.values), axis=-1) & _is_large(xp, conditions)
    return ~sound | defective


def _is_large(xp: Namespace, conditions: Array) -> Array:
    return ~(conditions * resolution(xp, conditions, 2) <= 1)


def _within(xp: Namespace, of: Spectrum, gap: float) -> Array:
    """The pairs of values that are within this relative gap, once their conditions widen it."""
    conditions = _conditions(xp, of)
    limit = gap * conditions[..., :, None] * conditions[..., None, :] * largest_entry(xp, of.a)
    return ~(xp.abs(pairs(of.values, -1)) > limit) & off_diagonal(xp, of.a)


@dataclass(frozen=True)
class General(Family):
    real_values = False

    def parts(self, xp: Namespace, of: Spectrum, da: Change) -> dict[int, Change]:
        return {-1: in_bases(xp, of.left, da, of.right)}

    def paired(self, part: Change) -> Change:
        return part.H

    def slopes(self, xp: Namespace, of: Spectrum, e: Array) -> Array:
        slopes = einsum("...ki,...kl,...li->...i", xp.conj(of.left), e, of.right)
        terms = einsum("...ki,...kl,...li->...i", *(xp.abs(x) for x in (of.left, e, of.right)))
        top = largest_entry(xp, e)[..., 0]
        lost = _inaccurate(xp, of) | (terms * resolution(xp, terms, 2) > top)
        return xp.where(top == 0, 0.0, lost_where(xp, lost, slopes))

    def gradient(self, xp: Namespace, of: Spectrum, g: Array) -> Array:
        inaccurate, conditions = _inaccurate(xp, of), _conditions(xp, of)
        ill = inaccurate | _is_large(xp, conditions)
        row, column = indices(xp, of.a)
        first = column[0] == xp.argmax(xp.astype(ill, conditions.dtype), axis=-1, keepdims=True)
        common = xp.sum(xp.where(first, g, 0.0), axis=-1, keepdims=True)
        both = ill[..., :, None] & ill[..., None, :] & (row != column)
        gaps = pairs(of.values, -1)
        across, along = xp.abs(xp.imag(gaps)), xp.abs(xp.real(gaps))
        # A loss on the real parts alone rounds its slopes alike at distinct values this close.
        hidden = (4 * across < along) & (along < 64 * epsilon(xp, gaps) * largest_entry(xp, of.a))
        parted = xp.any(both & (across != 0), axis=CELL) & ~xp.any(both & hidden, axis=CELL)
        linear = (
            parted[..., None]
            & xp.all(~ill | (g == common), axis=-1, keepdims=True)
            & ((xp.imag(common) == 0) | (xp.real(common) == 0))
        )
        common = xp.where(linear, common, 0.0)
        rest = g - common
        unused = rest == 0
        left = xp.where(unused[..., None, :], 0.0, of.left)
        total = einsum("...ki,...i,...li->...kl", left, rest, xp.conj(of.right))
        total = xp.where(row == column, total + common[..., None], total)
        terms = xp.max(xp.where(unused, 0.0, xp.abs(rest) * conditions), axis=-1)[..., None, None]
        cancelled = terms * resolution(xp, terms, 2) > largest_entry(xp, total)
        wrong = xp.any(inaccurate & ~unused, axis=-1)[..., None, None]
        return lost_where(xp, cancelled | wrong, total)

    def close(self, xp: Namespace, of: Spectrum) -> Array:
        return _within(xp, of, resolution(xp, of.values, 2))

    tied = close

    def crowded(self, xp: Namespace, a: Array) -> Array:
        of = _spectrum(xp, a, *linalg.eig(a, on_error="nan"))
        return xp.any(_within(xp, of, resolution(xp, of.values) ** 0.5), axis=CELL, keepdims=True)


def _spectrum(xp: Namespace, a: Array, values: Array, vectors: Array) -> Spectrum:
    # Defective values can have the very same vector. Simple ones beside them still need left ones.
    tiny = float(xp.finfo(vectors.dtype).smallest_normal) / epsilon(xp, vectors)
    inverse = linalg.inv(vectors + tiny * identity(xp, vectors), on_error="nan")
    return Spectrum(adjoint(xp, inverse), values, vectors, a)


@rule(for_gradient=Parted)
def eig(
    xp: Namespace, a: Array, values: Array, vectors: Array, da: Change
) -> tuple[Change, Change]:
    of, gaps = _spectrum(xp, a, values, vectors), pairs(values, -1)
    inner = in_bases(xp, of.left, first_order_only(da, a, where_crowded, General()), vectors)
    ties = _ties(xp, a, values)
    turn = inner * (lambda: reciprocal(xp.where(ties, 0.0, gaps)))
    lost = xp.any(_within(xp, of, resolution(xp, values)) & ~ties, axis=-2) | _inaccurate(xp, of)
    dv = times(vectors, turn)
    drift = product("ij,ij->j", xp.conj(vectors), dv).real + phase_drift(xp, vectors, dv)
    dv = spoiled(dv - product("ij,j->ij", vectors, drift), lost[..., None, :])
    return General().change(of, da), dv


@rule(for_gradient=Parted)
def eigvals(xp: Namespace, a: Array, values: Array, da: Change) -> Change:
    own, vectors = linalg.eig(a, on_error="nan")
    # A library may order them differently when it also finds vectors. Equal ones keep their places.
    row, column = indices(xp, vectors)
    distance = xp.abs(values[..., :, None] - own[..., None, :])
    slack = xp.max(xp.abs(values), axis=-1)[..., None, None] * epsilon(xp, values) ** 0.5
    stays = (row == column) & (distance <= slack + 2 * xp.min(distance, axis=-1, keepdims=True))
    nearest = xp.argmin(xp.where(stays, -1.0, distance), axis=-1)
    order = xp.astype(column == nearest[..., None], values.dtype)
    vectors = einsum("...kj,...ij->...ki", vectors, order)
    return General().change(_spectrum(xp, a, values, vectors), da)
