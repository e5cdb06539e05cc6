"""Forward and reverse mode for any primitive."""

from collections.abc import Sequence
from typing import Any

from .._primitive import Primitive
from .._typing import Array, Namespace, Shape
from ._change import ZERO, Change, as_dtype, pull, push


def sum_to(xp: Namespace, x: Array, shape: Shape) -> Array:
    """The adjoint of broadcasting."""
    extra = x.ndim - len(shape)
    stretched = [extra + i for i, n in enumerate(shape) if n == 1 and x.shape[extra + i] != 1]
    axes = (*range(extra), *stretched)
    return xp.reshape(xp.sum(x, axis=axes), shape) if axes else x


def _changes(
    primitive: Primitive, xp: Namespace, likes: Sequence[Any], wanted: Sequence[bool]
) -> tuple[list[Change], list[Change]]:
    """A change for each wanted input, and the same spread over the whole batch."""
    batch = primitive.batch([like.shape for like in likes])

    def spread(change: Change, like: Any, rank: int) -> Change:
        own = tuple(like.shape)
        whole = (*batch, *own[len(own) - rank :])
        return change.through(
            lambda x: x if own == whole else xp.broadcast_to(x, whole),
            lambda x: as_dtype(xp, sum_to(xp, x, own), like.dtype),
        )

    sources = [Change(xp) if is_wanted else ZERO for is_wanted in wanted]
    return sources, list(map(spread, sources, likes, map(len, primitive.cells.inputs)))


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
    sources, changes = _changes(primitive, xp, inputs, [t is not None for t in tangents])
    outputs = primitive.linearise(xp, inputs, results, changes)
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
    sources, changes = _changes(primitive, xp, likes or inputs, wanted)
    return pull(primitive.linearise(xp, inputs, results, changes), adjoints, sources)
