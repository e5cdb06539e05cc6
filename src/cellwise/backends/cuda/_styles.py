"""Who runs a cell of an operation on a CUDA device.

- "registers": a thread, with constant sizes.
- "team": a lane for each row, which it holds in registers. Only the solvers have this form.
- "shared": a team of lanes, with run-time sizes and the cell in shared memory.

No cell lives in a thread's local memory. The driver reserves that for every thread that the device
can hold, which on an H100 is 270 MB for each kilobyte.
"""

import math
from collections.abc import Sequence

from ..._model._binding import Binding
from ..._model._dtypes import ITEM_BYTES
from ..._model._kernel import Kernel
from ...frameworks._spec import Spec
from . import _availability, _shared, _teams

MOST_ELEMENTS = _teams.MAX_SIZE**2
"""In any one operand of a cell, with one right-hand side."""

# Past this, a solver's team is better than a thread: 8 × 8 in float32, 5 × 5 in float64.
_REGISTER_BYTES = 256
_SMALL = 4
# The most scratch for a thread, up to each size. It has a kilobyte of registers.
_SCRATCH_BYTES = {_SMALL: math.inf, 8: 1280, math.inf: 512}
# A team in shared memory takes this many right-hand sides at a time.
_SHARED_COLUMNS = 16


def suits_a_thread(kernel: Kernel, sizes: Sequence[int], dtype: str, largest_bytes: int) -> bool:
    """Whether one thread can run a cell, given the size arguments and the computing type."""
    extent = kernel.extent(kernel.named(sizes))
    most = next(most for n, most in _SCRATCH_BYTES.items() if extent <= n)
    return kernel.scratch_bytes(sizes, dtype) <= most and largest_bytes <= kernel.thread_bytes


def style(kernel: Kernel, binding: Binding) -> str | None:
    """Which of the three styles runs these cells, or None if they are too large for any."""
    elements = max(math.prod(shape) for shape in _cell_shapes(kernel, binding, 1))
    if elements > MOST_ELEMENTS:
        return None
    dtype = binding.computing_type
    largest = elements * ITEM_BYTES[dtype]
    if kernel.has_team_form:
        # With several right-hand sides, threads would each factor the matrix.
        alone = kernel.extent(binding.sizes) <= _SMALL or _columns(kernel, binding) == 1
        return "registers" if alone and largest <= _REGISTER_BYTES else "team"
    fits = suits_a_thread(kernel, _arguments(kernel, binding, 1), dtype, largest)
    return "registers" if fits else "shared"


def why_not(kernel: Kernel, binding: Binding, specs: Sequence[Spec]) -> str | None:
    """Why there is no kernel for these cells, on the device of these arrays."""
    if (chosen := style(kernel, binding)) is None:
        return "the cells are too large for a CUDA kernel"
    if chosen != "shared":
        return None
    width, dtype = _width(kernel, binding), binding.computing_type
    pairs = zip(_cell_shapes(kernel, binding, width), binding.operands, strict=True)
    cells = [(shape, binding.computing_type_of(x)) for shape, (x, _) in pairs]
    scratch = kernel.scratch_bytes(_arguments(kernel, binding, width), dtype)
    return _shared.why_not(_shared.most_bytes(cells, scratch), _availability.shared_bytes(specs))


def reads_first(kernel: Kernel, binding: Binding) -> bool:
    """Whether an input is read whole before a result is written, so that they may be one array."""
    # Threads that share a matrix read it at different times.
    return kernel.columns is None and style(kernel, binding) != "shared"


def size_arguments(kernel: Kernel, binding: Binding) -> tuple[int, ...]:
    """The kernel's size arguments, with the number of right-hand sides that it takes at a time."""
    return _arguments(kernel, binding, _width(kernel, binding))


def _width(kernel: Kernel, binding: Binding) -> int:
    """A thread takes all the right-hand sides if they are few, and otherwise one."""
    n, k = kernel.extent(binding.sizes), _columns(kernel, binding)
    if style(kernel, binding) == "shared":
        longest = max(1, *_cell_shapes(kernel, binding, 1)[0])
        return max(1, min(k, _SHARED_COLUMNS, MOST_ELEMENTS // longest))
    size = n * k * ITEM_BYTES[binding.computing_type]
    return k if max(n, k) <= _SMALL and size <= _REGISTER_BYTES // 2 else 1


def _columns(kernel: Kernel, binding: Binding) -> int:
    return binding.sizes[kernel.columns] if kernel.columns else 1


def _arguments(kernel: Kernel, binding: Binding, width: int) -> tuple[int, ...]:
    sizes = {**binding.sizes, kernel.columns or "": width}
    return tuple(size if isinstance(size, int) else sizes[size] for size in kernel.sizes)


def _cell_shapes(kernel: Kernel, binding: Binding, width: int) -> list[tuple[int, ...]]:
    sizes = {**binding.sizes, kernel.columns or "": width}
    return [argument.cell_shape(sizes) for argument, _ in binding.operands]
