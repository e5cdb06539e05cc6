"""The launches of a graph's functions, for operands of given layouts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...backends.cuda import _batch, _launcher, _shared, _threads
from ...backends.cuda._batch import WARP, Launch, Operand
from ._call import Call, Roles, call_of
from ._code import Function

MAX_WORDS = _launcher.MAX_PARAMETER_BYTES // 8
# A longer function is bound by arithmetic.
_LONGEST_LIGHT = 200
# A thread copies a larger cell in a loop.
_UNROLLED_BYTES = 1152

_PROLOGUE = """\
{text}
struct Arguments {{
  cw::Index extra[{words}];
}};

extern "C" __global__ void __launch_bounds__({threads}) kernel(const Arguments batch) {{
  [[maybe_unused]] char* const work = cw::cuda::warp_memory(0);
  {call};
}}
"""


class PrologueLaunch(NamedTuple):
    module: _launcher.Module
    threads: int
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
    threads, text, work_bytes = 1, function.text, function.work_bytes
    if work_bytes is not None:
        threads, text = WARP, _shared.Team(WARP, work_bytes).preamble + text
    text = _PROLOGUE.format(text=text, threads=threads, words=call.word_count, call=call.text)
    return PrologueLaunch(_launcher.module(text, work_bytes or 0), threads, call)


def body_launch(
    function: Function, operands: Mapping[int, Operand], roles: Roles, report: bool
) -> BodyLaunch:
    """If it reports, the mask is the last of the copied arrays."""
    call = call_of(function, operands, roles)
    lines = [f"{call.text};"]
    if report:
        record = f"*x{len(roles.copied) - 1} = failed;"
        lines = [
            f"const bool failed = {call.text};",
            "CW_ONCE {",
            f"  {record}",
            f"  {_batch.RAISE_FLAG.format(0)}",
            "}",
        ]
    if roles.located:
        lines.insert(0, "const cw::cuda::Position<Batch> at(batch, index);")
    cells = [operands[i] for i in roles.copied] + [operands[i].steps_only() for i in roles.located]
    merged, offsets = _within_limit(_batch.merge_axes(cells), call.word_count)
    body = "\n".join(f"    {line}" for line in lines)
    if (work_bytes := function.work_bytes) is not None:
        most = _shared.most_bytes(((x.cell_shape, x.computed) for x in cells), work_bytes)
        busy = (_shared.busy_lanes(use.kernel, use.sizes) for use in function.kernels)
        team = _shared.Team.fitting(max([_shared.FEWEST_LANES, *busy]), most, work_bytes)
        launch = _shared.launch_for(team, function.text, body, tuple(merged), call.word_count)
        return BodyLaunch(launch, call, offsets)
    largest = max(x.computed_bytes for x in cells)
    launch = _threads.launch_for(
        function.text,
        body,
        tuple(merged),
        call.word_count,
        unroll=largest <= _UNROLLED_BYTES,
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
    return x.moved(x.batch_strides[axis])._replace(batch_shape=shape, batch_strides=strides)
