"""The global memory that a launch works in: the cells' scratch, and the accumulators of sums.

It belongs to threads and not to cells, and the grid is kept small enough for it, so it stops
growing with the batch. The threads' copies of an array are interleaved, so that accesses coalesce.
"""

import functools
import math
from collections.abc import Mapping, Sequence

from ..._model._dtypes import C_TYPES, COMPLEX, real_of
from ..._model._memory import Region, dense_region
from ..._model._shapes import Form, Shapes
from ..._symbolic._graph import Graph
from ...backends.cuda import _launcher
from ...backends.cuda._batch import WARP
from ...backends.cuda._commands import Commands
from ._code import Code

# The grid is a multiple of every size of group, so that a layout does not change a sum's order.
FEWEST_THREADS = 384
MOST_THREADS = 176 * FEWEST_THREADS  # 512 for each processor of an H100.
MOST_SCRATCH_BYTES, MOST_SUM_BYTES = 2 << 30, 128 << 20
# Each thread has its own copy of a sum up to this many numbers. All threads add to a larger one
# atomically, which is slow only if many of them meet at one address, as they do without an index.
MOST_PRIVATE, MOST_PRIVATE_INDEXED = 4096, 256

_GROUP_SIZE = 4 * WARP
_ADD_UP = """\
#include "cuda/totals.hpp"

extern "C" __global__ void kernel(const cw::cuda::Totals totals) {{
  cw::cuda::add_up<{type}, {parts}, {lanes}>(totals);
}}
"""


def accumulator_dtype(dtype: str) -> str:
    return "complex128" if dtype in COMPLEX else "float64"


class Workspace:
    """For a call with these shapes. Arrays are numbered as the program's are."""

    def __init__(self, graph: Graph, code: Code, shapes: Shapes) -> None:
        first, self._batch = len(graph.operands), shapes.batch
        self._scratch = code.scratch
        self._sums = {
            i: Form(shapes.results[i - first], graph.results[i - first].dtype) for i in code.sums
        }
        self._cell_ranks = {i: len(graph.results[i - first].shape) for i in code.sums}
        private = [
            i
            for i, indexed in code.sums.items()
            if self._sums[i].real_numbers <= (MOST_PRIVATE_INDEXED if indexed else MOST_PRIVATE)
        ]
        sizes = {i: x.nbytes for i, x in code.scratch.items()}
        self.threads = _most_threads(
            sum(sizes.values()), sum(8 * self._sums[i].real_numbers for i in private)
        )
        """The most that the grid may have, if there is a limit."""
        copies = max(1, min(self.threads or 1, math.prod(shapes.batch)))
        self._copies = dict.fromkeys(code.sums, 1) | dict.fromkeys([*sizes, *private], copies)
        for i, form in self._sums.items():
            # A result in float64 can be its own accumulator.
            if self._copies[i] > 1 or form.dtype != accumulator_dtype(form.dtype):
                sizes[i] = 8 * form.real_numbers
        # As bytes, since JAX may have no 64-bit types.
        self.forms = {i: Form((size * self._copies[i],), "uint8") for i, size in sizes.items()}
        """What has to be allocated, for each array that needs it."""

    def regions(self, addresses: Mapping[int, int]) -> dict[int, Region]:
        """What the threads see of each array, given the address of its memory."""
        regions = {}
        for i, (shape, dtype) in self._scratch.items():
            regions[i] = dense_region((*shape, self._copies[i]), dtype, addresses[i])
        for i, (shape, dtype) in self._sums.items():
            own = dense_region((*shape, self._copies[i]), accumulator_dtype(dtype), addresses[i])
            # Broadcasting gives the launch its batch, even if no input that is read has all of it.
            spread = (*self._batch, *own.shape[-1 - self._cell_ranks[i] :])
            strides = [x * (n != 1) for n, x in zip(own.shape, own.strides, strict=True)]
            padding = [0] * (len(spread) - len(strides))
            regions[i] = own._replace(shape=spread, strides=(*padding, *strides))
        return regions

    def clear(self, commands: Commands, addresses: Mapping[int, int]) -> None:
        for i, form in self._sums.items():
            if size := 8 * form.real_numbers * self._copies[i]:
                commands.clear(addresses[i], size)

    def add_up(
        self, commands: Commands, addresses: Mapping[int, int], given: Sequence[Region]
    ) -> None:
        """Enqueue the writing of each sum to its result, which is among the `given` arrays."""
        for i, form in self._sums.items():
            if i in self.forms:
                count, copies = form.real_numbers, self._copies[i]
                lanes = WARP if copies > WARP else 1
                groups = _launcher.group_count(count, _GROUP_SIZE // lanes)
                words = addresses[i], given[i].address, count, copies
                _adder(form.dtype, lanes).launch(commands, groups, _GROUP_SIZE, words)


@functools.cache
def _adder(dtype: str, lanes: int) -> _launcher.Module:
    type, parts = C_TYPES[real_of(dtype)], 1 + (dtype in COMPLEX)
    return _launcher.module(_ADD_UP.format(type=type, parts=parts, lanes=lanes))


def _most_threads(scratch_bytes: int, sum_bytes: int) -> int | None:
    """The largest grid within the budgets, given the bytes for each thread, or None for any."""
    budgets = (MOST_SCRATCH_BYTES, scratch_bytes), (MOST_SUM_BYTES, sum_bytes)
    if not (limits := [budget // each for budget, each in budgets if each]):
        return None
    return max(1, min(MOST_THREADS, *limits) // FEWEST_THREADS) * FEWEST_THREADS
