"""``vjp`` and ``jvp`` of a fused function: checking what a user gives them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._model._dtypes import COMPLEX, FLOATING, complex_of
from .._model._settings import changed, current
from .._model._shapes import Form, broadcasts_to
from .._model._typing import Array, Arrays, OnError
from ..frameworks import adapt
from ..frameworks._adapter import Adapter
from ..frameworks._subclasses import all_plain, is_kept, on_plain
from . import _passes
from ._arguments import Options
from ._kept import Kept
from ._specialised import Specialised
from ._structure import BARE, Structure, filled, outline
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
    is_traced_int = getattr(x, "is_number", False) and x.dtype_name.startswith("int")
    return x * 1.0 if type(x) is int or is_traced_int else x


def _fitted(function: str, name: str, adapter: Adapter, x: Any, like: Array, form: Form) -> Array:
    """A tangent or an adjoint, which may be anything that broadcasts to the shape."""
    if x is None:
        return None
    if type(x) in NUMBER_DTYPES:
        x = adapter.constant(x, complex_of(form.dtype) if type(x) is complex else form.dtype, like)
    x = adapt(function, ["an input", name], [like, x])[1][1]
    if adapter.specify(x).dtype in COMPLEX and form.dtype not in COMPLEX:
        raise TypeError(f"{function}: {name} is complex, but must be real")
    if (shape := tuple(x.shape)) == form.shape:
        return x
    if not broadcasts_to(shape, form.shape):
        raise ValueError(
            f"{function}: {name} has the shape {shape}, which does not broadcast to {form.shape}"
        )
    return adapter.xp.broadcast_to(x, form.shape)


def _keeping_subclasses(name: str, values: Sequence[Any], run: Callable[[Arrays], Any]) -> Any:
    """`run` gives a tuple of arrays. A value may be None."""
    places = [i for i, x in enumerate(values) if x is not None]
    if all_plain(given := [values[i] for i in places]):
        return run(values)

    def on_arrays(plain: Arrays, _: None) -> Any:
        found = dict(zip(places, plain, strict=True))
        return run([*map(found.get, range(len(values)))])

    return on_plain(name, ["an argument"] * len(given), given, on_arrays)


class _Primal:
    """The plain call. Its derivatives need the same trace: the next might have other values."""

    def __init__(
        self,
        fused: "FusedFunction",
        inputs: Arrays,
        options: Options,
        wrt: Sequence[int] | None,
        on_error: OnError,
    ) -> None:
        def find(arrays: Arrays, options: Options) -> tuple[Specialised, Arrays]:
            self.wrt = _floating_inputs(fused, arrays, options) if wrt is None else wrt
            self.found, operands = traced_for(fused, arrays, options, self.wrt)
            self.operation = self.found.operation
            self.adapter, self.operands = adapt(fused.__name__, self.operation.names, operands)
            return self.found, operands

        self.result = fused._call(inputs, options, on_error, None, find)
        self.shapes = [tuple(x.shape) for x in outline(self.result)[0]]
        self.models = [x for x in inputs if is_kept(x)]
        """The inputs whose subclass the derivatives get too."""


def _floating_inputs(fused: "FusedFunction", arrays: Arrays, options: Options) -> list[int]:
    forms = fused._traces.find(arrays, options)[0].operation.graph.inputs[: len(arrays)]
    return [i for i, x in enumerate(forms) if x.dtype in FLOATING]


def vjp(
    fused: "FusedFunction", inputs: Sequence[Any], options: Options, wrt: Any, on_error: OnError
) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
    name, backend = fused.__name__, current.get().backend
    listed = wrt if isinstance(wrt, tuple | list) else [wrt]
    chosen = None if wrt is None else [place_of(fused, x) for x in listed]
    call = _Primal(fused, inputs, options, chosen, on_error)
    # The pullback holds neither the call's own arrays nor its result.
    adapter, operation, places, shapes = call.adapter, call.operation, call.wrt, call.shapes
    kept, models, structure = Kept(adapter, call.operands), call.models, call.found.structure
    floating = _passes.floating_results(operation)

    def gradients(values: Arrays) -> tuple[Array, ...]:
        seeds: list[Array] = [None] * len(shapes)
        for i, x in zip(floating, values[len(models) :], strict=True):
            form = Form(shapes[i], operation.graph.results[i].dtype)
            seeds[i] = _fitted(name, f"the adjoint of result {i}", adapter, x, kept[0], form)
        with changed(backend=backend):
            wanted = {i: tuple(kept[i].shape) for i in places}
            adjoints = _passes.pull_back(adapter, operation, kept, seeds, wanted)
        return tuple([adjoints[i] for i in places])

    def pullback(*given: Any) -> tuple[Array, ...]:
        seeds = _each_seed(given, structure, len(floating))
        if len(seeds) == len(shapes):
            seeds = [seeds[i] for i in floating]
        if len(seeds) != len(floating):
            raise TypeError(
                f"{name}: the pullback takes an adjoint for each of the {len(floating)} floating "
                f"results, or None for zeros, but got {len(seeds)}"
            )
        adjoints: tuple[Array, ...] = _keeping_subclasses(name, [*models, *seeds], gradients)
        return adjoints

    return call.result, pullback


def _each_seed(given: Sequence[Any], structure: Structure, count: int) -> list[Any]:
    """They may come one by one, or in the containers of the result. A list may be one array."""
    containers = (tuple, dict) if count == 1 else (tuple, dict, list)
    if len(given) == 1 and isinstance(given[0], containers):
        return _in_order(given[0], structure)
    return [*given]


def _in_order(x: Any, structure: Structure) -> list[Any]:
    if isinstance(structure, str):
        return [] if structure != BARE else [*x] if isinstance(x, tuple) and len(x) == 1 else [x]
    items = [x.get(key) for key in structure.keys or ()] if isinstance(x, dict) else x
    if not isinstance(items, tuple | list) or len(items) != len(structure.parts):
        return [*x] if isinstance(x, tuple) else [x]
    return [leaf for pair in zip(items, structure.parts, strict=True) for leaf in _in_order(*pair)]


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
    call = _Primal(fused, inputs, options, _passes.given_places(tangents), on_error)
    adapter, graph, models = call.adapter, call.operation.graph, call.models
    batch = call.shapes[0][: len(call.shapes[0]) - len(graph.results[0].shape)]

    def changes(values: Arrays) -> tuple[Array, ...]:
        given = []
        for i, x in enumerate(values[len(models) :]):
            like, (cell, dtype) = call.operands[i], graph.inputs[i]
            fits = broadcasts_to(tuple(getattr(x, "shape", ())), tuple(like.shape))
            shape = tuple(like.shape) if fits else (*batch, *cell)  # A tangent for each cell.
            subject = f"the tangent of {fused._names[i]}"
            given.append(_fitted(name, subject, adapter, x, like, Form(shape, dtype)))
        found = _passes.push_forward(adapter, call.operation, call.operands, given)
        pairs = zip(found, outline(call.result)[0], strict=True)
        return tuple([adapter.xp.zeros_like(y) if x is None else x for x, y in pairs])

    found = _keeping_subclasses(name, [*models, *tangents], changes)
    return call.result, filled(call.found.structure, iter(found))
