"""`cw.scan` and `cw.while_loop`, in a kernel and on plain arrays."""

import re

import jax
import numpy as np
import pytest
import scipy.signal
import torch

import cellwise as cw
from tests.fusion.calls import assert_close, assert_same
from tests.fusion.differences import assert_derivatives, leaves
from tests.support.libraries import LIBRARIES, to_numpy

pytestmark = pytest.mark.usefixtures("interpreted")


def normal(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape)


def recurrent(u, w, start):
    xp = cw.array_namespace(u, w, start)

    def step(carry, x):
        h, cost = carry
        h = xp.tanh((w @ h[..., None])[..., 0] + x)
        return (h, cost + xp.sum(h * x, axis=-1)), (h, xp.max(h, axis=-1))

    return cw.scan(step, (start, 0.0), u, axis=-2, out_axis=(-2, -1))


RECURRENT = "u(t,2), w(2,2), start(2)"


def by_hand(u, w, h):
    rows = [h := np.tanh(np.einsum("...ij,...j->...i", w, h) + x) for x in np.moveaxis(u, -2, 0)]
    hs = np.stack(rows, -2)
    return h, (hs * u).sum((-2, -1)), hs, hs.max(-1)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_scan_is_the_loop_that_one_would_write(library):
    arrays = normal(5, 7, 2), normal(2, 2), normal(2)
    given, fused = [*map(LIBRARIES[library], arrays)], cw.fuse(RECURRENT)(recurrent)
    for function in recurrent, fused:
        assert_close(map(to_numpy, leaves(function(*given))), by_hand(*arrays))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("steps", [0, 1, 6])
def test_a_scan_differentiates(backend, steps):
    fused, given = cw.fuse(RECURRENT)(recurrent), [normal(3, steps, 2), normal(2, 2), normal(3, 2)]
    with cw.backend(backend):
        fused.check(*given)
        assert_derivatives(fused, given)
        assert_derivatives(cw.grad(fused, "w", of=1), given)
        assert_derivatives(cw.grad(fused, "u", of=1), given)


def smoothed(x, rate):
    def step(mean, value):
        mean += rate * (value - mean)
        return mean, mean

    return cw.scan(step, x[..., 0] * 1, x[..., 1:], axis=-1, out_axis=-1)[1]


def test_a_long_scan_has_the_code_of_a_short_one():
    fused, x = cw.fuse("x(t), rate()")(smoothed), normal(2, 100_001)
    y, pullback = fused.vjp(x, 0.25)
    assert_close([y], scipy.signal.lfilter([0.25], [1, -0.75], x[:, 1:], zi=0.75 * x[:, :1])[:1])
    wanted = scipy.signal.lfilter([0.25], [1, -0.75], y[:, ::-1])[:, ::-1]
    assert_close([pullback(y)[0][:, 1:]], [wanted])
    texts = [re.sub(r"(?m)^//.*\n", "", fused.source(x[:, :t], 0.25)) for t in (2000, None)]
    assert texts[0] == texts[1]


def test_the_jacobian_of_a_long_stack():
    fused, x = cw.fuse("x(t), rate()")(smoothed), normal(2, 70_000)
    tangent = fused.jvp((x, 0.25), (None, 1.0))[1]
    assert_same([cw.jacobian(fused, "rate")(x, 0.25)], [tangent])


VIEWS = {
    "backwards": lambda u: cw.scan(step, 1.0, u[..., ::-1, 0], axis=-1, out_axis=-1)[1][..., ::-1],
    "transposed": lambda u: cw.scan(step, u[..., 0, :], u.mT, axis=-1, out_axis=-1)[1].mT,
    "two": lambda u: cw.scan(
        lambda c, x: (c / 2 + x[0] * x[1][..., 1], None),
        1.0,
        (u[..., 1:, 0], u[..., :-1, :]),
        axis=(-1, -2),
    )[0],
    "computed": lambda u: cw.scan(step, 0.5, np.sin(u).sum(-1), axis=-1, out_axis=-1)[1].sum(-1),
    "chained": lambda u: cw.scan(step, 0.5, cw.scan(step, 0.5, u)[1][..., ::-2, :]),
    "nested": lambda u: cw.scan(lambda c, x: cw.scan(step, c, x, axis=-1, out_axis=-1), 1.0, u),
    "swapped": lambda u: cw.scan(lambda c, x: ((c[1], c[0] / 2 + x), c[0] * x), (0.0, 1.0), u),
    "counted": lambda u: cw.scan(
        lambda c, i: (c + u[..., 0, 0] * i, c > 0), 0.0, np.arange(4.0), axis=-1, out_axis=-1
    ),
    "passed on": lambda u: (u, cw.scan(lambda c, x: (c, x), 1.0, u)[1]),
}


