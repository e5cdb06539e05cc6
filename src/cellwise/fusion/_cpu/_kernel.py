"""A graph as a kernel of the core, for one instruction set."""

import functools
from collections import Counter
from collections.abc import Collection

from ..._model._errors import warn
from ..._runtime import _compiler
from ..._runtime._extension import core
from ..._symbolic import Program
from ..._symbolic._flow_lowering import lower_graph
from ..._symbolic._graph import Graph
from ._assembly import Assembler
from ._frame import Frame
from ._source import Source
from ._stages import ACCESSES, stages_of
from ._zeros import with_zeros_first


def _moved(graph: Graph, program: Program) -> dict[int, int]:
    """The bytes of a cell, for each array that is read or written whole for every cell.

    A stage within a loop would prefetch them at every step, so with loops there are none.
    """
    if any(x.op == "loop" for x in program.instructions):
        return {}
    forms = [*graph.operands, *graph.results]
    read = [x.array for x in program.inputs if program.instructions[x.value].varying]
    written = {len(graph.operands) + x.array for x in program.outputs}
    arrays = [*read, *sorted(written - {len(forms)})]
    return {i: forms[i].nbytes for i in arrays}


class CpuKernel:
    """The `shared` inputs are the same for every cell."""

    def __init__(self, graph: Graph, shared: Collection[int], compiling: bool) -> None:
        self._graph, self._isa, self._width = graph, core.current_isa(), core.vector_bytes()
        self.program = with_zeros_first(lower_graph(graph, shared), frozenset(graph.zeros))
        self.stages = stages_of(self.program.instructions, compiling)
        self.frame = Frame(self.program, self.stages, graph.operands, self._width)
        self.source = Source(self.program, self.stages, self.frame, _moved(graph, self.program))

    @functools.cached_property
    def launch(self) -> "core.Launch":
        inputs, results = self._graph.operands, self._graph.results
        assembled = Assembler(self.program, self.frame, self._width).assemble(
            self.stages,
            self.source,
            inputs,
            results,
            [i for i, axes in enumerate(self._graph.summed) if any(axes)],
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
        counts = Counter(x.op for x in code)
        effects = ", ".join(f"{counts[op]} {op}" for op in ("loop", *ACCESSES) if counts[op])
        scratch = sum(form.nbytes for form in self.program.scratch)
        lines = [
            f"instructions: {total} for each cell, {compiled} of them compiled; {once} done once",
            f"lanes: one cell in each, in blocks of {self.frame.lanes}",
        ]
        if effects:
            lines.append(f"instructions that the core runs between the stages: {effects}")
        if scratch:
            lines.append(f"scratch: {scratch} bytes for each cell of a block")
        return lines
