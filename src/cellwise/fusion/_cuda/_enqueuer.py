"""Running a graph on CUDA. Nothing here waits for the device."""

import functools
from collections.abc import Collection, Mapping, Sequence

from ..._model._dtypes import COMPLEX
from ..._model._memory import Region, dense_region
from ..._model._shapes import Form, Shapes
from ..._symbolic._graph import Graph
from ...backends.cuda._backend import Enqueuer
from ...backends.cuda._batch import Operand
from ...backends.cuda._launcher import Module
from ...frameworks._cuda import Queue
from . import _launches
from ._code import code_for
from ._launches import BodyLaunch


class FusedEnqueuer(Enqueuer):
    """The `shared` inputs are the same for every cell."""

    def __init__(self, graph: Graph, shared: Collection[int], report: bool) -> None:
        self._code = prologue, body = code_for(graph, frozenset(shared))
        self._report = report
        # As bytes, since JAX may have no 64-bit types.
        self.scratch = (Form((prologue.frame_bytes,), "uint8"),) if prologue else ()
        first = prologue.inputs if prologue else {}
        forms, start = [*graph.operands, *graph.results, Form((), "bool")], len(graph.operands)
        written = {start + i: type for i, type in body.results.items()}
        written |= {len(forms) - 1: "bool"} if report else {}
        self._roles = {}
        """The arguments of `Operand.of` for each region that a launch touches."""
        for i, type in (first | body.inputs | written).items():
            shape, dtype = forms[i]
            self._roles[i] = len(shape), dtype, dtype if dtype in COMPLEX else type, i in written
        self._shared = [*first], [i for i in body.inputs if i in shared]
        self._cells = [*(i for i in body.inputs if i not in shared), *written]
        self._launches = functools.lru_cache(maxsize=64)(self._new_launches)

    def _operands(self, regions: Sequence[Region]) -> dict[int, Operand]:
        return {i: Operand.of(regions[i], *role) for i, role in self._roles.items()}

    def _new_launches(self, *listed: Operand) -> tuple[Module | None, BodyLaunch]:
        (prologue, body), operands = self._code, dict(zip(self._roles, listed, strict=True))
        first, second = ({i: operands[i] for i in read} for read in self._shared)
        cells = [operands[i] for i in self._cells]
        module = _launches.prologue_module(prologue, first) if prologue else None
        return module, _launches.body_launch(body, second, cells, self._report)

    def sources(self, regions: Sequence[Region]) -> list[str]:
        """The text of each kernel for these operands. Finding it needs no device."""
        if not self._cells:
            return []
        prologue, body = self._launches(*self._operands(regions).values())
        return [module.text for module in (prologue, body.launch.module) if module]

    def enqueue(self, queue: Queue, regions: Sequence[Region], flag: int) -> None:
        if not self._cells:  # Every result is empty.
            return
        operands = self._operands(regions)
        prologue, (launch, offsets) = self._launches(*operands.values())
        leading = flag, regions[-1].address if self.scratch else 0
        first, second = ((*leading, *_words(read, regions, operands)) for read in self._shared)
        if prologue:
            prologue.launch(queue, 1, 1, first)
        for moves in offsets:
            pointers = [regions[i].address + x for i, x in zip(self._cells, moves, strict=True)]
            launch.enqueue(queue, pointers, second)


def _words(
    shared: Sequence[int], regions: Sequence[Region], operands: Mapping[int, Operand]
) -> list[int]:
    return [x for i in shared for x in (regions[i].address, *_launches.strides_passed(operands[i]))]


def source(graph: Graph, shared: Collection[int], shapes: Shapes) -> str:
    """For dense arrays, with no report. Other layouts differ in how cells are loaded."""
    pairs = zip([*shapes.inputs, *shapes.results], [*graph.operands, *graph.results], strict=True)
    regions = [dense_region(shape, form.dtype) for shape, form in pairs]
    texts = FusedEnqueuer(graph, shared, False).sources(regions)
    titles = ["// The kernel for each cell", "// The kernel that runs first, in one thread"]
    return "\n".join(f"{titles[len(texts) - 1 - i]}\n{text}" for i, text in enumerate(texts))
