"""Eigenvalues and eigenvectors, by first-order perturbation.

Two vectors with the same value have no derivative within their plane. That part is taken as zero,
so a loss that does not depend on it, such as one on the values alone, never sees NaN.
"""

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import conj, indices, is_complex
from ._change import ZERO, Change, product
from ._rule import reciprocal, rule


def over_gaps(xp: Namespace, values: Array) -> Array:
    """1 / (λⱼ - λᵢ), or 0."""
    return reciprocal(xp, values[..., None, :] - values[..., :, None])


def phase_drift(xp: Namespace, vectors: Array, change: Change) -> Change:
    """i times the angle by which each column would turn, but for its real largest entry."""
    if not is_complex(xp, vectors):
        return ZERO
    candidates = xp.where(xp.imag(vectors) == 0, xp.real(vectors), -1.0)
    largest = indices(xp, vectors)[0] == xp.argmax(candidates, axis=-2, keepdims=True)
    return product("ij,ij->j", reciprocal(xp, xp.where(largest, vectors, 0.0)), change).imaginary


def _values(xp: Namespace, vectors: Array, dh: Change) -> Change:
    return product("ki,kl,li->i", conj(xp, vectors), dh, vectors).real


@rule("eigh")
def eigh(
    xp: Namespace, a: Array, values: Array, vectors: Array, da: Change
) -> tuple[Change, Change]:
    dh = da.hermitian
    turn = product("ki,kl,lj->ij", conj(xp, vectors), dh, vectors) * (lambda: over_gaps(xp, values))
    dv = product("ij,jk->ik", vectors, turn)
    return _values(xp, vectors, dh), dv - product("ij,j->ij", vectors, phase_drift(xp, vectors, dv))


@rule("eigvalsh")
def eigvalsh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _values(xp, linalg.eigh(a).eigenvectors, da.hermitian)


@rule("eig")
def eig(
    xp: Namespace, a: Array, values: Array, vectors: Array, da: Change
) -> tuple[Change, Change]:
    left = linalg.inv(vectors, on_error="nan")
    turn = product("ik,kl,lj->ij", left, da, vectors) * (lambda: over_gaps(xp, values))
    dv = product("ij,jk->ik", vectors, turn)
    drift = product("ij,ij->j", xp.conj(vectors), dv).real + phase_drift(xp, vectors, dv)
    return product("ik,kl,li->i", left, da, vectors), dv - product("ij,j->ij", vectors, drift)


@rule("eigvals")
def eigvals(xp: Namespace, a: Array, values: Array, da: Change) -> Change:
    own, vectors = linalg.eig(a)
    change = product("ik,kl,li->i", linalg.inv(vectors, on_error="nan"), da, vectors)
    # A library may order them differently when it also finds vectors. Equal ones keep their places.
    row, column = indices(xp, vectors)
    distance = xp.abs(values[..., :, None] - own[..., None, :])
    slack = (
        xp.max(xp.abs(values), axis=-1)[..., None, None] * float(xp.finfo(values.dtype).eps) ** 0.5
    )
    nearest = xp.argmin(xp.where((row == column) & (distance <= slack), -1.0, distance), axis=-1)
    return product("ij,j->i", xp.astype(column == nearest[..., None], values.dtype), change)
