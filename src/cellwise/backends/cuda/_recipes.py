"""The source of an operation's CUDA kernel, in each style."""

from typing import NamedTuple

from ..._model._dtypes import C_TYPES, COMPLEX
from ..._model._kernel import Kernel
from . import _batch, _teams, _threads
from ._batch import Launch, Operand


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


def launch_for(recipe: Recipe, operands: tuple[Operand, ...]) -> Launch:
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
