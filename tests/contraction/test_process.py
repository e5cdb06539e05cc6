"""Threads, memory and interruption."""

import concurrent.futures
import sys

import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian
from tests.support.processes import run_python

CASES = [
    ("mk,kn->mn", (300, 500), (500, 200)),
    ("ki,kj->ij", (400_000, 3), (400_000, 2)),
    ("k,k->", (2_000_000,), (2_000_000,)),
    ("nij,nj->ni", (100_000, 3, 3), (100_000, 3)),
]


@pytest.mark.parametrize(("subscripts", "first", "second"), CASES)
def test_bits_do_not_depend_on_the_thread_count(threads, subscripts, first, second):
    a, b = gaussian(first, "float32", 0), gaussian(second, "float32", 1)
    threads(1)
    expected = cw.einsum(subscripts, a, b, epilogue=cw.epilogues.silu)
    for count in (2, 5):
        threads(count)
        assert_same_bits(cw.einsum(subscripts, a, b, epilogue=cw.epilogues.silu), expected)


@pytest.mark.parametrize(("subscripts", "first", "second"), CASES)
def test_rounding_error_stays_small_on_long_sums(subscripts, first, second):
    a, b = (np.abs(gaussian(shape, "float32")) for shape in (first, second))
    expected = np.einsum(subscripts, a, b, dtype="float64")
    np.testing.assert_allclose(cw.einsum(subscripts, a, b), expected, rtol=30 * 2.0**-23)


def test_a_huge_sum_is_shared_out():
    x = np.empty((10**7, 2), "float32")
    assert "K split" in str(cw.explain(cw.einsum, "ki,kj->ij", x, x))
    assert "K split" in str(cw.explain(cw.linalg.vecdot, x.ravel(), x.ravel()))


def test_calls_from_several_threads():
    x = gaussian((2000, 4, 4))

    def run(alpha):
        return cw.einsum("nij,njk,nlk->nil", x, x, x, epilogue=lambda c: alpha * c)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for alpha, got in enumerate(pool.map(run, range(24))):
            assert_same_bits(got, alpha * run(1))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_the_output_and_a_few_buffers():
    growth = run_python("""
        import numpy as np, cellwise as cw
        from tests.support.processes import memory_bytes

        cw.set_num_threads(2)
        t, m = np.ones((64, 64, 32, 64), "float32"), np.ones((64, 64), "float32")
        cells, out = t.reshape(-1, 4, 4), np.ones((64, 64, 32, 64), "float32")
        cw.contract(m[:2, :2], m[:2, :2], epilogue=np.tanh)  # The first call imports modules.
        before = memory_bytes("VmHWM")
        cw.einsum("aebd,ce->dcba", t, m, epilogue=lambda c, d: np.tanh(c) + d, aux=[t], out=out)
        cw.einsum("nij,njk,nlk->nil", cells, cells, cells, out=out.reshape(cells.shape))
        cw.einsum("abcd,becd->ae", t, t)
        print((memory_bytes("VmHWM") - before) // 1024)
    """)
    assert int(growth) < 8000  # Each array has 32 MB.


def test_ctrl_c_ends_a_long_product():
    assert run_python("""
        import signal, time, numpy as np, cellwise as cw

        x = np.lib.stride_tricks.sliding_window_view(np.ones(2 * 10**6), 10**6)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for subscripts, a in [("ik,jk->ij", x[:3000]), ("ik,ki->", x[:-1])]:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            start = time.process_time()
            try:
                cw.einsum(subscripts, a, a)
            except KeyboardInterrupt:
                print(time.process_time() - start < 2)
    """).split() == ["True", "True"]
