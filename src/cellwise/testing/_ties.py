"""Cells in which values repeat exactly, or are zero. Shortcuts and derivatives often fail there."""

import math

import numpy as np

from .._model._typing import Array, Shape
from ._cells import adjoint


def is_hermitian(cells: Array) -> bool:
    """Whether all the cells are, to within rounding. The first axis is the batch."""
    if cells.ndim < 3 or cells.shape[-1] != cells.shape[-2] or cells.dtype.kind not in "fc":
        return False
    rounding = 8 * np.finfo(cells.dtype).eps * np.abs(cells).max(axis=(-2, -1), keepdims=True)
    return bool(np.all(np.abs(cells - adjoint(cells)) <= rounding))


def diagonal_ties(m: int, n: int) -> Array:
    """Three positive diagonals, in which the first two, the last two and all values are equal."""
    values = np.maximum(np.arange(min(m, n)), 1) * 0.75
    diagonals = np.array([values, values[::-1], np.ones_like(values)])
    return np.eye(m, min(m, n)) * diagonals[:, None, :] @ np.eye(min(m, n), n)


def dense_tie(m: int, n: int) -> Array:
    """One cell with the values 1, ..., 1 and a larger one. Rounding will move them apart."""
    k = min(m, n)
    return (np.eye(m, k) @ (np.eye(k) + 0.25) @ np.eye(k, n))[None]


def ties(cell: Shape) -> Array:
    """Real cells of any shape, with a batch axis."""
    size = math.prod(cell)
    ramp = np.arange(size) * 0.5 - 0.75
    equal_largest, one_zero = np.minimum(ramp, ramp[-2:][0]), ramp - ramp[size // 2]
    cells = [np.zeros(size), np.ones(size), equal_largest, one_zero]
    flat = np.reshape(cells, (-1, *cell))
    if len(cell) < 2:
        return flat
    m, n = cell[-2:]
    turned, singular = np.roll(diagonal_ties(m, n)[:1], 1, axis=-1), dense_tie(m, n)
    singular[:, m // 2] = 0
    matrices = np.concatenate([diagonal_ties(m, n), dense_tie(m, n), turned, singular])
    stacked = np.broadcast_to(matrices.reshape(-1, *[1] * (len(cell) - 2), m, n), (6, *cell))
    return np.concatenate([stacked, flat[:2]])


def ties_like(cells: Array) -> Array:
    """For Hermitian cells: diagonal ones in which the two lowest eigenvalues, or all, have become
    their mean. They keep the trace and stay within the spectrum, and so within most domains."""
    values = np.linalg.eigvalsh(cells[:2])
    pair, every = values.copy(), values.copy()
    pair[..., :2], every[...] = (x.mean(axis=-1, keepdims=True) for x in (values[..., :2], values))
    return np.concatenate([pair, every[:1]])[..., None] * np.eye(cells.shape[-1])
