"""The derivative of every node and operation, against differences or against unfused calls."""

import re

import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise._symbolic._typing import COMPLEX, EVERY_FUNCTION, REAL
from cellwise.fusion._tracer._table import FUNCTIONS as KNOWN
from tests.derivatives.functions import CASES, FUNCTIONS
from tests.fusion import agreement, tables
from tests.fusion.differences import assert_derivatives, direction, leaves

pytestmark = pytest.mark.usefixtures("interpreted")

ELEMENTWISE = [
    (name, kind)
    for name, function in EVERY_FUNCTION.items()
    for kind in (REAL, COMPLEX)
    if kind in function.kinds and function.result != "bool"
]


@pytest.mark.parametrize(("name", "kind"), ELEMENTWISE)
def test_elementwise_functions_to_the_second_order(name, kind):
    rng, arity = np.random.default_rng(1), EVERY_FUNCTION[name].arity
    given = rng.uniform(0.1, 0.9, (arity, 8)) + (name == "acosh")
    if kind == COMPLEX:
        given = given * np.exp(1j * rng.uniform(0.2, 2.9, given.shape)) * rng.choice([-1, 1], 8)
    elif not name.startswith(("log", "sqrt", "pow", "acosh")):
        given *= rng.choice([-1, 1], given.shape)
    signature = ", ".join(["x()", "y()"][:arity])
    fused = cw.fuse(signature)(lambda *x: KNOWN[name](*x))
    assert_derivatives(fused, [*given], step=1e-5)

    @cw.fuse(signature)
    def gradients(*x):
        y, pullback = fused.vjp(*x)
        return pullback(y)

    assert_derivatives(gradients, [*given], 1e-6, step=1e-5)


EXPRESSIONS = [
    *tables.STANDARD,
    *agreement.cases("""
        xp.prod(z, axis=-1); xp.cumulative_prod(z, axis=-1); xp.prod(v * [1, 0, 1], axis=-1)
        xp.cumulative_prod(w * [1, 1, 0, 1, 1], axis=-1); c @ z[..., None]; a @ z[..., None]
        xp.take_along_axis(xp.tile(w, (5,)) * np.arange(25), j * 7, axis=-1)
        xp.sort(xp.reshape(d, (*d.shape[:-3], 24))); cw.epilogues.gelu(v); np.median(w, axis=-1)
        y = xp.zeros_like(w) | y[..., 1:4] = u | y[..., 2] *= s | y
        y = z * 2 | y.imag = v | y; np.interp(v, [-3, 0, 3], [1, 4, 2])
    """),
]


# Differences mean little in single precision, or for an operation that reads one triangle.
@pytest.mark.parametrize("case", [x for x in EXPRESSIONS if not re.search(r"32|64|\(p\b", x)])
def test_array_functions(case):
    function, names = agreement.function_of(case)
    arguments = [agreement.sample(name, (2,)) for name in names]
    assert_derivatives(agreement.fused(function, names), arguments, step=1e-5)


def whole_cells(function, arrays):
    """With all the axes as one cell, so that calls have a batch within it."""
    cells = (f"x{i}({','.join(map(str, x.shape))})" for i, x in enumerate(arrays))
    return cw.fuse(", ".join(cells))(lambda *x: function(*x))


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_operations_have_the_rules_of_unfused_calls(name, dtype):
    function, arrays = FUNCTIONS[name].call, FUNCTIONS[name].inputs(dtype)

    def two_orders(f):
        rng, given = np.random.default_rng(0), [torch.tensor(x, requires_grad=True) for x in arrays]

        def gradients(results):
            own = [y.resolve_conj() for y in leaves(results) if y.requires_grad]
            loss = sum(
                (y * torch.as_tensor(direction(rng, y.detach()))).real.sin().sum() for y in own
            )
            return torch.autograd.grad(loss, given, create_graph=True, materialize_grads=True)

        first = gradients(f(*given))
        return [x.detach().resolve_conj() for x in (*first, *gradients(first))]

    for got, wanted in zip(
        two_orders(whole_cells(function, arrays)), two_orders(function), strict=True
    ):
        np.testing.assert_allclose(
            got, wanted, 1e-8, 1e-8 * float(wanted.abs().max()), equal_nan=False
        )


@pytest.mark.parametrize("n", [3, 6])
def test_the_gradient_of_a_singular_determinant_is_its_cofactors(n):
    a = np.random.default_rng(0).normal(size=(200, n, n))
    a[150, 0] = 0
    gradient = cw.grad(cw.fuse("a(n,n)")(np.linalg.det), "a")
    for i, j in np.ndindex(n, n):
        minors = np.linalg.det(np.delete(np.delete(a, i, 1), j, 2))
        np.testing.assert_allclose(gradient(a)[:, i, j], (-1) ** (i + j) * minors, 1e-9, 1e-11)


def test_a_rule_s_rare_path_is_skipped_unless_a_cell_needs_it():
    gradient = cw.grad(cw.fuse("a(6,6)")(np.linalg.det), "a")
    graph = gradient._traces.find([np.ones((4, 6, 6))], gradient._parameters.sort([0], {})[1])[0]
    nodes = graph.operation.executable.nodes
    assert {x.params.operation.name for x in nodes if x.op == "call"} == {"det", "inv"}
    assert "svd_full" in [call.operation.name for call in graph.operation.executable.calls]
