"""Forward and reverse mode for any primitive."""

from typing import Any

from ._change import ZERO, Change, Changes, as_dtype, batch_of, pull, push
from ._primitive import Primitive
from ._typing import Array, Arrays, Namespace


def _linearised(
    primitive: Primitive, xp: Namespace, inputs: Arrays, results: Arrays, varied: Arrays
) -> tuple[Changes, Changes]:
    """The changes of the inputs, and those of the results, which have the whole batch.

    For an input that changes, `varied` has something of its shape and dtype, and else None.
    """

    def typed(change: Change, like: Any) -> Change:
        return change.through(lambda x: x, lambda x: as_dtype(xp, x, like.dtype))

    pairs = zip(varied, map(len, primitive.cells.inputs), strict=True)
    sources = [ZERO if x is None else Change(xp, batch_of(x, rank), rank) for x, rank in pairs]
    outputs = primitive.linearise(xp, inputs, results, list(map(typed, sources, varied)))
    shapes = [(x if like is None else like).shape for x, like in zip(inputs, varied, strict=True)]
    return sources, [change.spread(primitive.batch(shapes)) for change in outputs]


def jvp(
    primitive: Primitive, xp: Namespace, inputs: Arrays, results: Arrays, tangents: Arrays
) -> list[Array]:
    """The results' tangents. None stands for zero, here and in `vjp`."""
    if primitive.has_own_modes:
        return list(primitive.push_forward(inputs, results, tangents))
    varied = [None if t is None else x for x, t in zip(inputs, tangents, strict=True)]
    sources, outputs = _linearised(primitive, xp, inputs, results, varied)
    values = push(outputs, {s: t for s, t in zip(sources, tangents, strict=True) if s})
    pairs = zip(values, results, strict=True)
    return [None if x is None else as_dtype(xp, x, result.dtype) for x, result in pairs]


def vjp(
    primitive: Primitive, xp: Namespace, inputs: Arrays, results: Arrays, seeds: Arrays, of: Arrays
) -> list[Array]:
    """Adjoints in torch's convention, from the results' `seeds`. `of` is as `varied` above."""
    if primitive.has_own_modes:
        return primitive.transposed(xp, inputs, seeds, of)
    if all(seed is None for seed in seeds):
        return [None] * len(inputs)
    sources, outputs = _linearised(primitive, xp, inputs, results, of)
    return pull(outputs, seeds, sources)
