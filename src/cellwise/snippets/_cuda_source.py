"""The source and geometry of a kernel for CUDA."""

import math
from collections.abc import Sequence

from .._model._memory import Region
from .._model._typing import Shape
from ..backends.cuda import _batch, _movers, _threads
from ..backends.cuda._batch import WARP, Launch, Operand
from ._passes import Program, Slot
from ._source import numbered, shared_source, value_type, view_type

_REGISTER_ELEMENTS = 64


def operands_of(program: Program, batch: Shape, regions: Sequence[Region]) -> tuple[Operand, ...]:
    """The operands that are cells, and last of all one that gives the batch its shape."""
    operands = []
    for slot, region in zip(program.slots, regions, strict=True):
        if not slot.parameter.whole:
            rank, writes = len(slot.cell_shape), slot.role == "write"
            operand = Operand.of(region, rank, slot.stored, slot.computed, writes)
            operands.append(operand.steps_only() if slot.role == "sum" else operand)
    whole_batch = Operand.of(Region(0, batch, (0,) * len(batch), 1), 0, "uint8", "uint8", False)
    return (*operands, whole_batch.steps_only())


def _statements(program: Program) -> tuple[str, int]:
    """The body for one cell, and how many extra words it reads.

    Those are the addresses of the mask of failed cells, of a Fault and of the flag that some cell
    has failed, and then the whole arrays.
    """
    before, after, cells, extras = [], [], 0, 3
    if program.checked or program.reports:
        before.append("cw::snippet::context() = {(cw::snippet::Fault*)batch.extra[1], index};")
    if program.reports:
        after.append("const bool failed = cw::snippet::context().failed;")
        after.append("reinterpret_cast<bool*>(batch.extra[0])[index] = failed;")
        after.append(_batch.RAISE_FLAG.format(2))
    for number, slot in enumerate(program.slots):
        if slot.parameter.whole:
            rank = len(slot.parameter.axes)
            opened = f"open_whole<{view_type(slot)}, {rank}>(batch.extra + {extras}, {number})"
            extras += 1 + 2 * rank
        else:
            opened = _open_cell(slot, number, cells)
            after += _close_cell(program, slot, number, cells)
            cells += 1
        before.append(f"auto v{number} = cw::snippet::{opened};")
    values = "".join(f", v{number}" for number in range(len(program.slots)))
    return "\n".join(f"    {x}" for x in [*before, f"cw_run(index{values});", *after]), extras


def _open_cell(slot: Slot, number: int, cell: int) -> str:
    arguments = ", ".join([value_type(slot), *map(str, slot.cell_shape)])
    if slot.role == "read":
        return f"read_cell<{arguments}>(x{cell}, {number})"
    return f"new_cell<{arguments}>({number})"


def _close_cell(program: Program, slot: Slot, number: int, cell: int) -> list[str]:
    size = math.prod(slot.cell_shape)
    if slot.role == "write":
        return [f"cw::snippet::write_cell<{size}>(v{number}, x{cell});"]
    if slot.role == "sum":
        in_warps = (program.definition.block_dim or WARP) % WARP == 0
        full_warp = f"(index | {WARP - 1}) < batch.count" if in_warps else "false"
        address = f"cw::cuda::Position<Batch>(batch, index).cell({cell})"
        return [f"cw::snippet::add_cell<{size}>(v{number}, {address}, {full_warp});"]
    return []


def launch_for(program: Program, operands: tuple[Operand, ...]) -> Launch:
    definition, (body, extras) = program.definition, _statements(program)
    preamble = numbered(shared_source(program, "cuda/snippet.hpp"))
    # To check indices or report failures, each thread keeps its context in the shared memory.
    if definition.block_dim is None and not (program.checked or program.reports):
        unroll = all(math.prod(slot.cell_shape) <= _REGISTER_ELEMENTS for slot in program.slots)
        return _threads.launch_for(preamble, body, operands, extras, unroll=unroll, heavy=True)

    merged, block_dim = _batch.merge_axes(operands), definition.block_dim or 4 * WARP
    types = [str(definition.synchronises(program.backward)).lower()]
    types += (_movers.direct(i, x) for i, x in enumerate(merged))
    loop = _batch.Loop("cw::snippet::for_each_block", types, _threads.pointers(merged), block_dim)
    return loop.launch(preamble, body, merged, extras)
