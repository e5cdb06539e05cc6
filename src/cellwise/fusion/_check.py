"""Testing a fused function's kernel against the plain function."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import array_api_compat
import numpy as np

from .. import _namespace as public
from .._model import _dtypes
from .._model._settings import changed
from .._model._typing import Array, Arrays
from ..frameworks import adapter_for, as_array
from ..testing._agreement import Operand
from ..testing._arrays import dtype_of, on_host
from ..testing._given import Given, from_host
from ._arguments import Options
from ._rebinding import Rebinder
from ._structure import flatten
from ._tracer._foreign import traced_form
from ._tracer._trace import NUMBER_DTYPES

if TYPE_CHECKING:
    from ._fused import FusedFunction

# The plain function gets cellwise's, since other libraries raise for a failed cell, or choose other
# signs for vectors.
_FACTORING = ("cholesky", "eigh", "inv", "qr", "solve", "svd")


def _with_our_linalg(function: Any, module: str) -> Any:
    if function is array_api_compat.array_namespace:
        return public.array_namespace
    name = getattr(function, "__name__", "").removeprefix("linalg_")
    return traced_form(function) if name in _FACTORING else None


def _in_place_of(x: Any, values: Array) -> Any:
    """A number stays as it is, since it has no dtype to be rounded to."""
    if type(x) in NUMBER_DTYPES:
        return x
    return from_host(adapter_for("check", "an argument", x), values, dtype_of(x), x)


def _loaded(name: str, x: Any) -> Array:
    if type(x) in NUMBER_DTYPES:
        return x
    adapter, x = as_array(name, "an argument", x)
    adapter = adapter_for(name, "an argument", x := adapter.computed(x))
    if adapter.specify(x).traced:
        raise TypeError(f"{name}: check needs arrays that have values, not traced ones")
    return adapter.detached(x)


def _compare_forms(name: str, ours: Array, theirs: Any) -> None:
    if type(theirs) in NUMBER_DTYPES:
        return
    pairs = (as_array("check", "a result", x) for x in (ours, theirs))
    (shape, dtype), (own_shape, own_dtype) = (adapter.specify(x).form for adapter, x in pairs)
    sizes = zip(reversed(own_shape), reversed(shape), strict=False)
    if len(own_shape) > len(shape) or any(n not in (1, wanted) for n, wanted in sizes):
        raise AssertionError(f"{name} has shape {shape}, but the plain function gives {own_shape}")
    if dtype != own_dtype and type(ours) is type(theirs):  # Another library's array is converted.
        raise AssertionError(f"{name} is {dtype}, but the plain function gives {own_dtype}")


def check(fused: "FusedFunction", inputs: Sequence[Any], options: Options) -> None:
    name, (arguments, outputs) = fused.__name__, fused._signature
    inputs = [_loaded(name, x) for x in inputs]
    found, operands = fused._traces.find(inputs, options)
    with changed(failures=(masks := list[Array]())):
        computed = flatten(found.run(operands, None, None), ())[0]
    got, graph = [*map(on_host, computed)], found.operation.graph
    names = [x.name or "the result" for x in outputs] or [f"result {i}" for i in range(len(got))]
    function = Rebinder(_with_our_linalg, {}).rebuilt(fused.reference)

    def plain(values: Arrays) -> list[Any]:
        args, named = fused._parameters.place(options, [*map(_in_place_of, inputs, values)])
        with changed(failures=()):
            results = flatten(function(*args, **named), ())[0]
        for label, ours, theirs in zip(names, computed, results, strict=True):
            _compare_forms(f"{name}: {label}", ours, theirs)
        return [np.broadcast_to(on_host(x), y.shape) for x, y in zip(results, got, strict=True)]

    results = [Operand(x, y.dtype, len(y.shape)) for x, y in zip(names, graph.results, strict=True)]
    batch = got[0].shape[: got[0].ndim - results[0].rank]
    dtypes, values = [*map(dtype_of, inputs)], [*map(on_host, inputs)]
    given = Given(
        name, arguments, dtypes, values, plain, ("the kernel", "the plain function"), batch
    )
    eps = max(_dtypes.epsilon(x.dtype) for x in (*graph.inputs, *graph.results))
    given.judge(results, got, eps, np.any([*map(on_host, masks)], axis=0) if masks else None)
