"""Running the tangent and the adjoint of a fused operation, on arrays of any library."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._engine._call import call
from .._model._change import sum_to
from .._model._dtypes import FLOATING
from .._model._shapes import is_one, joint_batch
from .._model._typing import Array, Arrays, Shape
from ..frameworks._adapter import Adapter

if TYPE_CHECKING:
    from ._operation import FusedOperation


def floating_results(operation: "FusedOperation") -> tuple[int, ...]:
    return tuple([i for i, x in enumerate(operation.graph.results) if x.dtype in FLOATING])


def given_places(tangents: Arrays) -> tuple[int, ...]:
    return tuple([i for i, x in enumerate(tangents) if x is not None])


def _run(operation: "FusedOperation", arrays: Arrays) -> Sequence[Array]:
    results = call(operation, arrays, (), "nan")
    return results if isinstance(results, tuple) else (results,)


def _typed(adapter: Adapter, x: Array, dtype: str) -> Array:
    wanted = adapter.dtype(dtype)
    return x if x.dtype == wanted else adapter.xp.astype(x, wanted)


def tangent_of(operation: "FusedOperation", tangents: Arrays) -> "FusedOperation | None":
    """None if the results do not change. Here and below, None stands for an array of zeros."""
    from ._derivatives._transforms import Forward

    wrt, of = given_places(tangents), floating_results(operation)
    return operation.derived(Forward(wrt, of)) if wrt and of else None


def push_forward(
    adapter: Adapter, operation: "FusedOperation", inputs: Arrays, tangents: Arrays
) -> list[Array]:
    found: dict[int, Array] = {}
    if (tangent := tangent_of(operation, tangents)) is not None:
        pairs = zip(tangents, operation.graph.operands, strict=False)
        given = [_typed(adapter, x, form.dtype) for x, form in pairs if x is not None]
        found.update(
            zip(floating_results(operation), _run(tangent, [*inputs, *given]), strict=True)
        )
    return [*map(found.get, range(len(operation.graph.outputs)))]


def pull_back(
    adapter: Adapter,
    operation: "FusedOperation",
    inputs: Arrays,
    seeds: Arrays,
    shapes: dict[int, Shape],
) -> dict[int, Array]:
    """The adjoints of some inputs, in these `shapes`. The kernel sums those that cells share."""
    from ._derivatives._transforms import Backward

    graph, xp = operation.graph, adapter.xp
    of = tuple([i for i in floating_results(operation) if seeds[i] is not None])
    if not shapes:
        return {}
    arrays = [*inputs, *(_typed(adapter, seeds[i], graph.results[i].dtype) for i in of)]
    forms = [*graph.operands, *(graph.results[i] for i in of)]
    batches = (
        tuple(x.shape[: x.ndim - len(form.shape)]) for x, form in zip(arrays, forms, strict=True)
    )
    own = {i: shape[: len(shape) - len(forms[i].shape)] for i, shape in shapes.items()}
    batch = joint_batch(*batches, *own.values())
    # A trace has no batch to sum over. It refuses that below, and sums what is part of its cell.
    summed = [() if adapter.records else _summed_axes(batch, x) for x in own.values()]
    found = _run(operation.derived(Backward(tuple(shapes), of, tuple(summed))), arrays)
    adjoints = {}
    for (i, shape), x in zip(shapes.items(), found, strict=True):
        if tuple(x.shape) != shape:
            x = xp.broadcast_to(x, joint_batch(tuple(x.shape), shape))
            is_reshape = not adapter.records and x.ndim > len(shape)
            x = xp.reshape(x, shape) if is_reshape else sum_to(xp, x, shape)
        adjoints[i] = _typed(adapter, x, forms[i].dtype)
    return adjoints


def _summed_axes(batch: Shape, own: Shape) -> tuple[bool, ...]:
    padded = (1,) * (len(batch) - len(own)) + own
    axes = tuple([is_one(n) and not is_one(whole) for n, whole in zip(padded, batch, strict=True)])
    return axes[axes.index(True) :] if any(axes) else ()