def step(carry, x):
    return np.sin(carry) / 2 + x, carry * x


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("steps", [3, 700])
def test_scans_of_views_and_of_other_scans(name, steps):
    fused, u = cw.fuse("u(t,2)")(VIEWS[name]), normal(2, steps, 2)
    fused.check(u)
    assert_derivatives(fused, [u], 1e-6)


@pytest.mark.parametrize("spoiled", [0.0, np.nan, np.inf])
def test_the_zeros_of_a_closed_over_matrix_save_work_and_change_no_bit(spoiled, monkeypatch):
    shift, seen = np.eye(6, k=1) * 0.5, np.eye(2, 6)

    def step(p, gain):
        kept = np.eye(6) - gain @ seen
        return kept @ (shift @ p @ shift.T) @ kept.mT + p, None

    def run():
        fused = cw.fuse("p(6,6), gain(t,6,2)")(lambda p, gain: cw.scan(step, p, gain, axis=-3)[0])
        return fused, fused(p, gain)

    p, gain = -abs(normal(300, 6, 6)), normal(300, 3, 6, 2)
    p[:100], p[150, 0, 0], gain[250, 1, 3, 0] = -0.0, spoiled, spoiled
    wanted = run()[1]
    monkeypatch.delenv("CELLWISE_COMPILE")
    fused, got = run()
    assert_same([got, np.signbit(got[:150])], [wanted, np.signbit(wanted[:150])])
    assert np.isfinite(got[[150, 250]]).all() == (spoiled == 0)
    assert fused.source(p, gain).count("fma(") < 5 * 6**3 / 2


def test_a_list_of_numbers_is_an_array():
    assert cw.scan(lambda c, x: (c + x, c), 0, [1, 2, 3], axis=-1, out_axis=-1)[1].tolist() == [
        0,
        1,
        3,
    ]


def test_a_number_in_the_carry_takes_the_dtype_of_the_arrays():
    def function(x):
        return cw.scan(
            lambda c, v: ((c[0] + v, c[1] + 1, c[2] + 1j * v), None), (0.0, 0, 0.0), x, axis=-1
        )

    x = np.ones((2, 3), "float32")
    for f in function, cw.fuse("x(t)")(function):
        (total, count, turned), nothing = f(x)
        assert_same([total, turned], [x[:, 0] * 3, x[:, 0] * 3j])
        assert (count.dtype, count.max(), nothing) == ("int64", 3, None)


def test_a_step_that_fails_fails_its_cell_and_blanks_all_its_steps():
    @cw.fuse("a(t,1,1), k()")
    def inverses(a, k):
        return cw.scan(
            lambda c, x: (c, cw.linalg.inv(x)[..., 0, 0] * k), k, a, axis=-3, out_axis=-1
        )[1]

    a = np.ones((3, 40, 1, 1))
    a[1, 30] = 0
    with pytest.raises(
        cw.LinAlgError, match=r"singular, the first at batch index \(1,\)"
    ) as caught:
        inverses(a, 2.0)
    assert_same([caught.value.result], [np.full((3, 40), [[2], [np.nan], [2]])])
    da, dk = inverses.vjp(a, 2.0, on_error="nan")[1](1)
    assert_same([da[..., 0, 0], dk], [np.full((3, 40), [[-2.0], [0], [-2]]), np.array(80.0)])


# While loops


def root(a, max_steps=60, **named):
    def body(state):
        x, count = state
        return (x + a / x) / 2, count + 1

    def going(state):
        return abs(state[0] ** 2 - a) > 1e-14 * a

    return cw.while_loop(going, body, (a, 0), max_steps=max_steps, **named)


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_cell_takes_its_own_steps(library):
    a = np.array([1.0, 4, 1e6, 1e-6] * 20)
    counts = [int(root(np.array(x))[1]) for x in a[:4]]
    assert counts[0] == 0 < counts[1] < counts[2]
    for f in root, cw.fuse("a()")(root):
        assert_close(map(to_numpy, f(LIBRARIES[library](a))), [a**0.5, np.array(counts * 20)])


@pytest.mark.parametrize("decorate", [lambda f: f, cw.fuse("a()")])
def test_a_cell_that_is_still_going_has_failed(decorate):
    a = np.array([4.0, 1e30, 9.0])
    with pytest.raises(cw.LinAlgError, match="1 of 3 cells is still going at max_steps") as caught:
        decorate(root)(a, 10)
    assert_close(caught.value.result[:1], [np.array([2, np.nan, 3])])
    assert_same(decorate(lambda a: root(a, 10, on_error="nan"))(a), caught.value.result)
    enough = int(root(a[:1])[1][0])
    assert_same(decorate(root)(a[:1], enough), root(a[:1]))


