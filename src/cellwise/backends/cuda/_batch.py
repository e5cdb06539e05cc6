"""Operands in device memory, and their description for a kernel: the twin of cuda/batch.hpp."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._model._dtypes import C_TYPES, ITEM_BYTES, real_of
from ..._model._memory import Bits, Region, dense_strides
from ..._model._shapes import broadcast
from ._commands import VECTOR_BYTES, Commands
from ._launcher import DEFAULT_SHARED_BYTES, Module, group_count, module

WARP = 32
# For a cell that has `failed`, given the place in ``batch.extra`` of the flag's address.
RAISE_FLAG = "if (failed) atomicOr(reinterpret_cast<int*>(batch.extra[{}]), 1);"


class Operand(NamedTuple):
    """All that a kernel's source and arguments depend on, which is all but the pointer."""

    batch_shape: tuple[int, ...]
    batch_strides: tuple[int, ...]
    cell_shape: tuple[int, ...]
    cell_strides: tuple[int, ...]
    stored: str
    computed: str
    aligned: bool
    is_output: bool
    starts_at_vector: bool = False
    """Whether its address is a multiple of 16."""
    immediate: bool = False
    """Whether it is a number that the kernel gets in place of an address."""

    @classmethod
    def of(
        cls, x: Region, cell_rank: int, stored: str, computed: str, is_output: bool
    ) -> "Operand":
        """Describe an array whose last `cell_rank` axes are a cell, of the dtype `computed`."""
        address, shape, strides, _ = x
        if isinstance(address, Bits):
            return cls((), (), (), (), stored, computed, False, False, immediate=True)
        split = len(shape) - cell_rank
        aligned = math.gcd(address, *strides) % ITEM_BYTES[real_of(stored)] == 0
        batch, cell = (shape[:split], strides[:split]), (shape[split:], strides[split:])
        return cls(*batch, *cell, stored, computed, aligned, is_output, address % VECTOR_BYTES == 0)

    def moved(self, offset: int) -> "Operand":
        """For a launch that adds a multiple of `offset` bytes to its address."""
        return self._replace(starts_at_vector=False) if offset % VECTOR_BYTES else self

    def steps_only(self) -> "Operand":
        """An operand of which the driver moves nothing, but knows where each cell is."""
        return Operand(*self[:2], (0,), (0,), "uint8", "uint8", True, False)

    @property
    def cell_bytes(self) -> int:
        """The bytes of a cell, as it is stored."""
        return math.prod(self.cell_shape) * ITEM_BYTES[self.stored]

    @property
    def computed_bytes(self) -> int:
        """The bytes of a cell, as a kernel holds it."""
        return math.prod(self.cell_shape) * ITEM_BYTES[self.computed]

    @property
    def stored_rows(self) -> int:
        """1 if a cell is dense, its rows if it is a dense matrix transposed, and otherwise 0."""
        shape, strides, item = self.cell_shape, self.cell_strides, ITEM_BYTES[self.stored]
        if is_dense(shape, strides, item):
            return 1
        return shape[0] if len(shape) == 2 and is_dense(shape[::-1], strides[::-1], item) else 0

    @property
    def has_vector_cells(self) -> bool:
        """Whether every cell is a whole number of aligned vectors."""
        whole = math.gcd(self.cell_bytes, *self.batch_strides) % VECTOR_BYTES == 0
        return self.starts_at_vector and whole and self.cell_bytes > 0 and self.stored_rows > 0

    @property
    def element(self) -> str:
        """The C++ type that loads and stores its elements."""
        stored, computed = C_TYPES[self.stored], C_TYPES[self.computed]
        if self.immediate:
            return f"cw::cuda::Immediate<{stored}, {computed}>"
        return f"cw::cuda::Element<{stored}, {computed}, {str(self.aligned).lower()}>"


def is_dense(shape: Sequence[int], strides: Sequence[int], step: int) -> bool:
    """Whether these are row-major strides. That of an axis of length 1 means nothing."""
    axes = zip(shape, strides, dense_strides(shape, step), strict=True)
    return all(length == 1 or stride == dense for length, stride, dense in axes)


