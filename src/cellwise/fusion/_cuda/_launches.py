"""The launches of a graph's functions, for operands of given layouts."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._model._dtypes import COMPLEX, ITEM_BYTES, real_of
from ...backends.cuda import _batch, _launcher, _threads
from ...backends.cuda._batch import Launch, Operand
from ...backends.cuda._operations import MEMORY_BYTES
from ._code import Function

MAX_WORDS = _launcher.MAX_PARAMETER_BYTES // 8
# The words of ``batch.extra`` are the addresses of the flag and the scratch, and then the address
# of each shared input, followed by its strides unless it is dense.
FIRST_SHARED_WORD = 2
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


class BodyLaunch(NamedTuple):
    launch: Launch
    offsets: Sequence[Sequence[int]]
    """For each time that it is launched, the bytes to add to the address of each operand."""


def strides_passed(x: Operand) -> tuple[int, ...]:
    """Of a shared input."""
    dense = _batch.is_dense(x.cell_shape, x.cell_strides, ITEM_BYTES[x.stored])
    return () if dense else x.cell_strides


def parameter_words(cell_ranks: Sequence[int], batch_rank: int, extras: int) -> int:
    """The size of a `Batch` for operands with cells of these ranks."""
    return len(cell_ranks) * (1 + batch_rank + max([2, *cell_ranks])) + extras + 1 + batch_rank


def prologue_module(function: Function, shared: Mapping[int, Operand]) -> _launcher.Module:
    call, words = _call(function, shared)
    return _launcher.module(_PROLOGUE.format(text=function.text, words=words, call=call))


def body_launch(
    function: Function, shared: Mapping[int, Operand], cells: Sequence[Operand], report: bool
) -> BodyLaunch:
    """`cells` are the inputs that are not shared, the results, and the mask if it reports."""
    call, words = _call(function, shared)
    lines = [f"{call};"]
    if report:
        record = f"*x{len(cells) - 1} = failed;"
        lines = [f"const bool failed = {call};", record, _batch.RAISE_FLAG.format(0)]
    operands, offsets = _within_limit(_batch.merge_axes(cells), words)
    largest = max(math.prod(x.cell_shape) * ITEM_BYTES[x.computed] for x in cells)
    launch = _threads.launch_for(
        function.text,
        "\n".join(f"    {line}" for line in lines),
        tuple(operands),
        words,
        unroll=largest <= MEMORY_BYTES,
        heavy=bool(function.kernels) or function.length > _LONGEST_LIGHT,
    )
    return BodyLaunch(launch, offsets)


def _call(function: Function, shared: Mapping[int, Operand]) -> tuple[str, int]:
    """Return the call of the function, and how many words of ``batch.extra`` there are."""
    cells = (f"cw::cuda::numbers(x{i})" for i in itertools.count())
    arguments, used = ["reinterpret_cast<char*>(batch.extra[1])"], FIRST_SHARED_WORD
    for i in function.inputs:
        if (x := shared.get(i)) is None:
            arguments.append(next(cells))
            continue
        rank, part = len(strides_passed(x)), real_of(x.stored)
        element = x._replace(stored=part, computed=real_of(x.computed)).element
        sizes = ", ".join(map(str, [1 + (x.stored in COMPLEX), *x.cell_shape[:rank]]))
        words = ", ".join(f"batch.extra[{word}]" for word in range(used, used + 1 + rank))
        arguments.append(f"cw::cuda::InPlace<{element}, {sizes}>{{{{{words}}}}}")
        used += 1 + rank
    arguments += itertools.islice(cells, len(function.results))
    return "cw::elementwise::fused(\n      {})".format(",\n      ".join(arguments)), used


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