@pytest.mark.parametrize("decorate", [lambda f: f, cw.fuse("x()")])
def test_a_cell_that_has_stopped_cannot_fail_any_more(decorate):
    def count_down(x):
        def body(x):
            return x - x * cw.linalg.inv(x[..., None, None])[..., 0, 0]

        return cw.while_loop(lambda x: x > 0, body, x, max_steps=9)

    assert decorate(count_down)(np.array([0.0, 1.0, 2.0])).tolist() == [0, 0, 0]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_while_loop_is_differentiated_through_its_steps(backend):
    fused, a = cw.fuse("a()")(root), np.array([2.0, 30, 1e3, 1])
    with cw.backend(backend):
        assert_close([cw.grad(fused, "a")(a)], [np.where(a == 1, 1, 0.5 / a**0.5)])
        assert_close([cw.hessian(fused, "a")(a[:3])], [-0.25 / a[:3] ** 1.5], 1e-9)
        assert_derivatives(cw.grad(fused, "a"), [a[:3]])


def test_each_element_of_a_cell_may_stop_by_itself_and_loops_nest():
    def roots_in_turn(x):
        return cw.scan(lambda c, v: ((own := root(c + v * v)[0]), own), 1.0, x)[1]

    fused, x = cw.fuse("x(t,3)")(roots_in_turn), normal(4, 5, 3) * 10
    fused.check(x)
    assert_derivatives(fused, [x])


@cw.fuse("x(2), pull(2) -> energy()")
def energy(x, pull):
    xp = cw.array_namespace(x)
    return xp.sum(xp.cosh(x), axis=-1) + (x[..., 0] - x[..., 1]) ** 2 - xp.vecdot(x, pull)


force, stiffness = cw.grad(energy, "x"), cw.hessian(energy, "x")


@cw.fuse("pull(2)")
def at_rest(pull):
    def newton(x):
        return x - cw.linalg.solve_vector(stiffness(x, pull), force(x, pull))

    def going(x):
        return cw.linalg.vector_norm(force(x, pull), axis=-1) > 1e-10

    return newton(cw.while_loop(going, newton, pull * 0, max_steps=30))


def test_newton_s_method_is_one_kernel_and_one_more_step_gives_the_solution_s_derivative():
    pull = np.concatenate([normal(9, 2) * 3, [[0, 0]]])
    x = at_rest(pull)
    assert abs(force(x, pull)).max() < 1e-13
    assert cw.explain(at_rest, pull).backend == "cpu"
    wanted = np.linalg.inv(stiffness(x, pull))
    assert_close([cw.jacobian(at_rest, "pull")(pull)], [wanted], 1e-9)
    for jacobian in (
        jax.vmap(jax.jacrev(at_rest))(pull),
        torch.vmap(torch.func.jacfwd(at_rest))(torch.tensor(pull)),
    ):
        assert_close([jacobian], [wanted], 1e-9)


def kept_from_the_body(x):
    rows = []
    cw.scan(lambda c, v: (c, rows.append(v)), 0.0, x, axis=-1)
    return rows[-1]


def written_outside(x):
    count = x * 0
    cw.scan(lambda c, v: (c, count.__iadd__(1)), 0.0, x, axis=-1)
    return count


MISTAKES = [
    (lambda x: cw.scan(step, 0.0, x, axis=1), "counts from the end"),
    (lambda x: cw.scan(step, 0.0, x, axis=-1, out_axis=(-1, -1)), "2 numbers, for 1 arrays"),
    (lambda x: cw.scan(step, 0.0, None), "xs must hold an array"),
    (lambda x: cw.scan(step, 0.0, (x, x[..., 1:]), axis=-1), r"one length, and have \[3, 2\]"),
    (lambda x: cw.scan(lambda c, v: c + v, 0.0, x, axis=-1), "must return a pair"),
    (lambda x: cw.scan(lambda c, v: ((c, c), None), 0.0, x, axis=-1), "the same tuples"),
    (lambda x: cw.scan(lambda c, v: (c[..., 1:], None), x, x, axis=-1), "keep the shape"),
    (lambda x: cw.while_loop(lambda s: s, abs, x, max_steps=3), "must return a bool"),
    (lambda x: cw.while_loop(abs, abs, x, max_steps=-1), "max_steps must be from 0"),
    (lambda x: cw.while_loop(abs, abs, x, max_steps=2.5), "must be an integer"),
]


@pytest.mark.parametrize(("function", "message"), MISTAKES)
def test_mistakes_are_named(function, message):
    for f in function, cw.fuse("x(3)")(function):
        with pytest.raises((TypeError, ValueError), match=message):
            f(np.ones((4, 3)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (kept_from_the_body, "keeps a value from the body"),
        (written_outside, "made outside it"),
        (lambda x: cw.scan(step, 0.0, x), "along the batch"),
    ],
)
def test_what_one_trace_of_the_body_cannot_do_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        cw.fuse("x(3)")(function)(np.ones((4, 3)))
