"""A call needs its result and a few megabytes, whatever the batch."""

import sys

import pytest

from tests.support.processes import run_python

# Linux can reset a process's peak, so that one process measures every call.
MEASURE = """
    import array_api_strict, numpy as np, cellwise as cw
    from tests.support.processes import memory_bytes, reset_peak_memory

    def measure(label, function, *arrays, **options):
        reset_peak_memory()
        before = memory_bytes("VmRSS")
        result = function(*arrays, **options)
        fresh = 0 if options else np.from_dlpack(result).nbytes
        print(label, (memory_bytes("VmHWM") - before - fresh) / 2**20, sep=":")

    cw.set_num_threads(2)
"""

KERNELS = """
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
    measure("temporaries", lambda x: np.sum(x * x, axis=-1), x)
"""


# Each input is about 50 MB.
ARRAY_CODE = """
    import torch

    x = np.zeros((1500, 65, 65)) + np.eye(65)
    large = np.zeros((20, 18, 130, 130)) + np.eye(130)
    tensor = torch.from_numpy(large)
    cw.linalg.inv(tensor[0, :1]), cw.linalg.eigvalsh(x[:1])  # They load code.
    measure("eigvalsh", cw.linalg.eigvalsh, x)
    measure("converted", cw.linalg.svdvals, x.astype("int8"))
    measure("two batch axes", cw.linalg.det, large.transpose(1, 0, 2, 3))
    measure("torch", cw.linalg.inv, tensor)
    measure("in place", cw.linalg.cholesky, large, out=large)
    measure("shared", cw.linalg.solve_vector, large[0, 0], large)
    measure("norms", cw.linalg.matrix_norm, x)
    measure("reference", cw.backend("reference")(cw.linalg.det), x.reshape(-1, 2, 2)[:500_000])
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def extra_megabytes(code):
    # Otherwise malloc keeps freed results, and the next call's would not show.
    printed = run_python(MEASURE + code, MALLOC_MMAP_THRESHOLD_="65536")
    return {label: float(size) for label, size in (x.split(":") for x in printed.splitlines())}


def test_array_code_runs_in_pieces():
    extra = extra_megabytes(ARRAY_CODE)
    assert max(extra.values()) < 20, extra


def test_peak_memory():
    extra = extra_megabytes(KERNELS)
    assert extra.pop("temporaries") > 20, "the measurement does not see temporaries"
    assert max(extra.values()) < 6, extra
