"""torch.compile takes a fused call into its graph, and never a stale value with it."""

import types

import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion.calls import assert_close, inputs, plain, solved

pytestmark = pytest.mark.usefixtures("interpreted")

X = torch.arange(12.0, dtype=torch.float64).reshape(4, 3)
GAIN = 1.0
BEFORE_2_12 = torch.__version__ < "2.12"


@pytest.fixture(autouse=True)
def forgetting():
    torch.compiler.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, **{"fullgraph": True} | options)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_one_graph_serves_every_batch_forwards_and_backwards(backend):
    step = compiled(lambda a, b: solved(a, b, scale=0.5).size.sum(), backend, dynamic=True)
    for n in 4, 7:
        a, b, _ = (torch.tensor(x, requires_grad=True) for x in inputs(n))
        with torch.compiler.set_stance("default" if n == 4 else "fail_on_recompile"):
            losses = step(a, b), plain(a, b, 0.5)[1].sum()
        assert_close(*([x, *torch.autograd.grad(x, (a, b))] for x in losses))


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_changed_values_reach_the_graph_and_its_backward_pass(backend, monkeypatch):
    box, w = types.SimpleNamespace(k=1.0), torch.ones(3, dtype=torch.float64)
    f = cw.fuse("x(3)")(lambda x: GAIN * x * x * box.k * w.exp())
    step, x = compiled(lambda x: f(x), backend), X.clone().requires_grad_()
    for k in 1.0, 2.0, 3.0:
        with torch.compiler.set_stance("default" if k == 1 else "fail_on_recompile"):
            results = step(x), f.reference(x)
        monkeypatch.setitem(globals(), "GAIN", k + 1)  # Between the two passes.
        box.k, w[0] = 2 * k, k
        assert_close(*([y, *torch.autograd.grad(y.sum(), x)] for y in results))


def test_a_change_of_the_operations_raises_once():
    f = cw.fuse("x(3)")(lambda x: x.sin() if box.odd else x.cos())
    box, step = types.SimpleNamespace(odd=True), compiled(lambda x: f(x))
    assert_close([step(X)], [X.sin()])
    box.odd = False
    with pytest.raises(RuntimeError, match="changed which operations"):
        step(X)
    assert_close([step(X)], [X.cos()])


def test_each_of_many_closures_gives_its_own_result():
    step = compiled(lambda f, x: f(x))
    for k in range(3):
        assert_close([step(cw.fuse("x(3)")(lambda x, k=k: x + k), X)], [X + k])


class Layer(torch.nn.Module):
    def __init__(self, k):
        super().__init__()
        self.w = torch.nn.Parameter(torch.full((3,), k, dtype=torch.float64))

    @cw.fuse("x(3)")
    def energy(self, x, power=1, axes=(0,)):
        return {"y": (2 * self.w * x**power)[..., list(axes)]}

    def forward(self, x):
        return self.energy(x, 2, axes=(1, 2))["y"]


def test_methods_options_and_structures():
    step = compiled(lambda layer, x: layer(x), fullgraph=not BEFORE_2_12)
    layers = [Layer(1.0), Layer(2.0)]
    with torch.no_grad():
        for layer in layers * 2:
            assert_close([step(layer, X)], [2 * layer.w[1:] * X[:, 1:] ** 2])
            layer.w += 1


def test_a_torch_that_does_not_tell_a_node_that_it_is_being_compiled(monkeypatch):
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: False)
    f = cw.fuse("x(3)")(lambda x: (2 * x, x + 1))
    assert_close(compiled(lambda x: f(x))(X), [2 * X, X + 1])


def test_the_function_itself_is_compiled_and_takes_out():
    given = [*map(torch.tensor, inputs(4))]
    assert_close(compiled(solved)(*given), solved(*given))
    f, out = cw.fuse("x(3)")(lambda x: 2 * x), torch.empty_like(X)
    compiled(lambda x, out: f(x, out=out))(X, out)
    assert_close([out], [2 * X])


class Tagged(torch.Tensor):
    pass


def test_several_calls_in_one_graph_with_subclasses():
    f = cw.fuse("x(3)")(lambda x: ({"a": 2 * x, "b": None}, x + 1))
    g = cw.fuse("x(3) -> low(3), high(3)")(lambda x: (x - 3, x + 3))
    # AOTAutograd fails on an input of a subclass, for any custom operator.
    step = compiled(lambda x: g(f(f(x.as_subclass(Tagged))[0]["a"])[1]))
    result = step(X)
    assert type(result.high) is Tagged
    assert_close(result, [2 * X - 2, 2 * X + 4])


