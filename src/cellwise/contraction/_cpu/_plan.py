"""A contraction's plan for the CPU, and running it on plain memory."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._dtypes import ITEM_BYTES
from ..._extension import core
from ..._problem import Form
from ...frameworks._adapter import Buffer
from ...frameworks._numpy import ADAPTER as NUMPY
from .._axes import count
from .._contraction import Contraction, Strided
from .._steps import Step, split
from . import _blocked, _chain
from ._registers import assemble, needs_program

Kernel = _blocked.Blocked | _chain.Chain
_Run = Callable[[list[Any], bytes], None]


@dataclass(frozen=True)
class Plan:
    """How a contraction runs on arrays of given shapes, strides and dtypes."""

    kernels: tuple[Kernel, ...]
    temporaries: tuple[Form, ...]
    type: str
    _runs: tuple[tuple[_Run, tuple[int, ...]], ...] = field(compare=False, repr=False)

    def __str__(self) -> str:
        lines = [f"step {i}: {kernel}" for i, kernel in enumerate(self.kernels, 1)]
        size = sum(form.shape[0] * ITEM_BYTES[form.dtype] for form in self.temporaries)
        return "\n".join([*lines, f"intermediates: {size} bytes"])

    def run(self, buffers: list[Buffer], constants: bytes) -> None:
        given = len(buffers)
        arrays = [*buffers, *[None] * len(self.temporaries), *_scalars(self.type)]
        for position, (run, numbers) in enumerate(self._runs):
            # Each step but the last makes the next temporary, which only one other step reads.
            if position < len(self.temporaries):
                arrays[given + position], _ = NUMPY.allocate(*self.temporaries[position], None)
            run([arrays[i] for i in numbers], constants)
            if self.temporaries:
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
    steps, temporaries = split(contraction, arrays, lambda step: _fuses(step, vector_bytes))
    kernels = tuple(choose(step, vector_bytes) for step in steps)
    runs = tuple((compile_kernel(kernel), kernel.step.arrays) for kernel in kernels)
    return Plan(kernels, temporaries, contraction.type, runs)


def _fuses(step: Step, vector_bytes: int) -> bool:
    """A chain is fused unless its cells are too large, or too few for their size."""
    division = _chain.divide(step, vector_bytes)
    return division is not None and (count(division.batch) >= 8 or division.nanoseconds < 2000)


def choose(step: Step, vector_bytes: int) -> Kernel:
    """Return the kernel that is estimated to be the fastest."""
    division = _chain.divide(step, vector_bytes)
    ways = _blocked.candidates(step, vector_bytes) if step.factors <= 2 else ()
    blocked = min(ways, key=lambda plan: plan.nanoseconds, default=None)
    if blocked is not None and (division is None or blocked.nanoseconds < division.nanoseconds):
        return blocked
    assert division is not None
    return _chain.build(step, division)


def compile_kernel(kernel: Kernel) -> _Run:
    """Hand a kernel's plan to the core."""
    if isinstance(kernel, _blocked.Blocked):
        return core.Blocked(
            kernel, assemble(kernel.step) if needs_program(kernel.step) else None
        ).run
    direct = kernel.links[-1].c < len(kernel.step.arrays)
    return core.Chain(kernel, None if direct else assemble(kernel.step)).run
