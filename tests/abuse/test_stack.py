"""Threads with small stacks. A failure here is a crash, so each test has a process of its own."""

import sys
import textwrap

import pytest

from cellwise._runtime._extension import core
from tests.support.processes import run_python

NEWEST = list(core.isas)[-1:]  # It has the largest frames.


def run_with_stack_limit(limit, code):
    """As after ``ulimit -s``, which also sets the default of new threads."""
    return run_python(f"""
        import os, resource, sys
        _, hard = resource.getrlimit(resource.RLIMIT_STACK)
        resource.setrlimit(resource.RLIMIT_STACK, ({limit}, hard))
        os.execv(sys.executable, [sys.executable, "-c", {textwrap.dedent(code)!r}])
    """)


# The least that Python works with (3.14 keeps 36 KiB in reserve), and a little more than what
# keeps a built-in kernel on the caller's thread.
@pytest.mark.parametrize("kibibytes", [32 if sys.version_info < (3, 14) else 64, 336])
def test_a_small_stack_gives_the_same_bits(kibibytes):
    count = run_python(f"""
        from tests.abuse.stacks import compare
        print(compare({kibibytes} * 1024, (4, 9, 20), ("float32", "complex128"), {NEWEST}))
    """)
    assert int(count) > 100


def test_numpys_routines_run_from_a_small_stack():
    code = """
        import sys, numpy as np, cellwise as cw
        from tests.abuse.stacks import on_thread

        stack = 2**15 if sys.version_info < (3, 14) else 2**16
        a, L = np.random.default_rng(0).normal(size=(260, 260)), cw.linalg
        for call in L.inv, L.eigvals, L.svdvals, lambda a: L.lstsq(a, a), lambda a: L.eigh(a)[1]:
            print((on_thread(stack, lambda: call(a)) == call(a)).all())
        print(np.isnan(on_thread(stack, lambda: L.inv(0 * a, on_error="nan"))).all())
    """
    assert run_python(code).split() == ["True"] * 6


def test_large_tensors_reach_the_core_and_scipy_from_a_small_stack():
    code = """
        import torch, cellwise as cw
        from tests.abuse.stacks import on_thread

        a, L = 2 * torch.eye(260, dtype=torch.float64) + 0.001, cw.linalg
        for call in L.norm, L.logm, lambda a: L.eigvalsh(a, b=a @ a):
            print(torch.allclose(call(a), on_thread(2**16, lambda: call(a))))
    """
    assert run_python(code).split() == ["True"] * 3


def test_the_pool_does_not_depend_on_the_default_stack():
    code = """
        import numpy as np, cellwise as cw
        from tests.abuse.stacks import large_locals, on_thread

        cw.set_num_threads(3)
        x = np.arange(100_000, dtype="float32")
        print((on_thread(2**23, lambda: large_locals(x)) == 2 * x).all())
        print((large_locals(x) == 2 * x).all(), cw._core.worker_count())
    """
    assert run_with_stack_limit(2**19, code).split() == ["True", "True", "2"]


def test_a_small_stack_keeps_to_one_thread_when_asked():
    code = """
        import cellwise as cw
        from cellwise._runtime._threads import one_thread
        from tests.abuse.jobs import cells
        from tests.abuse.stacks import on_thread

        cw.set_num_threads(3)
        x = cells(100_000)
        for call in (one_thread()(cw.linalg.inv), cw.linalg.inv):
            on_thread(2**16, lambda: call(x))
            print(cw._core.worker_count())
    """
    assert run_python(code).split() == ["0", "2"]


def test_ctrl_c_reaches_a_call_from_a_small_main_stack():
    code = """
        import signal, time
        from tests.abuse.jobs import LONG_JOBS, _slow_snippet, cells

        x = cells(1, dtype="float32") * 0
        _slow_snippet(x)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, 0.5)
        start = time.process_time()
        try:
            LONG_JOBS["native"]()
        except KeyboardInterrupt:
            print(time.process_time() - start < 3, _slow_snippet(x).any())
    """
    assert run_with_stack_limit(2**19, code) == "True False"


def test_xla_may_run_a_kernel_on_the_callers_small_stack():
    code = """
        import jax, numpy as np
        from tests.abuse.jobs import JOBS, cells
        from tests.abuse.stacks import on_thread

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        x = jax.numpy.asarray(cells(2000, n=4, dtype="float32"))
        for function in JOBS.values():
            job = jax.jit(function).lower(x).compile()  # XLA's compiler needs a large stack.
            expected = np.asarray(job(x))
            print((on_thread(2**16, lambda: np.asarray(job(x))) == expected).all())
    """
    assert run_python(code).split() == ["True"] * 4
