"""Threads, fork, signals and exit. The sanitizers run these too."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cellwise as cw
from tests.abuse.jobs import JOBS, LONG_JOBS, cells
from tests.support.cells import assert_same_bits
from tests.support.processes import run_python


def test_eight_threads_at_once_get_their_own_answers(threads):
    batches = [cells(5000 + 37 * i, n=3 + i % 2, seed=i) for i in range(8)]
    threads(1)
    expected = [[job(x) for job in JOBS.values()] for x in batches]
    start = threading.Barrier(8)

    def work(i):
        start.wait()
        for turn in range(3):
            threads(2 + (i + turn) % 4)  # The pool grows while others use it.
            for job, answer in zip(JOBS.values(), expected[i], strict=True):
                assert_same_bits(job(batches[i]), answer)
            spoilt = batches[i].copy()
            spoilt[100 * i + turn] = 0
            with pytest.raises(cw.LinAlgError) as caught:
                cw.linalg.inv(spoilt)
            assert np.flatnonzero(caught.value.failed).tolist() == [100 * i + turn]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_fork_while_the_pool_is_busy():
    statuses = run_python("""
        import os, signal, threading, time, warnings
        import cellwise as cw
        from tests.abuse.jobs import JOBS, cells

        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork.
        cw.set_num_threads(3)
        x, done = cells(5000, n=4), threading.Event()
        expected = {name: job(x) for name, job in JOBS.items()}

        def all_right():
            return all((job(x) == expected[name]).all() for name, job in JOBS.items())

        def keep_busy():
            while not done.is_set():
                assert all_right()
            print("parent")

        busy = threading.Thread(target=keep_busy)
        busy.start()
        for turn in range(8):
            time.sleep(0.001 * turn)
            if (child := os.fork()) == 0:
                signal.alarm(120)  # Ends a deadlock.
                os._exit(0 if all_right() and cw._core.worker_count() > 0 else 1)
            print(os.waitpid(child, 0)[1])
        done.set()
        busy.join()
    """)
    assert statuses.split() == ["0"] * 8 + ["parent"]


@pytest.mark.parametrize("name", LONG_JOBS)
def test_ctrl_c_ends_a_long_call_and_the_next_one_works(name):
    delay = run_python(f"""
        import os, signal, threading, time
        import cellwise as cw
        from tests.abuse.jobs import JOBS, LONG_JOBS, cells

        signal.signal(signal.SIGINT, signal.default_int_handler)
        cw.set_num_threads(2)
        x = cells(5000, n=4)
        expected = JOBS["inv"](x)

        def interrupt():
            global sent
            start = time.process_time()
            while time.process_time() < start + 0.6:  # Time in the compiler does not count.
                time.sleep(0.01)
            sent = time.process_time()
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            LONG_JOBS[{name!r}]()
        except KeyboardInterrupt:
            print(time.process_time() - sent)
        assert (JOBS["inv"](x) == expected).all()
    """)
    assert float(delay) < 5  # Seconds of CPU time, with room for the sanitizers.


@pytest.mark.parametrize("calls", ["one long", "many short"])
def test_exit_with_calls_in_flight(calls):
    printed = run_python(f"""
        import atexit, os, sys, threading, time
        import cellwise as cw
        from tests.abuse.jobs import JOBS, LONG_JOBS, cells

        os.dup2(1, 2)  # A complaint at exit fails the test too.
        cw.set_num_threads(3)
        x = cells(5000, n=4)
        expected = [job(x) for job in JOBS.values()][0]
        atexit.register(lambda: print((JOBS["inv"](x) == expected).all()))

        def repeat(job):
            while True:
                job(x)

        if {calls!r} == "one long":
            targets = LONG_JOBS.values()
        else:
            targets = [lambda job=job: repeat(job) for job in JOBS.values()]
        for target in targets:
            threading.Thread(target=target, daemon=True).start()
        start = time.process_time()
        while time.process_time() < start + 0.5:
            time.sleep(0.01)
        sys.exit(0)
    """)
    assert printed == "True"


def test_exit_while_the_core_has_called_back_into_python():
    """As it has while a kernel is compiled. Python ends such threads at a moment of its own."""
    code = """
        import threading, time
        import numpy as np
        from cellwise import _core

        def launch(buffers, report):
            while True:
                time.sleep(0.0005)

        arguments = launch, [(1000,)], [np.dtype(float)], [np.ones(3)], False
        for _ in range(8):
            threading.Thread(target=_core.run_allocating, args=arguments, daemon=True).start()
        time.sleep(0.05)
        print("done")
    """
    assert [run_python(code) for _ in range(4)] == ["done"] * 4
