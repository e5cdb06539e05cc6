"""Every way into the core, for a process whose threads have small stacks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import cellwise as cw
from cellwise._runtime._extension import core
from cellwise.testing._arrays import parts
from tests.abuse.jobs import JOBS, cells
from tests.support.cells import assert_same_bits, inputs_for
from tests.support.operations import OPERATIONS


@cw.native(
    "x() -> y()",
    "volatile float m[200000]; for (int i = 0; i < 200000; i += 500) m[i] = x; y = m[500] + m[0];",
    "adj_x += 2 * adj_y;",
)
def large_locals(x): ...


def _both_passes(x):
    y, pullback = large_locals.vjp(x)
    return y, *pullback(y)


@cw.fuse("a(n,n)")
def _trace_of_exp(a):
    return np.exp(np.linalg.eigvalsh(a @ a.mT)).sum(-1)


def _failed_cells(x):
    try:
        cw.linalg.inv(x)
    except cw.LinAlgError as error:
        return error.failed
    raise AssertionError("no cell failed")


def calls(sizes, dtypes):
    for name, operation in OPERATIONS.items():
        if name in cw.linalg.__all__ and operation.kernel is not None:
            count = len(operation.signature.inputs) - len(operation.parameters)
            for n in sizes:
                for dtype in dtypes:
                    arrays = inputs_for(name, (40,), n, dtype)[: count + (name == "powmh")]
                    if name == "lu_solve":
                        arrays = *cw.linalg.lu_factor(arrays[0]), arrays[1]
                    elif name == "solve_tridiagonal":
                        arrays = [arrays[i] for i in (2, 0, 3, 1)]
                    if name != "nearest_rotation" or "float" in dtype:
                        yield partial(getattr(cw.linalg, name), *arrays)
    yield from (partial(job, cells(20_000)) for job in JOBS.values())
    yield partial(JOBS["einsum"], cells(2, n=200))
    yield partial(_both_passes, np.arange(3000, dtype="float32"))
    yield partial(cw.hessian(_trace_of_exp, "a"), np.eye(2, dtype="float32")[None].repeat(9, 0))
    yield partial(_failed_cells, np.zeros((50, 4, 4)))


def on_thread(stack_bytes, call):
    threading.stack_size(stack_bytes)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def compare(stack_bytes, sizes, dtypes, isas=core.isas):
    """Make each call on such a thread, and then on one with a large stack. Returns their number."""
    count = 0
    for isa in isas:
        core.set_current_isa(core.isas[isa])
        for call in calls(sizes, dtypes):
            got, expected = (parts(on_thread(size, call)) for size in (stack_bytes, 2**23))
            for pair in zip(got, expected, strict=True):
                assert_same_bits(*pair)
            count += 1
    return count
