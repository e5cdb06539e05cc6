"""The source of an operation's CUDA kernel, in each style."""

from typing import NamedTuple

from ..._model._dtypes import C_TYPES
from ..._model._kernel import Kernel
from . import _batch, _broadcast, _shared, _teams, _threads
from ._batch import Launch, Operand
from ._movers import SECTOR_BYTES

_LIGHT_BYTES = 256  # With more in a thread's cells, the compiler would spill to fit more threads.


class Recipe(NamedTuple):
    """What a kernel's source depends on, apart from its operands."""

    kernel: Kernel
    style: str
    computing_type: str
    sizes: tuple[int, ...]
    """The kernel's size arguments. The number of right-hand sides is `width`, not the cell's."""
    options: tuple[bool | None, ...]
    """Flags are compiled in. None stands for a number, which is an argument."""
    has_columns: tuple[bool, ...]
    report: bool

    @property
    def width(self) -> int:
        """How many right-hand sides the kernel takes at a time."""
        kernel = self.kernel
        return self.sizes[kernel.sizes.index(kernel.columns)] if kernel.columns else 1


def launch_for(recipe: Recipe, operands: tuple[Operand, ...]) -> Launch:
    drivers = {"registers": _for_threads, "team": _for_teams, "shared": _for_shared_memory}
    return drivers[recipe.style](recipe, operands)


def _for_shared_memory(recipe: Recipe, operands: tuple[Operand, ...]) -> Launch:
    """The last operand counts the right-hand sides that are left."""
    kernel, count = recipe.kernel, len(operands) - recipe.report - 1
    preamble, (options, extras) = f'#include "cellwise/{kernel.family}.hpp"', _options(recipe)
    arguments = ", ".join(map(str, [C_TYPES[recipe.computing_type], recipe.width, *recipe.sizes]))
    record = f"if (at.owns({count})) *at.cell({count}) = failed;", _batch.RAISE_FLAG.format(0)
    body = _block(
        options,
        "const auto columns = [&](const auto& at) {",
        f"  return min(batch.extra[1], reinterpret_cast<cw::Index>(at.cell({len(operands) - 1})));",
        "};",
        "problems.run(batch, options, columns, [&](const auto& at, bool failed) {",
        *(f"  {line}" for line in record if recipe.report),
        "});",
    )
    stages = _shared.Stages(
        f"cw::cuda::Stages<cw::{kernel.name}, {arguments}>",
        recipe.width,
        recipe.has_columns[:count],
        _shared.busy_lanes(kernel, recipe.sizes),
        kernel.scratch_bytes(recipe.sizes, recipe.computing_type),
    )
    return _shared.staged_launch_for(stages, preamble, body, operands, extras)


def _for_teams(recipe: Recipe, operands: tuple[Operand, ...]) -> Launch:
    kernel, count = recipe.kernel, len(operands) - recipe.report
    preamble, (options, extras) = f'#include "cuda/{kernel.family}.hpp"', _options(recipe)
    form = f"cw::cuda::Cooperative<cw::{kernel.name}>"
    others = ", ".join(f"x{i}" for i in range(1, count))

    def body(function: str, first: str) -> str:
        run = f"{form}::{function}(team, options, batch.extra[1], {first}, {others})"
        return _block(options, *_reported(recipe, run, f"x{count}.store_scalar(team, failed);"))

    if kernel.has_two_stages and (sharing := _broadcast.split(operands)):
        prepare = _block(options, f"return {form}::prepare(team, options, x0);")
        return _teams.sharing_launch_for(preamble, prepare, body("apply", "state"), sharing, extras)
    return _teams.launch_for(preamble, body("run", "x0"), operands, extras)


def _for_threads(recipe: Recipe, operands: tuple[Operand, ...]) -> Launch:
    kernel, count = recipe.kernel, len(operands) - recipe.report
    preamble, (options, extras) = f'#include "cellwise/{kernel.family}.hpp"', _options(recipe)
    name, number = f"cw::{kernel.name}", C_TYPES[recipe.computing_type]
    sizes = "".join(f", cw::Const<{size}>{{}}" for size in recipe.sizes)
    others = ", ".join(f"x{i}" for i in range(1, count))
    large = sum(x.computed_bytes for x in operands[:count]) > _LIGHT_BYTES
    # Wider numbers than float32 spill sooner, as in a 3 × 3 inverse for sm_75.
    heavy = kernel.effort > 1 or recipe.computing_type != "float32" or large

    def opening(cells: str) -> tuple[str, str]:
        return options, f"cw::Cell cell{{{{{cells}}}, options, {{}}}};"

    def body(first: str, run: str) -> str:
        closing = _reported(recipe, run, f"*x{count} = failed;")
        return _block(*opening(f"{first}, {others}"), *closing)

    if kernel.has_two_stages:
        # In another order, a light kernel on tiny right-hand sides would wait for scattered loads.
        reorder = kernel.effort > 1 or operands[1].cell_bytes >= SECTOR_BYTES
        if sharing := _broadcast.split(operands, reorder):
            prepare = _block(*opening("x0"), f"return {name}::prepare<{number}>(cell{sizes});")
            apply = body("nullptr", f"{name}::apply<{number}>(cell, state{sizes})")
            return _threads.sharing_launch_for(
                preamble, prepare, apply, sharing, extras, heavy=heavy
            )
    run = body("x0", f"cw::run_kernel<{name}, {number}>(cell{sizes})")
    return _threads.launch_for(preamble, run, operands, extras, heavy=heavy)


def _options(recipe: Recipe) -> tuple[str, int]:
    """Return the statement that defines ``options``, and how many extra words the kernel has."""
    extras, options = 2, []  # The first two are the flag's address and the count of columns.
    for option in recipe.options:
        if option is None:
            options.append(f"__longlong_as_double(batch.extra[{extras}])")
            extras += 1
        else:
            options.append(str(int(option)))
    return f"const double options[] = {{{', '.join(options) or 0}}};", extras


def _reported(recipe: Recipe, run: str, record: str) -> list[str]:
    """The statements that evaluate `run`. If failures are reported, `record` writes the mask."""
    if not recipe.report:
        return [f"{run};"]
    return [f"const bool failed = {run};", record, _batch.RAISE_FLAG.format(0)]


def _block(*lines: str) -> str:
    return "\n".join(f"    {line}" for line in lines)
