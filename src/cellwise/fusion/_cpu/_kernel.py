"""A graph as a kernel of the core, for one instruction set."""

import functools
import math
from collections.abc import Collection

from ..._model._dtypes import ITEM_BYTES
from ..._model._errors import warn
from ..._runtime import _compiler
from ..._runtime._extension import core
from ..._symbolic import Program
from ..._symbolic._cell_lowering import lower_graph
from ..._symbolic._graph import Graph
from ._assembly import Assembler
from ._frame import Frame
from ._source import Source
from ._stages import stages_of


def _moved(graph: Graph, program: Program) -> dict[int, int]:
    """The bytes of a cell, for each array that is read or written for every cell."""
    forms = [*graph.operands, *graph.results]
    read = [x.array for x in program.inputs if program.instructions[x.value].varying]
    arrays = [*read, *range(len(graph.operands), len(forms))]
    return {i: math.prod(forms[i].shape) * ITEM_BYTES[forms[i].dtype] for i in arrays}


class CpuKernel:
    """The `shared` inputs are the same for every cell."""

    def __init__(self, graph: Graph, shared: Collection[int], compiling: bool) -> None:
        self._graph, self._isa, self._width = graph, core.current_isa(), core.vector_bytes()
        self.program = lower_graph(graph, shared)
        self.stages = stages_of(self.program.instructions, compiling)
        self.frame = Frame(self.program, self.stages, graph.operands, self._width)
        self.source = Source(self.program, self.stages, self.frame, _moved(graph, self.program))

    @functools.cached_property
    def launch(self) -> "core.Launch":
        inputs, results = self._graph.operands, self._graph.results
        assembled = Assembler(self.program, self.frame, self._width).assemble(
            self.stages,
            self.source.groups,
            self.source.fetched,
            inputs,
            results,
            core.isas[self._isa],
        )
        dtypes = core.Dtypes([x.dtype for x in inputs], [x.dtype for x in results])
        if self.source.text:
            try:
                library = _compiler.vector_library(self.source.text, self._isa)
                return core.fused(dtypes, assembled, str(library))
            except (OSError, RuntimeError) as error:  # As on a full disk, or one mounted noexec.
                warn(f"a fused function is interpreted, since it cannot be compiled: {error}")
        return core.fused(dtypes, assembled, "")

    def describe(self) -> list[str]:
        code = self.program.instructions
        once = sum(not x.varying and bool(x.args) and x.op != "result" for x in code)
        compiled = sum(len(stage.positions) for stage in self.stages if stage.compiled)
        total = sum(len(stage.positions) for stage in self.stages)
        return [
            f"instructions: {total} for each cell, {compiled} of them compiled; {once} done once",
            f"lanes: one cell in each, in blocks of {self.frame.lanes}",
        ]
