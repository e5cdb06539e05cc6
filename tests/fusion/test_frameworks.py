"""Every library's arrays run the kernel, and gradients pass through it. Warnings are errors."""

import dask
import dask.array as da
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import cellwise as cw
from tests.fusion.calls import assert_close, assert_same, inputs, plain, solved
from tests.support.libraries import LIBRARIES, to_numpy
from tests.support.processes import run_python

pytestmark = pytest.mark.usefixtures("interpreted")

ARRAYS = LIBRARIES | {"dask": lambda x: da.from_array(x, chunks=2)}


def tensors(*batch):
    return tuple(torch.tensor(x, requires_grad=True) for x in inputs(*batch))


def values(results):
    return [x.compute() if isinstance(x, da.Array) else to_numpy(x) for x in results]


@pytest.mark.parametrize("library", ARRAYS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_library_gets_the_kernel_s_bits(library, dtype):
    arrays = inputs(5, dtype=dtype)
    given = [*map(ARRAYS[library], arrays)]
    for last, own in (arrays[2], given[2]), (0.5, 0.5), (np.dtype(dtype).type(2),) * 2:
        result = solved(*given[:2], own)
        assert type(result.x) is type(given[0])
        assert_same(values(result), solved(*arrays[:2], last))
    assert cw.explain(solved, *given).backend == "cpu"
    solved.check(*given)


@pytest.mark.parametrize("library", ARRAYS)
def test_failed_cells_follow_the_library(library):
    arrays = inputs(3)
    arrays[0][1] = 0
    given = [*map(ARRAYS[library], arrays)]
    assert_same(values(solved(*given, on_error="nan")), solved(*arrays, on_error="nan"))
    if library in ("jax", "dask"):
        assert np.isnan(values(solved(*given))[1]).tolist() == [False, True, False]
    with pytest.raises(ValueError, match="needs values" if library == "dask" else "1 of 3 cells"):
        solved(*given, on_error="raise")


@pytest.mark.parametrize("library", ARRAYS)
def test_a_closed_over_array_of_the_library_is_followed(library):
    f, x = cw.fuse("x(3)")(lambda x: x * weights), ARRAYS[library](np.ones((4, 3)))
    for k in 1.0, 2.0:
        weights = ARRAYS[library](np.full(3, k))
        assert_same(values([f(x)]), [np.full((4, 3), k)])


def test_libraries_do_not_mix():
    a, b, scale = inputs(2)
    with pytest.raises(TypeError, match="a is from torch and b from NumPy"):
        solved(torch.tensor(a), b, scale)


# torch


def test_torch_s_gradients_of_the_first_and_second_order():
    a, b, scale = tensors(2)
    given = a, b[0].detach().requires_grad_(), scale
    assert torch.autograd.gradcheck(solved, given, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(solved, given, fast_mode=True)


def test_complex_gradients_beside_results_that_have_none():
    f = cw.fuse("z(2), i(1)")(lambda z, i: (z.real > 0, z * z.conj().exp() * i, i + 1, abs(z)))
    z = torch.tensor([[1 + 2j, -1j]], dtype=torch.complex128, requires_grad=True)
    index = torch.tensor([3])
    assert torch.autograd.gradcheck(lambda z: f(z, index)[1::2], z, check_forward_ad=True)


@pytest.mark.parametrize("name", ["grad", "jacfwd", "hessian", "vmap"])
def test_torch_func(name):
    a, b, _ = (x.detach() for x in tensors(2))

    def transformed(f):
        return getattr(torch.func, name)(lambda b: f(a, b, 0.5)[1].sum())(b)

    assert_close([transformed(solved)], [transformed(plain)])


def test_a_failed_cell_raises_with_a_gradient_and_spoils_no_other():
    a, b, scale = tensors(3)
    wanted = torch.autograd.grad(plain(a, b, scale)[1].sum(), b)[0]
    a.data[1] = 0
    with pytest.raises(torch.linalg.LinAlgError) as caught:
        solved(a, b, scale)
    caught.value.result.size[::2].sum().backward()
    assert_close([b.grad[::2]], [wanted[::2]])


@pytest.mark.parametrize("route", ["torch", "torch.func", "jax", "jit"])
def test_a_failed_cell_has_no_gradient_and_spoils_no_shared_input(route):
    f = cw.fuse("a(1,1), k()")(lambda a, k: k * k * cw.linalg.inv(k * a)[..., 0, 0])
    convert = ARRAYS["jax" if route[0] == "j" else "torch"]
    given = convert(np.array([[[2.0]], [[0.0]]])), convert(np.ones(()))

    def loss(a, k):
        return f(a, k, on_error="nan").sum()

    gradient = {
        "torch": lambda *x: torch.autograd.functional.jacobian(loss, x),
        "torch.func": torch.func.grad(loss, (0, 1)),
        "jax": jax.grad(loss, (0, 1)),
        "jit": jax.jit(jax.grad(loss, (0, 1))),
    }[route]
    assert [x.tolist() for x in gradient(*given)] == [[[[-0.25]], [[0]]], 0.5]


def test_out_is_refused_with_a_gradient_and_known_to_autograd_without():
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    with pytest.raises(ValueError, match="needs a gradient"):
        cw.fuse("x(3)")(lambda x: x * w)(x, out=x)
    loss = (w * x).sum()
    cw.fuse("x(3)")(torch.neg)(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_a_first_call_in_inference_mode_does_not_stop_later_gradients():
    f, x = cw.fuse("x(), k()")(lambda x, k: 2.5 * x * k), torch.ones(2)
    with torch.inference_mode():
        f(x, x)
    f(x, k := torch.ones(2, requires_grad=True)).sum().backward()
    assert k.grad.tolist() == [2.5, 2.5]


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Linear(3, 2, dtype=torch.float64)
        self.gain = torch.nn.Parameter(torch.tensor(0.3, dtype=torch.float64))

    @cw.fuse("x(3)")
    def forward(self, x):
        return self.gain.exp() * torch.tanh(self.inner(x))


def test_a_module_s_parameters_get_their_gradients_at_every_step(traces):
    layer, x = Layer(), torch.tensor(inputs(5)[1])
    parameters = [*layer.parameters()]
    for _ in range(3):
        traces.clear()
        with torch.no_grad():
            assert_close([layer(x), layer(x)], [layer.forward.reference(x)] * 2)
        assert len(traces) == 1
        wanted = torch.autograd.grad(layer.forward.reference(x).sum(), parameters)
        loss = layer(x).sum()
        assert_close(torch.autograd.grad(loss, parameters, retain_graph=True), wanted)
        assert_close(torch.autograd.grad(loss, parameters), wanted)
        for parameter, gradient in zip(parameters, wanted, strict=True):
            parameter.data -= 0.1 * gradient


def test_a_tensor_that_comes_to_need_a_gradient_gets_it():
    w, x = torch.ones(3), torch.ones(4, 3)
    f = cw.fuse("x(3)")(lambda x, option: x * (2 * w)[1:].sum() * option)
    f(x, w)
    w.requires_grad_()
    f(x, w).sum().backward()
    assert w.grad.tolist() == [16, 40, 40]


@pytest.mark.parametrize("name", ["grad", "jacfwd", "vmap"])
def test_torch_func_reaches_a_closed_over_tensor(name):
    def loss(w, decorate):
        return decorate(lambda x: torch.sin(x * w))(torch.ones(4, 3)).sum()

    transformed = getattr(torch.func, name)
    w = torch.arange(3.0)
    got = transformed(lambda w: loss(w, cw.fuse("x(3)")))(w)
    assert_close([got], [transformed(lambda w: loss(w, lambda f: f))(w)], 1e-6)


def test_a_closed_over_tangent_is_not_lost():
    f, w, x = cw.fuse("x()")(lambda x: x * w), torch.ones(()), torch.full((2,), 3.0)
    f(x)
    with forward_ad.dual_level():
        w = forward_ad.make_dual(w, torch.ones(()))
        assert forward_ad.unpack_dual(f(x)).tangent.tolist() == [3, 3]


@pytest.mark.parametrize(
    "function",
    [lambda x, w: x * w.item(), lambda x, w: x * float(w), lambda x, w: x * w.tolist()],
)
@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
def test_a_parameter_that_is_read_as_a_number_is_not_stale(function):
    w, f = torch.nn.Parameter(torch.ones(())), cw.fuse("x()")(function)
    for k in 1.0, 2.0:
        w.data.fill_(k)
        assert f(torch.ones(1), w).item() == k


def test_a_parameter_beside_numpy_arguments_is_refused():
    w = torch.ones(3, requires_grad=True)
    with pytest.raises(TypeError, match="torch array that is not plain data"):
        cw.fuse("x(3)")(lambda x: x * w)(np.ones(3))


def test_meta_tensors_and_subclasses():
    assert solved(*(x.to("meta") for x in tensors(4))).x.shape == (4, 3)
    x = torch.ones(2).as_subclass(tagged := type("Tagged", (torch.Tensor,), {}))
    assert type(cw.fuse("x()")(lambda x: {"y": [-x]})(x)["y"][0]) is tagged


# JAX

TRANSFORMS = {
    "jit": jax.jit,
    "vmap": jax.vmap,
    "grad": lambda f: jax.jit(jax.grad(f)),
    "jvp": lambda f: jax.jit(lambda x: jax.jvp(f, [x], [x])[1]),
    "hessian": lambda f: jax.jit(jax.hessian(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_jax_transforms(name):
    a, b, _ = map(jnp.asarray, inputs(2))
    got, wanted = (
        TRANSFORMS[name](lambda b, f=f: f(a, b, 0.5)[1].sum())(b) for f in (solved, plain)
    )
    assert_close([got], [wanted])


@pytest.mark.parametrize("name", TRANSFORMS)
def test_jax_transforms_reach_a_closed_over_tracer(name):
    x, box = jnp.ones((4, 3)), {}
    f = cw.fuse("x(3)")(lambda x: jnp.sin(x * jnp.cos(box["w"])))

    def loss(w, f):
        box["w"] = w
        return f(x).sum()

    loss(w := jnp.arange(3.0), f)
    got, wanted = (TRANSFORMS[name](lambda w, g=g: loss(w, g))(w) for g in (f, f.reference))
    assert_close([got], [wanted])


def test_jit_takes_the_function_itself_and_calls_one_kernel():
    given = [*map(jnp.asarray, inputs(4))]
    assert_same(jax.jit(solved)(*given), solved(*inputs(4)))
    text = jax.jit(solved).lower(*given).as_text()
    assert (text.count("cellwise_kernel"), text.count("sine")) == (1, 0)
    assert jax.jit(solved)(*(x.astype("float32") for x in given[:2]), 0.5).size.dtype == "float32"


def test_jax_s_complex_gradient_beside_a_result_that_has_none():
    f, z = cw.fuse("z()")(lambda z: (z.real > 0, abs(z * z + 1j))), jnp.array(1 + 2j)
    assert_close(*([jax.grad(lambda z, g=g: g(z)[1])(z)] for g in (f, f.reference)))


def test_jax_shards_stay_shards_also_without_doubles():
    code = """
        import warnings, jax, jax.numpy as jnp, numpy as np, cellwise as cw
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        warnings.simplefilter("error")
        f = cw.fuse("a(2,2), k()")(lambda a, k: k * jnp.linalg.inv(a + 0.5).sum(-1))
        a = np.random.default_rng(0).random((8, 2, 2), "float32") + 3 * np.eye(2, dtype="float32")
        assert f(jnp.ones((2, 2), "float16"), np.float64(2)).dtype == "float32"
        for kind in AxisType.Auto, AxisType.Explicit:
            mesh = jax.make_mesh((2,), ("cells",), (kind,))
            x = jax.device_put(a, NamedSharding(mesh, P("cells")))
            mapped = jax.shard_map(lambda x: f(x, 2), mesh=mesh, in_specs=P("cells"),
                                   out_specs=P("cells"))
            gradient = jax.jit(jax.grad(lambda x: f(x, 2).sum()))
            with jax.set_mesh(mesh):
                results, slope = [f(x, 2), jax.jit(f)(x, 2.0), jax.jit(mapped)(x)], gradient(x)
            for y in results:
                assert y.addressable_shards[0].data.shape == (4, 2), y.sharding
                assert np.array_equal(y, f(a, 2))
            assert np.allclose(slope, gradient(a), atol=1e-6)
    """
    run_python(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")


# Dask


def test_dask_keeps_the_values_of_the_call_and_tells_calls_apart():
    f, x = cw.fuse("x(3)")(lambda x: k * x.sum(-1)), da.ones((6, 3), chunks=2)
    lazy = []
    for k in 1.0, 2.0:  # noqa: B007 - The function reads it.
        lazy.append(f(x))
    assert [y.tolist() for y in dask.compute(*lazy)] == [[3] * 6, [6] * 6]
    assert f(x[da.arange(6, chunks=2) > 1]).compute().tolist() == [6] * 4


def test_dask_s_processes_run_the_kernel():
    result = solved(*map(ARRAYS["dask"], inputs(6)))
    assert_same(dask.compute(*result, scheduler="processes", num_workers=1), solved(*inputs(6)))


def test_steps_without_gradients_are_refused_only_where_that_matters():
    def scaled(x):
        with torch.no_grad():
            size = x.abs().sum(-1, keepdim=True)
        return x / size

    x, fused = torch.ones(4, 3), cw.fuse("x(3)")(scaled)
    torch.testing.assert_close(fused(x), scaled(x))
    for function in fused, cw.fuse("x(3)")(lambda x: fused(x * 2)):
        with pytest.raises(TypeError, match="turns gradients off"):
            function(x.clone().requires_grad_())
