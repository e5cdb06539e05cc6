"""funmh and funsv. Cells up to 4×4 are one fused kernel, and larger ones take three steps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import adjoint, assert_same_bits, definite, gaussian
from tests.support.spectra import unitary

pytestmark = pytest.mark.usefixtures("interpreted")

la = cw.linalg
both_routes = pytest.mark.parametrize("n", [3, 6])


def with_ties(n, dtype="float64"):
    """Definite cells with distinct, double, nearly double and equal values."""
    values = np.tile(np.linspace(0.5, 3, n), (5, 1, 1))
    values[1, 0, 1], values[2, 0, 1], values[3, 0, 1], values[4] = 0.5, 0.5 + 1e-13, 0.500001, 2
    basis = unitary((5, n, n), dtype)
    return np.array([*(basis * values) @ adjoint(basis), np.eye(n)])


def gradient(function, a):
    x = torch.tensor(a, requires_grad=True)
    y = function(x)
    y.backward(torch.tensor(gaussian(tuple(y.shape), str(y.dtype).removeprefix("torch."), 7)))
    return x.grad.numpy()


@pytest.mark.parametrize(
    ("n", "dtype", "atol"), [(3, "float64", 1e-6), (6, "complex128", 1e-9), (70, "float64", 1e-9)]
)
def test_the_value_and_the_gradient_at_ties_are_logmhs(n, dtype, atol):
    a = with_ties(n, dtype)
    np.testing.assert_allclose(la.funmh(a, np.log), la.logmh(a), atol=1e-13)
    got = gradient(lambda x: la.funmh(x, np.log), a)
    np.testing.assert_allclose(got, gradient(la.logmh, a), atol=atol)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 3), "float64"), ((6, 2), "complex128"), ((3, 5), "float64")]
)
def test_the_gradient_of_a_cube_of_the_singular_values(shape, dtype):
    rank = min(shape)
    values = np.array([np.arange(rank) + 1, [2] * rank, [*[1] * (rank - 1), 0], [0] * rank])
    u, v = (unitary((4, side, side), dtype)[..., :rank] for side in shape)
    a = (u * values[:, None]) @ adjoint(v)
    got = gradient(lambda x: la.funsv(x, lambda s: s + s**3), a)
    np.testing.assert_allclose(got, gradient(lambda x: x + x @ x.mH @ x, a), atol=1e-5)


def test_a_function_that_rounds_badly_or_has_a_kink():
    a = with_ties(6)[:3]
    got = gradient(lambda x: la.funmh(x, lambda w: np.exp(w) - 1), a * 1e-12)
    np.testing.assert_allclose(got, gradient(la.expmh, a * 1e-12), atol=1e-8)

    def clipped(x):
        return la.funmh(x + x.mT, lambda w: np.clip(w, 1.5e-9, 4.5e-9)) * 1e9

    assert torch.autograd.gradcheck(
        lambda x: clipped(x * 1e-9), torch.tensor(a).requires_grad_(), fast_mode=True
    )


@both_routes
def test_second_derivatives_at_a_tie_are_right_for_small_cells_and_else_nan(n):
    def bent(function):
        direction = torch.tensor(definite((n, n), seed=3)).expand(2, n, n)
        given = torch.tensor(with_ties(n)[:2])
        return torch.autograd.functional.vhp(
            lambda x: (function(x) * direction).sum(), given, direction
        )[1].numpy()

    got, expected = bent(lambda x: la.funmh(x, np.log)), bent(la.logmh)
    expected[1] *= 1 if n <= 4 else np.nan
    np.testing.assert_allclose(got, expected, atol=1e-4)


@both_routes
def test_a_complex_function_and_a_parameter_that_it_closes_over(n):
    a = with_ties(n)[:2]

    def derivatives(function):
        x, time = torch.tensor(a, requires_grad=True), torch.tensor(0.7).double().requires_grad_()
        y = function(x, time)
        return y, *torch.autograd.grad((y * torch.tensor(a[0] + 1j)).real.sum(), (x, time))

    got = derivatives(lambda x, t: la.funmh(x, lambda w: torch.exp(1j * t * w)))
    expected = derivatives(lambda x, t: la.expm(0.5j * t * (x + x.mT)))
    torch.testing.assert_close(got, expected, atol=1e-6, rtol=0)


@both_routes
def test_a_value_outside_the_domain_fails_its_cell(n):
    a = np.array([np.eye(n), -np.eye(n), np.zeros((n, n)), np.full((n, n), np.nan)])
    with pytest.raises(cw.LinAlgError, match=r"^funmh: 2 of 4 cells are outside the dom") as caught:
        la.funmh(a, np.log)
    assert caught.value.failed.tolist() == [False, True, True, False]
    assert_same_bits(caught.value.result, la.funmh(a, np.log, on_error="nan"))
    np.testing.assert_array_equal(caught.value.result[0], 0)
    assert np.isnan(caught.value.result[1:]).all()


@both_routes
def test_integers_booleans_and_constants(n):
    a = np.diag(np.arange(n) - 1)
    np.testing.assert_array_equal(la.funmh(a, lambda w: w > 0), (a > 0) * 1.0, strict=True)
    np.testing.assert_array_equal(la.funmh(a.tolist(), lambda w: 2), 2 * np.eye(n))
    assert np.isnan(la.funmh(np.full((n, n), np.nan), lambda w: w > 0)).all()


def test_a_new_lambda_for_each_call_is_traced_once_for_each_value_that_it_holds(traces):
    def scaled(factor):
        return la.funmh(np.eye(2), lambda w: w * factor)[0, 0]

    assert [scaled(factor) for factor in (2.0, 3.0, 2.0, 3.0)] == [2, 3, 2, 3]
    assert traces == ["funmh"] * 2
    found = []
    for factor in 4.0, 5.0, 4.0:  # These lambdas share the variable.
        found.append(la.funmh(np.eye(2), lambda w: w * factor)[0, 0])  # noqa: B023
    assert found == [4, 5, 4]


def test_within_a_fused_function_it_may_close_over_the_cells_own_values():
    @cw.fuse("a(n,n), floor() -> total()")
    def total(a, floor):
        return la.funmh(a, lambda w: np.log(w + floor[..., None])).sum((-2, -1))

    a, floor = with_ties(3), np.arange(6.0)
    shifted = torch.tensor(a + floor[:, None, None] * np.eye(3), requires_grad=True)
    expected = la.logmh(shifted).sum((-2, -1))
    expected.sum().backward()
    np.testing.assert_allclose(total(a, floor), expected.detach(), atol=1e-13)
    np.testing.assert_allclose(cw.grad(total, "a")(a, floor), shifted.grad, atol=1e-6)
    with pytest.raises(cw.LinAlgError, match=r"^total: 1 of 6 cells is outside the domain"):
        total(a, np.array([0, 0, -9.0, 0, 0, 0]))


@both_routes
def test_jax_has_both_modes(n):
    def root(x):
        return la.funmh(x, jnp.sqrt)

    with jax.enable_x64():
        a = jnp.asarray(with_ties(n))
        for mode in jax.jacfwd, jax.jacrev:
            got = jax.jit(mode(root))(a[1])
            np.testing.assert_allclose(got, jax.jit(mode(la.sqrtmh))(a[1]), atol=1e-6)


@both_routes
def test_under_torch_compile(n):
    def job(x):
        return la.funsv(x * 2, torch.tanh)

    x = torch.tensor(gaussian((4, n, n)))
    torch.testing.assert_close(torch.compile(job, backend="aot_eager")(x), job(x))


@pytest.mark.parametrize(
    ("x", "f", "message"),
    [
        (np.eye(2), "log", "f must be a function, not str"),
        (np.ones((2, 3)), np.log, "x must be square"),
        (np.ones(3), np.log, "x has too few axes"),
        (np.eye(2), lambda w: w[..., None] * w, "f must be elementwise"),
        (torch.eye(6).requires_grad_(), lambda w: w.cumsum(-1), "batch"),
        (np.eye(2), lambda w: w if w > 0 else -w, "cannot be fused"),
    ],
)
def test_refusals(x, f, message):
    with pytest.raises((TypeError, ValueError), match=f"^funmh.*{message}"):
        la.funmh(x, f)
