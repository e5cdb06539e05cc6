import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian
from tests.support.processes import run_python

UNSET = {"CELLWISE_NUM_THREADS": None, "OMP_NUM_THREADS": None}


@pytest.mark.parametrize(
    ("n", "error", "message"),
    [
        (0, ValueError, "n must be from 1 to 1024, not 0"),
        (2**70, ValueError, "n must be from 1 to 1024"),
        (2.0, TypeError, "n must be an integer, not float"),
        (True, TypeError, "n must be an integer, not bool"),
    ],
)
def test_a_bad_count_changes_nothing(threads, n, error, message):
    threads(np.int64(3))
    with pytest.raises(error, match=message):
        cw.set_num_threads(n)
    assert cw.get_num_threads() == 3


@pytest.mark.parametrize(
    ("own", "openmp", "expected"),
    [
        ("5", "3", "5"),
        (None, "3,2", "3"),
        ("99999", None, "1024"),
        ("many", "3", "3 CELLWISE_NUM_THREADS='many' is not a positive integer, and is ignored"),
    ],
)
def test_the_environment(own, openmp, expected):
    code = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            import cellwise as cw
        print(cw.get_num_threads(), *(w.message for w in caught))
    """
    assert run_python(code, CELLWISE_NUM_THREADS=own, OMP_NUM_THREADS=openmp) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_follows_affinity():
    code = """
        import os, cellwise as cw
        cpus = os.sched_getaffinity(0)
        print(cw.get_num_threads() == len(cpus))
        os.sched_setaffinity(0, [min(cpus)])
        print(cw.get_num_threads())
    """
    assert run_python(code, **UNSET).split() == ["True", "1"]


def test_threadpoolctl(threads):
    threads(3)
    (info,) = [i for i in threadpoolctl.threadpool_info() if i["user_api"] == "cellwise"]
    assert (info["num_threads"], info["version"]) == (3, cw.__version__)
    with threadpoolctl.threadpool_limits(1):
        assert cw.get_num_threads() == 1
    with threadpoolctl.threadpool_limits(1, user_api="blas"):
        assert cw.get_num_threads() == 3


def test_only_large_calls_wake_the_pool_and_it_is_kept():
    code = """
        import numpy as np, cellwise as cw
        from cellwise._runtime._extension import core

        def workers_after(function, *arrays):
            function(*arrays)
            print(core.worker_count())

        many = np.broadcast_to(np.eye(3), (200_000, 3, 3))
        cw.set_num_threads(3)
        workers_after(cw.linalg.inv, many[:500])
        cw.set_num_threads(1)
        workers_after(cw.linalg.inv, many)
        cw.set_num_threads(3)
        workers_after(cw.linalg.solve, many[:8], np.ones((8, 3, 50_000)))
        workers_after(cw.linalg.inv, many)
    """
    assert run_python(code).split() == ["0", "0", "2", "2"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_a_pool_of_its_own():
    code = """
        import os, signal, numpy as np, cellwise as cw
        from cellwise._runtime._extension import core

        cw.set_num_threads(3)
        x = np.random.default_rng(0).normal(size=(50_000, 3, 3))
        expected = cw.linalg.inv(x)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            print(core.worker_count(), (cw.linalg.inv(x) == expected).all(), core.worker_count())
        else:
            print(os.waitpid(child, 0)[1], (cw.linalg.inv(x) == expected).all())
    """
    assert run_python(code).splitlines() == ["0 True 2", "0 True"]


def test_calls_from_several_threads(threads):
    threads(3)
    inputs = [gaussian((5000, n, n)) for n in (2, 3, 4, 5)] * 8
    with ThreadPoolExecutor(4) as pool:
        for x, inverse in zip(inputs, pool.map(cw.linalg.inv, inputs), strict=True):
            assert_same_bits(inverse, cw.linalg.inv(x))


def test_the_gil_is_released():
    """Python sees the result half written, which it could not while a call held the GIL."""
    x = np.broadcast_to(np.eye(32), (20_000, 32, 32))
    out, seen = np.zeros(len(x)), False
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(cw.linalg.det, x, out=out)
        while not (seen or call.done()):
            seen = out[0] == 1 and out[len(x) // 2 - 1 :].min() == 0
    assert seen
