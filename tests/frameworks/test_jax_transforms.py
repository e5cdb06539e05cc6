"""JAX's transforms and sharding."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from tests.derivatives.functions import CASES, FUNCTIONS
from tests.support.cells import definite, gaussian
from tests.support.libraries import parts
from tests.support.processes import run_python

la = cw.linalg
ALSO_COMPLEX = (
    "inv",
    "solve shared",
    "slogdet",
    "cho_solve upper",
    "eigh",
    "svd wide",
    "polar tall",
    "expm",
    "cross",
    "vecdot",
)


def loss_of(name):
    return lambda *xs: sum((x**3).real.sum() for x in parts(FUNCTIONS[name].call(*xs)))


@pytest.mark.parametrize(
    ("name", "dtype"), [c for c in CASES if c[1] == "float64" or c[0] in ALSO_COMPLEX]
)
def test_derivatives_match_torch(name, dtype):
    """torch's are held to finite differences. JAX transposes the rules by itself."""
    inputs, loss = FUNCTIONS[name].inputs(dtype), loss_of(name)
    places = tuple(range(len(inputs)))
    tangents = tuple(gaussian(x.shape, dtype, 9) for x in inputs)
    lowered = jax.jit(lambda *xs: jax.jvp(jax.grad(loss, places), xs, tangents)).lower(*inputs)
    got = lowered.compile({"xla_backend_optimization_level": 0})(*inputs)
    tensors = tuple(map(torch.tensor, inputs)), tuple(map(torch.tensor, tangents))
    expected = torch.func.jvp(torch.func.grad(loss, places), *tensors)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert_allclose(np.conj(ours), theirs.resolve_conj().numpy(), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("name", ["solve shared", "logmh", "matmul"])
def test_all_ways_to_a_hessian_agree(name):
    inputs, loss = FUNCTIONS[name].inputs("float64"), loss_of(name)
    expected = jax.jit(jax.hessian(loss))(*inputs)
    for transform in (jax.jacfwd, jax.jacrev):
        assert_allclose(
            jax.jit(transform(transform(loss)))(*inputs), expected, rtol=1e-9, atol=1e-10
        )


def scanned(x):
    return jax.lax.scan(lambda _, cell: (None, la.inv(cell)), None, x)[1]


@pytest.mark.parametrize(
    "function", [la.inv, jax.vmap(la.inv), jax.vmap(jax.vmap(la.inv, 0, 0), 1, 1), scanned]
)
def test_transforms_reach_the_kernel(function):
    x = gaussian((5, 4, 3, 3))
    assert "cellwise_kernel" in jax.jit(function).lower(x).as_text()
    assert_array_equal(jax.jit(function)(x), la.inv(x))
    assert_array_equal(function(jnp.asarray(x)), la.inv(x))


def test_a_gradient_calls_no_lapack():
    text = (
        jax.jit(jax.grad(lambda x: la.solve(x, la.eigh(x)[1]).sum()))
        .lower(definite((4, 3, 3)))
        .as_text()
    )
    assert "cellwise_kernel" in text
    assert "lapack" not in text


def test_a_large_product_reaches_the_kernel():
    x = gaussian((5000, 3, 3), "float32")
    function = jax.jit(jax.vmap(lambda a: cw.einsum("ij,kj->ik", a, a, epilogue=cw.epilogues.relu)))
    assert "cellwise_kernel" in function.lower(x).as_text()
    assert_allclose(function(x), np.maximum(x @ x.mT, 0), rtol=1e-5, atol=1e-5)


def test_vmap_over_one_input():
    a, b = definite((2, 3, 3)), gaussian((3, 7))
    got = jax.vmap(la.solve, (None, 1))(jnp.asarray(a), jnp.asarray(b))
    assert_array_equal(got, np.moveaxis(la.solve(a, b), -1, 0))


@pytest.mark.parametrize("dtype", ["bfloat16", "int32", "complex64"])
def test_other_dtypes(dtype):
    x = np.array([[4, 7], [2, 6]]).astype(dtype)
    assert_array_equal(np.asarray(jax.jit(la.inv)(x)), la.inv(x), strict=True)
    assert jax.jit(la.matrix_rank)(x) == 2


def test_large_cells_take_the_library():
    x = definite((200, 200))
    assert cw.explain(la.inv, x).backend == "library"
    assert_array_equal(jax.jit(la.inv)(x), la.inv(np.asarray(x)))  # NumPy's routines.
    assert "lapack" in jax.jit(cw.backend("library")(la.inv)).lower(x).as_text()
    assert_allclose(
        jax.jit(jax.grad(lambda x: la.slogdet(x)[1]))(x), np.linalg.inv(x).T, atol=1e-12
    )


def test_failure():
    x = jnp.stack([jnp.eye(2), jnp.zeros((2, 2)), jnp.full((2, 2), jnp.nan)])
    assert_array_equal(jnp.isnan(jax.jit(la.inv)(x)).all(axis=(1, 2)), [False, True, True])
    with pytest.raises(cw.LinAlgError) as caught:
        la.inv(x, on_error="raise")
    assert caught.value.failed.tolist() == [False, True, False]
    with pytest.raises(ValueError, match="needs values"):
        jax.jit(lambda x: la.inv(x, on_error="raise"))(x)


@pytest.mark.parametrize("backend", ["cpu", "reference", "library"])
def test_a_constant_under_jit(backend):
    x = 2 * jnp.eye(2)
    with cw.backend(backend):
        assert_array_equal(jax.jit(lambda: la.inv(x))(), np.eye(2) / 2)
        with pytest.raises(ValueError, match='inv: on_error="raise" needs values'):
            jax.jit(lambda: la.inv(x, on_error="raise"))()


def test_subnormals_survive_xla_threads():
    assert np.asarray(jax.jit(la.inv)(np.full((1, 1), 1e308))).tolist() == [[1 / 1e308]]


def test_without_jit():
    with jax.disable_jit():
        assert la.det(2 * jnp.eye(2)) == 4


def test_exit_with_products_in_flight():
    code = """
        import jax, cellwise as cw
        square = jax.jit(lambda x: cw.linalg.matmul(x, x))
        x = jax.numpy.zeros((300_000, 3, 3))
        for _ in range(30):
            x = square(x)
        print("leaving")
    """
    assert run_python(code) == "leaving"


def test_shards_stay_where_they_are():
    code = """
        import jax, numpy as np, cellwise as cw
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

        x = np.random.default_rng(0).uniform(size=(4, 2048, 4, 4)) + 5 * np.eye(4)
        x = x.astype("float32")
        w = x[0, 0] * np.arange(1, 5, dtype="float32")
        def job(x, w):
            return cw.linalg.svd(cw.linalg.solve(x, w)).S, cw.linalg.matmul(x, w)
        loss = jax.grad(lambda x, w: sum((y**2).mean() for y in job(x, w)), (0, 1))
        def close(got, expected):
            for a, b in zip(got, map(np.asarray, expected), strict=True):
                np.testing.assert_allclose(a, b, rtol=0, atol=1e-4 * abs(b).max())
        expected, slopes = job(x, w), jax.jit(loss)(x, w)

        for kind in (AxisType.Auto, AxisType.Explicit):
            mesh = jax.make_mesh((2, 2), ("i", "j"), (kind, kind))
            place = lambda x, *spec: jax.device_put(x, NamedSharding(mesh, P(*spec)))
            inputs = place(x, "i", "j"), place(w)
            for function in (job, jax.jit(job)):
                got = function(*inputs)
                close(got, expected)
                assert all(y.addressable_shards[0].data.shape[:2] == (2, 1024) for y in got)
            with jax.set_mesh(mesh):
                close(jax.jit(loss)(*inputs), slopes)
                for function in (job, loss):
                    text = jax.jit(function).lower(*inputs).compile().as_text()
                    assert "cellwise_kernel" in text and "all-gather" not in text, kind
                # Split cells are gathered, never misread.
                close(jax.jit(job)(place(x, "i", None, "j"), inputs[1]), expected)
                by_hand = jax.shard_map(job, in_specs=(P("i", "j"), P()), out_specs=P("i", "j"))
                close(jax.jit(by_hand)(*inputs), expected)
        print(len(jax.devices()))
    """
    assert run_python(code, XLA_FLAGS="--xla_force_host_platform_device_count=4") == "4"


def test_array_code_on_shards():
    code = """
        import jax, numpy as np, cellwise as cw
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

        la = cw.linalg
        x = np.random.default_rng(0).uniform(size=(4, 3, 3)).astype("float32") + 3 * np.eye(3)
        y = np.arange(64, dtype="float32").reshape(4, 4, 4)
        for kind in (AxisType.Auto, AxisType.Explicit):
            mesh = jax.make_mesh((2,), ("i",), (kind,))
            place = lambda x, *spec: jax.device_put(x, NamedSharding(mesh, P(*spec)))
            ones = la.matrix_power(place(x, "i"), 0)
            np.testing.assert_array_equal(ones, la.matrix_power(x, 0))
            assert ones.addressable_shards[0].data.shape == (2, 3, 3)
            with jax.set_mesh(mesh):
                slope = jax.grad(lambda x: la.cholesky(x).sum())
                np.testing.assert_allclose(slope(place(x, "i")), jax.jit(slope)(x), atol=1e-6)
            diagonal = lambda y: cw.einsum("nii->ni", y)
            for function in (diagonal, la.diagonal, la.trace, la.vector_norm):
                got = function(place(y, None, "i"))
                np.testing.assert_allclose(got, function(y), rtol=1e-6)
                with jax.set_mesh(mesh):
                    np.testing.assert_array_equal(jax.jit(function)(place(y, None, "i")), got)
        print(len(jax.devices()))
    """
    assert run_python(code, XLA_FLAGS="--xla_force_host_platform_device_count=2") == "2"


def test_array_code_in_a_partitioned_call_ignores_explicit_axes():
    """A small product and the library's route are array code, which JAX traces as it compiles."""
    code = """
        import jax, numpy as np, cellwise as cw
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

        x = np.random.default_rng(0).uniform(size=(4, 3, 3)).astype("float32")
        x += 3 * np.eye(3, dtype="float32")
        def job(x):
            with cw.backend("library"):
                inverse = cw.linalg.inv(x)
            return inverse, cw.einsum("nij,nkj->ik", x, x), cw.linalg.det(x)
        slope = jax.grad(lambda x: sum(y.sum() for y in job(x)))
        expected = (*job(x), jax.jit(slope)(x))
        mesh = jax.make_mesh((2, 2), ("i", "j"), (AxisType.Explicit, AxisType.Auto))
        with jax.set_mesh(mesh):
            for y in (x, jax.device_put(x, NamedSharding(mesh, P("j")))):
                got = jax.jit(lambda x: (*job(x), slope(x)))(y)
                for a, b in zip(got, expected, strict=True):
                    np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6)
        print(len(jax.devices()))
    """
    flags = "--xla_force_host_platform_device_count=4 --xla_backend_optimization_level=0"
    assert run_python(code, XLA_FLAGS=flags) == "4"
