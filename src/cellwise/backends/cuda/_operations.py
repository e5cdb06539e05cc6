"""The CUDA kernels of the operation table. Nothing here is specific to one operation."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._model._binding import Binding
from ..._model._dtypes import C_TYPES, COMPLEX, ITEM_BYTES
from ..._model._kernel import Kernel
from ..._model._memory import Region
from ...frameworks._cuda import Queue
from . import _batch, _teams, _threads
from ._backend import Enqueuer
from ._batch import Launch, Operand

# Limits on the bytes of an operation's largest cell, for a thread to take it.
_REGISTER_BYTES = 256  # It fits in registers: 8 × 8 in float32, 5 × 5 in float64.
UNROLLED_BYTES = 512  # Some of it spills, which is still better than loops if there is no team.
MEMORY_BYTES = 1152  # The driver reserves a few times this for every thread that a device holds.
# Up to this n, threads share the right-hand sides, and each factors the matrix for itself.
_SMALL = 4
# A team takes at most this many times n right-hand sides, and more are shared among teams.
_PASSES = 4


class Recipe(NamedTuple):
    """What a kernel's source depends on, apart from its operands."""

    kernel: Kernel
    style: str
    computing_type: str
    sizes: tuple[int, ...]
    """The kernel's size arguments. The number of right-hand sides is per thread, not per cell."""
    options: tuple[bool | None, ...]
    """Flags are compiled in. None stands for a number, which is an argument."""
    has_columns: tuple[bool, ...]
    report: bool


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


class KernelEnqueuer(Enqueuer):
    """For one of the package's own kernels, on any batch."""

    def __init__(
        self, kernel: Kernel, binding: Binding, options: Sequence[Any], report: bool
    ) -> None:
        chosen, sizes = style(kernel, binding), dict(binding.sizes)
        assert chosen is not None
        if kernel.columns:
            # A thread takes all the right-hand sides if they are few, and otherwise one.
            n, k = kernel.extent(sizes), sizes[kernel.columns]
            size = n * k * ITEM_BYTES[binding.computing_type]
            few = max(n, k) <= _SMALL and size <= _REGISTER_BYTES // 2
            sizes[kernel.columns] = k if few else 1
        self._roles = [
            (len(x.axes), form.dtype, binding.computing_type_of(x), i >= len(binding.inputs))
            for i, (x, form) in enumerate(binding.operands)
        ] + [(0, "bool", "bool", True)] * report
        self._numbers = [_bits(x) for x in options if not isinstance(x, bool)]
        self._empty = all(0 in form.shape for form in binding.outputs)
        self._recipe = Recipe(
            kernel,
            chosen,
            binding.computing_type,
            tuple(size if isinstance(size, int) else sizes[size] for size in kernel.sizes),
            tuple(x if isinstance(x, bool) else None for x in options),
            tuple(kernel.columns in x.axes for x, _ in binding.operands) + (False,) * report,
            report,
        )

    def strips(self, regions: Sequence[Region]) -> Sequence["Strip"]:
        """The launches for these operands. Finding them needs no device."""
        operands = (Operand.of(x, *role) for x, role in zip(regions, self._roles, strict=True))
        return () if self._empty else _strips(self._recipe, tuple(operands))

    def enqueue(self, queue: Queue, regions: Sequence[Region], flag: int) -> None:
        for launch, offsets, columns in self.strips(regions):
            pointers = [x.address + offset for x, offset in zip(regions, offsets, strict=True)]
            launch.enqueue(queue, pointers, (flag, columns, *self._numbers))


class Strip(NamedTuple):
    """A launch on some of the right-hand sides."""

    launch: Launch
    offsets: tuple[int, ...]
    """Of each operand's first column, in bytes."""
    columns: int


def _bits(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


@functools.lru_cache(maxsize=1024)
def _strips(recipe: Recipe, operands: tuple[Operand, ...]) -> Sequence[Strip]:
    """Many right-hand sides are cut into pieces, which form a batch axis."""
    kernel, pairs = recipe.kernel, list(zip(operands, recipe.has_columns, strict=True))
    total = next((operand.cell_shape[-1] for operand, has in pairs if has), 1)
    if recipe.style == "team":
        width = min(total, _PASSES * operands[0].cell_shape[0])
    else:
        width = recipe.sizes[kernel.sizes.index(kernel.columns)] if kernel.columns else 1

    def strip(first: int, pieces: int, width: int) -> Strip:
        cut = tuple(_in_pieces(operand, pieces, width, has) for operand, has in pairs)
        offsets = tuple(first * operand.cell_strides[-1] if has else 0 for operand, has in pairs)
        return Strip(_launch(recipe, cut), offsets, width)

    pieces, rest = divmod(total, width)
    return [strip(0, pieces, width), *([strip(pieces * width, 1, rest)] if rest else [])]


def _in_pieces(operand: Operand, pieces: int, width: int, has_columns: bool) -> Operand:
    count, stride = (pieces, width * operand.cell_strides[-1]) if has_columns else (1, 0)
    cell = (*operand.cell_shape[:-1], width) if has_columns else operand.cell_shape
    shape, strides = (*operand.batch_shape, count), (*operand.batch_strides, stride)
    return operand._replace(batch_shape=shape, batch_strides=strides, cell_shape=cell)


def _launch(recipe: Recipe, operands: tuple[Operand, ...]) -> Launch:
    kernel, count = recipe.kernel, len(operands) - recipe.report
    cells = ", ".join(f"x{i}" for i in range(count))
    extras, options = 2, []  # The first two are the flag's address and the count of columns.
    for option in recipe.options:
        if option is None:
            options.append(f"__longlong_as_double(batch.extra[{extras}])")
            extras += 1
        else:
            options.append(str(int(option)))
    lines = [f"const double options[] = {{{', '.join(options) or 0}}};"]

    if recipe.style == "team":
        form = f"cw::cuda::Cooperative<cw::{kernel.name}>"
        run = f"{form}::run(team, options, batch.extra[1], {cells})"
        record = f"x{count}.store_scalar(team, failed);"
    else:
        lines.append(f"cw::Cell cell{{{{{cells}}}, options, {{}}}};")
        sizes = "".join(f", cw::Const<{size}>{{}}" for size in recipe.sizes)
        run = f"cw::run_kernel<cw::{kernel.name}, {C_TYPES[recipe.computing_type]}>(cell{sizes})"
        record = f"*x{count} = failed;"
    if recipe.report:
        lines += [f"const bool failed = {run};", record, _batch.RAISE_FLAG.format(0)]
    else:
        lines.append(f"{run};")

    body = "\n".join(f"    {line}" for line in lines)
    if recipe.style == "team":
        return _teams.launch_for(f'#include "cuda/{kernel.family}.hpp"', body, operands, extras)
    preamble = f'#include "cellwise/{kernel.family}.hpp"'
    heavy = kernel.effort > 1 or recipe.computing_type in COMPLEX
    unroll = recipe.style == "registers"
    return _threads.launch_for(preamble, body, operands, extras, unroll=unroll, heavy=heavy)
