"""A contraction's schedule for the CPU."""

from collections.abc import Iterator
from typing import Any

from ..._model._dtypes import FLOATING, ITEM_BYTES
from ..._runtime._extension import core
from .._contraction import LaidOut
from .._steps import Step, Steps, split
from . import _blocked, _chain, _compiled, _direct
from . import _rates as rates
from ._registers import assemble, needs_program

Way = _blocked.Blocked | _chain.Chain
Candidate = _blocked.Blocked | _chain.Candidate | _direct.Candidate


class Schedule:
    def __init__(self, laid_out: LaidOut, compiling: bool = False) -> None:
        laid_out, type = _narrowed(laid_out)
        self.steps, self.ways = min(_alternatives(laid_out, type), key=_nanoseconds)
        sizes = [shape[0] * ITEM_BYTES[dtype] for shape, dtype in self.steps.temporaries]
        self.in_core = core.Steps([_for_core(way, compiling) for way in self.ways], sizes)


def _narrowed(laid_out: LaidOut) -> tuple[LaidOut, str]:
    """Sum in the arrays' own width, if all are booleans or all are integers of one width.

    The result keeps only the low bits of the wide sum, and those depend on no others, nor on signs.
    """
    contraction, arrays = laid_out.contraction, laid_out.arrays
    type, *others = {x.dtype.removeprefix("u") for x in arrays}
    is_exact = contraction.dtype == "bool" if type == "bool" else contraction.type == "int64"
    if others or type in FLOATING or not is_exact or contraction.epilogue is not None:
        return laid_out, contraction.type
    return laid_out._replace(arrays=[x._replace(dtype=type) for x in arrays]), type


def _alternatives(laid_out: LaidOut, type: str) -> Iterator[tuple[Steps, list[Way]]]:
    """Yield the steps with the last products in one step, if they can be, and then without."""
    vector_bytes = laid_out.vector_bytes
    for fuses in lambda step: any(_each_candidate(step, vector_bytes)), lambda step: False:
        steps = split(laid_out, fuses, type)
        yield steps, [choose(step, vector_bytes) for step in steps.steps]
        if all(step.factors <= 2 for step in steps.steps):
            return


def _nanoseconds(alternative: tuple[Steps, list[Way]]) -> float:
    steps, ways = alternative
    sizes = (shape[0] * ITEM_BYTES[dtype] for shape, dtype in steps.temporaries)
    fresh = sum(size for size in sizes if size > rates.REUSED_MEMORY)
    cycles = rates.STEP * len(ways) + rates.NEW_BYTE * fresh
    return sum(way.nanoseconds for way in ways) + cycles / rates.CYCLES_PER_NANOSECOND


def _each_candidate(step: Step, vector_bytes: int) -> Iterator[Candidate]:
    for kind in _blocked.candidates, _chain.candidates, _direct.candidates:
        yield from kind(step, vector_bytes)


def candidates(step: Step, vector_bytes: int) -> list[Candidate]:
    return [*_each_candidate(step, vector_bytes)]


def choose(step: Step, vector_bytes: int) -> Way:
    """Return the way that is estimated to be the fastest."""
    best = min(candidates(step, vector_bytes), key=lambda way: way.nanoseconds)
    return best if isinstance(best, _blocked.Blocked) else best.build(step)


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
