"""Tracing a call: from a function and its arguments to a graph."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._model._settings import changed
from ..._model._shapes import Form
from ..._model._signature import MAX_RANK, Signature
from ..._model._typing import Array, Arrays
from ..._symbolic import Untraceable, promotion_of
from ..._symbolic._graph import LONG, Graph
from ...frameworks._adapter import Adapter
from .._rebinding import Rebinder, is_library
from .._structure import Structure, flatten
from . import _stand_ins
from ._axes import batch_of_rank, is_selection
from ._batch import batch_axis, is_batch, mixes
from ._in_memory import whole
from ._recorder import CellRecorder
from ._state import UNKNOWN_CODE, active, quoted, refuse, users_line
from ._table import traced
from ._traced import Traced

NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
REFUSED = "cannot be fused"
_LOCATED = (
    *(TypeError, ValueError, IndexError, OverflowError),
    *(np.exceptions.AxisError, np.linalg.LinAlgError),
)


class Traceable(NamedTuple):
    """A call of a fused function, as the tracer needs it."""

    name: str
    function: Callable[..., Any]
    signature: Signature
    sizes: Mapping[str, int]
    host: Adapter
    like: Array
    """An array of the host, which tells the device."""
    arguments: Arrays
    """One for each input of the signature: an array, or a Python number."""
    place: Callable[[Sequence[Any]], tuple[Sequence[Any], dict[str, Any]]]
    """Gives the function's arguments, by position and by name, from those."""
    is_unrounded: bool = False
    """See `Recorder.is_unrounded`. The pools of such a trace are in double precision."""


class Trace(NamedTuple):
    graph: Graph
    """Its inputs are the arguments, and then the `captured` arrays."""
    captured: Arrays
    pools: Sequence[np.ndarray]
    causes: tuple[str, ...]
    """What a failed cell may be."""
    structure: Structure
    read: frozenset[int]
    """The arguments that are Python numbers, and whose values the graph depends on."""


def trace(call: Traceable) -> Trace:
    """The user's own objects get stand-ins only in a second attempt, since code may notice them."""
    first, rebinder = _attempt(call, False)
    if isinstance(first, Exception) and rebinder.has_met_objects:
        second, rebinder = _attempt(call, True)
        is_refusal = isinstance(second, TypeError) and REFUSED in str(second)
        if not rebinder.is_doubtful and (is_refusal or isinstance(second, Trace)):
            first = second
    if isinstance(first, Exception):
        raise first
    return first


def _attempt(call: Traceable, reaches_methods: bool) -> tuple[Trace | Exception, Rebinder]:
    """A Python number is an operand, unless the function reads it. Then it is traced again."""
    numbers = {i for i, x in enumerate(call.arguments) if type(x) in NUMBER_DTYPES}
    promotion = promotion_of(call.host, call.host.default_dtypes(call.like))
    # A bool is an option rather than a quantity, and code tests it with `is`.
    read = {i for i in numbers if type(call.arguments[i]) is bool}
    unchanged: dict[int, Any] = {}
    while True:
        recorder = CellRecorder(promotion, Traced, call.like, call.is_unrounded)
        rebinder = Rebinder(_stand_ins.for_tracing, _stand_ins.BUILTINS, unchanged, reaches_methods)
        token = active.set(recorder)
        try:
            with changed(backend=None, explaining=False, failures=None), call.host.untraced():
                found = _trace(call, recorder, rebinder, frozenset(read))
            if not rebinder.must_repeat:
                return found, rebinder
        except Exception as error:
            wanted = {i for i in range(len(recorder.inputs)) if recorder.read_inputs >> i & 1}
            if wanted and wanted <= numbers - read:
                read |= wanted
            elif not rebinder.must_repeat:
                return _located(call, recorder, error), rebinder
        finally:
            active.reset(token)


def _trace(
    call: Traceable, recorder: CellRecorder, rebinder: Rebinder, read: frozenset[int]
) -> Trace:
    given, rank = [], 0
    for i, (argument, x) in enumerate(zip(call.signature.inputs, call.arguments, strict=True)):
        if type(x) in NUMBER_DTYPES:
            number = recorder.input(Form((), recorder.held(NUMBER_DTYPES[type(x)])), (), True)
            number.is_number = True
            given.append(x if i in read else number)
            continue
        cell, own = argument.cell_shape(call.sizes), x.ndim - len(argument.axes)
        dtype, weak = (x.dtype_name, x.weak) if type(x) is Traced else _type_of(call.host, x)
        given.append(recorder.input(Form(cell, dtype), batch_of_rank(own) + cell, weak))
        rank = max(rank, own)
        recorder.may_be_differentiated |= _may_be_differentiated(call.host, x)
    args, named = call.place(given)
    function = rebinder.rebuilt(call.function)
    result = function(*map(rebinder.replaced, args), **rebinder.each_replaced(named))
    leaves, structure = flatten(result, call.signature.outputs)
    if recorder.refusal is not None:  # The function has swallowed it.
        raise recorder.refusal
    recorder.refused_at = _definition(call.function)
    outputs = _outputs(call, [*map(traced, leaves)], rank)
    graph = recorder.graph(outputs)
    pools = [
        np.concatenate([recorder.values[node.slot].ravel() for node in nodes])
        for nodes in graph.constants.values()
    ]
    graph = replace(graph, zeros=_zeros_of_matrices(graph, recorder.values))
    return Trace(graph, recorder.captured, pools, tuple(recorder.causes), structure, read)


