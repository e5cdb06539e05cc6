"""A contraction's plan for CUDA, and enqueuing it on device memory."""

import functools
import struct
from collections.abc import Sequence

from ..._dtypes import ITEM_BYTES, real_of
from ..._memory import Region
from ..._problem import Form
from ...backends.cuda import _launcher
from ...frameworks._cuda import Queue
from .._contraction import Contraction, Strided
from .._steps import Step, split
from . import _kernels
from ._epilogue import constant_words
from ._source import layout, source

MOST_CHAIN_ARRAYS = 16


class Launch:
    """One kernel, and the part of its parameter that is the same for every call."""

    def __init__(self, kernel: _kernels.Kernel) -> None:
        self.kernel = kernel
        self._layout, self._words = layout(kernel), constant_words(kernel.step.program)
        self._alignments = [ITEM_BYTES[real_of(dtype)] for dtype in kernel.step.stored]
        axes = [axis for group in kernel.groups for axis in group]
        self._even = [
            all(x.strides[i] % size == 0 for x in axes) for i, size in enumerate(self._alignments)
        ]
        self.compiled = functools.cache(lambda aligned: _launcher.kernel(source(kernel, aligned)))

    def enqueue(self, queue: Queue, regions: Sequence[Region], constants: Sequence[int]) -> None:
        addresses = [regions[i].address if i >= 0 else 0 for i in self.kernel.step.arrays]
        checks = zip(addresses, self._alignments, self._even, strict=True)
        aligned = tuple(even and address % size == 0 for address, size, even in checks)
        words = [*addresses, *(constants[i] for i in self._words), *self._layout]
        self.compiled(aligned).launch(queue, self.kernel.blocks, _kernels.BLOCK_THREADS, words)


class Plan:
    """How a contraction runs on arrays of given shapes, strides and dtypes."""

    temporaries: tuple[Form, ...]

    def __init__(self, contraction: Contraction, arrays: tuple[Strided, ...]) -> None:
        self._steps = split(contraction, arrays, _fuses)
        self.launches = [Launch(_kernels.choose(step)) for step in self._steps.steps]
        self.temporaries = self._steps.temporaries

    def __str__(self) -> str:
        return self._steps.describe([launch.kernel for launch in self.launches])

    def enqueue(self, constants: bytes, queue: Queue, regions: Sequence[Region]) -> None:
        """Launch the kernels. The regions are the contraction's arrays, then the temporaries."""
        words = struct.unpack(f"={len(constants) // 8}q", constants)
        for launch in self.launches:
            launch.enqueue(queue, regions, words)


def _fuses(step: Step) -> bool:
    return _kernels.tiny_cells(step) is not None and len(step.arrays) <= MOST_CHAIN_ARRAYS


make_plan = functools.lru_cache(maxsize=1024)(Plan)
