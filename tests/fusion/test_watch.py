"""A watch notices every change that a function could see, or says that it cannot."""

import sys
import threading

import jax
import numpy as np
import pytest
import torch

from cellwise._symbolic._watch import Watch
from tests.fusion.watch_cases import CHANGES, ORDINARY, PRELUDE, VOLATILE


@pytest.fixture
def run():
    scope = {"__name__": "program"}

    def run(text):
        exec(compile(text, "program.py", "exec"), scope)
        return scope

    run(PRELUDE)
    yield run
    for name in ("inner", "inner.m"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(("program", "change"), CHANGES.values(), ids=CHANGES)
def test_a_change_is_noticed(run, program, change):
    f = run(program)["f"]
    f()
    before, watch = repr(f()), Watch(f)
    assert watch.volatile is None
    assert watch.unchanged()
    run(change)
    assert not watch.unchanged()
    assert repr(f()) != before


@pytest.mark.parametrize("program", VOLATILE)
def test_what_cannot_be_watched_is_volatile(run, program):
    watch = Watch(run(program)["f"])
    assert watch.volatile.startswith("it reaches ")
    assert "could not be read" not in watch.volatile
    assert not watch.unchanged()


@pytest.mark.parametrize("program", ORDINARY)
def test_an_ordinary_function_is_not_volatile(run, program):
    watch = Watch(run(program)["f"])
    assert watch.volatile is None
    assert watch.unchanged()


@pytest.mark.parametrize(
    "change", ["a = float('1.5')", "p.b = np.float32(2)", "p.other = 2", "c[0] = 10**3", "d = 0"]
)
def test_equal_numbers_and_unrelated_changes_raise_no_alarm(run, change):
    program = "a, c = 1.5, [1000]\np = Box(b=np.float32(2), other=1)\nf = lambda: (a, p.b, c)"
    watch = Watch(run(program)["f"])
    run(change)
    assert watch.unchanged()


@pytest.mark.parametrize("change", ["del a", "del p.b", "del f.__closure__[0].cell_contents"])
def test_a_deleted_value_is_a_change(run, change):
    program = (
        "class C: __slots__ = 'b'\np = C()\na = p.b = 1\nf = (lambda c: lambda: (a, p.b, c))(1)"
    )
    watch = Watch(run(program)["f"])
    run(change)
    assert not watch.unchanged()


def test_the_insides_of_options_are_watched(run):
    scope = run("p = Box(a=[1])\nf = lambda x, q: q.a")
    watch = Watch(scope["f"], [scope["p"]])
    assert watch.unchanged()
    run("p.a[0] = 2")
    assert not watch.unchanged()


def test_a_function_that_changes_its_own_state_is_changed(run):
    f = run("n = 0\ndef f():\n global n\n n += 1")["f"]
    watch = Watch(f)
    f()
    assert not watch.unchanged()


def test_another_thread_has_other_locals(run):
    watch, seen = Watch(run("p = threading.local()\np.a = 1\nf = lambda: p.a")["f"]), []
    thread = threading.Thread(target=lambda: seen.append(watch.unchanged()))
    thread.start()
    thread.join()
    assert seen == [False]


def test_no_code_of_the_users_is_run(run):
    program = """
calls = []
def note(*_): calls.append(1)
hooks = "__getattr__ __eq__ __bool__ __len__ __iter__ __repr__ __array__".split()
body = dict.fromkeys(hooks, note) | {"__hash__": lambda s: note() or 0, "a": property(note)}
body["__getattribute__"] = lambda s, n: note() or super(type(s), s).__getattribute__(n)
Meta = type("Meta", (type,), body)
bases = object, dict, list, set, tuple, float, collections.OrderedDict, threading.local
things = [Meta("C", (base,), body)() for base in bases]
things += [np.ones(1).view(Meta("C", (np.ndarray,), body)), collections.OrderedDict({things[0]: 1})]
f = lambda: [x.a for x in things]
"""
    scope = run(program)
    scope["calls"].clear()
    watch = Watch(scope["f"])
    assert (watch.volatile, watch.unchanged(), scope["calls"]) == (None, True, [])


def test_a_parameter_is_watched_until_gradients_are_switched_on():
    a = torch.ones(2, requires_grad=True)
    with torch.no_grad():
        watch = Watch(lambda: a)
        assert watch.unchanged()
    assert not watch.unchanged()
    assert "gradient" in Watch(lambda: a).volatile


def test_a_traced_array_is_volatile():
    reasons = []
    jax.jit(lambda a: reasons.append(Watch(lambda: a).volatile))(np.ones(2))
    assert "traced" in reasons[0]
