"""The order in which the work for each cell is done.

Each load, store or sum ends a stage, and what crosses from one stage to the next passes through
memory. So loads move up and stores move down, which leaves the arithmetic between in one piece.
"""

from collections.abc import Iterable, Sequence

from ..._symbolic._machine import Instruction

_MOST_MOVED = 256  # Numbers past one piece of arithmetic. Each holds a register for longer.


class _Order:
    """The instructions so far are `done`, then `arithmetic`, and then `writes`."""

    def __init__(self, code: Sequence[Instruction]) -> None:
        self._code = code
        self.done: list[int] = []
        self._arithmetic: list[int] = []
        self._writes: list[int] = []
        self._made: set[int] = set()  # By the arithmetic.
        self._written: set[int] = set()  # Arrays.
        self._moved = 0

    def add(self, position: int) -> None:
        x = self._code[position]
        if self._moved > _MOST_MOVED:
            self.flush()
        if x.op in ("store", "sum"):
            self._writes.append(position)
            self._written.add(x.slot)
            self._moved += len(x.args)
        elif x.op == "load":
            if x.slot in self._written or not self._made.isdisjoint(x.args):
                self.flush()
            self.done.append(position)
            self._moved += x.results * bool(self._arithmetic)
        elif x.op in ("assign", "loop", "repeat"):
            self.flush()
            self.done.append(position)
        else:
            self._arithmetic.append(position)
            self._made.update(x.made(position))

    def flush(self) -> None:
        self.done += self._arithmetic + self._writes
        self._arithmetic, self._writes, self._moved = [], [], 0
        self._made, self._written = set(), set()


def reordered(code: Sequence[Instruction], positions: Iterable[int]) -> list[int]:
    """Writes keep their order, so the bits of a sum do not change."""
    order = _Order(code)
    for position in positions:
        order.add(position)
    order.flush()
    return order.done
