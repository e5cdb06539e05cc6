import functools

import dask.array
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian
from tests.support.einsums import assert_equal, scramble, whole_numbers
from tests.support.layouts import LAYOUTS
from tests.support.libraries import LIBRARIES, to_library, to_numpy


def layer(c, bias, residual):
    return cw.epilogues.relu(c + bias) + residual


def layer_arguments(dtype="float64"):
    rng = np.random.default_rng(0)
    shapes = [(1, 2, 4, 5, 6), (3, 2, 3, 7, 6), (3, 7), (2, 4, 5, 1, 7)]
    a, b, bias, residual = (whole_numbers(rng, shape, dtype) for shape in shapes)
    return (a, b, bias, residual), layer(np.einsum("ghabk,ghcdk->ghabcd", a, b), bias, residual)


def test_groups_of_any_rank(route):
    rng = np.random.default_rng(1)
    for _ in range(60):
        g, m, n, k = (tuple(rng.integers(1, 6, rng.integers(3))) for _ in range(4))
        a, b = (scramble(rng, whole_numbers(rng, g + own + k)) for own in (m, n))
        aux = scramble(rng, whole_numbers(rng, [x if rng.random() < 0.6 else 1 for x in g + m + n]))
        left, right = (x.reshape(*g, -1, np.prod(k, dtype=int)) for x in (a, b))
        got = cw.contract(a, b, aux, batch=len(g), contracted=len(k), epilogue=lambda c, d: c - d)
        assert_equal(got, np.asarray((left @ right.mT).reshape(g + m + n) - aux))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library(library, backend):
    arguments, expected = layer_arguments("float32")
    arrays = [to_library(library, x) for x in arguments]
    with cw.backend(backend):
        assert "unfused" not in cw.explain(cw.contract, *arrays, batch=2, epilogue=layer).reason
        assert_equal(to_numpy(cw.contract(*arrays, batch=2, epilogue=layer)), expected)


def test_the_epilogue_runs_when_the_sum_is_empty(route):
    got = cw.contract(
        np.ones((2, 0)), np.ones((3, 0)), np.arange(3.0), epilogue=lambda c, d: np.exp(c) + d
    )
    assert got.tolist() == [[1, 2, 3]] * 2


def test_a_tuple_of_results(route):
    x, bias = np.array([[1.0, -2.0]]).T, np.array([5.0, 6.0])
    before, after, sign, same, again = cw.contract(
        x, x, bias, epilogue=lambda c, bias: (c, cw.epilogues.relu(c), c > 0, bias, c)
    )
    assert_equal(before, x @ x.T)
    assert_equal(after, np.maximum(x @ x.T, 0))
    assert_equal(sign, x @ x.T > 0)
    assert_equal(same, np.tile(bias, (2, 1)))
    assert not np.shares_memory(same, bias)
    assert not np.shares_memory(before, again)
    assert isinstance(cw.contract(x, x, epilogue=lambda c: (c,)), tuple)


def test_a_changed_closure_is_never_stale(route):
    settings, x = {}, np.ones((2, 3))

    def epilogue(c):
        return c ** settings["power"] * settings["alpha"] if settings["alpha"] < 5 else -c

    for alpha, power in [
        (2, 2),
        (3.0, 2),
        (3.0, 4),
        (2, 0.5),
        (2, -1),
        (0.0, 1),
        (-0.0, 1),
        (7, 1),
    ]:
        settings.update(alpha=alpha, power=power)
        assert_same_bits(cw.contract(x, x, epilogue=epilogue), epilogue(x @ x.T))


def test_python_scalars_as_aux(route):
    x = torch.ones(2, 3)
    got = cw.contract(
        x, x, 2, x[:, 0], 0.5, epilogue=lambda c, alpha, d, beta: alpha * c + beta * d
    )
    torch.testing.assert_close(got, torch.full((2, 2), 6.5))


def test_many_aux(isa):
    x = whole_numbers(np.random.default_rng(0), (50, 2, 2))
    got = cw.contract(x, x, *[x] * 40, batch=1, epilogue=lambda c, *d: sum(d, c))
    assert_equal(got, x @ x.mT + 40 * x)


def test_an_untraceable_epilogue_runs_unfused():
    x, offset = gaussian((4, 3)), np.arange(4.0)
    for epilogue, why in [
        (lambda c: c - c.max(-1, keepdims=True), ".max"),
        (lambda c: c + offset, "aux"),
    ]:
        plan = cw.explain(cw.contract, x, x, epilogue=epilogue)
        assert plan.backend == "cpu"
        assert why in plan.reason.partition("unfused, because")[2]
        np.testing.assert_allclose(
            cw.contract(x, x, epilogue=epilogue), epilogue(x @ x.T), atol=1e-14
        )
    with pytest.raises(ZeroDivisionError):
        cw.contract(x, x, epilogue=lambda c: 1 / 0)


def test_explain_prints_the_plan():
    arguments, _ = layer_arguments()
    text = str(cw.explain(cw.contract, *arguments, batch=2, epilogue=layer))
    assert all(
        part in text for part in ("step 1", "epilogue, fused", "add(x0, x1)", "input copies: 0")
    )
    x = np.ones((1000, 3, 3))
    text = str(cw.explain(cw.einsum, "nij,njk,nlk->nil", x, x, x))
    assert all(part in text for part in ("cell by cell", "intermediates: 0 bytes"))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "read-only"])
def test_out_has_any_strides(route, layout):
    arguments, expected = layer_arguments()
    out = LAYOUTS[layout](np.zeros_like(expected), 2)
    assert cw.contract(*arguments, batch=2, epilogue=layer, out=out) is out
    np.testing.assert_array_equal(out, expected)


def test_out_may_overlap_inputs(route):
    x = whole_numbers(np.random.default_rng(0), (150, 150))
    expected, first, second = x @ x.T + x.T, x.copy(), np.zeros_like(x)
    outs = cw.contract(first, first, first.T, epilogue=lambda c, d: (c + d, d), out=(first, second))
    assert (outs[0] is first, outs[1] is second) == (True, True)
    assert_equal(first, expected)
    assert_equal(second, x.T)


def test_torch_views_with_a_conjugate_or_negative_bit():
    z = torch.tensor([[1 + 2j, 1j], [0, 3j]])
    got = cw.contract(z.conj(), z, z.conj().imag, epilogue=lambda c, d: c + d)
    torch.testing.assert_close(got, z.conj() @ z.T + z.conj().imag)


@pytest.mark.parametrize("wanted", range(4))
def test_no_gradient_is_dropped(wanted):
    a, b, bias, captured = arrays = [torch.tensor(gaussian((3, 3), seed=i)) for i in range(4)]
    arrays[wanted].requires_grad_()

    def epilogue(c, bias):
        return torch.tanh(c + bias) * (captured if wanted == 3 else 2)

    results = cw.contract(a, b, bias, epilogue=epilogue), epilogue(a @ b.T, bias)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), arrays[wanted]) for y in results))


def test_traced_and_lazy_arrays():
    arguments, expected = layer_arguments()
    function = functools.partial(cw.contract, batch=2, epilogue=layer)
    assert_equal(np.asarray(jax.jit(function)(*arguments)), expected)
    assert_equal(
        function(*(dask.array.from_array(x, chunks=4) for x in arguments)).compute(), expected
    )
