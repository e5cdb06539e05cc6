"""Simplifying instructions on literals. In a derivative, most tangents are `ABSENT`."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._builder import Builder
    from ._machine import Instruction

_COMPARE = {"if_less": operator.lt, "if_less_equal": operator.le, "if_equal": operator.eq}
FOLDED = frozenset([*_COMPARE, "abs", "add", "cast", "divide", "multiply", "negative", "subtract"])


def folded(builder: "Builder", model: "Instruction", row: Sequence[int]) -> int | None:
    """The position of a simpler instruction that gives the same, if there is one."""
    op, absent, known = model.op, builder.absent, builder.literals
    if op in _COMPARE:
        if row[0] in known and row[1] in known:
            return row[2] if _COMPARE[op](known[row[0]], known[row[1]]) else row[3]
        return row[2] if row[2] == row[3] else None
    if op == "cast":
        is_exact = known.get(row[0]) in (0, 1) and not builder.instructions[row[0]].slot
        if row[0] in absent or is_exact:
            return int(builder.literal(int(known[row[0]]), model.type, row[0] in absent).positions)
        return None
    if row[0] in absent and op in ("abs", "negative", "multiply", "divide"):
        return row[0]
    if op == "multiply":
        if row[1] in absent or known.get(row[0]) == 1:
            return row[1]
        return row[0] if known.get(row[1]) == 1 else None
    if op in ("add", "subtract") and row[1] in absent:
        return row[0]
    if op == "add" and row[0] in absent:
        return row[1]
    if op == "subtract" and row[0] in absent:
        return builder.add(model._replace(op="negative", args=(row[1],)))
    return None
