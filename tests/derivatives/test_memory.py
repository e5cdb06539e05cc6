"""No array of a derivative is much larger than the inputs and results together."""

import math

import jax
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import cellwise as cw
from cellwise.derivatives import _pieces
from cellwise.frameworks._torch import TorchAdapter
from tests.support.cells import definite, gaussian
from tests.support.libraries import parts

la = cw.linalg
N, CELLS, LONG = 24, 300, 600


def weighted(a, b, w):
    return la.lstsq(a, b, weights=w.abs())


def thin_svd(x):
    return la.svd(x, full_matrices=False)


SHARED = [(N, N), (CELLS, N, 1)]
CROSSED = [(20, 1, N, N), (1, 50, N, 1)]
CALLS = {
    "solve_vector": (la.solve_vector, [(N, N), (CELLS, N)]),
    **{
        f"{function.__name__} {kind}": (function, shapes)
        for function in (la.solve, la.cho_solve, la.solve_triangular, la.lstsq, la.matmul)
        for kind, shapes in [("shared", SHARED), ("crossed", CROSSED)]
    },
    "lstsq of a shared tall cell": (la.lstsq, [(100, N), (CELLS, 100, 1)]),
    "powmh of a shared cell": (la.powmh, [(N, N), (30,)]),
    "einsum": (lambda a, x: cw.einsum("...i,ij,...j->...", x, a, x), [(N, N), (CELLS, N)]),
    "mapped matmul": (la.matmul, [(CELLS, 1, N), (1, N, N)]),
    **{
        f"{function.__name__} {kind}": (function, [shape])
        for function in (la.pinv, thin_svd, la.svdvals, la.qr, la.cond, la.matrix_norm)
        for kind, shape in [("tall", (LONG, 3)), ("wide", (3, LONG))]
    },
    "polar": (la.polar, [(LONG, 3)]),
    "truncated pinv": (lambda x: la.pinv(x, rtol=0.99), [(LONG, 3)]),
    "lstsq tall": (la.lstsq, [(LONG, 3), (LONG,)]),
    "lstsq wide": (la.lstsq, [(3, LONG), (3,)]),
    **{
        f"weighted {kind}": (
            lambda a, b, w: la.lstsq(a, b, weights=cw.epilogues.relu(w)),
            [shape, shape[:1], shape[:1]],
        )
        for kind, shape in [("tall", (LONG, 3)), ("wide", (6, LONG))]
    },
}
IN_PIECES = {
    "weights": (weighted, [(100, N), (CELLS, 100, 1), (CELLS, 100)]),
    "weights alone": (weighted, [(100, N), (100,), (2, CELLS, 100)]),
    "shared columns": (la.lstsq, [(CELLS, 100, 2), (100, N)]),
    "crossed": (la.lstsq, [(60, 1, 100, 2), (60, 100, 1)]),
}


def inputs_for(shapes):
    first, *others = shapes
    make = definite if first[-1] == first[-2] else gaussian
    return [make(first), *(gaussian(shape, seed=seed) for seed, shape in enumerate(others, 1))]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(_pieces, "_SMALLEST_PIECE", 2**16)


@pytest.fixture
def sizes(monkeypatch):
    """Those of the tensors that pass through cellwise's own operations."""
    seen, key = [], TorchAdapter.key

    def recording(self, x):
        seen.append(x.numel())
        return key(self, x)

    def allocating(self, shape, dtype, like, allocate=TorchAdapter.allocate):
        seen.append(math.prod(shape))
        return allocate(self, shape, dtype, like)

    monkeypatch.setattr(TorchAdapter, "key", recording)
    monkeypatch.setattr(TorchAdapter, "allocate", allocating)
    return seen


def both_modes(function, arrays):
    tensors = [torch.tensor(x, requires_grad=True) for x in arrays]
    results = parts(function(*tensors))
    gradients = torch.autograd.grad(results, tensors, [torch.ones_like(x) for x in results])
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(x.detach(), torch.ones_like(x)) for x in tensors]
        tangents = [forward_ad.unpack_dual(x).tangent for x in parts(function(*duals))]
    return [*gradients, *tangents]


@pytest.mark.parametrize("name", [*CALLS, *IN_PIECES])
def test_in_torch(name, sizes):
    function, shapes = CALLS.get(name) or IN_PIECES[name]
    given = sum(x.numel() for x in both_modes(function, inputs_for(shapes)))
    assert 0 < max(sizes) <= max(2 * given, 2**16 * (name in IN_PIECES))


def largest_array(jaxpr):
    inner = (largest_array(sub) for sub in jax.extend.core.subjaxprs(jaxpr))
    return max([*inner, *(x.aval.size for step in jaxpr.eqns for x in step.outvars), 0])


@pytest.mark.parametrize("name", CALLS)
def test_in_jax(name):
    function, shapes = CALLS[name]

    def derivatives(*arrays):
        results, pull = jax.vjp(function, *arrays)
        return pull(results), jax.jvp(function, arrays, arrays)[1]

    jaxpr = jax.make_jaxpr(derivatives)(*inputs_for(shapes))
    assert largest_array(jaxpr.jaxpr) <= 2 * sum(x.size for x in jaxpr.out_avals)


@pytest.mark.parametrize("name", [*IN_PIECES, "solve crossed", "cho_solve shared", "lstsq crossed"])
def test_a_shared_operand_gets_the_sum_over_its_cells(name):
    function, shapes = CALLS.get(name) or IN_PIECES[name]
    arrays = inputs_for(shapes)
    batch = np.broadcast_shapes(*(s[: -1 if i == 2 else -2] for i, s in enumerate(shapes)))

    def with_copies(a, *rest):
        return function(a.expand(*batch, *a.shape[-2:]).clone(), *rest)

    for got, expected in zip(
        both_modes(function, arrays), both_modes(with_copies, arrays), strict=True
    ):
        np.testing.assert_allclose(got, expected.detach(), rtol=1e-9, atol=1e-10)
