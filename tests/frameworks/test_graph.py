"""Results that do not depend on an input's values stay in the graph, with a gradient of zeros."""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import cellwise as cw
from tests.snippets.functions import matvec
from tests.support.libraries import parts, to_library

la = cw.linalg

CONSTANT = {
    "power 0": (lambda x: la.matrix_power(x, 0), (2, 3, 3)),
    "diagonal outside": (partial(la.diagonal, offset=3), (2, 3, 3)),
    "trace outside": (partial(la.trace, offset=-4), (2, 3, 3)),
    "count": (partial(la.vector_norm, ord=0), (2, 3)),
    "sign": (lambda x: la.slogdet(x).sign, (2, 1, 1)),
    "no right-hand side": (lambda x: la.solve(x, x[:, :0]), (1, 1)),
    "empty sum": (lambda x: la.matmul(x[..., :0], x[:0]), (3, 3)),
    **{
        f"{name} {shape}": (function, shape)
        for shape in [(0, 3, 3), (2, 0, 0)]
        for name, function in {
            **{f"power {n}": lambda x, n=n: la.matrix_power(x, n) for n in (0, 1, 3, -2)},
            **{name: getattr(la, name) for name in ("trace", "det", "eigh", "svd")},
            "vector_norm": partial(la.vector_norm, ord=np.inf),
            "matrix_norm": partial(la.matrix_norm, ord=1),
        }.items()
    },
    "native": (lambda x: matvec(x, x[:0]), (3, 3)),
}


@pytest.mark.parametrize("library", ["torch", "jax"])
@pytest.mark.parametrize("name", CONSTANT)
def test_the_gradient_is_zeros(name, library):
    function, shape = CONSTANT[name]
    x = to_library(library, np.ones(shape))

    def loss(x):
        return sum(part.sum() for part in parts(function(x)))

    if library == "jax":
        gradient = jax.jit(jax.grad(loss))(x)
    else:
        (gradient,) = torch.autograd.grad(loss(x.requires_grad_()), x)
    assert_array_equal(gradient, np.zeros(shape), strict=True)


def test_the_zeroth_power_ignores_nan_and_inf():
    x = torch.tensor([[np.nan, np.inf], [-np.inf, 1]], requires_grad=True)
    power = la.matrix_power(x, 0)
    power.backward(torch.full((2, 2), np.inf))
    assert (power.tolist(), x.grad.tolist()) == ([[1, 0], [0, 1]], [[0, 0], [0, 0]])
