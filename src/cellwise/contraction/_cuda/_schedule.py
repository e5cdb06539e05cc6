"""A contraction's schedule for CUDA, and enqueuing it on device memory."""

import functools
import struct
from collections.abc import Sequence

from ..._model._dtypes import ITEM_BYTES, real_of
from ..._model._memory import Region
from ..._model._shapes import Form
from ..._symbolic import Untraceable
from ...backends.cuda import _launcher
from ...backends.cuda._backend import Enqueuer
from ...backends.cuda._commands import VECTOR_BYTES, Commands
from .._contraction import Contraction, LaidOut
from .._schedules import Scale
from .._steps import Step, split
from . import _ways
from ._dense import DenseCells
from ._epilogue import constant_words
from ._source import layout, source

_MOST_CHAIN_ARRAYS = 16


class Schedule:
    def __init__(self, laid_out: LaidOut) -> None:
        self.steps = split(laid_out, _fuses)
        self.ways = [*map(_ways.choose, self.steps.steps)]
        self.modules = [functools.cache(functools.partial(_module, way)) for way in self.ways]
        """For each step, a function of which of its arrays are aligned, and start at a vector."""


def _module(way: _ways.Way, aligned: Sequence[bool], at_vector: Sequence[bool]) -> _launcher.Module:
    dense = DenseCells(way, at_vector)
    return _launcher.module(source(way, aligned, dense), dense.shared_bytes)


class StepsEnqueuer(Enqueuer):
    """A schedule at the sizes of a call. Its scratch is the temporaries."""

    def __init__(self, schedule: Schedule, scale: Scale, constants: bytes) -> None:
        self._schedule, self._real = schedule, scale.real
        self.scratch = tuple(Form((scale.real(n),), t) for (n,), t in schedule.steps.temporaries)
        words = struct.unpack(f"={len(constants) // 8}q", constants)
        self._words = [
            [*(words[i] for i in constant_words(way.step.program)), *map(scale.real, layout(way))]
            for way in schedule.ways
        ]

    def enqueue(self, commands: Commands, regions: Sequence[Region], flag: int) -> None:
        schedule = self._schedule
        for way, module, words in zip(schedule.ways, schedule.modules, self._words, strict=True):
            addresses = [regions[i].address if i >= 0 else 0 for i in way.step.arrays]
            checks = zip(addresses, way.step.stored, way.stride_divisors, strict=True)
            aligned = tuple((at | steps) % ITEM_BYTES[real_of(t)] == 0 for at, t, steps in checks)
            blocks = way.blocks(self._real)
            at_vector = tuple(at % VECTOR_BYTES == 0 for at in addresses)
            module(aligned, at_vector).launch(commands, blocks, way.threads, addresses + words)


def _fuses(step: Step) -> bool:
    return _ways.tiny_cells(step) is not None and len(step.arrays) <= _MOST_CHAIN_ARRAYS


def check_fits(contraction: Contraction, inputs: int, axes: int) -> None:
    """Raise Untraceable if some step could need more arguments than a CUDA kernel takes."""
    arrays = inputs + len(contraction.results) + 1
    in_one_step = min(arrays, arrays - len(contraction.labels.inputs) + _MOST_CHAIN_ARRAYS)
    words = (in_one_step + 1) * (axes + 2) + len(constant_words(contraction.program()))
    if 8 * (words + 4) > _launcher.MAX_PARAMETER_BYTES:
        raise Untraceable("its arrays and constants are too many for a CUDA kernel's arguments")
