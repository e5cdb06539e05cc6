"""What is too large for a thread.

The driver reserves a kernel's local memory for every thread that the device can hold, which on an
H100 is 270,336. It does so even for a launch of one thread.
"""

import math
from collections.abc import Collection

from ..._model._dtypes import COMPLEX, ITEM_BYTES
from ..._symbolic import machine_type
from ..._symbolic._graph import Graph
from ._call import FIRST_ADDRESS_WORD
from ._code import Code, Function, code_for
from ._kernels import largest_operand
from ._launches import MAX_WORDS, parameter_words

MAX_THREAD_BYTES = 16 << 10
"""For the cells and the frame. A built-in kernel adds a few times its largest operand."""
MAX_MATRIX_BYTES = 4 << 10
MAX_LENGTH = 60_000
"""The operations in the text of one launch, which decide how long NVRTC takes."""


def why_not(graph: Graph, shared: Collection[int]) -> str | None:
    """Why the graph cannot be CUDA kernels, or None. The `shared` inputs have no batch."""
    code = code_for(graph, frozenset(shared))
    names = {call.operation.kernel: call.operation.name for call in graph.calls}
    for function in filter(None, (code.prologue, code.body)):
        for use in function.kernels:
            works_in_place = use.kernel.inlined == "run"
            if not works_in_place and (size := largest_operand(use)) > MAX_MATRIX_BYTES:
                return (
                    f"its {names[use.kernel]} has a matrix of {size} bytes, and a CUDA thread "
                    f"takes at most {MAX_MATRIX_BYTES}"
                )
        if function.length > MAX_LENGTH:
            return (
                f"its code has {function.length} operations, and a CUDA kernel may have "
                f"{MAX_LENGTH}"
            )
        if (words := _words(graph, shared, code, function)) > MAX_WORDS:
            return (
                f"its operands need {8 * words} bytes of a CUDA kernel's arguments, and the limit "
                f"is {8 * MAX_WORDS}; stack some of them into one"
            )
    if (needed := _thread_bytes(graph, code)) > MAX_THREAD_BYTES:
        return f"a cell needs {needed} bytes, and a CUDA thread may have {MAX_THREAD_BYTES}"
    return None


def _words(graph: Graph, shared: Collection[int], code: Code, function: Function) -> int:
    """With one batch axis and a report, if no input is dense."""
    ranks = [len(x.shape) for x in (*graph.operands, *graph.results, *code.scratch.values())]
    reached = [*(i for i in function.inputs if i in code.in_place), *function.arrays]
    located = {i for i in reached if i not in shared and i not in code.scratch}
    extras = FIRST_ADDRESS_WORD + len(function.lengths) + len(set(reached) - located)
    extras += sum(ranks[i] + (i in code.scratch or i in code.sums) for i in reached)
    cells = [ranks[i] for i in function.inputs if i not in code.in_place]
    cells += [len(graph.results[i].shape) for i in function.results]
    return parameter_words([*cells, *[1] * len(located), 0], 1, extras)


def _thread_bytes(graph: Graph, code: Code) -> int:
    operands, results, body = graph.operands, graph.results, code.body
    cells = [
        *(operands[i] for i in body.inputs if i not in code.in_place),
        *(results[i] for i in body.results),
    ]
    return body.frame_bytes + sum(
        math.prod(shape) * ITEM_BYTES[dtype if dtype in COMPLEX else machine_type(dtype)]
        for shape, dtype in cells
    )
