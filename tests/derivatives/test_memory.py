"""No array of a derivative is much larger than the inputs and results together."""

import math

import jax
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import cellwise as cw
from cellwise._engine._cell_primitive import CellPrimitive
from cellwise.derivatives import _pieces
from cellwise.frameworks._torch import TorchAdapter
from tests.support.cells import definite, gaussian
from tests.support.libraries import parts
from tests.support.operations import OPERATIONS
from tests.support.processes import run_python

la = cw.linalg
N, CELLS, LONG = 24, 300, 600


def weighted(a, b, w):
    return la.lstsq(a, b, weights=abs(w))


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
    values = jax.tree.leaves([step.params for step in jaxpr.eqns])
    inner = (largest_array(x) for x in values if hasattr(x, "eqns"))
    return max([*inner, *(x.aval.size for step in jaxpr.eqns for x in step.outvars), 0])


@pytest.mark.parametrize("name", [*CALLS, *IN_PIECES])
def test_in_jax(name):
    function, shapes = CALLS.get(name) or IN_PIECES[name]

    def derivatives(*arrays):
        results, pull = jax.vjp(function, *arrays)
        return pull(results), jax.jvp(function, arrays, arrays)[1]

    jaxpr = jax.make_jaxpr(derivatives)(*inputs_for(shapes))
    given = sum(x.size for x in jaxpr.out_avals)
    assert largest_array(jaxpr.jaxpr) <= max(2 * given, 2**16 * (name in IN_PIECES))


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


