"""Cells for an argument of which the oracle knows only the shape and the dtype."""

import math
from collections.abc import Iterator

import numpy as np

from ..._model._dtypes import COMPLEX, FLOATING, computing_type, epsilon
from ..._model._typing import Array, Shape
from .._agreement import by_cell
from .._cells import conditioned, double, gaussian, hard_cells, one_large, two_close, with_spectrum
from .._ties import ties

# The largest entries of some cells, to reach each branch of a function such as clip(x, 0, 6).
_LARGEST = (7.3, -7.3, 3.3, -3.3, 23.3, -23.3, 0.13, -0.13)
_KINDS = ("repeated", "clustered", "graded rows", "graded columns", "sparse integers")


def ordinary(shape: Shape, dtype: str, seed: int, bound: int) -> Array:
    """Half are normally distributed, at several scales. For narrower domains the others are
    positive, or positive definite, or within ±1. Integers are indices below `bound`."""
    rng = np.random.default_rng(seed)
    if dtype not in FLOATING:
        return rng.integers(2 if dtype == "bool" else bound, size=shape)
    x = gaussian(shape, double(computing_type(dtype)), seed)
    if len(scaled := x[2::4]):
        rows = by_cell(scaled)
        largest = np.take_along_axis(rows, np.abs(rows).argmax(axis=-1, keepdims=True), -1)[:, 0]
        x[2::4] = (scaled.T * np.resize(_LARGEST, len(scaled)) / largest).T
    x[1::4] = np.abs(x[1::4]) + 0.25
    x[3::8] = np.tanh(x[3::8].real) * 0.9
    is_square = len(shape) > 2 and shape[-1] == shape[-2]
    x[7::8] = conditioned(x[7::8].shape, 10, x.dtype, seed, True) if is_square else x[7::8] ** 2
    return x


def hard(cell: Shape, dtype: str, seed: int, max_condition: float) -> Array:
    """Ill-conditioned, degenerate and scaled cells, with a batch axis."""
    shape = (2 if math.prod(cell) <= 1024 else 1, *cell)
    batches = [ties(cell), *_of_any_rank(shape, dtype, seed)]
    if len(cell) >= 2:
        flat = (math.prod(shape[:-2]), *cell[-2:])
        batches += [x.reshape(shape) for x in _matrices(flat, dtype, seed, max_condition)]
    return np.concatenate(batches)


def _of_any_rank(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    x = gaussian(shape, double(computing_type(dtype)), seed)
    rng, eps = np.random.default_rng(seed), epsilon(dtype)
    scale = 2.0 ** round(-math.log2(eps) / 3)  # Products of several entries stay in range.
    yield from (x * scale, x[::-1] / scale, np.abs(x) * scale**0.5, np.abs(x) / scale)
    yield from (x * 32, x[::-1] * -32, x * eps**0.5, np.round(2 * x))
    yield x * eps ** rng.uniform(0, 0.5, shape)
    yield 1 + x / scale  # A common offset undoes sums of squares.


def _matrices(shape: Shape, dtype: str, seed: int, max_condition: float) -> Iterator[Array]:
    (count, m, n), eps, wide = shape, epsilon(dtype), double(computing_type(dtype))
    worst = max(min(1 / (100 * max(m, n) * eps), max_condition / 2), 1)
    for offset, condition in enumerate([worst**0.5, worst]):
        yield conditioned(shape, condition, wide, seed + offset)
        yield conditioned(shape, condition, wide, seed + offset, definite=m == n)
        yield with_spectrum(shape, one_large(min(m, n), condition), wide, seed + offset + 2)
    yield with_spectrum(shape, two_close(min(m, n), eps), wide, seed, hermitian=m == n)
    small_pivot = np.eye(m, n)[::-1] + gaussian(shape, wide, seed) / (8 * n)
    small_pivot[:, 0, 0] = eps if m > 1 else 1
    yield small_pivot
    precision = "complex64" if dtype in COMPLEX else "float32"
    for offset, kind in enumerate(_KINDS):
        own = wide if eps == epsilon(wide) else precision
        yield hard_cells(kind, count, m, n, own, seed + offset, m == n and kind == "repeated")


def within_condition(cells: Array, max_condition: float) -> Array:
    """For each cell, whether its matrices' condition numbers are at most this."""
    if cells.ndim < 3 or cells.dtype.kind not in "fc" or max_condition == math.inf:
        return np.ones(len(cells), bool)
    values = np.linalg.svd(cells, compute_uv=False)
    within = (values[..., 0] <= max_condition * values[..., -1]) & (values[..., 0] > 0)
    return within.reshape(len(cells), -1).all(axis=-1)
