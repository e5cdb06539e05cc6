"""inv, solve and cholesky on a CUDA device. A run is several calls, and then one wait."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import cupy
import jax
import jax.numpy as jnp
import numpy as np
import torch

import cellwise as cw

from .core import inputs_for
from .harness import Case, Cases, Run, Target

DISTINCT_CELLS = 1024
# The elements of a batch, and the calls of a run. Bandwidth takes arrays far larger than any cache.
GROUPS = {"bandwidth": (2**26, 10), "peers": (2**24, 3)}

# torch's plain functions would wait for the device in order to raise.
TORCH = {
    "inv": torch.linalg.inv_ex,
    "solve": torch.linalg.solve_ex,
    "cholesky": torch.linalg.cholesky_ex,
}


def _repeated(calls: int, function: Callable[..., Any], *arrays: Any) -> Run:
    def run() -> Any:
        for _ in range(calls):
            result = function(*arrays)
        jax.block_until_ready(result)
        cupy.cuda.Device().synchronize()
        return result

    run()  # Compiles it.
    return run


def _case(op: str, n: int, dtype: str, group: str) -> Case:
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()
    elements, calls = GROUPS[group]
    sample = inputs_for(op, DISTINCT_CELLS, n, dtype)
    arrays = [cupy.tile(cupy.asarray(x), (elements // sample[0].size, 1, 1)) for x in sample]
    ours = _repeated(calls, getattr(cw.linalg, op), *arrays)

    def check(result: Any) -> None:
        for end in (result[:DISTINCT_CELLS], result[-DISTINCT_CELLS:]):
            check(op, sample, end.get())

    case = Case(ours, {}, check, cells=calls * len(arrays[0]))
    if group == "bandwidth":
        moved = sum(x.nbytes for x in arrays) + arrays[-1].nbytes
        case.floor = _repeated(calls, cupy.copy, cupy.zeros(moved // 2, np.uint8))
    else:
        case.peers = {
            "cupy": _repeated(calls, getattr(cupy.linalg, op), *arrays),
            "torch": _repeated(calls, TORCH[op], *map(torch.from_dlpack, arrays)),
            "jax": _repeated(
                calls, jax.jit(getattr(jnp.linalg, op)), *map(jnp.from_dlpack, arrays)
            ),
        }
    return case


def cases() -> Cases:
    for group, sizes in [("bandwidth", (2, 3, 4)), ("peers", (2, 3, 4, 6, 8, 12, 16, 24, 32))]:
        for n, op, dtype in product(sizes, TORCH, ("float32", "float64")):
            labels: dict[str, Any] = {"op": op, "n": n, "dtype": dtype, "group": group}
            yield labels, partial(_case, **labels)


TARGETS = (
    Target(
        "share of the copy bandwidth at n = 2, 3, 4",
        lambda c: c["group"] == "bandwidth",
        least=0.7,
        ratio=lambda result: (result.floor or np.nan) / result.seconds,
    ),
    Target("against CuPy, torch and JAX up to n = 32", lambda c: c["group"] == "peers", 3),
)
