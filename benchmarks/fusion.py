"""Fused functions against NumPy, jitted JAX and kernel languages; the interpreter; and latency.

Warp, numba and Dr.Jit are optional: ``pip install warp-lang numba drjit``. Dr.Jit also needs
libLLVM, and ``DRJIT_LIBLLVM_PATH`` if it does not find that. A target without its peer is left out.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import cellwise as cw

from .fusion_functions import JOBS, MAIN, Arrays, Job
from .harness import Case, Cases, Labels, Result, Run, Target, labelled, over, within

LANGUAGES = {"warp": "Warp's CPU", "numba": "parallel numba", "drjit": "Dr.Jit's LLVM backend"}
REWRITTEN = ("splat", "neo_hookean")
"""The functions that are also written in each of the languages."""
OPERATIONS = 50_000
"""The size of the generated function."""


@cache
def _widen_jax_thread_pool() -> None:
    """With few threads, jaxlib deadlocks on a program that holds two batched LAPACK calls.

    It reads the size of its pool when a backend starts, which an earlier suite may have caused.
    """
    from jax.extend.backend import clear_backends

    os.environ.setdefault("PJRT_NPROC", str(max(8, os.cpu_count() or 1)))
    clear_backends()


def jitted(function: Callable[..., Any], *inputs: Any) -> Run:
    from .peers import on_jax  # Importing it puts JAX in 64-bit mode.

    _widen_jax_thread_pool()
    return on_jax(function, *inputs)


def _fused(job: Job, inputs: Arrays) -> Run:
    return partial(cw.fuse(job.signature)(job.function), *inputs)


def _case(job: Job, inputs: Arrays, ours: Run, peers: dict[str, Run]) -> Case:
    """The peers must give NumPy's results too."""
    check = partial(job.check, job.function(*inputs))
    for peer in peers.values():
        check(peer())
    return Case(ours, peers, check, cells=len(inputs[0]))


def _against_libraries(name: str) -> Case:
    job = JOBS[name]
    inputs = job.inputs()
    peers = {"numpy": partial(job.function, *inputs), "jax": jitted(job.function, *inputs)}
    return _case(job, inputs, _fused(job, inputs), peers)


def installed_languages() -> list[str]:
    found = [language for language in LANGUAGES if find_spec(language)]
    if "drjit" in found:
        import drjit

        if not drjit.has_backend(drjit.JitBackend.LLVM):
            found.remove("drjit")
    return found


def _against_languages(name: str) -> Case:
    job = JOBS[name]
    inputs = job.inputs()
    peers = {
        language: partial(
            getattr(importlib.import_module(f".fusion_{language}", __package__), name), *inputs
        )
        for language in installed_languages()
    }
    return _case(job, inputs, _fused(job, inputs), peers)


def _interpreted(name: str) -> Case:
    """A fused function that is made and first called with compiling off stays interpreted."""
    job = JOBS[name]
    inputs = job.inputs()
    with mock.patch.dict(os.environ, CELLWISE_COMPILE="0"):
        interpreted = _fused(job, inputs)
        interpreted()
    return _case(job, inputs, interpreted, {"compiled": _fused(job, inputs)})


def _warm_call(name: str) -> Case:
    job = JOBS[name]
    inputs = job.inputs(1)
    return _case(job, inputs, _fused(job, inputs), {})


@dataclass
class _FirstCall:
    """Times the first call in a fresh interpreter, with an empty cache."""

    name: str

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        yield Result(labels, 1, min(self._seconds() for _ in range(rounds)))

    def _seconds(self) -> float:
        command = [sys.executable, "-m", "benchmarks.fusion_first_call", self.name]
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {"CELLWISE_CACHE_DIR": empty}
            root = Path(__file__).parents[1]
            return float(subprocess.check_output(command, env=environment, cwd=root))


def cases() -> Cases:
    for group, names, build in (
        ("libraries", JOBS, _against_libraries),
        ("languages", REWRITTEN, _against_languages),
        ("interpreter", JOBS, _interpreted),
        ("warm call", JOBS, _warm_call),
        ("first call", JOBS, _FirstCall),
    ):
        for name in names:
            yield {"group": group, "function": name}, partial(build, name)
    yield {"group": "long program", "operations": OPERATIONS}, partial(_FirstCall, str(OPERATIONS))


def _libraries(main: bool) -> Callable[[Labels], bool]:
    return lambda labels: labels["group"] == "libraries" and (labels["function"] in MAIN) == main


def _within(name: str, group: str, seconds: float) -> Target:
    return Target(name, labelled(group=group), least=1, ratio=within(seconds))


TARGETS = (
    Target("the main functions over NumPy and jitted JAX", _libraries(main=True), mean=30, least=8),
    Target("the other functions over NumPy and jitted JAX", _libraries(main=False), mean=20),
    *(
        Target(f"over {title}", labelled(group="languages"), least=1, ratio=over(language))
        for language, title in LANGUAGES.items()
    ),
    Target(
        "the interpreter's speed over the compiled code's",
        labelled(group="interpreter"),
        least=1 / 2.5,
    ),
    _within("30 µs over a warm call on one cell", "warm call", 30e-6),
    _within("3 s over a first call", "first call", 3),
    _within(f"30 s over a first call of {OPERATIONS:,} operations", "long program", 30),
)
