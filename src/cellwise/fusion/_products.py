"""``vjp`` and ``jvp`` of a fused function: checking what a user gives them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._model._dtypes import COMPLEX, FLOATING
from .._model._settings import changed, current
from .._model._shapes import broadcasts_to
from .._model._typing import Array, Arrays, OnError, Shape
from ..frameworks import adapt
from ..frameworks._adapter import Adapter
from ..frameworks._subclasses import all_plain, is_kept, on_plain
from ..snippets._mutable import snapshot
from . import _passes
from ._arguments import Options
from ._specialised import Specialised
from ._structure import filled, outline
from ._tracer._trace import NUMBER_DTYPES

if TYPE_CHECKING:
    from ._fused import FusedFunction


def place_of(fused: "FusedFunction", name: Any) -> int:
    if not isinstance(name, str) or name not in fused._names:
        raise ValueError(f"{fused.__name__}: {name!r} is none of its inputs, {fused._names}")
    return fused._names.index(name)


def traced_for(
    fused: "FusedFunction", inputs: Sequence[Any], options: Options, wrt: Sequence[int]
) -> tuple[Specialised, Arrays]:
    """The trace and its operands, for a call that is differentiated in these inputs."""
    given = [_as_float(x) if i in wrt else x for i, x in enumerate(inputs)]
    found, operands = fused._traces.find(given, options)
    if read := [i for i in wrt if i in found.read]:  # As arrays they cannot be read unnoticed.
        adapter, (like, *_) = adapt(fused.__name__, found.operation.names, operands)
        for i in read:
            x, dtype = given[i], found.operation.graph.inputs[i].dtype
            given[i] = adapter.constant(x, dtype, like) if type(x) in NUMBER_DTYPES else x.aliased()
        try:
            found, operands = fused._traces.find(given, options)
        except TypeError as error:
            names = ", ".join(fused._names[i] for i in read)
            error.add_note(f"It must not read {names} in Python, unless wrt leaves that out.")
            raise
    for i in wrt:
        name, dtype = f"{fused.__name__}: {fused._names[i]}", found.operation.graph.inputs[i].dtype
        if dtype not in FLOATING:
            raise TypeError(f"{name} is {dtype}, and so has no derivative; convert it to floats")
    return found, operands


def _as_float(x: Any) -> Any:
    """``2`` may stand for ``2.0``."""
    return (
        x * 1.0
        if type(x) is int or (getattr(x, "is_number", False) and x.dtype_name[0] == "i")
        else x
    )


def _fitted(name: str, adapter: Adapter, x: Any, like: Array, shape: Shape, dtype: str) -> Array:
    """A tangent or an adjoint, which may be anything that broadcasts to the shape."""
    if x is None:
        return None
    if type(x) in NUMBER_DTYPES:
        own = NUMBER_DTYPES[type(x)]
        x = adapter.constant(x, own if own in COMPLEX and dtype not in COMPLEX else dtype, like)
    x = adapt(name.partition(":")[0], ["an input", name.partition(": ")[2]], [like, x])[1][1]
    if adapter.specify(x).dtype in COMPLEX and dtype not in COMPLEX:
        raise TypeError(f"{name} is complex, but must be real")
    if tuple(x.shape) != shape and not broadcasts_to(tuple(x.shape), shape):
        raise ValueError(
            f"{name} has the shape {tuple(x.shape)}, which does not broadcast to {shape}"
        )
    return x if tuple(x.shape) == shape else adapter.xp.broadcast_to(x, shape)


def _keeping_subclasses(name: str, values: Sequence[Any], run: Callable[[Arrays], Any]) -> Any:
    """`run` gives a tuple of arrays. A value may be None."""
    places = [i for i, x in enumerate(values) if x is not None]
    if all_plain(given := [values[i] for i in places]):
        return run(values)

    def on_arrays(plain: Arrays, _: None) -> Any:
        found = dict(zip(places, plain, strict=True))
        return run([*map(found.get, range(len(values)))])

    return on_plain(name, ["an argument"] * len(given), given, on_arrays)


def vjp(
    fused: "FusedFunction", inputs: Sequence[Any], options: Options, wrt: Any, on_error: OnError
) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
    name, backend = fused.__name__, current.get().backend
    listed = wrt if isinstance(wrt, tuple | list) else () if wrt is None else [wrt]
    places = [place_of(fused, x) for x in listed]
    result = fused._call(
        [_as_float(x) if i in places else x for i, x in enumerate(inputs)], options, on_error, None
    )
    found, operands = traced_for(fused, inputs, options, places)
    if wrt is None:
        forms = found.operation.graph.inputs[: len(inputs)]
        places = [i for i, x in enumerate(forms) if x.dtype in FLOATING]
        found, operands = traced_for(fused, inputs, options, places)
    operation, (adapter, operands) = found.operation, adapt(name, found.operation.names, operands)
    kept = [
        x.aliased()
        if adapter.records and not x.is_view
        else x
        if adapter.records
        else snapshot(adapter, x, adapter.specify(x))
        for x in operands
    ]
    shapes = [tuple(x.shape) for x in outline(result)[0]]
    floating, models = _passes.floating_results(operation), [x for x in inputs if is_kept(x)]

    def gradients(values: Arrays) -> tuple[Array, ...]:
        seeds: list[Array] = [None] * len(shapes)
        for i, x in zip(floating, values[len(models) :], strict=True):
            dtype = operation.graph.results[i].dtype
            seeds[i] = _fitted(
                f"{name}: the adjoint of result {i}", adapter, x, kept[0], shapes[i], dtype
            )
        with changed(backend=backend):
            wanted = {i: tuple(kept[i].shape) for i in places}
            adjoints = _passes.pull_back(adapter, operation, kept, seeds, wanted)
        return tuple([adjoints[i] for i in places])

    def pullback(*given: Any) -> tuple[Array, ...]:
        seeds = _each_seed(given, found, len(floating))
        if len(seeds) == len(shapes):
            seeds = [seeds[i] for i in floating]
        if len(seeds) != len(floating):
            raise TypeError(
                f"{name}: the pullback takes an adjoint for each of the {len(floating)} floating "
                f"results, or None for zeros, but got {len(seeds)}"
            )
        adjoints: tuple[Array, ...] = _keeping_subclasses(name, [*models, *seeds], gradients)
        return adjoints

    return result, pullback


def _each_seed(given: Sequence[Any], found: Specialised, count: int) -> list[Any]:
    """They may come one by one, or in the containers of the result."""

    def leaves(x: Any, structure: Any) -> list[Any]:
        if isinstance(structure, str):
            return [x] * (structure == outline(0)[1])
        items = [x[key] for key in structure.keys] if isinstance(x, dict) else x
        if not isinstance(items, tuple | list) or len(items) != len(structure.parts):
            return [*x] if isinstance(x, tuple) else [x]
        return [leaf for pair in zip(items, structure.parts, strict=True) for leaf in leaves(*pair)]

    if len(given) != 1:
        return [*given]
    is_whole = isinstance(given[0], tuple | dict) or (count > 1 and isinstance(given[0], list))
    if isinstance(found.structure, str):
        return [*given[0]] if isinstance(given[0], tuple) and len(given[0]) == 1 else [*given]
    return leaves(given[0], found.structure) if is_whole else [*given]


def jvp(
    fused: "FusedFunction",
    inputs: Sequence[Any],
    options: Options,
    tangents: Any,
    on_error: OnError,
) -> tuple[Any, Any]:
    name, count = fused.__name__, len(inputs)
    if not isinstance(tangents, tuple | list) or len(tangents) != count:
        raise TypeError(
            f"{name}: jvp takes a tuple with a tangent or None for each of {fused._names}"
        )
    places = [i for i, x in enumerate(tangents) if x is not None]
    result = fused._call(
        [_as_float(x) if i in places else x for i, x in enumerate(inputs)], options, on_error, None
    )
    results, structure = outline(result)

    def changes(values: Arrays) -> tuple[Array, ...]:
        found, operands = traced_for(fused, values[:count], options, places)
        operation, (adapter, operands) = (
            found.operation,
            adapt(name, found.operation.names, operands),
        )
        batch, given = (
            tuple(results[0].shape[: results[0].ndim - len(operation.graph.results[0].shape)]),
            [],
        )
        for label, x, like, (cell, dtype) in zip(
            fused._names, values[count:], operands, operation.graph.inputs, strict=False
        ):
            # A shared input may have a tangent for each cell.
            shape = tuple(like.shape)
            own = tuple(getattr(x, "shape", ()))
            shape = shape if broadcasts_to(own, shape) else (*batch, *cell)
            given.append(_fitted(f"{name}: the tangent of {label}", adapter, x, like, shape, dtype))
        made = _passes.push_forward(adapter, operation, operands, given)
        pairs = zip(made, results, strict=True)
        return tuple([adapter.xp.zeros_like(y) if x is None else x for x, y in pairs])

    return result, filled(structure, iter(_keeping_subclasses(name, [*inputs, *tangents], changes)))
