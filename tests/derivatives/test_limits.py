"""Single cells with known derivatives, and what a NaN must leave alone."""

import jax
import mpmath as mp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.derivatives.hard_cells import turn
from tests.derivatives.nestings import FIRST, FULL, MODES, SECOND, nested
from tests.support.cells import gaussian
from tests.support.libraries import to_library, to_numpy

la = cw.linalg
SWAP = np.array([[0.0, 1], [1, 0]])


@pytest.fixture(params=["torch", "jax"] if FULL else ["torch"])
def library(request):
    return request.param


def gradient(library, function, x):
    if library == "jax":
        return to_numpy(jax.jit(jax.grad(function))(x))
    x = torch.tensor(x, requires_grad=True)
    return to_numpy(torch.autograd.grad(function(x), x)[0])


def along(library, function, cell, direction, nestings=SECOND):
    found = nested(library, function, cell[None], [direction] * 3, nestings)
    return np.concatenate(list(found.values()))


JORDAN = np.array(
    [
        [[0, 1, 0], [0, 0, 0], [0, 0, 3]],
        [[0, 1, 0], [0, 0, 1], [0, 0, 0]],
        [[1, 1, 2], [0, 1, 1], [0, 0, 1]],
        [[-2, 0, 0], [5, -2, 0], [1, 1, 4]],
        [[1, 1, 0], [0, 1 + 1e-13, 0], [0, 0, 3]],
    ]
)


@pytest.mark.parametrize("values", [la.eigvals, lambda x: la.eig(x).eigenvalues])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_sum_of_defective_values_is_the_trace(library, values, dtype):
    got = gradient(library, lambda x: values(x).sum().real, JORDAN.astype(dtype))
    np.testing.assert_allclose(got, np.broadcast_to(np.eye(3), got.shape), atol=1e-6)


@pytest.mark.parametrize("transform", [torch.func.grad, jax.grad])
def test_the_sum_of_defective_values_under_vmap(transform):
    library, vmap = ("jax", jax.vmap) if transform is jax.grad else ("torch", torch.func.vmap)
    x = to_library(library, [[[0.0, 1], [0, 0]]])
    for function in (
        transform(lambda x: vmap(la.eigvals)(x).sum().real),
        vmap(transform(lambda x: la.eigvals(x).sum().real)),
    ):
        function = jax.jit(function) if library == "jax" else function
        np.testing.assert_array_equal(function(x), [np.eye(2)])


def test_a_curved_loss_on_defective_values_is_nan_and_spares_the_others(library):
    x = np.array([[[1.0, 1], [0, 1]], [[1, 2], [3, 4]]])
    got = gradient(library, lambda x: (la.eigvals(x) ** 2).sum().real, x)
    assert np.isnan(got[0]).all()
    np.testing.assert_allclose(got[1], 2 * x[1].T)


def test_a_simple_value_beside_defective_ones(library):
    def radius(x):
        return abs(la.eigvals(x)).max()

    np.testing.assert_allclose(gradient(library, radius, JORDAN[0]), np.diag([0, 0, 1]), atol=1e-14)


def test_repeated_values_move_only_for_a_gradient_and_only_by_rounding():
    x = torch.tensor(JORDAN)
    plain = la.eigvals(x)
    assert torch.equal(torch.func.vmap(la.eigvals)(x), plain)
    np.testing.assert_array_equal(jax.jit(la.eigvals)(JORDAN), plain)
    np.testing.assert_allclose(la.eigvals(x.requires_grad_()).detach(), plain, rtol=0, atol=4e-15)


@pytest.mark.parametrize("shift", [1e-14, 0])
def test_curvature_of_a_nearly_singular_determinant(library, shift):
    u = np.eye(5) - 0.4
    a, e = u @ np.diag(np.array([1, 2, 3, 4, 0]) + shift) @ u, u @ np.diag([1.0, 0, 0, 0, 1]) @ u
    np.testing.assert_allclose(along(library, lambda xp, x: la.det(x), a, e), 48, rtol=1e-12)


def test_cofactors_whose_partial_products_leave_the_range():
    diagonal = np.array([1e-200, 1e-200, 1e200, 1e200, 0, 3])
    np.testing.assert_allclose(
        gradient("torch", la.det, np.diag(diagonal)), np.diag([0, 0, 0, 0, 3, 0]), atol=1e-14
    )


