"""Seeded batches of cells, and the measures that define "correct"."""

from collections import defaultdict

import numpy as np

from cellwise.testing._arrays import same_bits
from cellwise.testing._cells import adjoint, conditioned, definite, gaussian
from cellwise.testing._measures import THRESHOLD, norm, wide
from tests.support.operations import OPERATIONS

__all__ = ["THRESHOLD", "adjoint", "conditioned", "definite", "gaussian", "norm", "wide"]


def inputs_for(name, batch, n, dtype="float64", **sizes):
    """Inputs on which no cell of an operation fails, in the order of its signature."""
    arrays = []
    for i, argument in enumerate(OPERATIONS[name].signature.inputs):
        cell = argument.cell_shape(defaultdict(lambda: n, sizes))
        x = gaussian((*batch, *cell), dtype, seed=i)
        if i == 0 and len(cell) == 2 and cell[0] == cell[1]:
            x = definite(x.shape, dtype) + x * np.dtype(dtype).type(0.01 / max(n, 1))
        arrays.append(np.abs(x) if argument.kind == "real" else x)
    return arrays


def assert_small(residual, scale, dtype, n):
    """‖residual‖₁ ≤ 30·n·eps·scale in every cell. NaN fails."""
    ratio = norm(residual) / (scale * max(n, 1) * np.finfo(dtype).eps)
    assert np.all(ratio <= THRESHOLD), f"the residual is {np.max(ratio):.3g} times n·eps"


def assert_solves(a, x, b):
    assert_small(wide(a) @ wide(x) - wide(b), norm(a) * norm(x), x.dtype, a.shape[-1])


def assert_same_bits(got, expected):
    assert same_bits(np.asarray(got), np.asarray(expected))
