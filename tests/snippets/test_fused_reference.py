"""What a native function gets from fusing its reference: derivatives, and a place in a kernel."""

import pickle

import array_api_strict
import dask.array as da
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import cellwise as cw
from tests.snippets.functions import (
    advance,
    look_up,
    matvec,
    matvec_adjoints,
    quadratic,
    saxpy,
    solve_symmetric,
    square,
    with_singular_cells,
)
from tests.support.cells import gaussian
from tests.support.libraries import to_library, to_numpy

A, V = gaussian((3, 3)), gaussian((5, 3), seed=1)


@cw.native("a(n,n), v(n) -> y(n)", "y = cw::matmul(a, v);")
def product(a, v):
    return (a @ v[..., None])[..., 0]


@cw.native("x(), k():int32, w() -> odd():bool, y()", "odd = k % 2; y = x * x * k * w;")
def scaled_square(x, k, w):
    return k % 2 != 0, x * x * k * w


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("convert", [np.asarray, array_api_strict.asarray, da.from_array])
def test_a_pullback_needs_no_adjoint_snippet(convert, dtype):
    a, v, seed = gaussian((3, 3), dtype), gaussian((5, 3), dtype, 1), gaussian((5, 3), dtype, 2)
    y, pullback = product.vjp(convert(a), convert(v))
    adj_a, adj_v = pullback(convert(seed))
    each, right = matvec_adjoints(a, v, seed)
    assert type(adj_a) is type(y)
    assert_allclose(np.asarray(adj_a), each.sum(0), rtol=1e-12)
    assert_allclose(np.asarray(adj_v), right, rtol=1e-12)


def test_the_pullback_has_the_native_dtypes_and_options():
    x, k = np.float32([1, 2]), np.int8([3, 4])
    result, pullback = scaled_square.vjp(x, k, 0.5, wrt=("w", "x"), dim=(3, 2))
    x[:] = 0
    adj_w, adj_x = pullback(np.ones((3, 2)))
    assert result.odd.tolist() == [[True, False]] * 3
    assert_allclose(adj_w, np.float32(57), strict=True)
    assert_allclose(adj_x, np.float32([9, 24]), strict=True)


def test_integers_count_as_floats():
    (adj_x,) = scaled_square.vjp(np.array([1, 2]), 3, 0.25, wrt="x")[1](np.ones(2))
    assert_allclose(adj_x, np.array([1.5, 3.0]), strict=True)


def test_a_real_input_of_a_complex_call_has_a_real_adjoint():
    v, seed = gaussian((5, 3), "complex128"), gaussian((5, 3), "complex128", 1)
    adj_a, _ = product.vjp(A, v)[1](seed)
    assert_allclose(adj_a, matvec_adjoints(A, v, seed)[0].sum(0).real, rtol=1e-12, strict=True)


def test_an_input_may_be_named_like_an_option():
    f = cw.native("out(), wrt() -> ()", "return out * wrt;")(lambda out, wrt: out * wrt)
    assert f.vjp(out=2.0, wrt=3.0)[1](1.0) == (3, 2)


def test_the_gradient_of_a_whole_input():
    f = cw.native("w[2], x() -> ()", "return w[0] + w[1] * x;")(lambda w, x: w[0] + w[1] * x)
    adj_w, adj_x = f.vjp(np.array([5.0, 7.0]), np.arange(3.0))[1](np.ones(3))
    assert (adj_w.tolist(), adj_x.tolist()) == ([3, 3], [7, 7, 7])


def test_the_reference_backend_differentiates_the_reference():
    f = cw.native("x() -> y()", "y = x * x;", "adj_x += 7 * adj_y;")(lambda x: x * x)
    with cw.backend("reference"):
        assert f.vjp(3.0)[1](1.0) == (6,)
    assert f.vjp(3.0)[1](1.0) == (7,)


@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
def test_forward_mode(library):
    a, v, d_a, d_v = (to_library(library, x) for x in (A, V, A.T, 2 * V))
    y, dy = matvec.jvp((a, v), (d_a, d_v))
    assert_allclose(to_numpy(y), V @ A.T, rtol=1e-12)
    assert_allclose(to_numpy(dy), V @ A + 2 * V @ A.T, rtol=1e-12)
    assert_allclose(to_numpy(matvec.jvp((a, v), (d_a, None))[1]), V @ A, rtol=1e-12)


