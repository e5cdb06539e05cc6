"""``vjp``, ``jvp``, `cw.grad`, `cw.jacobian` and `cw.hessian`, as a user calls them."""

import pickle
import tracemalloc

import dask.array as da
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion.calls import assert_close, assert_same, inputs, plain, solved
from tests.fusion.differences import assert_derivatives
from tests.support.libraries import LIBRARIES, to_numpy

pytestmark = pytest.mark.usefixtures("interpreted")


def by_torch(transform, arrays, wrt, of):
    def one(*cell):
        return transform(lambda *x: plain(*x)[of], wrt)(*cell)

    return torch.vmap(one)(*map(torch.tensor, arrays)).numpy()


@pytest.mark.parametrize("backend", ["cpu", "library", "reference"])
def test_both_modes(fused, backend):
    a, b, _ = inputs(2, 3)
    with cw.backend(backend):
        assert_derivatives(fused, [a[0], b[:, :1], 0.7])


def test_each_derivative_has_the_result_s_axes_and_then_the_input_s(fused):
    given = inputs(4)
    for ours, theirs, wrt, of in [
        (cw.grad(fused, "a", of="size"), torch.func.grad, 0, 1),
        (cw.jacobian(fused, "a"), torch.func.jacrev, 0, 0),
        (cw.jacobian(fused, "b", of="x"), torch.func.jacrev, 1, 0),
        (cw.hessian(fused, "a", of=1), torch.func.hessian, 0, 1),
    ]:
        assert_close([ours(*given)], [by_torch(theirs, given, wrt, of)])
        ours.check(*given)


def test_they_nest_and_can_be_called_in_a_fused_function():
    f, x = cw.fuse("x(), k()")(lambda x, k: np.sin(k * x)), np.linspace(0, 1, 5)
    derivative = f
    for order in range(1, 6):
        derivative = cw.grad(derivative, "x")
        assert_close([derivative(x, 2)], [2.0**order * np.sin(2 * x + order * np.pi / 2)])

    @cw.fuse("x(3), k()")
    def several(x, k):
        tangent = f.jvp((x, k[..., None]), (np.ones(3), None))[1]
        (summed,) = f.vjp(x, k[..., None], wrt="k")[1](x)
        return cw.hessian(f, "x")(x, k[..., None]), tangent, summed[..., 0]

    x, k = inputs(4)[1:]
    kx = k[:, None] * x
    wanted = -(k[:, None] ** 2) * np.sin(kx), k[:, None] * np.cos(kx), (x * x * np.cos(kx)).sum(-1)
    assert_close(several(x, k), wanted)
    assert_derivatives(several, [x, k])


def test_a_shared_input_has_a_gradient_for_each_cell_in_grad_and_one_sum_in_vjp():
    a, b, scale = inputs(50)
    each = cw.grad(solved, "a", of="size")(a[0], b, scale)
    assert_close(solved.vjp(a[0], b, scale, wrt=["a"])[1](None, 1), [each.sum(0)])


