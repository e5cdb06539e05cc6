"""A contraction's plan for the CPU, and running it on plain memory."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._dtypes import ITEM_BYTES
from ..._extension import core
from ...frameworks._adapter import Buffer
from ...frameworks._numpy import ADAPTER as NUMPY
from .._axes import count
from .._contraction import Contraction, Strided
from .._steps import Step, Steps, split
from . import _blocked, _chain
from ._registers import assemble, needs_program

Kernel = _blocked.Blocked | _chain.Chain
_Run = Callable[[list[Any], bytes], None]


@dataclass(frozen=True)
class Plan:
    """How a contraction runs on arrays of given shapes, strides and dtypes."""

    steps: Steps
    kernels: tuple[Kernel, ...]
    type: str
    _runs: tuple[tuple[_Run, tuple[int, ...]], ...] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.steps.describe(self.kernels)

    def run(self, buffers: list[Buffer], constants: bytes) -> None:
        given, temporaries = len(buffers), self.steps.temporaries
        arrays = [*buffers, *[None] * len(temporaries), *_scalars(self.type)]
        for position, (run, numbers) in enumerate(self._runs):
            # Each step but the last makes the next temporary, which only one other step reads.
            if position < len(temporaries):
                arrays[given + position], _ = NUMPY.allocate(*temporaries[position], None)
            run([arrays[i] for i in numbers], constants)
            if temporaries:
                for i in numbers[:-1]:
                    arrays[i] = None if i >= given else arrays[i]


@functools.cache
def _scalars(type: str) -> tuple[Buffer, Buffer]:
    return np.zeros((), type), np.ones((), type)


def run(contraction: Contraction, buffers: list[Buffer], dtypes: tuple[str, ...]) -> None:
    """Run a contraction on host memory, as an adapter's `read` and `allocate` give it.

    `buffers` and `dtypes` list the operands, the epilogue's other inputs and the results. The
    shapes must fit the contraction, and no result may overlap another array.
    """
    make_plan(contraction, buffers, dtypes).run(buffers, contraction.constants)


def make_plan(contraction: Contraction, buffers: Sequence[Buffer], dtypes: tuple[str, ...]) -> Plan:
    """Return the plan for these buffers. It is cached."""
    layouts = [
        (x[1], x[2], True) if type(x) is tuple else (x.shape, x.strides, False) for x in buffers
    ]
    return _make_plan(contraction.without_constants(), tuple(layouts), dtypes, core.vector_bytes())


@functools.lru_cache(maxsize=1024)
def _make_plan(
    contraction: Contraction, layouts: tuple[Any, ...], dtypes: tuple[str, ...], vector_bytes: int
) -> Plan:
    arrays = [
        Strided(
            tuple(shape), tuple(s * ITEM_BYTES[dtype] if in_elements else s for s in strides), dtype
        )
        for (shape, strides, in_elements), dtype in zip(layouts, dtypes, strict=True)
    ]
    steps = split(contraction, arrays, lambda step: _fuses(step, vector_bytes))
    kernels = tuple(choose(step, vector_bytes) for step in steps.steps)
    runs = []
    for kernel in kernels:
        run = compile_kernel(kernel)
        in_parts = kernel.step.type != contraction.type
        runs.append((functools.partial(_on_parts, run) if in_parts else run, kernel.step.arrays))
    return Plan(steps, kernels, contraction.type, tuple(runs))


def _on_parts(run: _Run, buffers: list[Buffer], constants: bytes) -> None:
    """Run a step that takes complex arrays for real ones. The core checks NumPy's item sizes."""
    run([x if type(x) is tuple else x.real for x in buffers], constants)


def _fuses(step: Step, vector_bytes: int) -> bool:
    """A chain is fused unless its cells are too large, or too few for their size."""
    ways = _chain.candidates(step, vector_bytes)
    return any(count(way.division.batch) >= 8 or way.nanoseconds < 2000 for way in ways)


def candidates(step: Step, vector_bytes: int) -> list[_blocked.Blocked | _chain.Candidate]:
    blocked = _blocked.candidates(step, vector_bytes) if step.factors <= 2 else ()
    return [*blocked, *_chain.candidates(step, vector_bytes)]


def choose(step: Step, vector_bytes: int) -> Kernel:
    """Return the kernel that is estimated to be the fastest."""
    best = min(candidates(step, vector_bytes), key=lambda way: way.nanoseconds)
    return best if isinstance(best, _blocked.Blocked) else _chain.build(step, best)


def compile_kernel(kernel: Kernel) -> _Run:
    """Hand a kernel's plan to the core."""
    if isinstance(kernel, _blocked.Blocked):
        return core.Blocked(
            kernel, assemble(kernel.step) if needs_program(kernel.step) else None
        ).run
    direct = kernel.links[-1].c < len(kernel.step.arrays)
    return core.Chain(kernel, None if direct else assemble(kernel.step)).run
