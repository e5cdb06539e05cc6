"""One job on arrays that differ in address, alignment and layout, and on Python numbers."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest

import cellwise as cw
from cellwise.contraction import _call
from tests.cuda.arrays import to_device, to_host
from tests.support import cells

A = cells.gaussian((40, 2, 2), "float32")
GAINS = {0: 1.0}


@cw.native("k(), x(), i():int32, j():int64 -> y(), n():int64", "y = k * x; n = i + j;")
def scaled(k, x, i, j): ...


@cw.fuse("k(), x()")
def damped(k, x):
    return k * x


def shifted(a, offset):
    """A dense copy on the device that starts `offset` bytes after a multiple of 16."""
    raw = to_device(np.frombuffer(bytes(offset) + a.tobytes(), np.uint8))
    return cupy.ndarray(a.shape, a.dtype, raw.data + offset)


def test_each_alignment_and_layout_gets_its_own_launch():
    """A load that is wider than its address allows would stop the sanitizer, or a GPU."""
    wanted = to_host(cw.linalg.inv(to_device(A)))
    for x in [*(shifted(A, offset) for offset in (0, 4, 1, 16)), to_device(A.mT.copy().mT)]:
        cells.assert_same_bits(to_host(cw.linalg.inv(x)), wanted)
    out = shifted(A, 4)
    cells.assert_same_bits(to_host(cw.linalg.inv(to_device(A), out=out)), wanted)


def test_the_overlap_of_out_is_judged_at_each_call():
    wanted = to_host(cw.linalg.inv(to_device(A)))
    for start in 40, 1, 0, 39, 40:
        x = to_device(np.concatenate([A, A]))
        cw.linalg.inv(x[:40], out=x[start : start + 40])
        cells.assert_same_bits(to_host(x[start : start + 40]), wanted)
    with pytest.raises(ValueError, match="out is read-only"):
        cw.linalg.inv(x[:40], out=cupy.broadcast_to(x[0], A.shape))


def test_threads_that_share_a_job_keep_their_own_addresses():
    arrays = [to_device(A * i) for i in range(1, 25)]
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(cw.linalg.inv, arrays)]
    for x, result in zip(arrays, results, strict=True):
        cells.assert_same_bits(to_host(result), to_host(cw.linalg.inv(x)))


@pytest.mark.parametrize("k", [0.1, -0.0, 3, 1e-42, 1e300, float("nan")])
def test_a_number_is_rounded_to_the_dtype_of_the_call(k):
    x = A[:, 0, 0].copy()
    with np.errstate(over="ignore"):
        wanted = np.float32(k) * x
    y, n = scaled(k, to_device(x), -7, 2**62 + 1)
    np.testing.assert_array_equal(to_host(n), np.full(40, 2**62 - 6), strict=True)
    for got in map(to_host, (y, damped(float(k), to_device(x)))):
        np.testing.assert_array_equal(got, wanted, strict=True)
        assert k != k or (np.signbit(got) == np.signbit(wanted)).all()


def test_an_epilogue_is_traced_again_if_anything_that_it_reads_has_changed(monkeypatch):
    x, traces = to_device(np.ones(3)), []
    trace = _call.trace
    monkeypatch.setattr(_call, "trace", lambda *given: traces.append(1) or trace(*given))

    def scale(held, passed):
        result = cw.einsum("i->i", x, epilogue=lambda c, k: c * k * held * GAINS[0], aux=[passed])
        return to_host(result)[0]

    assert [scale(2.0, 3.0) for _ in range(5)] == [6] * 5
    assert len(traces) <= 2  # The first may load a module, which counts as a change.
    assert (scale(4.0, 3.0), scale(2.0, 5.0)) == (12, 10)
    assert [np.signbit(scale(zero, 3.0)) for zero in (0.0, -0.0)] == [False, True]
    for gain in range(2, 20):
        monkeypatch.setitem(GAINS, 0, float(gain))
        assert scale(2.0, 3.0) == 6 * gain


def test_an_epilogue_that_names_a_source_of_state_in_its_closure_is_traced_at_each_call():
    x, module, draw = to_device(np.ones(3)), "random", "rand"

    def noisy(c):
        return c * getattr(getattr(np, module), draw)()

    assert len({to_host(cw.einsum("i->i", x, epilogue=noisy))[0] for _ in range(5)}) == 5


def test_each_call_takes_its_own_tolerance():
    x = to_device(np.diag([1, 0.1]).astype("float32"))
    ranks = [to_host(cw.linalg.matrix_rank(x, rtol=rtol)) for rtol in (None, 0.5, 0.01, 2)]
    assert ranks == [2, 1, 2, 0]
