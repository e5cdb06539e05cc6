"""What `cw.scan` and `cw.while_loop` mean: Python's loops, on whole batches."""

from collections.abc import Callable, Sequence
from typing import Any

from .._model import _dtypes
from .._model._settings import changed
from .._model._shapes import broadcast
from .._model._typing import Array, Arrays, Shape
from ..frameworks._adapter import Adapter
from ._evaluation import over_cell

# From the carry and a row of each input to the next carry and a row of each result.
Step = Callable[[Any, Any], tuple[list[Array], list[Array]]]


def changed_shape(name: str, old: Shape, new: Shape) -> ValueError:
    return ValueError(
        f"cw.{name}: a step must keep the shape of what it carries, but turns {old} into {new}"
    )


def held(going: Array, shape: Sequence[Any]) -> Array:
    """The mask of cells, with an axis for each of those that a cell has in an array of this shape.

    The array's batch is as long as that of the mask if it can be, or else what fits it.
    """
    mask, rank = tuple(going.shape), len(shape)
    for k in *range(min(len(mask), rank), 0, -1), *range(len(mask) + 1, rank + 1):
        pairs = zip(reversed(shape[:k]), reversed(mask), strict=False)
        if mask and all(a == b or 1 in (a, b) for a, b in pairs):
            return going[(..., *[None] * (rank - k))]
    return going[(..., *[None] * rank)] if mask else going


def _alike(name: str, adapter: Adapter, old: Array, new: Array) -> Array:
    """A carry never loses an axis, or a dtype's digits."""
    xp, shapes = adapter.xp, (tuple(old.shape), tuple(new.shape))
    if new.dtype != old.dtype:
        new = xp.astype(new, xp.result_type(old, new), copy=False)
    if (shape := broadcast(*shapes)) is None:
        raise changed_shape(name, *shapes)
    return new if shape == shapes[1] else xp.broadcast_to(new, shape)


def _copies(adapter: Adapter, arrays: Arrays) -> list[Array]:
    """A step may update its carry in place."""
    return [adapter.xp.astype(x, x.dtype, copy=True) for x in arrays]


def scan(
    adapter: Adapter,
    step: Step,
    carry: Arrays,
    xs: Arrays,
    axes: Sequence[int],
    out_axes: Callable[[Arrays], Sequence[int]],
) -> tuple[list[Array], list[Array]]:
    xp, steps, rows = adapter.xp, xs[0].shape[axes[0]], []
    if not steps:  # Only a step can tell what the results look like.
        with changed(failures=()):
            blank = [xp.sum(x, axis=axis, dtype=x.dtype) for x, axis in zip(xs, axes, strict=True)]
            ys = step(_copies(adapter, carry), blank)[1]
        pairs = zip(ys, out_axes(ys), strict=True)
        return [*carry], [
            xp.stack([y], axis=a)[(..., slice(0), *[slice(None)] * (-1 - a))] for y, a in pairs
        ]
    for i in range(steps):
        row = [x[(..., i, *[slice(None)] * (-1 - axis))] for x, axis in zip(xs, axes, strict=True)]
        following, ys = step(_copies(adapter, carry), row)
        carry = [_alike("scan", adapter, *pair) for pair in zip(carry, following, strict=True)]
        rows.append(ys)
    columns = zip(zip(*rows, strict=True), out_axes(rows[-1]), strict=True)
    stacks = [xp.stack(xp.broadcast_arrays(*ys), axis=axis) for ys, axis in columns]
    return _copies(adapter, carry), stacks


def while_loop(
    adapter: Adapter,
    going: Callable[[Arrays], Array],
    body: Callable[[Arrays], Arrays],
    state: Arrays,
    max_steps: int,
) -> tuple[list[Array], Array, Array]:
    """The last state, where it is still going, and where an operation has failed before that.

    The body runs on finished cells too, so what fails in those is ignored.
    """
    xp, active = adapter.xp, going(state)
    failed = xp.zeros_like(active)
    for _ in range(max_steps):
        if not adapter.specify(active).traced and not xp.any(active):
            break
        with changed(failures=(masks := list[Array]())):
            following = []
            for old, new in zip(state, body(_copies(adapter, state)), strict=True):
                new = _alike("while_loop", adapter, old, new)
                following.append(xp.where(held(active, new.shape), new, old))
            still = going(state := following)
        for mask in masks:
            own = held(active, mask.shape)
            failed = failed | over_cell(xp.any, mask & own, own.ndim - active.ndim)
        active = active & still & ~failed
    spread = [xp.broadcast_arrays(held(active, x.shape), x)[1] for x in state]
    return _copies(adapter, spread), active, failed


def blanked(adapter: Adapter, x: Array, failed: Array) -> Array:
    dtype = adapter.specify(x).dtype
    blank = adapter.constant(_dtypes.blank(dtype), dtype, x)
    return adapter.xp.where(held(failed, x.shape), blank, x)
