"""The launches of a graph's functions, for operands of given layouts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._model._dtypes import ITEM_BYTES
from ...backends.cuda import _batch, _launcher, _threads
from ...backends.cuda._batch import Launch, Operand
from ...backends.cuda._styles import MEMORY_BYTES
from ._call import Call, Roles, call_of
from ._code import Function

MAX_WORDS = _launcher.MAX_PARAMETER_BYTES // 8
# A longer function is bound by arithmetic.
_LONGEST_LIGHT = 200

_PROLOGUE = """\
{text}
struct Arguments {{
  cw::Index extra[{words}];
}};

extern "C" __global__ void __launch_bounds__(1) kernel(const Arguments batch) {{
  {call};
}}
"""


class PrologueLaunch(NamedTuple):
    module: _launcher.Module
    call: Call


class BodyLaunch(NamedTuple):
    launch: Launch
    call: Call
    offsets: Sequence[Sequence[int]]
    """For each time that it is launched, the bytes to add to the address of each operand."""


def parameter_words(cell_ranks: Sequence[int], batch_rank: int, extras: int) -> int:
    """The size of a `Batch` for operands with cells of these ranks."""
    return len(cell_ranks) * (1 + batch_rank + max([2, *cell_ranks])) + extras + 1 + batch_rank


def prologue_launch(function: Function, operands: Mapping[int, Operand]) -> PrologueLaunch:
    call = call_of(function, operands, Roles((), (), ()))
    text = _PROLOGUE.format(text=function.text, words=call.word_count, call=call.text)
    return PrologueLaunch(_launcher.module(text), call)


def body_launch(
    function: Function, operands: Mapping[int, Operand], roles: Roles, report: bool
) -> BodyLaunch:
    """If it reports, the mask is the last of the copied arrays."""
    call = call_of(function, operands, roles)
    lines = [f"{call.text};"]
    if report:
        record = f"*x{len(roles.copied) - 1} = failed;"
        lines = [f"const bool failed = {call.text};", record, _batch.RAISE_FLAG.format(0)]
    if roles.located:
        lines.insert(0, "const cw::cuda::Position<Batch> at(batch, index);")
    cells = [operands[i] for i in roles.copied] + [operands[i].steps_only() for i in roles.located]
    merged, offsets = _within_limit(_batch.merge_axes(cells), call.word_count)
    largest = max(math.prod(x.cell_shape) * ITEM_BYTES[x.computed] for x in cells)
    launch = _threads.launch_for(
        function.text,
        "\n".join(f"    {line}" for line in lines),
        tuple(merged),
        call.word_count,
        unroll=largest <= MEMORY_BYTES,
        heavy=bool(function.kernels) or function.length > _LONGEST_LIGHT,
    )
    return BodyLaunch(launch, call, offsets)


def _within_limit(merged: list[Operand], extras: int) -> tuple[list[Operand], list[list[int]]]:
    """While the strides do not fit a kernel's parameter, leave the shortest axis to the host."""
    offsets, ranks = [[0] * len(merged)], [len(x.cell_shape) for x in merged]
    while parameter_words(ranks, len(shape := merged[0].batch_shape), extras) > MAX_WORDS:
        axis = shape.index(min(shape))
        offsets = [
            [start + i * x.batch_strides[axis] for start, x in zip(starts, merged, strict=True)]
            for starts in offsets
            for i in range(shape[axis])
        ]
        merged = [_without(x, axis) for x in merged]
    return merged, offsets


def _without(x: Operand, axis: int) -> Operand:
    shape, strides = ((*row[:axis], *row[axis + 1 :]) for row in (x.batch_shape, x.batch_strides))
    return x._replace(batch_shape=shape, batch_strides=strides)
