"""The CUDA kernels of the operation table. Nothing here is specific to one operation."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._model._binding import Binding
from ..._model._kernel import Kernel
from ..._model._memory import Region
from ..._model._number import bits_of
from ._backend import Enqueuer
from ._batch import Launch, Operand
from ._broadcast import MIN_SHARERS
from ._commands import Commands
from ._recipes import Recipe, launch_for
from ._styles import size_arguments, style


class KernelEnqueuer(Enqueuer):
    """For one of the package's own kernels, on any batch."""

    def __init__(
        self, kernel: Kernel, binding: Binding, options: Sequence[Any], report: bool
    ) -> None:
        chosen = style(kernel, binding)
        assert chosen is not None
        self._roles = [
            (len(x.axes), form.dtype, binding.computing_type_of(x), i >= len(binding.inputs))
            for i, (x, form) in enumerate(binding.operands)
        ] + [(0, "bool", "bool", True)] * report
        self._numbers = [bits_of(x) for x in options if not isinstance(x, bool)]
        self._empty = all(0 in form.shape for form in binding.outputs)
        self._recipe = Recipe(
            kernel,
            chosen,
            binding.computing_type,
            size_arguments(kernel, binding),
            tuple(x if isinstance(x, bool) else None for x in options),
            tuple(kernel.columns in x.axes for x, _ in binding.operands) + (False,) * report,
            report,
        )

    def pieces(self, regions: Sequence[Region]) -> "Pieces":
        """The launch for these operands. Finding it needs no device."""
        operands = (Operand.of(x, *role) for x, role in zip(regions, self._roles, strict=True))
        return _pieces(self._recipe, tuple(operands))

    def enqueue(self, commands: Commands, regions: Sequence[Region], flag: int) -> None:
        if not self._empty:
            launch, width, counters = self.pieces(regions)
            pointers = [*(x.address for x in regions), *counters]
            launch.enqueue(commands, pointers, (flag, width, *self._numbers))


class Pieces(NamedTuple):
    """A launch in which many right-hand sides are cut into pieces, which form a batch axis."""

    launch: Launch
    width: int
    counters: tuple[int, ...]
    """What any further operand has in place of an address."""


@functools.lru_cache(maxsize=1024)
def _pieces(recipe: Recipe, operands: tuple[Operand, ...]) -> Pieces:
    pairs = list(zip(operands, recipe.has_columns, strict=True))
    total = next((operand.cell_shape[-1] for operand, has in pairs if has), 1)
    width = _piece_width(recipe, operands[0], total)
    count = -(-total // width)
    cut = tuple(_in_pieces(operand, count, width, has) for operand, has in pairs)
    if recipe.style != "shared":
        return Pieces(launch_for(recipe, cut), width, ())
    # The last piece may be narrower. The "address" of this operand is how many columns are left.
    left = Operand((count,), (-width,), (), (), "uint8", "uint8", True, False)
    return Pieces(launch_for(recipe, (*cut, left)), width, (total,))


def _piece_width(recipe: Recipe, matrix: Operand, total: int) -> int:
    """It divides the `total` of right-hand sides, unless the teams work in shared memory."""
    if recipe.style == "registers":
        return recipe.width
    best = matrix.cell_shape[0] if recipe.style == "team" else recipe.width
    if total < MIN_SHARERS * best:
        return total  # One team takes them in turn.
    if recipe.style == "shared":
        return best
    return next(width for width in range(best, 0, -1) if total % width == 0)


def _in_pieces(operand: Operand, pieces: int, width: int, has_columns: bool) -> Operand:
    count, stride = (pieces, width * operand.cell_strides[-1]) if has_columns else (1, 0)
    cell = (*operand.cell_shape[:-1], width) if has_columns else operand.cell_shape
    shape, strides = (*operand.batch_shape, count), (*operand.batch_strides, stride)
    return operand._replace(batch_shape=shape, batch_strides=strides, cell_shape=cell)
