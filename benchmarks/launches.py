"""What a warm call on a CUDA device costs in Python. It needs no GPU, but Linux and g++.

Real CuPy, with its memory pool, runs over the emulator's driver, and no kernel is run. torch's CPU
tensors pass for CUDA ones, so its allocator for the CPU stands in for its caching one. With the
driver "idle", calls into CUDA go to empty functions in C. With "callbacks" they go to the
emulator's Python, which checks and logs them, and is counted too.

A time is the least of many runs of 20 calls, which the cases take in turns. It includes allocating
the results and freeing them, but nothing that a real driver would do.
"""

import functools
import json
import math
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import cellwise as cw

from .harness import Cases, Labels, Result, Target, labelled, within

TARGETS = tuple(
    Target(
        f"25 µs over a call's time, with the driver {driver}",
        labelled(driver=driver),
        least=1,
        ratio=within(25e-6),
    )
    for driver in ("idle", "callbacks")
)
_CALLS, _TURNS = 20, 100


@cw.native("x(3,3), k() -> y(3)", "for (int i = 0; i < 3; ++i) y(i) = k * x(i, i);")
def _snippet(x: Any, k: Any) -> Any: ...


@cw.fuse("a(3,3), k()")
def _fused(a: Any, k: Any) -> Any:
    return 0.5 * k * (a @ a.mT).sum((-2, -1))


# Statements on the matrices a, b and c, the vectors v and the scalars k and m.
_STATEMENTS = {
    "inv": "la.inv(a, on_error='nan')",
    "inv, out": "la.inv(a, on_error='nan', out=c)",
    "inv, in place": "la.inv(c, on_error='nan', out=c)",
    "inv, raise": "la.inv(a, on_error='raise')",
    "solve": "la.solve(a, b, on_error='nan')",
    "eigh": "la.eigh(a)",
    "svd": "la.svd(a)",
    "pinv": "la.pinv(a)",
    "matrix_norm": "la.matrix_norm(a)",
    "matmul": "la.matmul(a, b)",
    "einsum": "cw.einsum('nij,nj->ni', a, v)",
    "einsum, out": "cw.einsum('nij,njk->nik', a, b, out=c)",
    "einsum, epilogue": "cw.einsum('nij,nj->ni', a, v, epilogue=lambda c: relu(c + 0.5))",
    "snippet": "snippet(a, k)",
    "snippet, number": "snippet(a, 0.5)",
    "snippet, out": "snippet(a, k, out=v)",
    "fused": "fused(a, k)",
    "fused, number": "fused(a, 0.5)",
    "fused, out": "fused(a, k, out=m)",
}
_LIBRARIES = ("cupy", "torch")


def _measure(driver: str, turns: int) -> dict[str, float]:
    """It needs a process of its own, since the emulator must come before CuPy."""
    import pytest

    from tests.cuda.emulator import idle

    machine = {"idle": idle.Idle, "callbacks": idle.Kernelless}[driver]()
    machine.install()
    import cupy
    import torch

    from tests.cuda.emulator.libraries import disguise_torch

    patch = pytest.MonkeyPatch()
    disguise_torch(patch)
    # An idle memset leaves torch's flag of failed cells as it was allocated.
    patch.setattr(torch.Tensor, "__int__", lambda flag: flag.item() * 0)
    cupy.cuda.Device(0).use()
    makers: dict[str, Callable[..., Any]] = {"cupy": cupy.empty, "torch": torch.empty}
    cells = {"a": (3, 3), "b": (3, 3), "c": (3, 3), "v": (3,), "k": (), "m": ()}
    timers = {}
    for library, name in product(_LIBRARIES, _STATEMENTS):
        scope = {x: makers[library]((100, *cell)) for x, cell in cells.items()}
        scope |= {
            "cw": cw,
            "la": cw.linalg,
            "snippet": _snippet,
            "fused": _fused,
            "relu": cw.epilogues.relu,
        }
        timer = timers[f"{library} {name}"] = timeit.Timer(_STATEMENTS[name], globals=scope)
        timer.timeit(2)
    best = dict.fromkeys(timers, math.inf)
    for _, (name, timer) in product(range(turns), timers.items()):
        before = machine.launched
        best[name] = min(best[name], timer.timeit(_CALLS) / _CALLS)
        assert machine.launched - before >= _CALLS, f"{name} launched nothing"
    return best


@functools.cache
def _times(driver: str, turns: int) -> dict[str, float]:
    command = [sys.executable, "-m", __name__, driver, str(turns)]
    times: dict[str, float] = json.loads(subprocess.check_output(command))
    return times


@dataclass
class _Call:
    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        times = _times(labels["driver"], _TURNS * rounds)
        yield Result(labels, 1, times[f"{labels['library']} {labels['call']}"])


def cases() -> Cases:
    for driver, library, name in product(("idle", "callbacks"), _LIBRARIES, _STATEMENTS):
        yield {"driver": driver, "library": library, "call": name}, _Call


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], int(sys.argv[2]))))