@pytest.mark.parametrize(
    ("function", "cell"),
    [
        (lambda xp, x: xp.log(la.eigvalsh(x)).sum(-1), np.eye(2)),
        (lambda xp, x: la.vector_norm(x, axis=(1, 2)) ** 2, np.zeros((2, 2))),
        (lambda xp, x: (la.polar(x).P ** 2).sum((1, 2)), np.zeros((2, 2))),
    ],
)
def test_a_limit_that_no_rule_can_take_is_nan(library, function, cell):
    assert np.isnan(along(library, function, cell, SWAP)).all()


@pytest.mark.parametrize("values", [la.eigvalsh, la.svdvals, lambda x: la.eigvals(x).real])
def test_a_change_that_keeps_a_tie_has_a_second_derivative(values):
    got = along("torch", lambda xp, x: xp.log(values(x)).sum(-1), np.eye(2), np.eye(2))
    np.testing.assert_allclose(got, -2)


def test_a_linear_loss_on_tied_values_has_a_hessian(library):
    hessian = (torch.func if library == "torch" else jax).hessian(lambda x: la.eigvalsh(x).sum())
    np.testing.assert_array_equal(hessian(to_library(library, np.eye(3))), 0)


PENALISED = {
    "values": lambda x: la.eigvalsh(x).exp().sum(-1),
    "vectors": lambda x: la.svd(x).U[:, 0, 0],
    "norm": lambda x: la.matrix_norm(x - torch.eye(3)) ** 3,
}


@pytest.mark.parametrize("name", PENALISED)
def test_a_penalty_on_one_cell_ignores_the_tie_of_another(name):
    def penalty(cells):
        x = torch.tensor(cells, requires_grad=True)
        (slope,) = torch.autograd.grad(PENALISED[name](x)[0], x, create_graph=True)
        return torch.autograd.grad((slope**2).sum(), x)[0]

    cells = np.stack([gaussian((3, 3)), np.eye(3)])
    np.testing.assert_allclose(penalty(cells), [penalty(cells[:1])[0], np.zeros((3, 3))])


def test_forces_at_a_tie_have_a_gradient_in_the_material():
    x, stiffness = (torch.tensor(v, requires_grad=True) for v in (np.eye(3), np.array(2.0)))
    (force,) = torch.autograd.grad(stiffness * (la.svdvals(x) ** 2).sum(), x, create_graph=True)
    assert torch.autograd.grad(force.sum(), stiffness)[0] == 6


def test_a_vectorised_jacobian_keeps_its_nan():
    def slope(x):
        return torch.autograd.functional.jacobian(
            lambda x: la.eigvalsh(x).log().sum(-1) + la.matrix_norm(x - torch.eye(2)) ** 2,
            x,
            create_graph=True,
            vectorize=True,
        )

    def curvature(cell):
        x = torch.tensor(cell, requires_grad=True)
        return torch.autograd.grad(slope(x)[0, 1], x)[0][0, 1]

    assert curvature(np.eye(2)).isnan()
    assert curvature(np.diag([1.0, 2])) == pytest.approx(2 - 0.25)


@pytest.mark.parametrize("root", [la.sqrtmh, lambda x: la.powmh(x, 0.5)])
def test_the_root_of_a_singular_cell_along_its_rank(root):
    """The root of f·fᵀ is f·fᵀ / |f|. Rounding gives the zeros either sign."""
    factors = np.concatenate([np.eye(3)[None, :, :1], gaussian((20, 3, 1))])
    directions, weights = [gaussian((3, 1), seed=i) for i in (1, 2)], torch.tensor(gaussian((3, 3)))

    def slopes(function):
        def loss(xp, f):
            return (function(f @ f.mT) * weights).sum((1, 2))

        return [*nested("torch", loss, factors, directions, FIRST + SECOND).values()]

    exact = slopes(lambda x: x / la.trace(x)[:, None, None].sqrt())
    np.testing.assert_allclose(slopes(root), exact, atol=1e-5)


THIRD = [("reverse",) * 3, ("forward",) * 3, ("reverse", "forward", "reverse")][: 3 if FULL else 1]


@pytest.mark.parametrize(
    ("function", "exact", "at_a_tie"),
    [
        (lambda x: la.trace(la.logmh(x)), lambda x: la.det(x).log(), False),
        (lambda x: la.eigvalsh(x).log().sum(-1), lambda x: la.det(x).log(), False),
        (
            lambda x: (la.sqrtmh(x) @ la.sqrtmh(x) @ x @ x)[:, 0, 1],
            lambda x: (x @ x @ x)[:, 0, 1],
            True,
        ),
        (la.det, lambda x: la.slogdet(x).logabsdet.exp(), True),
    ],
)
def test_third_derivatives(function, exact, at_a_tie):
    q, e = turn(5, "float64"), gaussian((5, 5))
    cells = np.stack([q * np.arange(1, 6) @ q.T, np.eye(5), q * [1, 1 + 1e-9, 2, 3, 4] @ q.T])
    got, expected = (
        np.array([*nested("torch", lambda xp, x, f=f: f(x), cells, [e + e.T] * 3, THIRD).values()])
        for f in (function, exact)
    )
    finite = slice(None if at_a_tie else 1)
    np.testing.assert_allclose(got[:, finite], expected[:, finite], rtol=1e-9)
    assert at_a_tie or np.isnan(got[:, 1:]).all()


