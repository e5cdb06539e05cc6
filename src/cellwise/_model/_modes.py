"""Forward and reverse mode for any primitive."""

from collections.abc import Sequence
from typing import Any

from ._change import ZERO, Change, as_dtype, batch_of, pull, push
from ._primitive import Primitive
from ._typing import Array, Namespace


def _linearised(
    primitive: Primitive,
    xp: Namespace,
    inputs: Sequence[Array],
    results: Sequence[Array],
    likes: Sequence[Any],
    wanted: Sequence[bool],
) -> tuple[list[Change], list[Change]]:
    """A change for each wanted input, and those of the results, which have the whole batch."""

    def typed(change: Change, like: Any) -> Change:
        return change.through(lambda x: x, lambda x: as_dtype(xp, x, like.dtype))

    sources = [
        Change(xp, batch_of(like, len(cell)), len(cell)) if is_wanted else ZERO
        for like, cell, is_wanted in zip(likes, primitive.cells.inputs, wanted, strict=True)
    ]
    outputs = primitive.linearise(xp, inputs, results, list(map(typed, sources, likes)))
    batch = primitive.batch([like.shape for like in likes])
    return sources, [change.spread(batch) for change in outputs]


def jvp(
    primitive: Primitive,
    xp: Namespace,
    inputs: Sequence[Array],
    results: Sequence[Array],
    tangents: Sequence[Array | None],
) -> list[Array | None]:
    """The results' tangents. None stands for zero, here and in `vjp`."""
    if primitive.has_own_modes:
        return list(primitive.push_forward(inputs, results, tangents))
    wanted = [t is not None for t in tangents]
    sources, outputs = _linearised(primitive, xp, inputs, results, inputs, wanted)
    values = push(outputs, {s: t for s, t in zip(sources, tangents, strict=True) if s})
    return [
        None if value is None else as_dtype(xp, value, result.dtype)
        for value, result in zip(values, results, strict=True)
    ]


def vjp(
    primitive: Primitive,
    xp: Namespace,
    inputs: Sequence[Array],
    results: Sequence[Array],
    adjoints: Sequence[Array | None],
    wanted: Sequence[bool],
    likes: Sequence[Any] | None = None,
) -> list[Array | None]:
    """The wanted adjoints, in torch's convention. `likes` stand in for inputs that are None."""
    if primitive.has_own_modes:
        return primitive.transposed(xp, inputs, adjoints, likes or inputs)
    if all(adjoint is None for adjoint in adjoints):
        return [None] * len(inputs)
    sources, outputs = _linearised(primitive, xp, inputs, results, likes or inputs, wanted)
    return pull(outputs, adjoints, sources)
