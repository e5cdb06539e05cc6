"""The CUDA kernels of the operation table. Nothing here is specific to one operation."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._model._binding import Binding
from ..._model._kernel import Kernel
from ..._model._memory import Region
from ._backend import Enqueuer
from ._batch import Launch, Operand
from ._broadcast import MIN_SHARERS
from ._commands import Commands
from ._recipes import Recipe, launch_for
from ._styles import size_arguments, style

_MOST_TURNS = 16  # That a team takes at its right-hand sides, if the device might have idle teams.
_ENOUGH_TEAMS = 2048  # To keep a large device busy.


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
        self._numbers = [_bits(x) for x in options if not isinstance(x, bool)]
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

    def strips(self, regions: Sequence[Region]) -> Sequence["Strip"]:
        """The launches for these operands. Finding them needs no device."""
        operands = (Operand.of(x, *role) for x, role in zip(regions, self._roles, strict=True))
        return () if self._empty else _strips(self._recipe, tuple(operands))

    def enqueue(self, commands: Commands, regions: Sequence[Region], flag: int) -> None:
        for launch, offsets, columns in self.strips(regions):
            pointers = [x.address + offset for x, offset in zip(regions, offsets, strict=True)]
            launch.enqueue(commands, pointers, (flag, columns, *self._numbers))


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
    pairs = list(zip(operands, recipe.has_columns, strict=True))
    total = next((operand.cell_shape[-1] for operand, has in pairs if has), 1)
    width = _piece_width(recipe, operands[0], total)

    def strip(first: int, pieces: int, width: int) -> Strip:
        offsets = tuple(first * operand.cell_strides[-1] if has else 0 for operand, has in pairs)
        pieced = (_in_pieces(operand, pieces, width, has) for operand, has in pairs)
        cut = tuple(map(Operand.moved, pieced, offsets))
        return Strip(launch_for(recipe, cut), offsets, width)

    pieces, rest = divmod(total, width)
    return [strip(0, pieces, width), *([strip(pieces * width, 1, rest)] if rest else [])]


def _piece_width(recipe: Recipe, matrix: Operand, total: int) -> int:
    """If it does not divide the `total` of right-hand sides, the rest take a second launch."""
    if recipe.style == "registers":
        return recipe.width
    best = matrix.cell_shape[0] if recipe.style == "team" else recipe.width
    if total < MIN_SHARERS * best:
        return total  # One team takes them in turn.
    # Lanes that hold rows solve a column at a time. Those in shared memory need many to be busy.
    least = 1 if recipe.style == "team" else (best + 1) // 2
    widths = *range(best, least - 1, -1), *range(best + 1, _MOST_TURNS * best + 1)
    has_enough_cells = math.prod(matrix.batch_shape) >= _ENOUGH_TEAMS
    return next((x for x in widths if total % x == 0), total if has_enough_cells else best)


def _in_pieces(operand: Operand, pieces: int, width: int, has_columns: bool) -> Operand:
    count, stride = (pieces, width * operand.cell_strides[-1]) if has_columns else (1, 0)
    cell = (*operand.cell_shape[:-1], width) if has_columns else operand.cell_shape
    shape, strides = (*operand.batch_shape, count), (*operand.batch_strides, stride)
    return operand._replace(batch_shape=shape, batch_strides=strides, cell_shape=cell)