@pytest.mark.parametrize(
    "rebuilt", [lambda x: la.matmul(*la.qr(x)), lambda x: la.matmul(*la.polar(x))]
)
def test_a_rank_that_only_rounding_fills_gives_nan(rebuilt):
    x = gaussian((3, 4, 3))
    x[1:, :, 1] = x[1:, :, 0] / 3 + 1e-15 * gaussian(4)
    got = gradient("torch", lambda x: rebuilt(x)[:2].sum(), x)
    np.testing.assert_allclose(got[::2], [np.ones((4, 3)), np.zeros((4, 3))], atol=1e-13)
    assert np.isnan(got[1]).any()


@pytest.mark.parametrize("order", [2, 3, -2])
@pytest.mark.parametrize("size", [np.finfo("float32").max, 1e-44])
def test_the_slope_of_a_norm_that_is_out_of_range(order, size):
    got = gradient("torch", lambda x: la.vector_norm(x, ord=order), np.full(2, size, "float32"))
    np.testing.assert_allclose(got, 2 ** (1 / order - 1), rtol=1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("filler", [np.nan, np.inf, 1e300])
def test_a_row_of_weight_zero_may_hold_anything(library, mode, filler):
    a, b, w = gaussian((6, 2)), gaussian(6), np.array([1, 0, 2, 1, 0, 0])
    a[4, 0] = b[5] = filler
    transforms = torch.func if library == "torch" else jax
    jacobian = transforms.jacfwd if mode == "forward" else transforms.jacrev

    def slopes(*arrays):
        fit = jacobian(lambda a, b, w: la.lstsq(a, b, weights=w), (0, 1, 2))
        fit = jax.jit(fit) if library == "jax" else fit
        return map(to_numpy, fit(*(to_library(library, 1.0 * x) for x in arrays)))

    for i, (got, expected) in enumerate(
        zip(slopes(a, b, w), slopes(a[:4], b[:4], w[:4]), strict=True)
    ):
        np.testing.assert_allclose(got[:, :4], expected, atol=1e-13)
        if i < 2 or not np.isfinite(filler):
            np.testing.assert_array_equal(got[:, 4:], 0)


@pytest.mark.parametrize(("dtype", "columns"), [("float64", [0, 1]), ("complex128", [0, 1, 0])])
def test_orders_in_small_weights(dtype, columns):
    """Each row holds its weight, b and a. A repeated column shares its coefficient."""
    cells = np.stack([gaussian((5, 4), dtype)] * 5)
    cells[:, :, 0] = [[1, 2, small, 3, small] for small in (0, 1e-300, 1e-30, 1e-13, 1e-6)]
    directions = [gaussian((5, 4), dtype, seed) for seed in (1, 2, 3)]

    def ours(xp, x):
        fit = la.lstsq(x[..., 2:][..., columns], x[..., 1:2], weights=x[..., 0].real, rtol=1e-12)
        return fit.real.sum((1, 2))

    def normal(xp, x):
        left = x[..., 2:].mH * x[..., None, :, 0].real
        return la.solve(left @ x[..., 2:], left @ x[..., 1:2]).real.sum((1, 2))

    nestings = FIRST + (SECOND + THIRD[:1] if FULL else SECOND[2:])
    got, expected = (nested("torch", f, cells, directions, nestings) for f in (ours, normal))
    np.testing.assert_allclose([*got.values()], [*expected.values()], rtol=1e-4)


@pytest.mark.parametrize("shape", [(5, 3), (3, 4)])
def test_a_weight_of_zero_in_a_truncated_fit(shape):
    a, b, w = gaussian(shape), gaussian(shape[0], seed=1), np.arange(shape[0], dtype=float)
    values = la.svdvals(a * np.sqrt(w)[:, None])
    rtol = float(values[1] + values[2]) / 2 / values[0]

    def loss(w):
        return la.lstsq(*(to_library("torch", x) for x in (a, b)), weights=w, rtol=rtol).sum()

    step = 1e-7 * np.eye(len(w))
    expected = [(loss(torch.tensor(w + d)) - loss(torch.tensor(w))) / 1e-7 for d in step]
    np.testing.assert_allclose(gradient("torch", loss, w), expected, atol=1e-5)


@pytest.mark.parametrize(
    "solver",
    [
        la.solve,
        la.cho_solve,
        la.solve_triangular,
        la.lstsq,
        lambda a, b: la.lstsq(a, b, weights=b[..., 0] + 9),
    ],
)
def test_a_lost_cell_spoils_no_shared_operand(library, solver):
    a, b = gaussian((2, 1, 3, 3)) + 3 * np.eye(3), gaussian((3, 3, 1))
    a[1], b[2] = np.nan, np.nan
    for at, (x, kept) in enumerate([(a, 1), (b, 2)]):

        def loss(x, others, at=at):
            arrays = [to_library(library, m) for m in others]
            arrays[at] = x
            return solver(*arrays)[:1, :2].sum()

        got = gradient(library, lambda x: loss(x, (a, b)), x)
        expected = gradient(library, lambda x: loss(x, (a[:1], b[:2])), x[:kept])
        np.testing.assert_allclose(got[:kept], expected, rtol=1e-12)
        np.testing.assert_array_equal(got[kept:], 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: la.logmh(x, on_error="nan"),
        lambda x: la.sqrtmh(x, on_error="nan"),
        lambda x: la.cholesky(x, on_error="nan"),
    ],
)
def test_a_failed_cell_spoils_no_second_derivative(function):
    def curvature(cells):
        def loss(s):
            return function(torch.tensor(cells) * s)[0].sum()

        return torch.autograd.functional.hessian(loss, torch.tensor(1.5, dtype=torch.float64))

    cells = np.stack([np.diag([1.0, 2]), -np.eye(2)])
    assert curvature(cells) == pytest.approx(curvature(cells[:1]))


