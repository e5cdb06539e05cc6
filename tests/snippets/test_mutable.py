"""No write to a `mut` argument is lost, or hidden from autograd."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import cellwise as cw
from tests.snippets.functions import advance, bump, named


@cw.native("x(), mut s() -> y()", "s = 0; y = x * x;", "adj_x += 2 * x * adj_y;", "")
def clear(x, s):
    s[...] = 0
    return x * x


@pytest.fixture(params=["cpu", "reference"])
def backend(request):
    with cw.backend(request.param):
        yield


def test_a_tensor_that_needs_a_gradient_is_not_written(backend):
    x, w = torch.ones(3), torch.ones(3, requires_grad=True)
    s = w * 3
    with pytest.raises(ValueError, match="s is mut, but it needs a gradient"):
        clear(x, s)
    assert s.tolist() == [3, 3, 3]
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="a gradient"):
        clear(x, torch.autograd.forward_ad.make_dual(torch.ones(3), x))
    with torch.no_grad():
        clear(x, w)
    assert w.tolist() == [0, 0, 0]


def test_only_an_adjoint_can_say_that_no_gradient_flows_through_state(backend):
    v = torch.ones(3, requires_grad=True)
    with pytest.raises(ValueError, match="x is mut, but v needs a gradient"):
        advance(torch.zeros(3), v, 0.5)
    clear(v, torch.ones(3)).sum().backward()
    assert v.grad.tolist() == [2, 2, 2]


@pytest.mark.parametrize("convert", [np.asarray, torch.asarray])
def test_mut_arguments_may_interleave_but_not_overlap(backend, convert):
    s = convert(np.zeros((40, 2)))
    for a, b in ((s, s), (s[1:, 0], s[:-1, 0])):
        with pytest.raises(ValueError, match="a is mut, but it shares memory with b"):
            bump(a, b)
    bump(s[:, 0], s[:, 1])
    assert s.tolist() == [[1, 10]] * 40


def test_overlapping_windows_are_refused(backend):
    with pytest.raises(ValueError, match="x is mut, but its elements may share memory"):
        advance(torch.zeros(9).unfold(0, 3, 1), torch.ones(3), 0.5)


@pytest.mark.parametrize("convert", [np.asarray, torch.asarray])
@pytest.mark.parametrize("shift", [0, 1])
def test_an_input_keeps_its_values_while_its_memory_is_written(backend, convert, shift):
    values = np.arange(1.0, 41 + shift)
    s = convert(values.copy())
    assert_array_equal(clear(s[:40], s[shift:]), values[:40] ** 2)
    assert not s[shift:].any()


def test_the_pullback_sees_an_input_as_it_was_before_the_write():
    s = np.arange(3.0)
    _, pullback = clear.vjp(s, s)
    assert s.tolist() == [0, 0, 0]
    assert pullback(np.ones(3))[0].tolist() == [0, 2, 4]


def test_torch_compile_leaves_its_graph_for_a_function_with_no_reference():
    add_to = cw.native("x(), mut s() -> y()", "s += x; y = s;")(named("add_to"))
    step = torch.compile(lambda x, s: add_to(2 * x, s) + s, backend="aot_eager")
    s = torch.zeros(3)
    assert [step(torch.ones(3), s).tolist() for _ in range(2)] == [[4] * 3, [8] * 3]
    assert s.tolist() == [4] * 3