@pytest.fixture
def at_once(monkeypatch):
    """Call a function with no batch large enough to be cut."""

    def call(function, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(_pieces, "_SMALLEST_PIECE", math.inf)
            return function(*arguments)

    return call


def assert_all_close(got, expected):
    for x, y in zip(got, expected, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-8, atol=1e-10 * float(abs(y).max()), strict=True)
        assert np.isfinite(np.asarray(x)).all()


def loss_of(function):
    return lambda *arrays: (abs(function(*arrays)) ** 2).sum()


def torch_gradients(function, tensors):
    return torch.func.grad(loss_of(function), tuple(range(len(tensors))))(*tensors)


@pytest.mark.parametrize("name", IN_PIECES)
def test_under_torch_func(name, sizes, at_once):
    function, shapes = IN_PIECES[name]
    tensors = [*map(torch.tensor, inputs_for(shapes))]
    gradients = torch_gradients(function, tensors)
    result, tangent = torch.func.jvp(function, tuple(tensors), tuple(tensors))
    assert 0 < max(sizes) <= max(2 * sum(x.numel() for x in (*tensors, result)), 2**16)
    assert_all_close(gradients, at_once(torch_gradients, function, tensors))
    assert_all_close([tangent], at_once(torch.func.jvp, function, *[tuple(tensors)] * 2)[1:])


def test_under_torch_compile_at_sizes_on_both_sides_of_the_threshold(sizes, at_once):
    compiled = torch.compile(loss_of(weighted), fullgraph=True, dynamic=True, backend="aot_eager")
    for cells in (CELLS, CELLS + 7, 5):
        tensors = [*map(torch.tensor, inputs_for([(100, N), (cells, 100, 1), (cells, 100)]))]
        leaves = [x.clone().requires_grad_() for x in tensors]
        sizes.clear()
        gradients = torch.autograd.grad(compiled(*leaves), leaves)
        assert 0 < max(sizes) <= 2**16
        assert_all_close(gradients, at_once(torch_gradients, weighted, tensors))


@pytest.mark.parametrize("name", IN_PIECES)
def test_pieces_give_jax_the_gradients_of_torch(name, at_once):
    function, shapes = IN_PIECES[name]
    arrays = inputs_for(shapes)
    expected = at_once(torch_gradients, function, [*map(torch.tensor, arrays)])
    gradients = jax.grad(loss_of(function), range(len(arrays)))(*map(jax.numpy.asarray, arrays))
    assert_all_close(gradients, expected)


@pytest.mark.parametrize("way", ["torch forward", "torch reverse", "torch vmap", "jax"])
def test_a_second_derivative_through_pieces(way, monkeypatch, at_once):
    monkeypatch.setattr(_pieces, "_SMALLEST_PIECE", 100)
    shapes = [(7, 1, 20, 2), (11, 20, 1)]
    arrays = [gaussian(shape, "complex128", seed=seed) for seed, shape in enumerate(shapes)]
    tensors = tuple(map(torch.tensor, arrays))
    primitive = CellPrimitive(OPERATIONS["lstsq"], (), None, "int64")
    assert primitive.cut([*tensors, torch.tensor(0.0)], [la.lstsq(*tensors)])

    def gradients(*tensors):
        return torch_gradients(la.lstsq, tensors)

    def forward():
        return torch.func.jvp(gradients, tensors, tuple(x.flip(0) for x in tensors))[1]

    if way == "torch forward":
        got = forward()
    elif way == "torch reverse":  # The Hessian is symmetric.
        got = torch.func.vjp(gradients, *tensors)[1](tuple(x.flip(0) for x in tensors))
    elif way == "torch vmap":
        pair = torch.func.vmap(lambda *moves: torch.func.jvp(gradients, tensors, moves)[1])
        got = [x[1] for x in pair(*(torch.stack([x, x.flip(0)]) for x in tensors))]
    else:
        slope = jax.grad(loss_of(la.lstsq), (0, 1))
        got = [x.conj() for x in jax.jvp(slope, arrays, [x[::-1] for x in arrays])[1]]
    assert_all_close(got, at_once(forward))


def test_pieces_of_sharded_arrays():
    code = """
        import jax, numpy as np, cellwise as cw
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        from cellwise.derivatives import _pieces

        jax.config.update("jax_enable_x64", True)
        rng = np.random.default_rng(0)
        a, b = rng.normal(size=(22, 20, 2)), rng.normal(size=(20, 15))
        loss = lambda a, b: (cw.linalg.lstsq(a, b) ** 2).sum()
        expected = jax.jit(jax.grad(loss, (0, 1)))(a, b)
        _pieces._SMALLEST_PIECE = 1000
        auto, explicit = AxisType.Auto, AxisType.Explicit
        for kind, manual in (auto, False), (explicit, False), (auto, True):
            mesh, specs = jax.make_mesh((2,), ("i",), (kind,)), (P("i"), P())
            arrays = [jax.device_put(x, NamedSharding(mesh, s)) for x, s in zip((a, b), specs)]
            summed = lambda a, b: jax.lax.psum(loss(a, b), "i")
            mapped = jax.shard_map(summed, mesh=mesh, in_specs=specs, out_specs=P())
            with jax.set_mesh(mesh):
                traced = jax.jit(jax.grad(mapped if manual else loss, (0, 1))).trace(*arrays)
                got = traced.lower().compile()(*arrays)
            for x, y in zip(got, expected):
                np.testing.assert_allclose(x, y, atol=1e-12)
            print("scan" in str(traced.jaxpr))
    """
    loops = run_python(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")
    assert loops.split() == ["True"] * 3


def test_jax_pieces_with_only_some_inputs_varied(monkeypatch, at_once):
    monkeypatch.setattr(_pieces, "_SMALLEST_PIECE", 100)
    arrays = [*map(jax.numpy.asarray, [gaussian((9, 20, 2)), gaussian((20, 15), seed=1), 1e-9])]
    loss = loss_of(lambda a, b, rtol: la.lstsq(a, b, rtol=rtol))
    expected = at_once(jax.grad(loss, (0, 1)), *arrays)
    assert_all_close([jax.grad(loss, i)(*arrays) for i in (0, 1)], expected)
    assert jax.grad(loss, 2)(*arrays) == 0