def merge_axes(operands: Sequence[Operand]) -> list[Operand]:
    """Broadcast the operands over one batch with as few axes as can be, but at least one.

    Each axis after the first costs every thread a 64-bit division. The cells keep their order.
    """
    batch = broadcast(*(operand.batch_shape for operand in operands))
    if batch is None:
        raise ValueError(f"batch shapes {[x.batch_shape for x in operands]} do not broadcast")
    shape: list[int] = []
    columns: list[list[int]] = []
    for axis, length in enumerate(batch, -len(batch)):
        if length == 1:
            continue
        lengths = [x.batch_shape[axis] if -axis <= len(x.batch_shape) else 1 for x in operands]
        pairs = zip(operands, lengths, strict=True)
        strides = [x.batch_strides[axis] if each != 1 else 0 for x, each in pairs]
        if shape and columns[-1] == [stride * length for stride in strides]:
            length *= shape.pop()
            columns.pop()
        shape.append(length)
        columns.append(strides)
    if not shape:
        shape, columns = [1], [[ITEM_BYTES[x.stored] * math.prod(x.cell_shape) for x in operands]]
    return [
        operand._replace(batch_shape=tuple(shape), batch_strides=strides)
        for operand, strides in zip(operands, zip(*columns, strict=True), strict=True)
    ]


class Launch(NamedTuple):
    """A module and its grid, for operands of given shapes, strides and dtypes."""

    module: Module
    groups: int
    group_size: int
    layout: tuple[int, ...]
    threads_per_cell: int = 1

    def enqueue(
        self, commands: Commands, pointers: Sequence[int], extras: Sequence[int] = ()
    ) -> None:
        """`extras` are the 64-bit words that the kernel finds in ``batch.extra``."""
        words = (*pointers, *(extras or (0,)), *self.layout)
        self.module.launch(commands, self.groups, self.group_size, words)

    def within(self, workers: int) -> "Launch":
        """With at most this many threads or teams, which take the cells in turn."""
        return self._replace(
            groups=min(self.groups, workers * self.threads_per_cell // self.group_size)
        )


_SOURCE = """\
{preamble}
using Batch = cw::cuda::Batch<{counts}>;
static_assert(sizeof(Batch) == {size});

extern "C" __global__ void __launch_bounds__({bounds}) kernel(const Batch batch) {{
  {loop.function}<{types}>(
      batch, {first_stage}[&]({parameters}) {{
{body}
  }});
}}
"""


class Loop(NamedTuple):
    """A function of the headers that calls a body for each cell of a `Batch`."""

    function: str
    types: Sequence[str]
    """Its template arguments."""
    parameters: Sequence[str]
    """The body's parameters."""
    group_size: int
    threads_per_cell: int = 1
    heavy: bool = False
    """Whether the body is bound by arithmetic, and so must not spill to fit more threads."""
    first_stage: str = ""
    """The lambda that comes before the body, if the function takes two."""
    span: int = 0
    """How many cells a block takes, if the function asks ``batch.span()``."""

    def launch(
        self,
        preamble: str,
        body: str,
        merged: Sequence[Operand],
        extras: int,
        shared_bytes: int = 0,
    ) -> Launch:
        shape, cell_rank = merged[0].batch_shape, max(2, *(len(x.cell_shape) for x in merged))
        # The fields of `Batch` from `count` on.
        layout = [math.prod(shape), *shape, *(stride for x in merged for stride in x.batch_strides)]
        for x in merged:
            layout += x.cell_strides + (0,) * (cell_rank - len(x.cell_strides))
        span = [self.span] if self.span else []  # It follows the caller's extra words.
        counts = len(merged), max(extras, 1) + len(span), len(shape), cell_rank
        source = _SOURCE.format(
            preamble=preamble,
            counts=", ".join(map(str, counts)),
            size=8 * (counts[0] + counts[1] + len(layout)),
            bounds=f"{self.group_size}, 1" if self.heavy else self.group_size,
            loop=self,
            types=",\n      ".join(self.types),
            first_stage=f"{self.first_stage}, " if self.first_stage else "",
            parameters=", ".join(self.parameters),
            body=body,
        )
        groups = group_count(layout[0], self.span or self.group_size // self.threads_per_cell)
        return Launch(
            module(source, shared_bytes),
            groups,
            self.group_size,
            (*span, *layout),
            self.threads_per_cell,
        )


def warps_per_group(warp_bytes: int, reserved: int = 0) -> int:
    """Return how many warps, up to four, fit the shared memory that needs no opting in."""
    return max(1, min(4, (DEFAULT_SHARED_BYTES - reserved) // max(warp_bytes, 1)))
