"""A call needs its result and a few megabytes, whatever the batch."""

import sys

import pytest

from tests.support.processes import run_python

# Linux can reset a process's peak, so that one process measures every call.
CODE = """
    import array_api_strict, numpy as np, cellwise as cw
    from tests.support.processes import memory_bytes, reset_peak_memory

    def measure(label, function, *arrays, **options):
        reset_peak_memory()
        before = memory_bytes("VmRSS")
        result = function(*arrays, **options)
        fresh = 0 if options else np.from_dlpack(result).nbytes
        print(label, (memory_bytes("VmHWM") - before - fresh) / 2**20, sep=":")

    cw.set_num_threads(2)
    x = np.zeros((500_000, 3, 3)) + np.eye(3)
    measure("dense", cw.linalg.inv, x)
    measure("strided", cw.linalg.cholesky, x[::-1].mT)
    measure("another library", cw.linalg.det, array_api_strict.asarray(x).mT)
    measure("converted", cw.linalg.inv, x.astype("int8"))
    measure("shared", cw.linalg.solve, x[0], x)
    measure("columns", cw.linalg.solve, x[:2], x.reshape(2, 3, -1))
    measure("large cells", cw.linalg.det, np.broadcast_to(np.eye(64), (2000, 64, 64)))
    measure("in place", cw.linalg.inv, x, out=x)
    measure("in place of b", cw.linalg.solve, np.eye(3), x, out=x)
    measure("reference", cw.backend("reference")(cw.linalg.det), x[:100_000])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory():
    # Otherwise malloc keeps freed results, and the next call's would not show.
    printed = run_python(CODE, MALLOC_MMAP_THRESHOLD_="65536")
    extra = {label: float(size) for label, size in (x.split(":") for x in printed.splitlines())}
    assert extra.pop("reference") > 20, "the measurement does not see temporaries"
    assert max(extra.values()) < 6, extra
