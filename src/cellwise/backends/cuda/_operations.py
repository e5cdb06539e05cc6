"""The CUDA kernels of the operation table. Nothing here is specific to one operation."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ... import _headers
from ..._dtypes import C_TYPES, COMPLEX, ITEM_BYTES
from ..._memory import Region
from ..._operation import Kernel
from ..._problem import Problem
from ...frameworks._cuda import Queue
from . import _launcher, _teams, _threads
from ._batch import Operand, Plan

# Limits on the bytes of an operation's largest cell, for a thread to take it.
_REGISTER_BYTES = 256  # It fits in registers: 8 × 8 in float32, 5 × 5 in float64.
_UNROLLED_BYTES = 512  # Some of it spills, which is still better than loops if there is no team.
_MEMORY_BYTES = 1152  # The driver reserves a few times this for every thread that a device holds.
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
    """Its size arguments. That of the columns is those of a thread."""
    options: tuple[bool | None, ...]
    """Flags are compiled in. None stands for a number, which is an argument."""
    has_columns: tuple[bool, ...]
    report: bool


def style(problem: Problem) -> str | None:
    """Who runs a cell: a thread, in "registers" or "memory", or a "team". None if too large."""
    kernel, signature = problem.operation.kernel, problem.operation.signature
    assert kernel is not None
    columns = problem.sizes[kernel.columns] if kernel.columns else 1
    sizes = {**problem.sizes, kernel.columns or "": 1}
    arguments = signature.inputs + signature.outputs
    elements = max(math.prod(argument.cell_shape(sizes)) for argument in arguments)
    largest = elements * ITEM_BYTES[problem.computing_type]

    n, team_header = kernel.extent(problem.sizes), _headers.read(f"cuda/{kernel.family}.hpp") or ""
    if f"struct Cooperative<{kernel.name}>" in team_header:
        if largest <= _REGISTER_BYTES and (n <= _SMALL or columns == 1):
            return "registers"
        return "team" if n <= _teams.MAX_SIZE else None
    if kernel.cuda_limit is not None and n > kernel.cuda_limit:
        return None
    if largest <= _UNROLLED_BYTES:
        return "registers"
    return "memory" if largest <= _MEMORY_BYTES else None


class Launcher:
    """Enqueues a problem's kernel: an `Enqueue`.

    With `report` there are two more outputs: the mask of the failed cells, and an int32 that says
    whether there are any.
    """

    def __init__(self, problem: Problem, report: bool) -> None:
        kernel, signature = problem.operation.kernel, problem.operation.signature
        chosen = style(problem)
        assert kernel is not None
        assert chosen is not None
        sizes = dict(problem.sizes)
        if kernel.columns:
            # A thread takes all the right-hand sides if they are few, and otherwise one.
            n, k = kernel.extent(sizes), sizes[kernel.columns]
            size = n * k * ITEM_BYTES[problem.computing_type]
            few = max(n, k) <= _SMALL and size <= _REGISTER_BYTES // 2
            sizes[kernel.columns] = k if few else 1
        arguments = signature.inputs + signature.outputs
        self._roles = [
            (len(x.axes), form.dtype, problem.computing_type_of(x), i >= len(signature.inputs))
            for i, (x, form) in enumerate(
                zip(arguments, problem.inputs + problem.outputs, strict=True)
            )
        ] + [(0, "bool", "bool", True)] * report
        self._numbers = [_bits(x) for x in problem.options if not isinstance(x, bool)]
        self._empty = all(0 in form.shape for form in problem.outputs)
        self._recipe = Recipe(
            kernel,
            chosen,
            problem.computing_type,
            tuple(size if isinstance(size, int) else sizes[size] for size in kernel.sizes),
            tuple(x if isinstance(x, bool) else None for x in problem.options),
            tuple(kernel.columns in x.axes for x in arguments) + (False,) * report,
            report,
        )

    def steps(self, regions: Sequence[Region]) -> Sequence["Step"]:
        """The launches for these operands. Planning needs no device."""
        operands = (Operand.of(x, *role) for x, role in zip(regions, self._roles, strict=False))
        return () if self._empty else _steps(self._recipe, tuple(operands))

    def __call__(self, queue: Queue, regions: Sequence[Region]) -> None:
        flag = 0
        if self._recipe.report:
            *regions, (flag, *_) = regions
            _launcher.clear(queue, flag, ITEM_BYTES["int32"])
        for plan, offsets, columns in self.steps(regions):
            pointers = [x.address + offset for x, offset in zip(regions, offsets, strict=True)]
            plan.launch(queue, pointers, (flag, columns, *self._numbers))


class Step(NamedTuple):
    plan: Plan
    offsets: tuple[int, ...]
    """Of each operand's first column, in bytes."""
    columns: int


def _bits(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


@functools.lru_cache(maxsize=1024)
def _steps(recipe: Recipe, operands: tuple[Operand, ...]) -> Sequence[Step]:
    """Plan the launches. Many right-hand sides are cut into pieces, which form a batch axis."""
    kernel, pairs = recipe.kernel, list(zip(operands, recipe.has_columns, strict=True))
    total = next((operand.cell_shape[-1] for operand, has in pairs if has), 1)
    if recipe.style == "team":
        width = min(total, _PASSES * operands[0].cell_shape[0])
    else:
        width = recipe.sizes[kernel.sizes.index(kernel.columns)] if kernel.columns else 1

    def step(first: int, pieces: int, width: int) -> Step:
        cut = tuple(_in_pieces(operand, pieces, width, has) for operand, has in pairs)
        offsets = tuple(first * operand.cell_strides[-1] if has else 0 for operand, has in pairs)
        return Step(_plan(recipe, cut), offsets, width)

    pieces, rest = divmod(total, width)
    return [step(0, pieces, width), *([step(pieces * width, 1, rest)] if rest else [])]


def _in_pieces(operand: Operand, pieces: int, width: int, has_columns: bool) -> Operand:
    if not has_columns:
        return operand._replace(
            batch_shape=(*operand.batch_shape, 1), batch_strides=(*operand.batch_strides, 0)
        )
    return operand._replace(
        batch_shape=(*operand.batch_shape, pieces),
        batch_strides=(*operand.batch_strides, width * operand.cell_strides[-1]),
        cell_shape=(*operand.cell_shape[:-1], width),
    )


def _plan(recipe: Recipe, operands: tuple[Operand, ...]) -> Plan:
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
        run = (
            f"cw::cuda::Cooperative<cw::{kernel.name}>::run(team, options, batch.extra[1], {cells})"
        )
        record = f"x{count}.store_scalar(team, failed);"
    else:
        lines.append(f"cw::Cell cell{{{{{cells}}}, options, {{}}}};")
        sizes = "".join(f", cw::Const<{size}>{{}}" for size in recipe.sizes)
        run = f"cw::run_kernel<cw::{kernel.name}, {C_TYPES[recipe.computing_type]}>(cell{sizes})"
        record = f"*x{count} = failed;"
    if recipe.report:
        lines += [f"const bool failed = {run};", record]
        lines.append("if (failed) atomicOr(reinterpret_cast<int*>(batch.extra[0]), 1);")
    else:
        lines.append(f"{run};")

    body = "\n".join(f"    {line}" for line in lines)
    if recipe.style == "team":
        return _teams.plan(f'#include "cuda/{kernel.family}.hpp"', body, operands, extras)
    preamble = f'#include "cellwise/{kernel.family}.hpp"'
    heavy = kernel.effort > 1 or recipe.computing_type in COMPLEX
    unroll = recipe.style == "registers"
    return _threads.plan(preamble, body, operands, extras, unroll=unroll, heavy=heavy)
