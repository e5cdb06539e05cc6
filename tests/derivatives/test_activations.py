"""Two orders of each activation, from zero to the largest finite number."""

import mpmath as mp
import numpy as np
import pytest

import cellwise as cw
from tests.derivatives.nestings import FIRST, FULL, SECOND, nested
from tests.test_epilogues import DEFINITIONS

KINKED_AT_ZERO = ("relu", "leaky_relu", "elu")


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"] if FULL else ["float32"])
def test_against_high_precision(name, dtype):
    sizes = np.array([1e-15, 0.5, 2, 9, 15, 30, 40, 1000, 1e18, np.finfo(dtype).max], dtype)
    x = np.concatenate([sizes, -sizes, np.zeros(int(name not in KINKED_AT_ZERO), dtype)])

    def activation(xp, cells):
        return getattr(cw.epilogues, name)(cells[:, 0, 0])

    ones = [np.ones((1, 1), dtype)] * 2
    with mp.workdps(60):
        points = [mp.mpf(float(one)) for one in x.clip(-2000, 2000)]
        exact = [
            [float(mp.diff(DEFINITIONS[name], at, n, h=1e-20)) for at in points] for n in (1, 2)
        ]
    for nesting, got in nested("torch", activation, x[:, None, None], ones, FIRST + SECOND).items():
        np.testing.assert_allclose(got, exact[len(nesting) - 1], atol=100 * np.finfo(dtype).eps)
