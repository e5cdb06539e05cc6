import jax
import mpmath
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.libraries import LIBRARIES, to_library, to_numpy
from tests.support.odd_arrays import Modular

DEFINITIONS = {
    "relu": lambda x: max(x, 0),
    "leaky_relu": lambda x: x if x > 0 else x / 100,
    "elu": lambda x: x if x > 0 else mpmath.expm1(x),
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "silu": lambda x: x / (1 + mpmath.exp(-x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "tanh": mpmath.tanh,
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "gelu": lambda x: x * mpmath.ncdf(x),
    "gelu_tanh": lambda x: (
        x / (1 + mpmath.exp(-mpmath.sqrt(8 / mpmath.pi) * (x + 0.044715 * x**3)))
    ),
}
LIMITS = {"leaky_relu": (-np.inf, np.inf), "elu": (-1, np.inf), "sigmoid": (0, 1), "tanh": (-1, 1)}


def direct_and_fused(name, x):
    function = getattr(cw.epilogues, name)
    assert "unfused" not in cw.explain(cw.einsum, "i->i", x, epilogue=function).reason
    return function(x), cw.einsum("i->i", x, epilogue=function)


def test_all_are_defined():
    assert sorted(DEFINITIONS) == cw.epilogues.__all__ == dir(cw.epilogues)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_relative_accuracy_in_both_tails(name, dtype):
    x = np.concatenate(
        [np.linspace(-40, 40, 161) + 0.013, np.linspace(-4, 4, 50), [1e-20, 0]]
    ).astype(dtype)
    with mpmath.workdps(30):
        expected = np.array([float(DEFINITIONS[name](mpmath.mpf(float(v)))) for v in x])
    # The exponent's rounding error becomes the tail's relative error.
    exponent = {"gelu": x**2 / 2, "gelu_tanh": 0.3 * np.abs(x) ** 3}.get(name, 0) * (x < 0)
    info = np.finfo(dtype)
    for got in direct_and_fused(name, x):
        assert got.dtype == dtype
        assert np.all(
            np.abs(got - expected) <= (6 + exponent) * info.eps * np.abs(expected) + info.tiny
        )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_no_overflow(name, dtype):
    """NumPy's warnings are errors here."""
    most = np.finfo(dtype).max
    low, high = LIMITS.get(name, (0, np.inf))
    for got in direct_and_fused(name, np.array([-np.inf, np.inf, np.nan, -most, most], dtype)):
        np.testing.assert_array_equal(got[:3], np.array([low, high, np.nan], dtype), strict=True)
        np.testing.assert_allclose(got[3:], [max(low, -most / 100), min(high, most)], rtol=1e-3)


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library(library):
    x = np.linspace(-5, 5, 11)
    for name in DEFINITIONS:
        function = getattr(cw.epilogues, name)
        np.testing.assert_allclose(
            to_numpy(function(to_library(library, x))), function(x), rtol=1e-14
        )


@pytest.mark.parametrize("name", DEFINITIONS)
def test_gradients_match_torch(name):
    x = torch.tensor([-1e4, -4, -0.5, 0, 0.5, 4, 1e4], dtype=torch.float64, requires_grad=True)
    theirs = getattr(torch.nn.functional, name.removesuffix("_tanh"))
    expected = theirs(x, approximate="tanh") if name == "gelu_tanh" else theirs(x)
    got = getattr(cw.epilogues, name)(x)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, expected)))


def test_parameters_integers_and_tracers():
    x = np.array([-2, 3])
    assert cw.epilogues.relu(x).dtype == x.dtype
    assert cw.epilogues.leaky_relu(x, 0.5).tolist() == [-1, 3]
    assert cw.epilogues.leaky_relu(np.array([-np.inf]), 0).tolist() == [0]
    np.testing.assert_allclose(cw.epilogues.elu(x, alpha=2), [2 * np.expm1(-2), 3])
    assert jax.grad(cw.epilogues.sigmoid)(0.0) == 0.25
    with pytest.raises(TypeError, match="needs a real array"):
        cw.epilogues.gelu(x * 1j)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_an_activation_keeps_a_mask(name):
    function, x = getattr(cw.epilogues, name), np.ma.array([-1.0, 0.5, 2.0], mask=[0, 1, 0])
    result = function(x)
    np.testing.assert_array_equal(result.mask, [False, True, False], strict=True)
    np.testing.assert_array_equal(result.compressed(), function(x.compressed()))
    assert not np.shares_memory(result.mask, x.mask)


def test_a_subclass_with_its_own_arithmetic_decides():
    result = cw.epilogues.tanh(np.array([-1.0]).view(Modular))
    assert (type(result), result.tolist()) == (Modular, [np.tanh(-1.0) % 7])