@pytest.mark.parametrize("singular", [False, True])
@pytest.mark.parametrize("in_proportion", [False, True])
def test_curvature_of_a_graded_determinant(singular, in_proportion):
    a, sizes = gaussian((5, 5)), 10.0 ** np.add.outer([-30, 0, 20, 5, -8], [9, -12, 0, 3, 3])
    a[4] = a[0] if singular else a[4]
    a, e = a * sizes, gaussian((5, 5), seed=1) * sizes**in_proportion
    with mp.workdps(200):
        cell, direction = mp.matrix(a.tolist()), mp.matrix(e.tolist())
        exact = mp.diff(lambda t: mp.det(cell + t * direction), 0, 2, h=mp.mpf(10) ** -70)
    np.testing.assert_allclose(
        along("torch", lambda xp, x: la.det(x), a, e), float(exact), rtol=1e-10
    )


@pytest.mark.parametrize(("dtype", "large"), [(torch.float32, 1e6), (torch.float64, 1e15)])
def test_a_small_coupling_of_tied_values_is_not_taken_for_rounding(dtype, large):
    a = torch.diag(torch.tensor([1, 1, large], dtype=dtype))
    e = torch.tensor([[0, 1, 0], [1, 0, 0], [0, 0, large]], dtype=dtype)
    curvature = torch.autograd.functional.hessian(
        lambda t: cw.linalg.eigvalsh(a + t * e).log().sum(), torch.zeros((), dtype=dtype)
    )
    assert curvature.isnan() or abs(curvature + 3) < 1e-3


@pytest.mark.parametrize(("dtype", "small"), [(torch.float32, 1e-8), (torch.float64, 1e-20)])
def test_a_curved_loss_is_not_taken_for_a_linear_one(dtype, small):
    a = torch.tensor([[small, 1], [0, 2 * small]], dtype=dtype, requires_grad=True)
    cw.linalg.eigvals(a).real.exp().sum().backward()
    assert a.grad.isnan().all() or torch.allclose(a.grad, torch.ones_like(a).tril())


@pytest.mark.parametrize("decompose", [cw.linalg.eigh, cw.linalg.eig])
def test_a_vectorised_jacobian_is_nan_only_where_the_plain_one_is(decompose):
    values = torch.tensor([[1, 1 + 1e-12, 2], [1, 3, 2]], dtype=torch.float64)

    def vectors(a):
        v = decompose(a)[1].real
        return torch.stack([v, v @ v.mT], dim=1)

    a = torch.diag_embed(values).requires_grad_()
    jacobian = torch.autograd.functional.jacobian
    plain, vectorised = (
        jacobian(vectors, a, create_graph=True, vectorize=x) for x in (False, True)
    )
    torch.testing.assert_close(vectorised, plain, equal_nan=True)
    assert plain[1].isfinite().all()