def test_a_shared_gradient_has_the_same_bits_on_any_threads_and_no_copy_for_each_cell():
    rng, f = (
        np.random.default_rng(0),
        cw.fuse("w(8,8), x(8)")(lambda w, x: np.tanh(np.matvec(w, x)).sum(-1)),
    )
    pullback = f.vjp(rng.normal(size=(8, 8)), x := rng.normal(size=(100_001, 8)), wrt="w")[1]
    before, found = cw.get_num_threads(), []
    try:
        for threads in 1, 2, 5:
            cw.set_num_threads(threads)
            found += pullback(1.0)
    finally:
        cw.set_num_threads(before)
    assert_same(found[1:], found[:-1])
    tracemalloc.start()
    pullback(1.0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 4


@pytest.mark.parametrize("library", [*LIBRARIES, "dask"])
def test_every_library_gets_the_same_bits(library):
    move = LIBRARIES.get(library, lambda x: da.from_array(x, chunks=2))
    a, b, scale = inputs(5)

    def derivatives(a, b, scale):
        gradients = solved.vjp(a, b, scale)[1](b, scale)
        return (
            *gradients,
            *solved.jvp((a, b, scale), (None, b, 1))[1],
            cw.jacobian(solved, "b")(a, b, scale),
        )

    got = derivatives(move(a[0]), move(b), move(scale))
    assert {type(x) for x in got} == {type(move(b))}
    assert_same(
        [x.compute() if library == "dask" else to_numpy(x) for x in got],
        derivatives(a[0], b, scale),
    )


def test_the_frameworks_run_these_kernels():
    a, b, scale = inputs(5)
    wanted = solved.vjp(a[0], b, scale)[1](None, 1)
    given = [torch.tensor(x, requires_grad=True) for x in (a[0], b, scale)]
    assert_same(torch.autograd.grad(solved(*given).size.sum(), given)[1].numpy(), wanted[1])
    gradient = jax.jit(jax.grad(lambda *x: solved(*x).size.sum(), (0, 1, 2)))
    assert_same(map(np.asarray, gradient(a[0], b, scale)), wanted)
    text = gradient.lower(a[0], b, scale).as_text()
    assert (text.count("cellwise_kernel"), text.count("cosine")) == (1, 0)


def test_vmap_of_a_gradient_keeps_the_mapped_axis_of_a_shared_input():
    a, b, _ = inputs(4, 5)

    def loss(a, b):
        return solved(a, b, 1.0).size.sum()

    wanted = cw.grad(solved, "a", of="size")(a[0, 0], b, 1.0).sum(1)
    assert_close([jax.vmap(jax.grad(loss), (None, 0))(a[0, 0], b)], [wanted])
    assert_close(
        [torch.vmap(torch.func.grad(loss), (None, 0))(*map(torch.tensor, (a[0, 0], b)))], [wanted]
    )


def test_the_pullback_keeps_its_inputs_and_the_values_that_the_function_used():
    k, x = [2.0], np.array([1.0, 2, 3])
    y, pullback = cw.fuse("x()")(lambda x: k[0] * x * x).vjp(x)
    x[:], k[0] = y, 5.0
    assert pullback(np.ones(3))[0].tolist() == [4, 8, 12]


def test_pullbacks_that_are_alive_share_no_memory():
    f, xs = cw.fuse("x()")(lambda x: x * x), [np.full(200_000, k) for k in (1.0, 2.0, 3.0)]
    f.vjp(xs[0])
    pullbacks = [f.vjp(x)[1] for x in xs]
    assert_same([pullback(0.5)[0] for pullback in pullbacks], xs)


def test_a_function_that_draws_numbers_is_differentiated_for_the_same_draw():
    f = cw.fuse("x()")(lambda x: x * np.random.default_rng().random())
    y, pullback = f.vjp(np.ones(2))
    assert_same(pullback(1), [y])
    assert np.array_equal(*f.jvp([np.ones(2)], [1]))


def test_a_derivative_follows_a_value_that_changes():
    k = [2.0]
    gradient = cw.grad(cw.fuse("x()")(lambda x: k[0] * x * x), "x")
    for k[0] in 2.0, 5.0:
        assert gradient(np.ones(2)).tolist() == [2 * k[0]] * 2


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_a_gradient_has_its_input_s_dtype(dtype):
    x, k = np.ones((3000, 2), dtype), np.full(2, 0.5, dtype)
    gradients = cw.fuse("x(2), k(2)")(lambda x, k: (x * k, x.real > 0)).vjp(x, k)[1](1)
    assert_same(gradients, [x / 2, np.full(2, 3000, dtype)])


def test_seeds_may_be_lists_numbers_none_or_the_result_s_containers():
    f = cw.fuse("x(2), i()")(lambda x, i: {"a": x * i[..., None], "n": i + 1, "b": (x * x).sum(-1)})
    pullback = f.vjp([[1.0, 2.0]], np.array([3]))[1]
    for seeds in [([[1, 1]], 1), (1, None, 1), ((1, 0, [1]),), ({"b": 1, "n": None, "a": 1},)]:
        assert pullback(*seeds)[0].tolist() == [[5, 7]]
    assert pullback(None, None)[0].tolist() == [[0, 0]]


def test_empty_batches_and_subclasses():
    b = inputs(0)[1]
    assert_same(solved.vjp(np.eye(3), b, 2.0)[1](1, 1), [np.zeros((3, 3)), b, np.zeros(())])
    tagged = inputs(2)[1].view(type("Tagged", (np.ndarray,), {}))
    assert type(solved.vjp(np.eye(3), tagged, 2.0)[1](1, 1)[1]) is type(tagged)
    assert type(solved.jvp((np.eye(3), tagged, 2.0), (None, 1, None))[1].x) is type(tagged)


def test_methods_options_and_pickles():
    class Spring:
        stiffness = 3.0

        @cw.fuse("x()")
        def energy(self, x, power=2):
            return self.stiffness * x**power

    spring, x = Spring(), np.array([2.0])
    assert cw.grad(spring.energy, "x")(x, power=3) == 36
    assert spring.energy.vjp(x)[1](1)[0] == spring.energy.jvp([x], [1])[1] == 12
    gradient = cw.grad(solved, "b", of="size")
    assert_same([pickle.loads(pickle.dumps(gradient))(*inputs(2))], [gradient(*inputs(2))])


# Branches and failures

BRANCHES = {
    "root": lambda x: np.where(x > 0, np.sqrt(x), x),
    "sinc": lambda x: np.where(x > 0, np.sin(x) / x, x),
    "mask": lambda x: (y := x * 1, y.__setitem__(x > 0, np.log(x[x > 0])))[0],
    "product": lambda x: np.where(x > 0, np.vecdot(y := np.stack([np.log(x), x], -1), y), x),
    "inverse": lambda x: np.where(
        x > 0, cw.linalg.inv(np.sqrt(x)[..., None, None], on_error="nan")[..., 0, 0], x
    ),
    "eigenvalue": lambda x: np.where(
        x > 0, np.linalg.eigvalsh(np.log(x)[..., None, None] * np.diag([1, 2]))[..., 1], x
    ),
    "clipped": lambda x: np.sqrt(np.maximum(x - 1, 0)) + x,
    "scan": lambda x: np.where(
        x > 0, cw.scan(lambda c, v: (np.log(c) * v + 3, None), x, np.ones(2), axis=-1)[0], x
    ),
}


@pytest.mark.parametrize("name", BRANCHES)
def test_the_branch_that_is_not_taken_poisons_nothing(name):
    f, x = cw.fuse("x()")(BRANCHES[name]), np.array([-1.0, 0.0, 2.0])
    first, second = cw.grad(f, "x"), cw.hessian(f, "x")
    assert first(x)[:2].tolist() == f.jvp([x], [1])[1][:2].tolist() == [1, 1]
    assert second(x)[:2].tolist() == cw.grad(first, "x")(x)[:2].tolist() == [0, 0]
    assert_derivatives(first, [x[2:]])


def test_a_branch_that_is_taken_keeps_its_nan_and_its_curvature_at_a_zero_slope():
    f = cw.fuse("x()")(lambda x: np.where(x < 5, np.sqrt(x), 0))
    assert np.isnan(cw.grad(f, "x")(-1.0))
    g = cw.fuse("x()")(lambda x: np.where(x < 5, np.sin(x), 0) ** 2)
    assert cw.hessian(g, "x")(0.0) == cw.grad(cw.grad(g, "x"), "x")(0.0) == 2


def test_a_failed_cell_fails_in_grad_and_gives_zero_in_a_pullback():
    a, b, _ = inputs(3)
    a[1] = 0
    with pytest.raises(cw.LinAlgError, match="1 of 3 cells") as caught:
        cw.jacobian(solved, "b")(a, b, 2.0)
    assert np.isnan(caught.value.result).all((1, 2)).tolist() == [False, True, False]
    with pytest.raises(cw.LinAlgError):
        solved.vjp(a, b, 2.0)
    da, db, dscale = solved.vjp(a, b, 2.0, on_error="nan")[1](1, 1)
    assert not np.any([*da[1].ravel(), *db[1]])
    assert_close([da[::2], db[::2], dscale], solved.vjp(a[::2], b[::2], 2.0)[1](1, 1))


MISTAKES = [
    (lambda: cw.grad(plain, "a"), TypeError, "takes a function that cw.fuse has made"),
    (lambda: cw.grad(solved, "c"), ValueError, "'c' is none of its inputs"),
    (lambda: cw.grad(solved, "a"), ValueError, "needs a result that is a scalar"),
    (lambda: cw.hessian(solved, "a", of="y"), ValueError, "'y' is no result"),
    (lambda: cw.jacobian(cw.fuse("p[m]")(np.sin), "p"), ValueError, "p is passed whole"),
    (lambda: cw.grad(cw.fuse("x(2)")(np.sin), "x")(np.ones(2)), ValueError, "is a scalar"),
    (lambda: cw.grad(cw.fuse("x()")(np.sin), "x")(np.arange(2)), TypeError, "x is int64"),
    (lambda: cw.hessian(cw.fuse("x()")(abs), "x")(1j), TypeError, "in a complex128 input"),
    (
        lambda: cw.fuse("x(), k()")(lambda x, k: x * float(k)).vjp(np.ones(2), 2.0, wrt="k"),
        TypeError,
        "must not read k in Python",
    ),
    (lambda: solved.vjp(*inputs(2))[1](1), TypeError, "each of the 2 floating results"),
    (lambda: solved.vjp(*inputs(2))[1](np.ones(4), 1), ValueError, r"has the shape \(4,\)"),
    (lambda: solved.vjp(*inputs(2))[1](1j, 1), TypeError, "is complex"),
    (lambda: solved.vjp(*inputs(2))[1](torch.ones(3), 1), TypeError, "mix libraries"),
    (lambda: solved.jvp(inputs(2), [None]), TypeError, "a tangent or None for each"),
    (lambda: solved.jvp(inputs(2), [None, np.ones(4), None]), ValueError, "the tangent of b"),
]


@pytest.mark.parametrize(("call", "kind", "message"), MISTAKES)
def test_mistakes_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
