"""Where the numbers of a "load", "store" or "sum" are, as the arguments of cuda/strided.hpp."""

from collections.abc import Sequence

import numpy as np

from ..._symbolic import Instruction
from ..._symbolic._machine import Box
from ._indexing import Indexer


class Access:
    """A box of an array whose elements have so many `parts`. The `indices` are C++ expressions."""

    def __init__(self, x: Instruction, parts: int, indices: Sequence[str]) -> None:
        box: Box = x.values[0]
        self._array, self._indices = f"a{x.slot}", [*zip(box.axes, indices, strict=True)]
        coordinates = box.coordinates().repeat(parts, axis=0)
        self.count = len(coordinates)
        self._rows = np.column_stack([np.arange(self.count) % parts, coordinates])

    def of_number(self, number: int) -> str:
        return self._arguments([*map(str, self._rows[number].tolist())])

    def in_loop(self, indexer: Indexer) -> str:
        """`of_number`, for the number ``i`` of a loop."""
        return self._arguments([indexer.expression(column, "i") for column in self._rows.T])

    def _arguments(self, row: Sequence[str]) -> str:
        part, *coordinates = row
        for axis, index in self._indices:
            offset = coordinates[axis]
            coordinates[axis] = index if offset == "0" else f"{index} + {offset}"
        return ", ".join([self._array, part, *coordinates])
