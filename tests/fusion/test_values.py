"""Values that a function reaches by itself are never stale, and cost no new kernel or memory."""

import gc
import time
import types
import weakref

import numpy as np
import pytest

import cellwise as cw
from cellwise.fusion._operation import FusedOperation
from tests.fusion.calls import assert_close, inputs, solved

pytestmark = pytest.mark.usefixtures("interpreted")

X = np.arange(12.0).reshape(4, 3)
CHANGES = {
    "global": ("k = 2.0\nf = lambda x: k * x", "k += 1"),
    "type": ("k = 2.0\nf = lambda x: k * x", "k = k * 1j"),
    "exponent": ("k = 1\nf = lambda x: x**k", "k += 1"),
    "flag": ("on = True\nf = lambda x: x if on else x.sum(-1)", "on = not on"),
    "attribute": ("p = Box(q=Box(k=2.0))\nf = lambda x: p.q.k * x", "p.q.k += 1"),
    "container": ("p = {'k': [1.0]}\nf = lambda x: sum(p['k']) * x", "p['k'].append(2)"),
    "array": ("a = np.ones(3)\nf = lambda x: np.exp(a) * x", "a[1] += 1"),
    "large array": ("a = np.ones(10**6)\nf = lambda x: a[-1] * x", "a[-1] += 1"),
    "helper": ("g = np.sin\nf = lambda x: g(x)", "g = np.cos if g is np.sin else np.sin"),
    "default": ("def f(x, k=1.0): return k * x", "f.__defaults__ = (f.__defaults__[0] + 1,)"),
    "inner": ("k = 2\ng = cw.fuse('x()')(lambda x: k * x)\nf = lambda x: g(x) + 1", "k += 1"),
    "unwatchable": ("import os\nf = lambda x: len(os.environ['K']) * x", "os.environ['K'] += '1'"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_value_is_seen_in_every_batch(name, monkeypatch):
    monkeypatch.setenv("K", "1")
    scope = {"np": np, "cw": cw, "Box": types.SimpleNamespace, "__name__": "program"}
    exec(CHANGES[name][0], scope)
    f = cw.fuse("x(3)")(scope["f"])
    for _ in range(3):
        for x in X, X[:2], X:
            assert_close([f(x)], [f.reference(x)])
        exec(CHANGES[name][1], scope)


def test_a_changed_option_is_seen():
    f = cw.fuse("x(3)")(lambda x, box, items, array: box.k * items[0] * array * x)
    options = types.SimpleNamespace(k=1.0), [1.0], np.ones(3)
    for k in 1.0, 2.0:
        options[0].k = options[1][0] = options[2][0] = k
        assert_close([f(X, *options)], [f.reference(X, *options)])


def test_a_function_that_draws_numbers_draws_at_each_call_and_explain_says_so():
    rng = np.random.default_rng(0)
    f = cw.fuse("x(3)")(lambda x: x + rng.random())
    assert f(X)[0, 0] != f(X)[0, 0]
    assert "traced again at every call, because" in cw.explain(f, X).details


def test_an_unchanged_function_is_traced_once_for_all_batches(traces):
    k = np.ones(3)
    f = cw.fuse("x(3), dt()")(lambda x, dt: k * x * dt)
    for n in range(600):
        f(np.ones((n, 3)), n / 7)
    assert len(traces) == 1


def test_values_that_keep_changing_compile_nothing_more(monkeypatch, tmp_path):
    monkeypatch.delenv("CELLWISE_COMPILE")
    monkeypatch.setenv("CELLWISE_CACHE_DIR", str(tmp_path))
    clock, a, counts = types.SimpleNamespace(), np.ones(3), set()
    f = cw.fuse("x(3), dt()")(lambda x, dt, k: np.cos(clock.t * x + dt) * a / k - 0.125 * x)
    for clock.t in 0.25, 0.0, 1.0, 2.0, -1.0, 0.5, 1e300:
        a[0] = clock.t
        assert_close([f(X, clock.t, clock.t + 2)], [f.reference(X, clock.t, clock.t + 2)])
        counts.add(len([*tmp_path.rglob("*.so")]))
    assert len(counts) == 1
    assert counts != {0}


def test_a_closure_takes_its_arrays_with_it():
    def use():
        table = np.ones(3)
        cw.fuse("x(3)")(lambda x: x * table)(x := np.ones((5, 3)))
        return weakref.ref(table), weakref.ref(x)

    references = use()
    gc.collect()
    assert [x() for x in references] == [None, None]


@pytest.mark.parametrize("as_option", [False, True])
def test_a_lasting_function_keeps_few_of_the_objects_that_it_has_met(as_option):
    f, alive = cw.fuse("x(3)")(lambda x, g=None: (g or helper)(x)), weakref.WeakSet()
    for n in range(1, 200):
        alive.add(helper := lambda x, n=n: n * x)
        assert f(np.ones((n, 3)), *[helper] * as_option)[0, 0] == n
    gc.collect()
    assert len(alive) <= (64 if as_option else 1)


def test_the_kernels_of_dead_functions_are_let_go():
    for n in range(100):
        cw.fuse("x(n)")(lambda x: -x)(np.ones(n))
    gc.collect()
    alive = [x for x in gc.get_objects() if type(x) is FusedOperation and x.function == "<lambda>"]
    assert len([x for x in alive if "negative" in str(x.graph)]) < 80


def test_a_warm_call_costs_a_few_calls_of_the_table():
    """The ratio is 3 to 6. A trace, or a search among the traces, would make it far more."""

    def cost(call):
        times = []
        for _ in range(20):
            start = time.thread_time()
            for _ in range(50):
                call()
            times.append(time.thread_time() - start)
        return min(times)

    a, b, scale = inputs()
    f = cw.fuse("x(3), dt()")(lambda x, dt, order=1: (dt * x) ** order)
    unit = cost(lambda: cw.linalg.inv(a))
    assert cost(lambda: solved(a, b, scale)) < 15 * unit
    assert cost(lambda: f(b, 0.5, order=2)) < 15 * unit
