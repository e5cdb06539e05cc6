"""The change of eigenvalues and of singular values, as a map with a second derivative of its own.

With F = leftᴴ·dA·right, the values change by the diagonal of F. For an adjoint g the gradient is
left·diag(g)·rightᴴ. Its derivative weighs each *part* of F by (gⱼ + s·gᵢ) / (λⱼ + s·λᵢ):

- s = -1 for F itself, or for its Hermitian part if these are singular values;
- s = 1 for its skew part, and s = 0 for what leaves the span of a tall or wide cell.

Where that quotient is 0/0, or has lost its digits, the derivative is NaN, unless the part is zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from .. import linalg
from .._model._change import ZERO, Change, Changes, batch_of, push
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import hermitian, product, skew, times
from ..contraction._functions import einsum
from ..reference._cells import CELL, conj, indices, is_complex, real
from ..reference._vectors import epsilon
from ._doubt import first_order_only, lost_where, resolution
from ._operator import Operator, reciprocal


class Spectrum(NamedTuple):
    left: Array
    values: Array
    right: Array
    a: Array


def pairs(x: Array, sign: int) -> Array:
    """xⱼ + sign·xᵢ, at row i and column j."""
    row = x[..., None, :]
    return row if sign == 0 else row + x[..., :, None] if sign > 0 else row - x[..., :, None]


def largest(xp: Namespace, values: Array) -> Array:
    return xp.max(xp.abs(values), axis=-1)[..., None, None]


def largest_entry(xp: Namespace, x: Array) -> Array:
    return xp.max(xp.abs(x), axis=CELL, keepdims=True)


def largest_end(xp: Namespace, values: Array) -> Array:
    """`largest`, for sorted values. A reduction over a short axis is slow."""
    return xp.maximum(xp.abs(values[..., :1]), xp.abs(values[..., -1:]))[..., None]


def larger(xp: Namespace, values: Array) -> Array:
    """The larger modulus of each pair."""
    sizes = xp.abs(values)
    return xp.maximum(sizes[..., None, :], sizes[..., :, None])


def off_diagonal(xp: Namespace, square: Array) -> Array:
    row, column = indices(xp, square)
    return row != column


def has_close_pair(xp: Namespace, values: Array, gap: Array) -> Array:
    """Whether a cell has two sorted values within `gap` of each other. It keeps two cell axes."""
    steps = xp.abs(values[..., None, 1:] - values[..., None, :-1])
    return xp.any(steps <= gap, axis=-1, keepdims=True)


class Family(ABC):
    """What differs among Hermitian eigenvalues, singular values and general eigenvalues."""

    real_values = True

    @abstractmethod
    def parts(self, xp: Namespace, of: Spectrum, da: Change) -> dict[int, Change]:
        """The parts of F, each under its sign s."""

    @abstractmethod
    def crowded(self, xp: Namespace, a: Array) -> Array:
        """The cells in which a quotient by the square of a gap loses its digits."""

    def paired(self, part: Change) -> Change:
        """The second derivative along E and F is a weighted sum of conj(paired(E))·F."""
        return part

    def slopes(self, xp: Namespace, of: Spectrum, e: Array) -> Array:
        return real(xp, einsum("...ki,...kl,...li->...i", conj(xp, of.left), e, of.right))

    def gradient(self, xp: Namespace, of: Spectrum, g: Array) -> Array:
        return einsum("...ki,...i,...li->...kl", of.left, g, conj(xp, of.right))

    def close(self, xp: Namespace, of: Spectrum) -> Array:
        """The pairs in which a quotient by the gap may have lost its digits."""
        limit = resolution(xp, of.values, 2) * largest(xp, of.values)
        return xp.abs(pairs(of.values, -1)) <= limit

    def tied(self, xp: Namespace, of: Spectrum) -> Array:
        """The pairs in which a quotient by the gap has lost its digits, whatever the numerator."""
        limit = resolution(xp, of.values, 2) * larger(xp, of.values)
        return xp.abs(pairs(of.values, -1)) <= limit

    def unresolved(
        self, xp: Namespace, of: Spectrum, sign: int, g: Array | None, linear: bool = False
    ) -> Array:
        """The weights that cannot be known. Forward mode has no adjoint g to look at. If the loss
        is `linear` in the values, a numerator of zero is zero all around."""
        if sign >= 0:
            mask = pairs(of.values, sign) == 0
        elif g is None:
            mask = self.close(xp, of)
        elif linear:
            mask = self.tied(xp, of)
        else:
            cancels = xp.abs(pairs(g, -1)) <= resolution(xp, g, 2) * largest(xp, g)
            mask = self.tied(xp, of) | (self.close(xp, of) & cancels)
        mask = mask & (pairs(g, sign) != 0) if linear else mask
        return mask if sign >= 0 else mask & off_diagonal(xp, mask)

    def change(self, of: Spectrum, da: Change) -> Change:
        """The change of the values."""
        return _Slopes(self, self.real_values).of(da, *of)

    def weighted_change(self, xp: Namespace, of: Spectrum, weights: Array, da: Change) -> Change:
        """The change of a sum of the values, with weights that are constant around this cell."""
        gradient = _Gradient(self, linear=True).at(*of, weights)
        return product("ij,ij->", conj(xp, gradient), da).real


def to_basis(xp: Namespace, v: Array, e: Array) -> Array:
    """Vᴴ·E·V."""
    return einsum("...ki,...kl,...lj->...ij", conj(xp, v), e, v)


def from_basis(xp: Namespace, v: Array, inner: Array) -> Array:
    """V·inner·Vᴴ."""
    return einsum("...ik,...kl,...jl->...ij", v, inner, conj(xp, v))


def in_bases(xp: Namespace, left: Array, da: Change, right: Array) -> Change:
    return product("ki,kl,lj->ij", conj(xp, left), da, right)


@dataclass(frozen=True)
class Hermitian(Family):
    def parts(self, xp: Namespace, of: Spectrum, da: Change) -> dict[int, Change]:
        return {-1: in_bases(xp, of.left, hermitian(da), of.right)}

    def crowded(self, xp: Namespace, a: Array) -> Array:
        values = linalg.eigvalsh(a)
        return has_close_pair(xp, values, resolution(xp, a) ** 0.5 * largest(xp, values))


@dataclass(frozen=True)
class Singular(Family):
    def parts(self, xp: Namespace, of: Spectrum, da: Change) -> dict[int, Change]:
        inner, (m, n) = in_bases(xp, of.left, da, of.right), of.a.shape[-2:]
        parts = {-1: hermitian(inner), 1: skew(inner)}
        if m != n:
            long, short = (of.left, of.right) if m > n else (of.right, of.left)
            outside = times(da if m > n else da.H, short)
            parts[0] = outside - times(long, inner if m > n else inner.H)
        return parts

    def crowded(self, xp: Namespace, a: Array) -> Array:
        values = linalg.svdvals(a)
        gap = resolution(xp, a) ** 0.5 * largest(xp, values)
        close = has_close_pair(xp, values, gap)
        # Only in a real square cell can the last value pass through zero with smooth vectors.
        if a.shape[-2] == a.shape[-1] and not is_complex(xp, a):
            return close
        return close | (values[..., None, -1:] <= gap)


def where_crowded(xp: Namespace, a: Array, family: Family) -> Array:
    return family.crowded(xp, a)


def _parts_of(
    family: Family, xp: Namespace, of: Spectrum, e: Array, *, paired: bool = False
) -> dict[int, tuple[Array, Array]]:
    """The parts of an array, each with the mask of the entries that are more than rounding."""
    source = Change(xp, batch_of(e, 2), 2)
    parts = family.parts(xp, of, source)
    found = push([family.paired(c) if paired else c for c in parts.values()], {source: e})
    top = largest_entry(xp, e)
    # An entry in the two bases is rounded in proportion to its own terms, which may all be small.
    terms = einsum("...ki,...kl,...lj->...ij", *(xp.abs(x) for x in (of.left, e, of.right)))
    terms = terms + xp.matrix_transpose(terms)
    terms, unit = xp.where(terms < top, terms, top), 8 * max(e.shape[-2:]) * epsilon(xp, e)
    return {
        sign: (x, ~(xp.abs(x) <= unit * (terms if sign else top)) & (top != 0))
        for sign, x in zip(parts, found, strict=True)
    }


class _Slopes(Operator):
    family: Family
    is_real: bool
    subscripts = "mk,k,nk,mn,mn->k"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return self.family.slopes(xp, Spectrum(*arrays[:4]), arrays[4])

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return _Gradient(self.family).at(*arrays)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        family, of = self.family, Spectrum(*inputs[:4])
        moved = family.parts(xp, of, first_order_only(changes[3], of.a, where_crowded, family))
        terms = []
        for sign, (fixed, reaches) in _parts_of(family, xp, of, inputs[4], paired=True).items():
            unresolved = family.unresolved(xp, of, sign, None)
            weights = reciprocal(xp.where(unresolved, 0.0, pairs(of.values, sign)))
            weights = conj(xp, fixed) * lost_where(xp, unresolved & reaches, weights)
            terms.append(product("ij,ij->j", weights, moved[sign]))
            if sign:
                terms.append(product("ij,ij->i", weights * sign, moved[sign]))
        total = sum(terms[1:], terms[0])
        return total.real if family.real_values else total


class _Gradient(Operator):
    family: Family
    linear: bool = False
    subscripts = "mk,k,nk,mn,k->mn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        return self.family.gradient(xp, Spectrum(*arrays[:4]), arrays[4])

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return _Slopes(self.family, self.family.real_values).at(*arrays)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        family, of, g = self.family, Spectrum(*inputs[:4]), inputs[4]
        linear = self.linear or not changes[4]
        da = first_order_only(changes[3], of.a, where_crowded, family)
        total, inner = _Coupling(family, linear).of(da, *inputs), []
        for sign, part in family.parts(xp, of, da).items():
            unresolved = family.unresolved(xp, of, sign, g, linear)
            gaps = xp.where(unresolved, 0.0, pairs(of.values, sign))
            part = part * reciprocal(gaps) * conj(xp, pairs(g, sign))
            if sign:
                inner.append(family.paired(part))
            elif of.a.shape[-2] > of.a.shape[-1]:
                total = total + product("ik,jk->ij", part, conj(xp, of.right))
            else:
                total = total + product("ik,kj->ij", of.left, part.H)
        return total + product("ik,kl,jl->ij", of.left, sum(inner, ZERO), conj(xp, of.right))


class _Coupling(Operator):
    """NaN for a change that meets an unresolved weight, and zero for any other."""

    family: Family
    linear: bool
    subscripts = "mk,k,nk,mn,k,mn->mn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        of, g, e = Spectrum(*arrays[:4]), arrays[4], arrays[5]
        met = [
            xp.any(self.family.unresolved(xp, of, sign, g, self.linear) & reaches, axis=CELL)
            for sign, (_, reaches) in _parts_of(self.family, xp, of, e).items()
        ]
        zeros = xp.zeros_like(of.left[..., :1] * e[..., :1, :])
        return lost_where(xp, xp.any(xp.stack(met), axis=0)[..., None, None], zeros)

    without_node = compute