def _zeros_of_matrices(graph: Graph, values: Sequence[np.ndarray]) -> tuple[tuple[int, int], ...]:
    """`Graph.zeros`. Each pattern of zeros needs its own kernel, which pays only in a loop."""
    bodies = (node.params.body for node in graph.nodes if node.op == "loop")
    if not any(node.op == "matmul" for body in bodies for node in body.every_node()):
        return ()
    found = []
    for node in (x for dtype in ("float32", "float64") for x in graph.constants.get(dtype, ())):
        matrix, (pool, start) = values[node.slot], graph.place_of(node)
        if matrix.ndim >= 2 and matrix.size <= LONG:
            zeros = np.flatnonzero((matrix == 0) & ~np.signbit(matrix)).tolist()
            found += [(pool, start + i) for i in zeros if 3 * len(zeros) >= matrix.size]
    return tuple(found)


def _may_be_differentiated(host: Adapter, x: Array) -> bool:
    seen = x.recorder.may_be_differentiated if type(x) is Traced else host.specify(x).intercepted
    return seen and host.tracks_gradients()


def _type_of(host: Adapter, x: Array) -> tuple[str, bool]:
    return host.specify(x).dtype, host.is_weak(x)


def _outputs(call: Traceable, results: Sequence[Traced], rank: int) -> list[int]:
    """The node of each result's cell. The batch must lead, as it does in the arguments."""
    sizes, outputs = dict(call.sizes), []
    for i, x in enumerate(results):
        declared = call.signature.outputs[i] if call.signature.outputs else None
        name = f"its result {declared.name if declared and declared.name else i}"
        if is_selection(x.axes):
            raise refuse(
                f"{name} is what a mask selects, which has another shape for each cell. Choose "
                "with xp.where(mask, a, b), or write it back as in y[mask] = x[mask]"
            )
        if any(is_batch(axis) and not axis.distance for axis in x.axes):
            advice = "Reshape it back, as in xp.reshape(y, (*x.shape[:-1], 3))"
            raise mixes(f"{name} has the shape {x.axes}", advice)
        batch = [(place, axis) for place, axis in enumerate(x.axes) if is_batch(axis)]
        split = batch[-1][0] + batch[-1][1].distance if batch else 0
        if declared is not None and not batch:
            split = max(x.ndim - len(declared.axes), 0)
        leading = zip(range(split, 0, -1), x.axes, strict=False)
        if split > min(rank, x.ndim) or any(a not in (1, batch_axis(d)) for d, a in leading):
            if batch:
                advice = "Put new axes after the batch, as xp.stack(parts, axis=-1) does"
                raise mixes(f"{name} has the shape {x.axes}, and not the batch first", advice)
            split = 0
        cell = x.axes[split:]
        if declared is not None:
            pairs = zip(declared.axes, cell, strict=False)
            wanted = [a if isinstance(a, int) else sizes.setdefault(a, n) for a, n in pairs]
            if len(cell) != len(declared.axes) or tuple(wanted) != cell:
                known = "".join(
                    f", {a} = {sizes[a]}" for a in map(str, declared.axes) if a in call.sizes
                )
                raise ValueError(f"{name} has the shape {x.axes}, but must have {declared}{known}")
        if len(cell) > MAX_RANK and not call.is_unrounded:
            raise ValueError(f"{name} has a cell of {len(cell)} axes; the limit is {MAX_RANK}")
        x = x.recorder.convert(x, x.recorder.promote([x])[0])
        if (node := whole(x.recorder, x.store.position, x.places.reshape(cell))) is None:
            node = x.recorder.reshape(x.position, cell)
        outputs.append(node)
    return outputs


def _definition(function: Any) -> str:
    code = getattr(function, "__code__", None)
    if code is None or is_library(function.__module__):
        return ""
    return quoted(code.co_filename, code.co_firstlineno)


def _located(call: Traceable, recorder: CellRecorder, error: Exception) -> Exception:
    """The error, with the last line of the user's code that led to it."""
    frames = reversed([*traceback.walk_tb(error.__traceback__)])
    where = users_line(frames) or _definition(call.function)
    if recorder.refusal is not None:
        error, where = recorder.refusal, recorder.refused_at or where
    if f"{Traced.__module__}.Traced" in str(error) or "Got <traced " in str(error):
        error = Untraceable(UNKNOWN_CODE).with_traceback(error.__traceback__)
    if isinstance(error, Untraceable):
        located: Exception = TypeError(f"{call.name} {REFUSED}: {error}{where}")
    elif type(error) in _LOCATED:
        told = str(error).removeprefix(f"{call.name}: ")  # It may be cellwise's own function.
        located = type(error)(f"{call.name}: {told}{where}")
    else:
        return error
    return located.with_traceback(error.__traceback__)
