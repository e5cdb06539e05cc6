"""The Schur form from the library's eig and qr, since the standard has no routine for it.

If a·V = V·Λ and V = Q·R, then Qᴴ·a·Q = R·Λ·R⁻¹ is triangular. Near a defective cell R is nearly
singular, and that holds only for the first columns. So the columns are kept as far as they prove to
be triangular to rounding, and the rest of the matrix is taken again.
"""

import math
from functools import partial

import numpy as np

from ..._model._typing import Array, Namespace
from ...reference import _principal_functions as functions
from ...reference._cells import adjoint, indices, magnitude
from ...reference._textbook import _shifted_qr
from ...reference._vectors import as_complex, take_columns
from ...reference._working_scale import roundoff
from .._library import Library
from . import _decompositions as decompositions
from ._determinant import slogdet


def _basis(library: Library, a: Array) -> Array:
    """The largest values come first, so that zeros are last, where sqrtm needs them. But a vector
    that repeats an earlier one would spoil all that follow it, and goes to the end."""
    xp, (row, column) = library.xp, indices(library.xp, a)
    values, vectors, _ = decompositions.eig(library, xp, a, with_vectors=True)
    vectors = take_columns(xp, vectors, xp.argsort(-xp.abs(values), axis=-1, stable=True))
    overlaps = xp.abs(adjoint(xp, vectors) @ vectors)
    repeats = xp.any((overlaps > 0.999) & (row < column), axis=-2, keepdims=True)
    order = xp.argsort(xp.astype(repeats, xp.int8), axis=-1, stable=True)
    return decompositions.qr(library, xp, take_columns(xp, vectors, order), a.shape[-1])[0]


def _in_basis(xp: Namespace, a: Array, z: Array, limit: float) -> tuple[Array, Array]:
    """zᴴ·a·z, and which of its columns are triangular."""
    t = adjoint(xp, z) @ as_complex(xp, a) @ z
    return t, xp.max(magnitude(xp, xp.tril(t, k=-1)), axis=-2) <= limit


def _mixing(xp: Namespace, t: Array) -> Array:
    """The unitary Fourier matrix, in whose basis a cell gives LAPACK nothing to balance."""
    n, (row, column) = t.shape[-1], indices(xp, t)
    return xp.exp(xp.astype(row * column % n, t.dtype) * (2j * math.pi / n)) / math.sqrt(n)


def _refined(library: Library, t: Array, z: Array, sound: Array, limit: float) -> Array:
    """The basis of one cell, given what `_in_basis` found for a first one."""
    xp, done, stalls = library.xp, 0, 0
    while stalls < 3 and not xp.all(sound):
        count = int(xp.argmin(xp.astype(sound, xp.int8)))
        t, done, stalls = t[count:, count:], done + count, 0 if count else stalls + 1
        if stalls:  # Balancing has spoilt even the first vector.
            mixing = _mixing(xp, t)
            turn = mixing @ _basis(library, adjoint(xp, mixing) @ t @ mixing)
        else:
            turn = _basis(library, t)
        t, sound = _in_basis(xp, t, turn, limit)
        z = xp.concat([z[:, :done], z[:, done:] @ turn], axis=-1)
    return z


def schur(library: Library, xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    if not library.has("eig"):
        return _shifted_qr.schur(xp, a)
    limit, z = 8 * a.shape[-1] * roundoff(xp, a), _basis(library, a)
    t, sound = _in_basis(xp, a, z, limit)
    if not library.is_traced(sound) and not xp.all(sound):
        cells = ((*index, ...) for index in np.ndindex(tuple(a.shape[:-2])))
        bases = [_refined(library, t[i], z[i], sound[i], limit) for i in cells]
        z = xp.reshape(xp.stack(bases), z.shape)
        t, sound = _in_basis(xp, a, z, 2 * limit)
    return xp.triu(t), z, xp.all(sound, axis=-1)


def logm(library: Library, a: Array) -> tuple[Array, ...]:
    own = partial(functions.logm, is_singular=lambda xp, x: slogdet(library, x)[0] == 0)
    return decompositions.through(own, schur)(library, a)
