"""Running a primitive shard by shard. Axes that it cannot split are gathered first."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax.sharding import NamedSharding, PartitionSpec

from .._model._primitive import Primitive
from .._model._shapes import Form
from .._model._typing import Array, Arrays
from . import _jax_internals as internals

Run = Callable[..., Any]


class Division(NamedTuple):
    inputs: tuple[Any, ...]
    outputs: list[Any]
    summed: tuple[str, ...]
    """The mesh axes over which the shards' results add up."""

    def of_shards(self, run: Run) -> Run:
        return lambda *shards: [
            jax.lax.psum(x, self.summed) if self.summed else x for x in run(*shards)
        ]


def _split_labels(primitive: Primitive, inputs: Sequence[Form]) -> list[list[str | None]]:
    """For each input and then each result: an axis's label, or None if it stays whole."""
    labels = primitive.labels(inputs)
    forms = (*inputs, *primitive.forms(inputs))
    return [
        [x if n != 1 and primitive.may_split(x) else None for x, n in zip(term, shape, strict=True)]
        for term, (shape, _) in zip(labels.inputs + labels.outputs, forms, strict=True)
    ]


def _divide(primitive: Primitive, inputs: Sequence[Form], specs: Sequence[Any]) -> Division:
    """Give each mesh axis to the first label that is sharded over it."""
    terms = _split_labels(primitive, inputs)
    axes: dict[str | None, tuple[str, ...]] = {}
    for term, spec in zip(terms, specs, strict=False):
        for label, entry in zip(term, spec, strict=False):
            names = entry if isinstance(entry, tuple) else (entry,)
            taken = {name for used in axes.values() for name in used}
            if label is not None and entry and taken.isdisjoint(names):
                axes.setdefault(label, names)
    placed = [PartitionSpec(*map(axes.get, term)) for term in terms]
    kept = {label for term in terms[len(inputs) :] for label in term}
    summed = tuple(name for label, names in axes.items() if label not in kept for name in names)
    return Division(tuple(placed[: len(inputs)]), placed[len(inputs) :], summed)


def over_explicit_axes(
    primitive: Primitive, run: Run, arrays: Arrays, inputs: Sequence[Form]
) -> list[Array]:
    """For shardings that are part of the arrays' types."""
    shardings = [*map(internals.explicit_sharding, arrays)]
    mesh = next((sharding.mesh for sharding in shardings if sharding is not None), None)
    if mesh is None:
        return list(run(*arrays))
    division = _divide(primitive, inputs, [getattr(x, "spec", ()) for x in shardings])
    placed = map(internals.reshard, arrays, (NamedSharding(mesh, x) for x in division.inputs))
    mapped = internals.map_explicit_axes(division.of_shards(run), mesh, *division[:2])
    return list(mapped(*placed))


def over_automatic_axes(primitive: Primitive, run: Run, inputs: Sequence[Form]) -> Run:
    """For shardings that the compiler chooses."""

    def partition(mesh: Any, arrays: Sequence[Any], _: Any) -> tuple[Any, ...]:
        division = _divide(primitive, inputs, [getattr(x.sharding, "spec", ()) for x in arrays])
        outputs = [NamedSharding(mesh, spec) for spec in division.outputs]

        def on_shards(*shards: Array) -> Any:
            # JAX traces this as it compiles, under the caller's mesh. With explicit axes in that,
            # array code would ask for shardings, and it is too late for XLA to act on them.
            with internals.without_mesh():
                return division.of_shards(run)(*shards)

        return mesh, on_shards, outputs, tuple(NamedSharding(mesh, x) for x in division.inputs)

    names = [
        [(label or f"whole{i}_{j}").replace("...", "batch") for j, label in enumerate(term)]
        for i, term in enumerate(_split_labels(primitive, inputs))
    ]
    return internals.partitioned(run, partition, names[: len(inputs)], names[len(inputs) :])


def varying_alike(arrays: Arrays) -> Arrays:
    """Inside a ``shard_map``, mark every input as varying over each mesh axis that one does."""
    varying = [*map(internals.varying_axes, arrays)]
    union = frozenset().union(*varying)
    pairs = zip(arrays, varying, strict=True)
    return [x if own == union else internals.vary(x, tuple(union - own)) for x, own in pairs]
