"""Forward mode and higher orders of native functions, which come from the reference."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import cellwise as cw
from tests.snippets.functions import matvec, named, solve_symmetric, square
from tests.support.cells import definite, gaussian
from tests.support.libraries import to_library

TRANSFORMS = {"torch": torch.func, "jax": jax}


@cw.native(
    "x(n), k():int32, w() -> sign():int32, y()",
    "sign = k < 0; for (int i = 0; i < n; ++i) y += x(i) * x(i); y = exp(y * w) * k;",
    "adj_x += 2 * w * y * adj_y * x; adj_w += cw::vecdot(x, x) * y * adj_y;",
    replay_snippet="",
)
def bump(x, k, w):
    return k < 0, cw.array_namespace(x).exp((x * x).sum(-1) * w) * k


def _orders(t):
    both = (0, 1)
    return {
        "forward": lambda f: t.jacfwd(f, both),
        "forward over reverse": lambda f: t.jacfwd(t.jacrev(f, 0), both),
        "reverse over reverse": lambda f: t.jacrev(t.jacrev(f, 1), both),
        "reverse over forward": lambda f: t.jacrev(t.jacfwd(f, 1), both),
        "forward over forward": lambda f: t.jacfwd(t.jacfwd(f, 0), both),
        "third": lambda f: t.jacrev(t.jacfwd(t.jacrev(f, 1), 0), both),
    }


@pytest.mark.parametrize("order", _orders(jax))
@pytest.mark.parametrize("library", TRANSFORMS)
def test_any_order_is_that_of_the_reference(library, order):
    x, k, w = (to_library(library, a) for a in (gaussian((2, 3)), np.int32([1, -2]), 0.3))

    def derivative(function):
        transformed = _orders(TRANSFORMS[library])[order](lambda x, w: function(x, k, w)[1] ** 2)
        return (jax.jit(transformed) if library == "jax" else transformed)(x, w)

    for got, right in zip(derivative(bump), derivative(bump.__wrapped__), strict=True):
        assert_allclose(got, right, rtol=1e-12)


@pytest.mark.parametrize("library", TRANSFORMS)
def test_the_hessian_of_whole_arrays(library):
    x = to_library(library, [1.0, 2.0, 3.0])
    hessian = TRANSFORMS[library].hessian(lambda x: (square(x, dim=3) ** 2).sum())(x)
    assert_allclose(hessian, np.diag([12.0, 48.0, 108.0]))


def test_a_hessian_for_each_cell_in_torch():
    a, v = (torch.tensor(gaussian(shape)) for shape in [(3, 3), (4, 3)])
    hessian = torch.func.hessian(lambda v: (matvec(a, v) * v).sum())
    assert_allclose(torch.func.vmap(hessian)(v), [(a + a.T).numpy()] * 4, rtol=1e-12)


def test_forward_mode_under_torch_compile():
    a, b = torch.tensor(definite((3, 3), "float64")), torch.tensor(gaussian(3))
    jacobians = [torch.func.jacfwd(f) for f in (solve_symmetric, torch.linalg.solve)]
    compiled = torch.compile(jacobians[0], fullgraph=True, backend="aot_eager")
    assert_allclose(compiled(a, b), jacobians[1](a, b), rtol=1e-10)


def test_complex_cells_in_torch_autograd():
    inputs = [torch.tensor(gaussian(s, "complex128"), requires_grad=True) for s in [(3, 3), (2, 3)]]
    assert torch.autograd.gradcheck(matvec, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(matvec, inputs, check_fwd_over_rev=True, fast_mode=True)


def test_complex_cells_in_jax():
    a, v = (jnp.asarray(gaussian(s, "complex128")) for s in [(3, 3), (2, 3)])

    def derivatives(function):
        gradient = jax.grad(lambda a: (abs(function(a, v)) ** 4).sum())
        return *jax.jvp(gradient, (a,), (a.T,)), jax.jvp(function, (a, v), (a.T, 1j * v))[1]

    for got, right in zip(derivatives(matvec), derivatives(matvec.__wrapped__), strict=True):
        assert_allclose(got, right, rtol=1e-12)


@pytest.mark.parametrize("library", TRANSFORMS)
def test_first_order_reverse_mode_keeps_the_adjoint(library):
    # The same code with no reference comes first, and must not stand in for the second.
    decorate = cw.native("x() -> y()", "y = x * x;", "adj_x += 7 * adj_y;")
    bare, f = decorate(named("<lambda>")), decorate(lambda x: x * x)
    t, x = TRANSFORMS[library], to_library(library, 3.0)
    with pytest.raises(RuntimeError, match="there is no reference"):
        t.jacfwd(bare)(x)
    assert (t.grad(bare)(x), t.grad(f)(x), t.jacfwd(f)(x)) == (7, 7, 6)


def test_a_reference_for_numpy_alone_is_named_as_the_cause():
    f = cw.native("x() -> y()", "y = x * x;", "adj_x += 7 * adj_y;")(lambda x: np.square(x))
    with pytest.raises(TypeError, match="its reference, which must therefore work on JAX's"):
        jax.jacfwd(f)(3.0)


def test_reverse_mode_through_jax_control_flow_and_mapped_tangents():
    a, v = jnp.asarray(gaussian((3, 3))), jnp.asarray(gaussian((2, 3)))

    def derivatives(f):
        def looped(a):
            return jax.lax.scan(jax.checkpoint(lambda v, _: (f(a, v), None)), v, length=2)[0].sum()

        linear = jax.vmap(jax.linearize(lambda a: f(a, v), a)[1])
        transposed = jax.linear_transpose(linear, jnp.stack([a] * 4))
        return jax.grad(looped)(a), *transposed(jnp.asarray(gaussian((4, 2, 3))))

    for got, right in zip(derivatives(matvec), derivatives(matvec.__wrapped__), strict=True):
        assert_allclose(got, right, rtol=1e-12)


@pytest.mark.parametrize("library", TRANSFORMS)
def test_the_adjoint_of_a_large_shared_input_is_summed_as_it_is_made(library):
    t = TRANSFORMS[library]
    a, v = (to_library(library, gaussian(shape)) for shape in [(17, 17), (2, 500, 17)])

    def gradient(f):
        return t.vmap(t.grad(lambda a, v: (f(a, v) ** 2).sum(), (0, 1)), (None, 0))

    for got, right in zip(gradient(matvec)(a, v), gradient(matvec.__wrapped__)(a, v), strict=True):
        assert_allclose(got, right, rtol=1e-9)
    if library == "jax":
        assert "500x17x17" not in jax.jit(gradient(matvec)).lower(a, v).as_text()
