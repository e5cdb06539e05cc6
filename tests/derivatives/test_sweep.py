"""At and near ties, rank deficiency and defective cells, a derivative is right or it is NaN.

Each function runs on a sample, in one dtype. With CELLWISE_SWEEP=full it runs on all, and in JAX.
"""

import itertools

import mpmath as mp
import numpy as np
import pytest

from tests.derivatives.hard_cells import HARD, even, is_single
from tests.derivatives.nestings import FIRST, FULL, SECOND, nested
from tests.support.cells import gaussian
from tests.support.libraries import DTYPES

SETTINGS = [*itertools.product(DTYPES, ("torch", "jax"))]


def cases():
    if FULL:
        return [(name, *setting) for name in HARD for setting in SETTINGS]
    names = [name for name in HARD if not name.endswith(("square", "wide"))]
    in_turn = zip([*names, "svdvals log wide", "svd squares square"], itertools.cycle(DTYPES))
    return [(name, dtype, "torch") for name, dtype in in_turn]


def weights_for(shape):
    return gaussian(shape, seed=7).astype("float32") if shape else 1.0


def exact_slopes(function, cell, directions):
    """By differences, whose errors of 1e-25 are far below every gap."""
    with mp.workdps(90):
        a, e, f = (
            mp.matrix(x.astype(np.result_type(x, float)).tolist()) for x in (cell, *directions)
        )
        step = mp.mpf(10) ** -30

        def loss(s, t):
            value = function(a + e * (s * step) + f * (t * step))
            if not isinstance(value, mp.matrix):
                return mp.re(value)
            weights = weights_for((value.rows, value.cols)).ravel().tolist()
            return mp.re(mp.fdot(weights, value))

        base, moved = loss(0, 0), loss(1, 0)
        first, second = (moved - base) / step, (loss(1, 1) - moved - loss(0, 1) + base) / step**2
        return float(first), float(second)


@pytest.mark.parametrize(("name", "dtype", "library"), cases())
def test_right_or_nan(name, dtype, library):
    hard = HARD[name]
    labels, cells, orders = zip(*[*hard.cells(dtype)][:: 1 if FULL else 3], strict=True)
    cells = np.stack(cells).astype(dtype)
    directions = [gaussian(cells.shape[1:], dtype, seed) for seed in (1, 2)]
    if hard.hermitian:
        cells, *directions = map(even, (cells, *directions))

    def loss(xp, x):
        value = hard.ours(xp, x)
        weights = xp.asarray(weights_for(tuple(value.shape[1:])))
        return (value.real * weights).reshape(len(x), -1).sum(-1)

    expected = np.array([exact_slopes(hard.exact, cell, directions) for cell in cells])
    tolerance = 2e-2 if is_single(dtype) else 1e-5
    faults = []
    for nesting, found in nested(library, loss, cells, directions, FIRST + SECOND).items():
        for label, order, got, right in zip(
            labels, orders, found, expected[:, len(nesting) - 1], strict=True
        ):
            allowed = np.isnan(got) and len(nesting) > order
            if not (allowed or abs(got - right) <= tolerance * max(abs(right), 1)):
                faults.append(f"{label}, {nesting}: {got:.6g} for {right:.6g}")
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults)
