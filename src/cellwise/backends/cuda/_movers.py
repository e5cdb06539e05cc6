"""How each operand reaches the threads of a kernel: the twin of cuda/movers.hpp."""

import math
from collections.abc import Sequence

from ..._model._dtypes import ITEM_BYTES
from ._batch import WARP, Operand, is_dense
from ._commands import VECTOR_BYTES

# A thread reads a cell of up to this many bytes by itself, since it is no more than one sector.
SECTOR_BYTES = 32
# The most that a thread's dense cells may take, all together, for them to be held in registers.
_REGISTER_BYTES = 384


def choose(merged: Sequence[Operand], room: int, unroll: bool = True) -> tuple[list[str], int]:
    """Return the C++ type of each operand, and the shared memory of a warp, within `room` bytes."""
    in_registers = unroll and sum(x.computed_bytes for x in merged) <= _REGISTER_BYTES
    types, used = [], 0
    for index, x in enumerate(merged):
        size = math.prod(x.cell_shape)
        arguments = f"{_arguments(index, x)}, {size}, {x.stored_rows}"
        if in_registers and x.has_vector_cells:
            needed = WARP * (x.cell_bytes + VECTOR_BYTES)
            shared = f"cw::cuda::Exchanged<{arguments}, {used}>"
        else:
            needed = WARP * (size | 1) * ITEM_BYTES[x.computed]
            shared = f"cw::cuda::Staged<{arguments}, {used}, {str(x.starts_at_vector).lower()}>"
        if _gains_from_a_run(x) and used + needed <= room:
            types.append(shared)
            used += needed
        else:
            types.append(direct(index, x))
    return types, used


def direct(index: int, x: Operand) -> str:
    """Return the C++ type that reads or writes an operand without shared memory."""
    if x.has_vector_cells:
        size = math.prod(x.cell_shape)
        return f"cw::cuda::InVectors<{_arguments(index, x)}, {size}, {x.stored_rows}>"
    return f"cw::cuda::Direct<{', '.join([_arguments(index, x), *map(str, x.cell_shape)])}>"


def _arguments(index: int, x: Operand) -> str:
    return f"{index}, cw::cuda::{'kOutput' if x.is_output else 'kInput'}, {x.element}"


def _gains_from_a_run(x: Operand) -> bool:
    """Whether the cells lie end to end, and would not coalesce if each thread read its own."""
    if math.prod(x.cell_shape) <= 1 or (x.has_vector_cells and x.cell_bytes <= SECTOR_BYTES):
        return False
    return x.stored_rows > 0 and is_dense(x.batch_shape, x.batch_strides, x.cell_bytes)
