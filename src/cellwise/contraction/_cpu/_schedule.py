"""A contraction's schedule for the CPU."""

from typing import Any

from ..._model._dtypes import ITEM_BYTES
from ..._runtime._extension import core
from .._axes import count
from .._contraction import LaidOut
from .._steps import Step, split
from . import _blocked, _chain, _compiled
from ._registers import assemble, needs_program

Way = _blocked.Blocked | _chain.Chain

# A chain is fused if it has enough cells to fill the lanes, or is over in this time even without.
_ENOUGH_CELLS, _NEGLIGIBLE_NANOSECONDS = 8, 2000


class Schedule:
    def __init__(self, laid_out: LaidOut, compiling: bool = False) -> None:
        vector_bytes = laid_out.vector_bytes
        self.steps = split(laid_out, lambda step: _fuses(step, vector_bytes))
        self.ways = [choose(step, vector_bytes) for step in self.steps.steps]
        sizes = [shape[0] * ITEM_BYTES[dtype] for shape, dtype in self.steps.temporaries]
        self.in_core = core.Steps([_for_core(way, compiling) for way in self.ways], sizes)


def _fuses(step: Step, vector_bytes: int) -> bool:
    ways = _chain.candidates(step, vector_bytes)
    return any(
        count(way.division.batch) >= _ENOUGH_CELLS or way.nanoseconds < _NEGLIGIBLE_NANOSECONDS
        for way in ways
    )


def candidates(step: Step, vector_bytes: int) -> list[_blocked.Blocked | _chain.Candidate]:
    blocked = _blocked.candidates(step, vector_bytes) if step.factors <= 2 else ()
    return [*blocked, *_chain.candidates(step, vector_bytes)]


def choose(step: Step, vector_bytes: int) -> Way:
    """Return the way that is estimated to be the fastest."""
    best = min(candidates(step, vector_bytes), key=lambda way: way.nanoseconds)
    return best if isinstance(best, _blocked.Blocked) else _chain.build(step, best)


def _for_core(way: Way, compiling: bool) -> tuple[Any, ...]:
    """Whether it is a chain, the way, and the program that takes the sum to the results, if any."""
    is_chain, step = isinstance(way, _chain.Chain), way.step
    direct = (
        way.links[-1].c < len(step.arrays)
        if isinstance(way, _chain.Chain)
        else not needs_program(step)
    )
    if direct:
        return is_chain, way, None
    library = _compiled.library(step.program) if compiling else ""
    return is_chain, way, assemble(step)._replace(library=library)
