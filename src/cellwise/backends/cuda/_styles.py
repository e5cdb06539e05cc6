"""Who runs a cell of an operation on a CUDA device."""

import math

from ..._model._binding import Binding
from ..._model._dtypes import ITEM_BYTES
from ..._model._kernel import Kernel
from . import _teams

# Limits on the bytes of an operation's largest cell, for a thread to take it.
_REGISTER_BYTES = 256  # It fits in registers: 8 × 8 in float32, 5 × 5 in float64.
UNROLLED_BYTES = 512  # Some of it spills, which is still better than loops if there is no team.
MEMORY_BYTES = 1152  # The driver reserves a few times this for every thread that a device holds.
# Up to this n, threads share the right-hand sides, and each factors the matrix for itself.
_SMALL = 4


def style(kernel: Kernel, binding: Binding) -> str | None:
    """Who runs a cell: a thread, in "registers" or "memory", or a "team". None if too large."""
    columns = binding.sizes[kernel.columns] if kernel.columns else 1
    sizes = {**binding.sizes, kernel.columns or "": 1}
    elements = max(math.prod(argument.cell_shape(sizes)) for argument, _ in binding.operands)
    largest = elements * ITEM_BYTES[binding.computing_type]

    n = kernel.extent(binding.sizes)
    if kernel.has_team_form:
        if largest <= _REGISTER_BYTES and (n <= _SMALL or columns == 1):
            return "registers"
        return "team" if n <= _teams.MAX_SIZE else None
    if kernel.cuda_limit is not None and n > kernel.cuda_limit:
        return None
    if largest <= UNROLLED_BYTES:
        return "registers"
    return "memory" if largest <= MEMORY_BYTES else None


def size_arguments(kernel: Kernel, binding: Binding) -> tuple[int, ...]:
    """Those of the kernel. It takes all the right-hand sides if they are few, and otherwise one."""
    sizes = dict(binding.sizes)
    if kernel.columns:
        n, k = kernel.extent(sizes), sizes[kernel.columns]
        size = n * k * ITEM_BYTES[binding.computing_type]
        few = max(n, k) <= _SMALL and size <= _REGISTER_BYTES // 2
        sizes[kernel.columns] = k if few else 1
    return tuple(size if isinstance(size, int) else sizes[size] for size in kernel.sizes)
