"""torch's transforms, compiler and other modes."""

import sys

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.autograd.functional import jacobian
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import cellwise as cw
from tests.derivatives.functions import FUNCTIONS
from tests.support.cells import definite, gaussian
from tests.support.libraries import parts

la = cw.linalg
SAMPLE = [
    "inv",
    "solve shared",
    "solve 1d",
    "det 5",
    "eigh",
    "svd tall",
    "powmh",
    "expm",
    "lstsq_weighted",
    "einsum diagonal",
    "contract fused",
]


@pytest.fixture
def x():
    return torch.tensor(definite((4, 3, 3)))


def tensors(name):
    return [torch.tensor(x) for x in FUNCTIONS[name].inputs("float64")]


def loss_of(name):
    return lambda *xs: sum((x**3).sum() for x in parts(FUNCTIONS[name].call(*xs)))


def test_a_gradient_keeps_the_kernel_and_its_bits(x):
    tracked = x.clone().requires_grad_()
    assert cw.explain(la.inv, tracked).backend == "cpu"
    assert cw.explain(la.matmul, tracked, x).backend == "cpu"
    assert torch.equal(la.inv(tracked), la.inv(x))
    assert torch.equal(func.vmap(la.inv)(x), la.inv(x))


@pytest.mark.parametrize("name", SAMPLE)
def test_vmap_of_a_gradient_over_each_input(name):
    inputs = tensors(name)
    for i, varied in enumerate(inputs):

        def gradient(v, i=i):
            return func.grad(loss_of(name))(*inputs[:i], v, *inputs[i + 1 :])

        stacked = torch.stack([varied, varied * 1.25], dim=-1)
        expected = torch.stack([gradient(v) for v in stacked.unbind(-1)])
        assert_close(func.vmap(gradient, in_dims=-1)(stacked), expected)


@pytest.mark.parametrize("name", SAMPLE)
def test_all_ways_to_a_hessian_agree(name):
    inputs, loss = tensors(name), loss_of(name)
    expected = func.jacrev(func.jacrev(loss))(*inputs)
    assert expected.abs().max() > 1e-5
    for outer, inner in [
        (func.jacfwd, func.jacfwd),
        (func.jacfwd, func.jacrev),
        (func.jacrev, func.jacfwd),
    ]:
        assert_close(outer(inner(loss))(*inputs), expected)


def test_a_dual_tensor_keeps_its_tangent(x):
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(la.inv(forward_ad.make_dual(x, x))).tangent
    assert_close(tangent, -la.inv(x))


def flat(name):
    return lambda *xs: tuple(parts(FUNCTIONS[name].call(*xs)))


@pytest.mark.parametrize("name", [*SAMPLE, "pinv wide", "qr_complete", "polar wide", "cross"])
def test_vectorised_jacobians(name):
    inputs = tuple(tensors(name))
    expected = jacobian(flat(name), inputs)
    for strategy in ("reverse-mode", "forward-mode"):
        assert_close(jacobian(flat(name), inputs, vectorize=True, strategy=strategy), expected)


@pytest.mark.parametrize("function", [la.sqrtmh, la.logmh, la.expm, la.nearest_rotation])
def test_the_gradient_of_a_vectorised_jacobian_at_repeated_values(function):
    x, weights = torch.eye(3).double().requires_grad_(), torch.tensor(gaussian((3, 3, 3, 3)))
    got, expected = (
        torch.autograd.grad(jacobian(function, x, create_graph=True, vectorize=v), x, weights)
        for v in (True, False)
    )
    assert_close(got, expected)


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr Node")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_linearize(name, monkeypatch):
    inputs = tuple(tensors(name))
    tangents = tuple(x + 1 for x in inputs)
    with monkeypatch.context() as patch:
        # For its own debugging, torch would summarise the whole stack at each step that it records.
        patch.setattr(sys, "tracebacklimit", 0, raising=False)
        _, linear = func.linearize(flat(name), *inputs)
    assert_close(linear(*tangents), func.jvp(flat(name), inputs, tangents)[1])


@pytest.mark.parametrize("backend", ["reference", "library"])
def test_other_backends_use_the_same_rules(backend):
    with cw.backend(backend):
        got = func.grad(lambda x: la.polar(x).U[0, 1])(torch.eye(3))
    assert_close(got[:2, :2], torch.tensor([[0, 0.5], [-0.5, 0]]))


def test_large_cells_have_gradients():
    x = torch.tensor(definite((2, 200, 200)))
    assert cw.explain(la.slogdet, x.clone().requires_grad_()).backend == "library"
    assert_close(func.grad(lambda x: la.slogdet(x).logabsdet.sum())(x), la.inv(x).mT)


def test_an_error_holds_a_result_with_its_graph(x):
    x[2] = 0
    x[3] = torch.nan
    with pytest.raises(cw.LinAlgError, match=r"1 of 4 cells is singular.*\(2,\)") as caught:
        la.inv(x.requires_grad_())
    assert caught.value.failed.tolist() == [False, False, True, False]
    caught.value.result[:2].sum().backward()
    assert_close(x.grad[:2], func.grad(lambda x: torch.linalg.inv(x).sum())(x[:2]))


def test_transformed_cells_give_nan_and_cannot_raise():
    assert func.vmap(la.inv)(torch.zeros(2, 2, 2)).isnan().all()
    with pytest.raises(ValueError, match='on_error="raise" needs values'):
        func.vmap(lambda x: la.inv(x, on_error="raise"))(torch.zeros(2, 2, 2))


