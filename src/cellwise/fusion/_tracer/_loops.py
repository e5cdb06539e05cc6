"""`cw.scan` and `cw.while_loop` in a trace. The body is recorded once, whatever the steps."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._model._errors import STILL_GOING
from ..._model._shapes import Form
from ..._symbolic._graph import COVERS
from ..._symbolic._loops import enclosed, variable
from .._plain_loops import Step, changed_shape, held
from . import _in_memory as in_memory
from ._axes import Axes, broadcast, cell_of, in_cell
from ._batch import is_batch
from ._moves import broadcast_to
from ._state import current
from ._stores import Store
from ._table import FUNCTIONS, traced
from ._traced import Traced

_MOST_ATTEMPTS = 16
# Given the counter and the carry: the next carry, and the nodes to sum over the steps.
_Body = Callable[[int, list[Traced]], tuple[Sequence[Traced], Sequence[int]]]


class _Results(NamedTuple):
    carry: list[Traced]
    sums: list[int]


def scan(
    step: Step,
    carry: Sequence[Traced],
    xs: Sequence[Traced],
    axes: Sequence[int],
    out_axes: Callable[[Sequence[Traced]], Sequence[int]],
) -> tuple[list[Traced], list[Traced]]:
    recorder, stacked = current(), list[Axes]()
    for x, axis in zip(xs, axes, strict=True):
        in_cell("scan", x.axes, [axis])
    steps = xs[0].axes[axes[0]]

    def body(counter: int, carry: list[Traced]) -> tuple[Sequence[Traced], list[int]]:
        following, given = step(
            carry, [_row(x, a % x.ndim, counter) for x, a in zip(xs, axes, strict=True)]
        )
        ys, written = [*map(traced, given)], []
        stacked.clear()
        for y, axis in zip(ys, out_axes(ys), strict=True):
            at = y.ndim + 1 + axis
            stacked.append((*y.axes[:at], steps, *y.axes[at:]))
            before, after = _sizes(y.axes[:at]), _sizes(y.axes[at:])
            shape = (*before, steps, *after)
            written.append(
                in_memory.scatter(recorder, y.position, shape, len(before), counter, COVERS)
            )
        return following, written

    last, sums = _loop("scan", carry, steps, False, body)
    ys = []
    for position, whole in zip(sums, stacked, strict=True):
        places = np.arange(math.prod(cell_of(whole))).reshape(cell_of(whole))
        ys.append(Traced(recorder, position, whole, False).view_of(places, whole))
    return last, ys


def _sizes(axes: Axes) -> tuple[int, ...]:
    return cell_of(tuple([axis for axis in axes if not is_batch(axis) or axis.width > 1]))


def _row(x: Traced, axis: int, counter: int) -> Traced:
    recorder, axes = x.recorder, (*x.axes[:axis], *x.axes[axis + 1 :])
    if not x.places.size:
        return broadcast_to(recorder.literal(0, x.dtype_name), axes)
    index = {axis: in_memory.as_vector(recorder, counter)}
    node = in_memory.gather(recorder, x.store.position, x.places, index, streams=True)
    row = Traced(recorder, recorder.reshape(node, cell_of(axes)), axes, x.weak)
    row.store.is_foreign = True
    return row


def while_loop(
    going: Callable[[Sequence[Traced]], Traced],
    body: Callable[[Sequence[Traced]], Sequence[Traced]],
    state: Sequence[Traced],
    max_steps: int,
    fails: bool,
) -> tuple[list[Traced], Traced]:
    """The last state, and where it is still going. If it `fails`, so do those cells."""
    recorder = current()

    def with_flag(active: Traced, state: Sequence[Traced]) -> list[Traced]:
        position = in_memory.as_vector(recorder, active.position)
        flat = Traced(recorder, position, (math.prod(active.cell),), False)
        return [FUNCTIONS["any"](flat, -1), active, *state]

    def step(counter: int, carry: list[Traced]) -> tuple[Sequence[Traced], list[int]]:
        _, active, *old = carry
        following = [*map(traced, body([x.aliased(x.weak) for x in old]))]
        chosen = []
        for new, x in zip(following, old, strict=True):
            mask = held(active, _joint("while_loop", x, new))
            if math.prod(active.cell) > 1:  # Several problems in a cell. The loop masks only cells.
                new = recorder.where(mask, new, x)
            chosen.append(broadcast_to(new, broadcast([mask.axes, new.axes])))
        still = traced(going(chosen))
        if math.prod(active.cell) > 1:
            still = still & active
        else:
            still = broadcast_to(still, broadcast([still.axes, active.axes]))
        return with_flag(still, chosen), []

    start = with_flag(traced(going(state)), state)
    _, unfinished, *last = _loop("while_loop", start, max_steps, True, step).carry
    if fails:
        recorder.fail(unfinished, STILL_GOING)
    return last, unfinished


def _joint(name: str, old: Traced, new: Traced) -> Axes:
    try:
        return broadcast([old.axes, new.axes])
    except ValueError:
        raise changed_shape(name, old.axes, new.axes) from None


def _loop(name: str, start: Sequence[Traced], steps: int, stops: bool, body: _Body) -> _Results:
    """A carry may start as zeros with no batch. It is traced again until a step keeps its form."""
    recorder = current()
    failed, oldest = recorder.failed, recorder.oldest_writable
    for _ in range(_MOST_ATTEMPTS):
        positions = [x.position for x in start]
        forms = [Form((), "int64"), *(Form(x.cell, x.dtype_name) for x in start)]
        counter, *own = variables = [variable(recorder, form) for form in forms]
        recorder.failed, recorder.oldest_writable = None, Store(0).number
        try:
            carry = [Traced(recorder, at, x.axes, x.weak) for at, x in zip(own, start, strict=True)]
            given, sums = body(counter, carry)
            failures: list[int] = [] if recorder.failed is None else [recorder.failed]
        finally:
            recorder.failed, recorder.oldest_writable = failed, oldest
        pairs = [_alike(name, old, traced(new)) for old, new in zip(start, given, strict=True)]
        if all(_kind(old) == _kind(x) for (old, _), x in zip(pairs, start, strict=True)):
            break
        start = [old for old, _ in pairs]
    else:
        raise ValueError(f"cw.{name}: what a step carries to the next grows at every step")
    outputs = [*(new.position for _, new in pairs), *sums, *failures]
    results = enclosed(recorder, variables, positions, outputs, steps, stops)
    if failures:
        recorder.fail(Traced(recorder, results.pop(), (), False))
    last = [Traced(recorder, at, x.axes, x.weak) for at, x in zip(results, start, strict=False)]
    return _Results(last, results[len(start) :])


def _kind(x: Traced) -> object:
    return x.axes, x.dtype_name, x.weak


def _alike(name: str, old: Traced, new: Traced) -> tuple[Traced, Traced]:
    recorder, axes, weak = old.recorder, _joint(name, old, new), old.weak and new.weak
    dtype = recorder.promote([old, new])[0]
    first, second = (
        broadcast_to(recorder.convert(x, dtype), axes).aliased(weak) for x in (old, new)
    )
    return first, second
