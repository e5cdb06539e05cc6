"""What the prologue does once, so that no thread of the body has to."""

from collections.abc import Sequence

from ..._symbolic import Instruction
from ..._symbolic._machine import TRANSCENDENTAL
from ._statements import MOST_COPIED_APART

# Up to this many plain instructions on shared operands cost every thread less than a launch does.
_MOST_REPEATED = 16


def shared_work(code: Sequence[Instruction], work: Sequence[int]) -> tuple[list[int], set[int]]:
    """Return which of these instructions it runs, and the leaves that it copies to the scratch."""
    once, joined = [i for i in work if not code[i].varying], _joined_leaves(code)
    return (once if joined or not _is_slight([code[i] for i in once]) else []), joined


def _is_slight(work: Sequence[Instruction]) -> bool:
    plain = not any(x.results or x.op in TRANSCENDENTAL for x in work)
    return plain and sum(len(x.args) // 2 if x.op == "dot" else 1 for x in work) <= _MOST_REPEATED


def _joined_leaves(code: Sequence[Instruction]) -> set[int]:
    """A loop reads an argument from one array. Every thread would gather one that lies in several.

    So if a long shared argument does, as a complex matrix and its negated imaginary part do, the
    inputs and literals of all such arguments join the rest in the scratch.
    """
    blocks = (x for x in code if x.varying and x.results and x.op not in ("kernel", "load"))
    arguments = (set(x.ravel().tolist()) for block in blocks for x in block.arguments())
    long = [x for x in arguments if len(x) > MOST_COPIED_APART]
    shared = [x for x in long if not any(code[i].varying for i in x)]
    if all(len({_home(code[i]) for i in x}) == 1 for x in shared):
        return set()
    return {i for x in shared for i in x if code[i].op in ("input", "literal")}


def _home(x: Instruction) -> object:
    """What holds a shared value: an input, the literal itself, or else the scratch."""
    return {"input": x.slot, "literal": x}.get(x.op)
