"""Derivatives at repeated values, singular cells and failed cells, in torch and in JAX."""

import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import definite, gaussian
from tests.support.libraries import to_library, to_numpy

la = cw.linalg


@pytest.fixture(params=["torch", "torch.func", "jax"])
def grad(request):
    """The gradient of a real function, on NumPy data."""

    def gradient(function, x):
        if request.param == "jax":
            return to_numpy(jax.jit(jax.grad(function))(x))
        if request.param == "torch.func":
            return to_numpy(torch.func.grad(function)(torch.tensor(x)))
        x = torch.tensor(x, requires_grad=True)
        return to_numpy(torch.autograd.grad(function(x), x)[0])

    return gradient


def differences(function, x, step=1e-5):
    """Central differences, with the changed entry on the last axes."""
    columns = [
        (function(x + d) - function(x - d)) / (2 * step)
        for d in step * np.eye(x.size).reshape(-1, *x.shape)
    ]
    return np.stack(columns, axis=-1).reshape(*np.shape(columns[0]), *x.shape)


def symmetric(function):
    return lambda x: function((x + x.mT) / 2)


@pytest.mark.parametrize("function", [lambda x: la.polar(x).U, la.nearest_rotation])
def test_rotation_at_the_identity(grad, function):
    expected = [[0, 0.5, 0], [-0.5, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(grad(lambda x: function(x)[0, 1], np.eye(3)), expected, atol=1e-15)


def test_det_of_a_singular_cell(grad):
    np.testing.assert_array_equal(grad(la.det, np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]])


@pytest.mark.parametrize("n", [3, 4, 6])
def test_det_of_larger_singular_cells(grad, n):
    x = gaussian((3, n, n))
    x[0, 1] = x[0, 0]
    x[1, 1:3] = x[1, 0]
    total = lambda x: la.det(x).sum()  # noqa: E731
    np.testing.assert_allclose(grad(total, x), differences(total, x), atol=1e-8)


SMOOTH = {
    "polar U": lambda x: la.polar(x).U,
    "polar P": lambda x: la.polar(x).P,
    "nearest_rotation": la.nearest_rotation,
    "sqrtmh": symmetric(la.sqrtmh),
    "logmh": symmetric(la.logmh),
    "expmh": symmetric(la.expmh),
    "powmh": symmetric(lambda x: la.powmh(x, -0.7)),
    "expm": la.expm,
    "pinv": la.pinv,
}


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("values", [(1, 1, 1), (2, 2 + 1e-13, 1), (2, 2 + 1e-7, 2 - 1e-7)])
def test_two_orders_at_repeated_values(name, values):
    weights, x = torch.tensor(gaussian((3, 3))), np.diag(np.array(values, float))

    def loss(x):
        return (SMOOTH[name](x) * weights).sum()

    def gradient(x):
        return torch.func.grad(loss)(torch.tensor(x)).numpy()

    np.testing.assert_allclose(
        gradient(x), differences(lambda x: loss(torch.tensor(x)).numpy(), x), atol=1e-8
    )
    hessian = torch.autograd.functional.hessian(loss, torch.tensor(x))
    np.testing.assert_allclose(hessian, differences(gradient, x), atol=1e-7)


def test_nearest_rotation_of_flat_and_reflected_cells(grad):
    turn = np.linalg.qr(gaussian((3, 3))).Q
    x = np.stack([turn * [2, 1, 0], turn * [3, 2, -1], turn * [3, 2, 1]]) @ turn
    loss = lambda x: (la.nearest_rotation(x)[:, 0] ** 3).sum()  # noqa: E731
    np.testing.assert_allclose(grad(loss, x), differences(loss, x), atol=1e-8)


@pytest.mark.parametrize(
    "values", [la.eigvalsh, la.svdvals, lambda x: la.eigh(x).eigenvalues, lambda x: la.svd(x).S]
)
def test_a_loss_on_repeated_values_alone(grad, values):
    x = np.stack([np.eye(3), np.zeros((3, 3)), np.diag([2.0, 2, 1])])
    np.testing.assert_allclose(grad(lambda x: (values(x) ** 2).sum(), x), 2 * x, atol=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: la.inv(x, on_error="nan"),
        lambda x: la.solve(x, x[0], on_error="nan"),
        lambda x: la.cholesky(x, on_error="nan"),
        lambda x: la.logmh(x, on_error="nan"),
    ],
)
@pytest.mark.parametrize("bad", [0.0, np.nan])
def test_a_failed_cell_spoils_no_gradient(grad, function, bad):
    x = definite((3, 3, 3))
    spoilt = x.copy()
    spoilt[1] = bad
    got = grad(lambda x: function(x)[::2].sum(), spoilt)
    np.testing.assert_allclose(
        got[::2], grad(lambda x: function(x).sum(), x[::2]), rtol=1e-12, atol=1e-13
    )
    np.testing.assert_array_equal(got[1], 0)


