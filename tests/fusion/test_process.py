"""Fused functions among threads and processes: compilers, caches and pickles."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cellwise as cw
from tests.fusion.calls import assert_same, inputs, solved
from tests.support.processes import run_python

pytestmark = pytest.mark.usefixtures("interpreted")

START = """
import os, pickle, warnings, numpy as np, cellwise as cw
warnings.simplefilter("error")
f, x = cw.fuse("x(3)")(lambda x: np.sqrt(x * x + 9).sum(-1)), np.full((50_000, 3), 4.0)
"""
TELL = START + "print(f(x)[-1], cw.explain(f, x).reason)"


def test_threads_may_trace_and_call_at_once():
    f = cw.fuse("x(n), k()")(lambda x, k, power: (k * x**power).sum(-1))

    def right(i):
        given = np.full((i, i % 5), 2.0), i, i % 3
        return np.array_equal(f(*given), f.reference(*given))

    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(right, range(400)))
    finally:
        sys.setswitchinterval(before)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_calls_and_traces():
    code = """
import signal
warnings.simplefilter("ignore", DeprecationWarning)
cw.set_num_threads(3)
f(x)
if (child := os.fork()) == 0:
    signal.alarm(60)
    print(f(x)[-1], f(x.astype("float32"))[-1])
else:
    print(os.waitpid(child, 0)[1])
"""
    assert run_python(START + code).split() == ["15.0", "15.0", "0"]


def test_without_a_compiler_it_is_interpreted(tmp_path):
    told = run_python(TELL, CELLWISE_COMPILE=None, CXX=None, PATH=str(tmp_path))
    assert told.startswith("15.0")
    assert "interpreted, because no C++20 compiler was found" in told


def test_a_second_process_finds_the_kernel_on_disk(tmp_path):
    settings = {"CELLWISE_COMPILE": None, "CELLWISE_CACHE_DIR": str(tmp_path / "cache")}
    told = run_python(TELL, **settings)
    files = {(x, x.stat().st_ino) for x in tmp_path.rglob("*.so")}
    assert files
    assert "interpreted" not in told
    assert run_python(TELL, **settings) == told
    assert {(x, x.stat().st_ino) for x in tmp_path.rglob("*.so")} == files


def test_an_unwritable_cache_does_not_stop_it(tmp_path):
    (tmp_path / "file").touch()
    code = TELL.replace('"error"', '"ignore"')
    settings = {"CELLWISE_CACHE_DIR": str(tmp_path / "file" / "cache"), "TMPDIR": str(tmp_path)}
    assert run_python(code, CELLWISE_COMPILE=None, **settings).startswith("15.0")


def test_a_function_of_a_module_pickles_by_name():
    assert pickle.loads(pickle.dumps(solved)) is solved


def test_any_other_pickles_by_value_even_after_a_call():
    k = np.arange(3.0)

    @cw.fuse("x(3) -> y(3), z()")
    def local(x):
        """Its text."""
        return k * x, x.sum(-1)

    local(k)
    code = f"import pickle; f = pickle.loads({pickle.dumps(local)!r}); "
    code += "print(pickle.loads(pickle.dumps(f))([1, 1, 1]).y, f.__name__, f.__doc__)"
    assert run_python(code) == "[0. 1. 2.] local Its text."


class Model:
    k = 2.0

    @cw.fuse("x()")
    def scaled(self, x):
        return self.k * x


def test_a_method_pickles_with_its_instance():
    (model := Model()).k = 3.0
    assert pickle.loads(pickle.dumps(model.scaled))(np.ones(1)) == 3


def test_results_and_errors_pickle():
    result = solved(*inputs(2))
    loaded = pickle.loads(pickle.dumps(result))
    assert type(loaded) is type(result)
    assert_same(loaded, result)
    with pytest.raises(IndexError) as caught:
        cw.fuse("i() -> y(), j()")(lambda i: (np.take(np.ones(2), i), i))(np.array([0, 5]))
    loaded = pickle.loads(pickle.dumps(caught.value))
    assert (type(loaded), str(loaded)) == (type(caught.value), str(caught.value))
    assert (loaded.failed.tolist(), loaded.result.j.tolist()) == ([False, True], [0, 0])
