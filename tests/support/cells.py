"""Seeded batches of cells, and the measures that define "correct"."""

import numpy as np

from cellwise._operation import OPERATIONS

THRESHOLD = 30  # LAPACK's own, in units of n·eps.


def gaussian(shape, dtype="float64", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.normal(size=shape)
    return np.asarray(x).astype(dtype)


def adjoint(x):
    return np.conj(x.mT)


def conditioned(shape, condition, dtype="float64", seed=0, definite=False):
    """Square cells whose singular values fall evenly, on a log scale, from 1 to 1 / condition."""
    wide = "complex128" if np.dtype(dtype).kind == "c" else "float64"
    u = np.linalg.qr(gaussian(shape, wide, seed)).Q
    v = u if definite else np.linalg.qr(gaussian(shape, wide, seed + 1)).Q
    x = (u * np.geomspace(1, 1 / condition, shape[-1])) @ adjoint(v)
    return ((x + adjoint(x)) / 2 if definite else x).astype(dtype)


def definite(shape, dtype="float64", seed=0):
    return conditioned(shape, 10, dtype, seed, definite=True)


def inputs_for(name, batch, n, dtype="float64", seed=0, **sizes):
    """Inputs on which no cell of an operation fails, in the order of its signature."""
    arrays = []
    for i, argument in enumerate(OPERATIONS[name].signature.inputs):
        cell = tuple(a if isinstance(a, int) else sizes.get(a, n) for a in argument.axes)
        x = gaussian((*batch, *cell), dtype, seed + i)
        if i == 0 and len(cell) == 2 and cell[0] == cell[1]:
            x = definite(x.shape, dtype, seed) + x * np.dtype(dtype).type(0.01 / max(n, 1))
        arrays.append(np.abs(x) if argument.kind == "real" else x)
    return arrays


def wide(x):
    """In extended precision, whose range also holds every product of two doubles."""
    x = np.asarray(x)
    return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)


def norm(x):
    return np.abs(wide(x)).sum(axis=-2).max(axis=-1, initial=0)


def assert_small(residual, scale, dtype, n):
    """‖residual‖₁ ≤ 30·n·eps·scale in every cell. NaN fails."""
    ratio = norm(residual) / (scale * max(n, 1) * np.finfo(dtype).eps)
    assert np.all(ratio <= THRESHOLD), f"the residual is {np.max(ratio):.3g} times n·eps"


def assert_solves(a, x, b):
    assert_small(wide(a) @ wide(x) - wide(b), norm(a) * norm(x), x.dtype, a.shape[-1])


def assert_same_bits(got, expected):
    """NaN equals NaN, and zeros must have the same sign."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    got, expected = (np.where(np.isnan(x), np.zeros_like(x) + np.nan, x) for x in (got, expected))
    assert got.tobytes() == expected.tobytes()