def test_a_tensor_that_is_written_after_the_call_is_refused_and_then_read_before():
    """The compiler does not know that the call reads it, and may move the write."""
    w = torch.ones(3, dtype=torch.float64)
    f = cw.fuse("x(3)")(lambda x: x * w)
    step = compiled(lambda x: (f(x), w.add_(1))[0], fullgraph=False)
    with pytest.raises(RuntimeError, match="writes a tensor that it reads"):
        step(X)
    assert_close([step(X), step(X)], [X, 2 * X])


def test_inference_mode():
    with torch.inference_mode():
        w, x = torch.ones(3), X.clone()
        f = cw.fuse("x(3)")(lambda x: x * w)
        step = compiled(lambda x: f(x))
        for k in 1, 2:
            w.fill_(k)
            assert_close([step(x)], [k * X])
        step = compiled(lambda x: (w.add_(1), f(x))[1], fullgraph=False)
        assert_close([step(x), step(x)], [3 * X, 4 * X])


def test_transforms_within_the_graph():
    f = cw.fuse("x(3)")(lambda x: (1.5 * x * x).sum(-1))
    assert_close([compiled(torch.func.vmap(torch.func.grad(f)))(X)], [3 * X])


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # Dynamo reads it after a break.
def test_a_closed_over_parameter_gets_its_gradient_outside_the_graph():
    layer = Layer(1.0)
    with pytest.raises(Exception, match="needs a gradient"):
        compiled(layer)(X)
    compiled(layer, fullgraph=False)(X).sum().backward()
    assert layer.w.grad.tolist() == [0, *(2 * X[:, 1:] ** 2).sum(0).tolist()]


def test_a_tensor_that_comes_to_need_a_gradient_does_not_lose_it():
    w = torch.ones(3, dtype=torch.float64)
    f = cw.fuse("x(3)")(lambda x: x * (2 * w))
    step = compiled(lambda x: f(x), fullgraph=False)
    step(X)
    w.requires_grad_()
    with pytest.raises(RuntimeError, match="needs a gradient"):
        step(X)
    step(X).sum().backward()
    assert_close([w.grad], [2 * X.sum(0)])


CHANGES = {
    "global": ("k", "global k; k += 1"),
    "attribute": ("box.k", "box.k += 1"),
    "item": ("items[0]", "items[0] += 1"),
    "key": ("table['k']", "table['k'] += 1"),
    "tensor": ("w", "w.add_(1)"),
    "variable": ("v", "nonlocal v; v += 1"),
    "module": ("module.k", "module.k += 1"),
    "class": ("box.k", "Box.k += 1"),
}
PROGRAM = """
class Box: k = 1.0
k, box, items, table, w = 1.0, Box(), [1.0], dict(k=1.0), torch.ones(())
module = types.ModuleType("settings"); module.k = 1.0
def make(v=1.0):
    f = cw.fuse("x(3)")(lambda x: x * {0})
    def step(x):
        {1}
        return f(x)
    return step
"""


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_that_the_compiled_code_makes_is_seen(name, request):
    if name == "class" and BEFORE_2_12:
        request.applymarker(pytest.mark.xfail(reason="torch itself loses it", strict=False))
    scope = {"cw": cw, "torch": torch, "types": types, "__name__": __name__}
    exec(PROGRAM.format(*CHANGES[name]), scope)
    step = compiled(scope["make"](), fullgraph=False)
    assert_close([step(X), step(X)], [2 * X, 3 * X])


def test_functional_call_swaps_the_tensors_that_it_reads():
    layer = Layer(1.0).requires_grad_(False)
    step = compiled(lambda w: torch.func.functional_call(layer, {"w": w}, (X,)), fullgraph=False)
    assert_close([step(w := X[1].clone())], [2 * w[1:] * X[:, 1:] ** 2])


def test_a_change_to_something_else_breaks_no_graph():
    w = torch.ones(3)
    f, log = cw.fuse("x(3)")(lambda x: GAIN * x * w), []
    assert_close([compiled(lambda x: (log.append(1), f(x.add_(1)))[1])(X.clone())], [X + 1])


@pytest.mark.parametrize(
    "make", [lambda k: lambda x: k * x, lambda k: torch.tensor(k), lambda k: np.array(k)]
)
def test_an_option_that_dynamo_cannot_hold_is_not_stale(make):
    f = cw.fuse("x(3)")(lambda x, option: option(x) if callable(option) else x * option)
    step = compiled(lambda x, option: f(x, option), fullgraph=False)
    for k in 1.0, 2.0:
        assert_close([step(X, make(k))], [k * X])
