"""What is too large for a CUDA kernel."""

from collections.abc import Collection

from ..._model._scratch import aligned
from ..._symbolic._graph import Graph
from ...backends.cuda import _shared
from ._call import FIRST_ADDRESS_WORD
from ._code import Code, Function, cell_bytes, code_for
from ._launches import MAX_WORDS, parameter_words

MAX_LENGTH = 60_000
"""The operations in the text of one launch, which decide how long NVRTC takes."""
_MASK_BYTES = aligned(1)  # A call that reports failures has this cell too.


def why_not(graph: Graph, shared: Collection[int], shared_bytes: int) -> str | None:
    """Why the graph cannot be kernels on a device with this much shared memory, or None.

    The `shared` inputs have no batch.
    """
    code = code_for(graph, frozenset(shared))
    for function in filter(None, (code.prologue, code.body)):
        if function.work_bytes is not None:
            cells = cell_bytes(graph, code) + _MASK_BYTES if function is code.body else 0
            if reason := _shared.why_not(function.work_bytes + cells, shared_bytes):
                return reason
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
    return None


def _words(graph: Graph, shared: Collection[int], code: Code, function: Function) -> int:
    """The size of a launch's arguments, with one batch axis, a report and no dense input."""
    ranks = [len(x.shape) for x in (*graph.operands, *graph.results, *code.scratch.values())]
    reached = [*(i for i in function.inputs if i in code.in_place), *function.arrays]
    located = {i for i in reached if i not in shared and i not in code.scratch}
    extras = FIRST_ADDRESS_WORD + len(function.lengths) + len(set(reached) - located)
    extras += sum(ranks[i] + (i in code.scratch or i in code.sums) for i in reached)
    cells = [ranks[i] for i in function.inputs if i not in code.in_place]
    cells += [len(graph.results[i].shape) for i in function.results]
    return parameter_words([*cells, *[1] * len(located), 0], 1, extras)
