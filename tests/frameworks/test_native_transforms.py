"""Native functions under torch, JAX and Dask."""

import dask.array as da
import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from tests.support.cells import gaussian


@cw.native(
    "a(n,n), v(n) -> y(n), s()",
    "s = 0; for (int i = 0; i < n; ++i) { y(i) = 0; s += v(i) * v(i);"
    " for (int j = 0; j < n; ++j) y(i) += a(i,j) * v(j); }",
    "for (int i = 0; i < n; ++i) { adj_v(i) += 2 * adj_s * v(i); for (int j = 0; j < n; ++j)"
    " { adj_a(i,j) += adj_y(i) * v(j); adj_v(j) += adj_y(i) * a(i,j); } }",
)
def kernel(a, v): ...


def plain(a, v):
    return (a @ v[..., None])[..., 0], (v * v).sum(-1) + 0 * a[..., 0, 0]


@cw.native(
    "x[m] -> out[m]",
    "out[tid] = x[tid] * x[tid] * T(tid);",
    "adj_x[tid] += 2 * x[tid] * T(tid) * adj_out[tid];",
)
def by_position(x): ...


def loss_of(function):
    return lambda a, v: sum((x**2).sum() for x in function(a, v))


A, V = gaussian((5, 3, 3)), gaussian(3, seed=1)


def test_torch_autograd_uses_the_adjoint():
    inputs = [torch.tensor(x, requires_grad=True) for x in (A, V)]
    assert cw.explain(kernel, *inputs).backend == "cpu"
    assert torch.autograd.gradcheck(kernel, inputs)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_transforms(library):
    transforms, array = (
        (torch.func, torch.tensor) if library == "torch" else (jax, jax.numpy.asarray)
    )
    a, v = array(A), array(V)
    for transform in (
        lambda f: transforms.grad(loss_of(f), 1),
        lambda f: transforms.vmap(transforms.grad(loss_of(f), 1), (0, None)),
        lambda f: transforms.jacrev(lambda a, v: f(a, v)[0], 1),
    ):
        assert_allclose(transform(kernel)(a, v), transform(plain)(a, v), rtol=1e-12)
    rows = transforms.vmap(transforms.grad(lambda x: by_position(x, dim=3).sum()))(a[0])
    assert_allclose(rows, 2 * A[0] * np.arange(3))


def test_jit_runs_the_snippet():
    function = jax.jit(jax.grad(loss_of(kernel)))
    assert function.lower(A, V).as_text().count("@cellwise_kernel") == 2
    assert_allclose(function(A, V), jax.grad(loss_of(plain))(A, V), rtol=1e-12)


def test_torch_compile():
    inputs = [torch.tensor(x, requires_grad=True) for x in (A, V)]

    def loss(a, v):
        result = kernel(a, v)
        return (result.y**2).sum() + (result.s**2).sum()

    got = torch.autograd.grad(
        torch.compile(loss, fullgraph=True, backend="aot_eager")(*inputs), inputs
    )
    torch.testing.assert_close(got, torch.autograd.grad(loss_of(plain)(*inputs), inputs))


def test_a_derivative_it_cannot_give_raises():
    loss, a, v = loss_of(kernel), torch.tensor(A), torch.tensor(V)
    for transform in (torch.func.jacfwd, lambda f: torch.func.jacrev(torch.func.grad(f))):
        with pytest.raises(RuntimeError, match="only first derivatives"):
            transform(loss)(a, v)
    for transformed in (jax.jacfwd(loss), jax.jit(jax.jacfwd(loss)), jax.jacrev(jax.grad(loss))):
        with pytest.raises(RuntimeError, match=r"only first derivatives .* there is no reference"):
            transformed(*map(jax.numpy.asarray, (A, V)))


def test_a_counter_is_left_alone_by_autograd():
    @cw.native(
        "x[m], mut counter[1]:int32, mut slots[m]:int32 -> out[m]",
        "int s = atomic_add(counter, 0, 1); slots[tid] = s; out[s] = 3 * x[tid];",
        "adj_x[tid] += 3 * adj_out[slots[tid]];",
        replay_snippet="",
    )
    def scatter(x, counter, slots): ...

    x = torch.ones(50, dtype=torch.float64, requires_grad=True)
    counter, slots = torch.zeros(1, dtype=torch.int32), torch.zeros(50, dtype=torch.int32)
    (scatter(x, counter, slots, dim=50) * torch.arange(50)).sum().backward()
    assert counter.item() == 50
    assert_array_equal(x.grad, 3 * slots)


def test_dask_runs_each_chunk_unless_position_matters():
    y, s = kernel(da.from_array(A, chunks=(2, 3, 3)), da.from_array(V, chunks=1))
    assert y.chunks == ((2, 2, 1), (3,))
    assert_array_equal(y.compute(scheduler="processes", num_workers=1), kernel(A, V).y)
    assert_array_equal(s.compute(), kernel(A, V).s)
    assert_allclose(by_position(da.from_array(V, chunks=1), dim=3).compute(), V * V * np.arange(3))