SINGULAR = {
    "slogdet": lambda x, s: la.slogdet(x * s).logabsdet,
    "cond": lambda x, s: la.cond(x + s * x.mT @ x),
    "the power": la.powmh,
    "the base": lambda x, s: la.powmh(x * s, 0.5),
    "sqrtmh": lambda x, s: la.sqrtmh(x * s),
    "pinv": lambda x, s: la.pinv(x * s),
}


def beside(x, values):
    return to_library("torch" if isinstance(x, torch.Tensor) else "jax", values)


@pytest.mark.parametrize("name", SINGULAR)
def test_an_ignored_singular_cell_spoils_no_shared_input(grad, name):
    cells = np.stack([definite((3, 3)), np.zeros((3, 3)), np.diag([2.0, 1, 0])])
    s = np.array([1.5])
    got = grad(lambda s: SINGULAR[name](beside(s, cells), s)[0].sum(), s)
    expected = differences(lambda s: SINGULAR[name](cells[0], s).sum(), s)
    np.testing.assert_allclose(got, expected, rtol=1e-8)


def test_the_power_of_a_singular_cell(grad):
    turn = np.linalg.qr(gaussian((8, 3, 3))).Q  # Rounding gives the zero either sign.
    cells = np.concatenate([np.diag([2.0, 1, 0])[None], turn * [2, 1, 0] @ turn.mT])
    got = grad(lambda p: la.trace(la.powmh(beside(p, cells), p)).sum(), np.full(9, 2.0))
    np.testing.assert_allclose(got, 4 * np.log(2), rtol=1e-13)


def test_the_power_of_an_indefinite_cell_has_no_derivative(grad):
    cell = np.diag([2.0, -1])
    assert np.isnan(grad(lambda p: la.powmh(beside(p, cell), p).sum(), np.array(2.0)))


def test_two_orders_in_the_power_and_a_singular_cell():
    weights = torch.tensor(gaussian((3, 3)))

    def loss(x):
        factor = x[:6].reshape(3, 2)
        return (la.powmh(factor @ factor.mT, x[6]) * weights).sum()

    x = np.array([1.5, 0, 0, 1, 0, 0, 2.5])
    expected = differences(lambda x: torch.func.grad(loss)(torch.tensor(x)).numpy(), x)
    np.testing.assert_allclose(torch.func.hessian(loss)(torch.tensor(x)), expected, atol=1e-7)


def test_a_third_derivative_in_the_cell_and_the_power():
    values, at = (torch.tensor(x, dtype=torch.float64) for x in ([2.0, 2, 1], 1.5))

    def third(loss):
        return torch.func.grad(torch.func.grad(torch.func.grad(loss, 1)))(at, at)

    got = third(lambda s, p: la.trace(la.powmh(s * torch.diag(values), p)))
    np.testing.assert_allclose(got, third(lambda s, p: ((s * values) ** p).sum()), rtol=1e-12)


def test_a_lost_column_spoils_no_other(grad):
    a, b = definite((3, 3)), gaussian((3, 3))
    b[1, 0] = np.nan

    def loss(columns, wanted):
        return lambda x: la.solve(x, beside(x, columns))[:, wanted:].sum()

    np.testing.assert_allclose(grad(loss(b, 1), a), grad(loss(b[:, 1:], 0), a), rtol=1e-12)


def test_a_weight_of_zero_has_a_gradient():
    a, b = (torch.tensor(gaussian(shape)) for shape in [(5, 2), (5,)])
    w = torch.tensor([1, 0, 2, 1, 0.5], dtype=a.dtype)
    got = torch.func.jacrev(lambda w: la.lstsq(a, b, weights=w))(w)
    normal = torch.func.jacrev(lambda w: torch.linalg.solve(a.T * w @ a, a.T * w @ b))(w)
    np.testing.assert_allclose(got, normal, atol=1e-12)


@pytest.mark.parametrize("name", ["cholesky", "eigvalsh"])
def test_symmetric_inputs_follow_each_framework(name):
    x, weights = definite((2, 3, 3)), gaussian(3)
    for library, transform, own in [
        ("torch", torch.func.grad, torch.linalg),
        ("jax", jax.grad, jax.numpy.linalg),
    ]:
        cell, w = to_library(library, x), to_library(library, weights)
        ours, theirs = (
            transform(lambda x, m=m, w=w: (getattr(m, name)(x) ** 2 * w).sum())(cell)
            for m in (la, own)
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_empty_batches_and_cells(grad):
    for shape in [(0, 3, 3), (2, 0, 0)]:
        assert (
            grad(lambda x: la.det(x).sum() + la.inv(x).sum() + x.sum(), np.ones(shape)).shape
            == shape
        )
