"""The index that a loop reads at each step, as an expression in its counters."""

from collections.abc import Iterator, Sequence

import numpy as np


class Indexer:
    """Indices that slices, transposes and broadcasts give are formulas. Others need a table."""

    def __init__(self) -> None:
        self._tables: dict[tuple[int, ...], str] = {}

    def expression(self, indices: np.ndarray, counters: Sequence[str]) -> str:
        """Return C++ that equals ``indices[counters]``."""
        start = int(indices.flat[0])
        offsets = indices - start
        corner = (0,) * (offsets.ndim - 1)
        lines = [np.moveaxis(offsets, axis, -1)[corner] for axis in range(offsets.ndim)]
        if np.array_equal(sum(np.ix_(*lines)), offsets):
            terms = [term for x in zip(lines, counters, strict=True) for term in self._terms(*x)]
        else:
            dense = np.arange(offsets.size).reshape(offsets.shape)
            terms = self._terms(offsets.ravel(), f"({self.expression(dense, counters)})")
        return " + ".join([str(start)] * (start != 0) + terms) or "0"

    def declarations(self) -> Iterator[str]:
        for offsets, name in self._tables.items():
            yield f"__device__ const int {name}[] = {{{', '.join(map(str, offsets))}}};"

    def _terms(self, offsets: np.ndarray, counter: str) -> list[str]:
        """Read the counter as digits, from the lowest, each of which has a stride of its own."""
        terms, span, rest = [], 1, offsets
        while rest.size > 1:
            stride = int(rest[1])
            wrong = np.flatnonzero(rest != stride * np.arange(rest.size))
            extent = int(wrong[0]) if wrong.size else rest.size
            regular = np.add.outer(rest[::extent], stride * np.arange(extent))
            if not np.array_equal(rest, regular.ravel()[: rest.size]):
                name = f"table{len(self._tables)}"
                return [f"{self._tables.setdefault(tuple(offsets.tolist()), name)}[{counter}]"]
            digit = counter + f" / {span}" * (span > 1) + f" % {extent}" * (extent < rest.size)
            terms += [digit + f" * {stride}" * (stride != 1)] * (stride != 0)
            span, rest = span * extent, rest[::extent]
        return terms
