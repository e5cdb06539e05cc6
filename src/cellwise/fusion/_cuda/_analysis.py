"""What is settled about a program before any of it is printed."""

import math
from collections import Counter
from collections.abc import Iterator

from ..._symbolic import Program
from ..._symbolic._graph import Graph

# A thread does not copy a cell of more elements than this, if it reads less than half of them.
_LONGEST_ALWAYS_COPIED = 256


def aliases(program: Program) -> dict[int, int]:
    """Each "copy" of a shared value, and that value. A thread has no need to tell them apart."""
    code = program.instructions
    copies = ((i, x.args[0]) for i, x in enumerate(code) if x.op == "copy" and not x.results)
    return {i: origin for i, origin in copies if not code[origin].varying}


def shared_first(program: Program) -> Program:
    """Move what does not vary ahead of every loop, after which it may be used. Skip aliases."""
    code = program.instructions
    order = sorted(range(len(code)), key=lambda i: code[i].varying)
    moved = {old: new for new, old in enumerate(order)}
    moved |= {alias: moved[origin] for alias, origin in aliases(program).items()}
    new = (code[i]._replace(args=tuple([moved[arg] for arg in code[i].args])) for i in order)
    inputs, outputs = (
        tuple([port._replace(value=moved[port.value]) for port in ports])
        for ports in (program.inputs, program.outputs)
    )
    return program._replace(instructions=tuple(new), inputs=inputs, outputs=outputs)


def too_long_to_copy(graph: Graph, program: Program) -> Iterator[int]:
    """The inputs that are loaded from, and the long ones that are mostly not read."""
    loaded = {x.slot for x in program.instructions if x.op == "load"}
    read = Counter(port.array for port in program.inputs)
    for i, form in enumerate(graph.operands):
        if i in loaded or math.prod(form.shape) > max(_LONGEST_ALWAYS_COPIED, 2 * read[i]):
            yield i


def sums_of(graph: Graph, program: Program) -> dict[int, bool]:
    """The arrays that cells add to, and for each whether any does so at a computed index."""
    sums = {i: False for i, axes in enumerate(graph.summed, len(graph.operands)) if any(axes)}
    for x in program.instructions:
        if x.op == "sum":
            sums[x.slot] = sums.get(x.slot, False) or bool(x.values[0].axes)
    return sums
