"""The inverse and the determinants."""

import numpy as np

from .. import linalg
from .._typing import Array, Namespace
from ..reference._cells import conj, identity, indices, is_complex, place
from ._change import ZERO, Change, product
from ._rule import may_hold, rule


@rule("inv")
def inv(xp: Namespace, a: Array, inverse: Array, da: Change) -> Change:
    return -product("ij,jk,kl->il", inverse, da, inverse)


def _cofactors_from_minors(xp: Namespace, a: Array) -> Array:
    """Polynomials in the entries, so derivatives of every order are right at singular cells."""
    n = a.shape[-1]
    if n == 1:
        return xp.ones_like(a)
    if n == 3:
        return linalg.cross(xp.roll(a, -1, axis=-2), xp.roll(a, -2, axis=-2))
    row, column = indices(xp, a)
    if n == 2:
        minors = xp.flip(a, axis=(-2, -1))
    else:
        others = np.nonzero(1 - np.eye(n))[1].reshape(n, n - 1)
        places = others[:, None, :, None] * n + others[None, :, None, :]
        entries = xp.reshape(a, (*a.shape[:-2], n * n))
        taken = xp.take(entries, xp.asarray(places.ravel().tolist(), device=place(a)), axis=-1)
        minors = linalg.det(xp.reshape(taken, (*a.shape[:-2], *places.shape)))
    return xp.where((row + column) % 2 == 0, minors, -minors)


def _cofactors_from_svd(xp: Namespace, a: Array) -> Array:
    u, s, vh = linalg.svd(a)
    row, column = indices(xp, a)
    others = xp.prod(xp.where(row == column, 1.0, s[..., None, :]), axis=-1)
    phase = linalg.det(u) * linalg.det(vh)
    return conj(xp, linalg.matmul(u * others[..., None, :], vh)) * phase[..., None, None]


def _cofactors(xp: Namespace, a: Array, det: Array) -> Array:
    """det·A⁻ᵀ is accurate however ill-conditioned A is, as both come from one LU (Stewart 1998)."""
    if a.shape[-1] <= 4:
        return _cofactors_from_minors(xp, a)
    det = det[..., None, None]
    special = (xp.abs(det) < float(xp.finfo(det.dtype).smallest_normal)) | xp.isinf(det)
    if not may_hold(xp, special):
        return det * linalg.inv(a, on_error="nan").mT
    # Each way gets harmless cells in place of the other's.
    harmless = identity(xp, a) * xp.astype(indices(xp, a)[0] + 1, a.dtype) / a.shape[-1]
    regular = (
        xp.where(special, 1.0, det) * linalg.inv(xp.where(special, harmless, a), on_error="nan").mT
    )
    return xp.where(special, _cofactors_from_svd(xp, xp.where(special, a, harmless)), regular)


@rule("det")
def det(xp: Namespace, a: Array, value: Array, da: Change) -> Change:
    return product("ij,ij->", _cofactors(xp, a, value), da)


@rule("slogdet")
def slogdet(xp: Namespace, a: Array, sign: Array, _: Array, da: Change) -> tuple[Change, Change]:
    inverse, singular = linalg.inv(a, on_error="nan"), sign == 0
    if may_hold(xp, singular):  # Like a failed cell, it must not spoil an input that it shares.
        inverse = xp.where(singular[..., None, None], 0.0, inverse)
    trace = product("ji,ij->", inverse, da)
    return trace.imaginary * sign if is_complex(xp, a) else ZERO, trace.real