def test_a_dispatch_mode_counts_as_tracing():
    with FlopCounterMode(display=False):
        assert la.inv(torch.zeros(2, 2)).isnan().all()
        with pytest.raises(ValueError, match='on_error="raise" needs values'):
            la.inv(torch.zeros(2, 2), on_error="raise")


def test_out_never_hides_a_write(x):
    tracked = x.clone().requires_grad_()
    for call in (
        lambda: la.inv(tracked, out=x),
        lambda: la.inv(x, out=tracked),
        lambda: la.matmul(tracked, x, out=x),
    ):
        with pytest.raises(ValueError, match="autograd would not see"):
            call()
    loss = (tracked * x).sum()
    la.inv(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_product_may_be_changed_in_place(x):
    la.matmul(x.requires_grad_(), x.detach()).add_(1).sum().backward()
    assert_close(x.grad, x.detach().sum(-1)[:, None, :].expand(4, 3, 3))


def test_an_epilogue_differentiates_what_it_closes_over(x):
    scale = torch.tensor(2.0, dtype=x.dtype, requires_grad=True)
    cw.contract(x, x, batch=1, epilogue=lambda c: c * scale).sum().backward()
    assert_close(scale.grad, (x @ x.mT).sum())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_gradients_are_computed_in_float32(x, dtype):
    x = x.to(dtype)
    got, wide = (func.grad(lambda x: la.eigvalsh(x)[..., 0].sum())(v) for v in (x, x.float()))
    assert torch.equal(got, wide.to(dtype))


def model(x, bias):
    values, vectors = la.eigh(x)
    y = la.solve(la.cholesky(x), la.pinv(x) @ vectors.abs()) * la.matrix_norm(x, keepdims=True)
    z = cw.einsum(
        "bij,bkj->bik",
        y,
        la.sqrtmh(x),
        aux=(bias, 2.0),
        epilogue=lambda c, d, s: cw.epilogues.gelu(c + d) * s,
    )
    return z.sum() + la.matmul(x, x).sum() + values.log().sum()


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_compiles_to_one_graph(x, backend):
    inputs = x.requires_grad_(), torch.tensor(gaussian(3), requires_grad=True)
    got, expected = torch.compile(model, fullgraph=True, backend=backend)(*inputs), model(*inputs)
    assert_close(got, expected)
    assert_close(torch.autograd.grad(got, inputs), torch.autograd.grad(expected, inputs))


def test_inductor_runs_the_kernel_at_any_batch_size():
    def step(x):
        return la.matmul(la.inv(x), la.svd(x).U)

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for count in (4, 7, 50):
            cells = torch.tensor(definite((count, 3, 3)))
            assert torch.equal(compiled(cells), step(cells))


@pytest.mark.parametrize("dynamic", [None, True])
def test_the_default_tolerance_compiles_at_any_cell_size(x, dynamic):
    def step(x):
        return la.pinv(x), la.matrix_rank(x), la.lstsq(x, x)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for cells in (x, x[:, :2, :2]):
        assert_close(compiled(cells), step(cells))


def test_numbers_that_the_compiler_makes_symbols_of(x):
    def step(x, real, whole):
        return (
            la.pinv(x, rtol=real),
            la.powmh(x, real),
            la.powmh(x, whole),
            la.vector_norm(x, ord=real, axis=whole),
            la.matrix_power(x, whole),
            cw.contract(x, x, contracted=whole),
        )

    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    for numbers in [(0.5, 2), (0.75, 2), (0.5, 1)]:
        assert_close(compiled(x, *numbers), step(x, *numbers))


@pytest.mark.parametrize("name", SAMPLE)
def test_meta_tensors(name):
    inputs = tensors(name)
    got, expected = (
        parts(FUNCTIONS[name].call(*xs)) for xs in ([x.to("meta") for x in inputs], inputs)
    )
    assert [(x.shape, x.dtype, x.is_meta) for x in got] == [
        (x.shape, x.dtype, True) for x in expected
    ]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_autocast_does_not_lower_precision(x, backend):
    def gradient():
        return func.grad(lambda x: la.matmul(la.logmh(x), x).sum())(x.float())

    with cw.backend(backend):
        expected = gradient()
        with torch.autocast("cpu"):
            assert torch.equal(gradient(), expected)


@pytest.mark.filterwarnings("ignore:.*fork.*", "ignore:This DataLoader will create")
def test_data_loader_workers():
    cells = torch.tensor(gaussian((4, 20_000, 3, 3)))
    expected = la.inv(cells)  # The pool is running when the workers are forked.
    loader = torch.utils.data.DataLoader(
        cells,
        batch_size=None,
        num_workers=2,
        collate_fn=la.inv,
        multiprocessing_context="fork",
        timeout=120,
    )
    np.testing.assert_array_equal(torch.stack(list(loader)), expected)


@pytest.mark.parametrize("cells", [2, 100])
@pytest.mark.parametrize("function", [la.inv, lambda x: la.matmul(x, x)])
def test_a_constant_inside_a_transform(function, cells):
    constant = torch.from_numpy(definite((cells, 3, 3), "float64"))
    for _ in range(2):  # A plan's first call and its later ones allocate differently.
        slope = func.grad(lambda s: (s * function(constant)).sum())(torch.tensor(1.0).double())
        assert_close(slope, function(constant).sum())


def test_small_results_do_not_inherit_the_mode_of_an_earlier_call():
    x = torch.eye(7, dtype=torch.float64).expand(3, 7, 7)
    with torch.inference_mode():
        first = la.inv(x)
    with torch.device("meta"):
        second = la.inv(x)
    assert first.is_inference()
    assert not second.is_inference()
    assert first.data_ptr() != second.data_ptr()
    assert_close(second, x)