def test_gradient_jacobian_and_hessian():
    assert_allclose(cw.grad(quadratic, "v")(A, V), V @ (A + A.T), rtol=1e-12)
    assert_allclose(cw.jacobian(product, "v")(A, V), [A] * 5, rtol=1e-12)
    assert_allclose(cw.hessian(quadratic, "v")(A, V), [A + A.T] * 5, rtol=1e-12)


def test_a_derivative_pickles():
    loaded = pickle.loads(pickle.dumps(cw.grad(quadratic, "v")))
    assert_allclose(loaded(A, V), V @ (A + A.T), rtol=1e-12)


def test_a_failed_cell_raises_only_on_request():
    a, b, failed = with_singular_cells((9,))
    calling = cw.fuse("a(n,n), b(n)")(lambda a, b, how: solve_symmetric(a, b, on_error=how))
    x, change = solve_symmetric.jvp((a, b), (None, b))
    assert np.isnan(x).all(-1).tolist() == failed.tolist()
    for got in calling(a, b, None), x:
        assert_allclose(got, solve_symmetric(a, b), rtol=1e-12)
    assert_allclose(change, np.nan_to_num(x), rtol=1e-12)
    with pytest.raises(cw.LinAlgError) as caught:
        calling(a, b, "raise")
    assert caught.value.failed.tolist() == failed.tolist()
    with pytest.raises(cw.LinAlgError):
        solve_symmetric.jvp((a, b), (None, b), on_error="raise")


@pytest.mark.parametrize(
    ("function", "inputs", "reason"),
    [
        (look_up, (A, np.int32([0, 1, 2])), "no reference"),
        (advance, (A, A, 1.0), "mut argument"),
        (square, (V[0],), "whole result"),
    ],
)
def test_what_cannot_be_fused_is_refused(function, inputs, reason):
    with pytest.raises(RuntimeError, match=reason):
        function.jvp(inputs, inputs)
    with pytest.raises(RuntimeError, match=reason):
        cw.grad(function, "x")
    with pytest.raises(TypeError, match=f"calls the native function {function.__name__}.*{reason}"):
        cw.fuse("x(3)")(lambda x: function(x, *inputs[1:]))(V)


def test_a_reference_that_mixes_cells_gives_no_gradient():
    f = cw.native("x() -> ()", "return x;")(lambda x: x.reshape(-1).cumsum())
    with pytest.raises(TypeError, match="cannot be fused"):
        f.vjp(V[0])[1](V[0])


@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
def test_a_fused_function_calls_a_native_one_in_its_dtypes(library):
    @cw.fuse("v(3), k(), w()")
    def outer(v, k, w):
        odd, y = scaled_square(v[..., 0], w=w, k=k)
        return odd, saxpy(y, 1)

    v = to_library(library, V.astype("float32"))
    for got, right in zip(outer(v, 3, 0.5), outer.reference(v, 3, 0.5), strict=True):
        assert_allclose(to_numpy(got), to_numpy(right), rtol=1e-6, strict=True)
    with pytest.raises(ValueError, match=r"pinned to int32, which cannot hold 2\.5"):
        outer(v, 2.5, 0.5)


def test_a_fused_function_takes_a_native_one_s_pullback():
    outer = cw.fuse("a(3,3), v(3)")(lambda a, v: product.vjp(a, v, wrt="v")[1](v)[0])
    assert_allclose(outer(A, V), V @ A, rtol=1e-12)


def test_a_fused_function_follows_what_the_reference_reads():
    factors = [2.0]

    @cw.native("x() -> y(2)", "y[0] = 2 * x;")
    def padded(x):
        y = np.zeros((len(x), 2))
        y[:, 0] = factors[0] * x
        return y

    outer = cw.fuse("x()")(lambda x: padded(x).sum(-1))
    assert "traced again" not in cw.explain(outer, V[0]).details
    for factors[0] in 2.0, 3.0:
        assert_allclose(outer(V[0]), factors[0] * V[0])


def test_a_fused_function_cannot_state_dim():
    with pytest.raises(TypeError, match="cannot state dim"):
        cw.fuse("x()")(lambda x: saxpy(x, x, dim=3))(torch.ones(3))
