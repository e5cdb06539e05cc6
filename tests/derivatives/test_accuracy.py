"""Derivatives of least squares in float32, on ill-conditioned cells and at extreme scales."""

import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import conditioned, gaussian

la = cw.linalg
EPS = np.finfo("float32").eps

SOLVERS = {
    "lstsq": lambda a, b, w: la.lstsq(a, b),
    "weighted": lambda a, b, w: la.lstsq(a, b, weights=w),
    "pinv": lambda a, b, w: la.pinv(a) @ b,
}


def by_qr(a, b, w):
    a, b = a * w[..., None].sqrt(), b * w[..., None].sqrt()
    if a.shape[-2] >= a.shape[-1]:
        q, r = torch.linalg.qr(a)
        return torch.linalg.solve_triangular(r, q.mT @ b, upper=True)
    q, r = torch.linalg.qr(a.mT)
    return q @ torch.linalg.solve_triangular(r.mT, b, upper=False)


def tensor(x):
    return torch.tensor(x, dtype=torch.float32)


def slopes(solver, inputs, direction):
    """The gradients, and then the change of x along `direction`."""
    x, pull = torch.func.vjp(solver, *inputs)
    _, change = torch.func.jvp(lambda a: solver(a, *inputs[1:]), inputs[:1], (direction,))
    return [y.double() for y in (*pull(tensor(gaussian(x.shape, seed=4)).to(x.dtype)), change)]


def error(got, expected):
    return ((got - expected).flatten(1).norm(dim=1) / expected.flatten(1).norm(dim=1)).median()


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize(("m", "n"), [(3, 3), (8, 3), (3, 8)])
def test_the_condition_number_is_not_squared(name, m, n):
    condition = 1e4
    a = tensor(conditioned((30, m, n), condition))
    b, da = a @ tensor(gaussian((30, n, 1), seed=1)), tensor(gaussian(a.shape, seed=2))
    w = 1 + tensor(gaussian((30, m), seed=3)).abs() * (name == "weighted")
    got = slopes(SOLVERS[name], (a, b, w), da)
    expected = slopes(by_qr, (a.double(), b.double(), w.double()), da.double())
    for i in (0, 1, 3):
        assert error(got[i], expected[i]) < 2 * condition * EPS


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("shape", [(5, 2), (2, 5)])
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_any_scale(name, shape, scale):
    a, da = (tensor(gaussian((4, *shape), seed=seed)) for seed in (0, 1))
    b, w = tensor(gaussian((4, shape[0], 1), seed=2)), tensor([0.0, 1, 2, 3, 4][-shape[0] :])
    expected = slopes(SOLVERS[name], (a, b, w), da)
    got = slopes(SOLVERS[name], (a * scale, b * scale, w * scale), da * scale)
    for ours, theirs, factor in zip(got, expected, (scale, scale, scale, 1), strict=True):
        np.testing.assert_allclose(ours * factor, theirs, rtol=1e-4, atol=1e-5)
