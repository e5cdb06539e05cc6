"""Cuts long code into several functions, since NVRTC's time grows faster than a function's length.

The pieces share values only by the frame. A loop stays whole within a piece if it is short enough.
Otherwise it stays in the main function, and its step is cut.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._symbolic import Instruction
from ._statements import Statements

_LONGEST_WHOLE, _LONGEST_PIECE = 1500, 150


class Piece(NamedTuple):
    lines: list[str]


def written(statements: Statements, positions: Sequence[int]) -> list[str | Piece]:
    """Return the main function for these instructions: its lines, and the pieces that it calls."""
    if len(positions) > _LONGEST_WHOLE:
        return [*_cut(statements, positions)]
    statements.run(positions)
    return [*statements.take_lines()]


def _cut(statements: Statements, positions: Sequence[int]) -> Iterator[str | Piece]:
    waiting: list[int] = []
    for unit in _units(statements.code, positions):
        is_long_loop = len(unit) > _LONGEST_WHOLE
        # Ending the piece also moves the variables of a long loop to the frame.
        if waiting and (is_long_loop or len(waiting) + len(unit) > _LONGEST_PIECE):
            yield _piece(statements, waiting)
            waiting = []
        if not is_long_loop:
            waiting += unit
            continue
        statements.run(unit[:1])
        yield from statements.take_lines()
        yield from _cut(statements, unit[1:-1])
        statements.run(unit[-1:])
        yield from statements.take_lines()
    if waiting:
        yield _piece(statements, waiting)


def _piece(statements: Statements, positions: Sequence[int]) -> Piece:
    statements.keep(statements.run(positions))
    return Piece(statements.take_lines())


def _units(code: Sequence[Instruction], positions: Sequence[int]) -> Iterator[Sequence[int]]:
    """Each outermost loop, and each instruction that is in none."""
    start = depth = 0
    for end, position in enumerate(positions, 1):
        depth += {"loop": 1, "repeat": -1}.get(code[position].op, 0)
        if depth == 0:
            yield positions[start:end]
            start = end
