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
from ..snippets._check import agreement, first_place, from_host, nudged, to_host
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


def _on_host(x: Any) -> Any:
    """A NumPy copy. It holds the 16-bit types as float32."""
    adapter, x = as_array("check", "a result", x)
    x = adapter.computed(x)
    return to_host(adapter_for("check", "a result", x), x)


def _nearby(x: Any, rng: np.random.Generator) -> Any:
    if type(x) in NUMBER_DTYPES:
        return x
    adapter = adapter_for("check", "an argument", x)
    dtype = adapter.specify(x).dtype
    return from_host(adapter, nudged(to_host(adapter, x), dtype, rng), dtype, x)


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
    name, outputs, rng = fused.__name__, fused._signature.outputs, np.random.default_rng(0)
    inputs = [_loaded(name, x) for x in inputs]
    found, operands = fused._traces.find(inputs, options)
    with changed(failures=(masks := list[Array]())):
        computed = flatten(found.run(operands, None, None), ())[0]
    got = [*map(_on_host, computed)]
    names = [f"{name}: {x.name or 'the result'}" for x in outputs]
    names = names or [f"{name}: result {i}" for i in range(len(got))]
    function = Rebinder(_with_our_linalg, {}).rebuilt(fused.reference)

    def plain(arrays: Arrays) -> list[Any]:
        args, named = fused._parameters.place(options, arrays)
        with changed(failures=()):
            results = flatten(function(*args, **named), ())[0]
        for label, ours, theirs in zip(names, computed, results, strict=True):
            _compare_forms(label, ours, theirs)
        return [np.broadcast_to(_on_host(x), y.shape) for x, y in zip(results, got, strict=True)]

    graph = found.operation.graph
    precision = max(_dtypes.epsilon(x.dtype) for x in (*graph.inputs, *graph.results))
    with np.errstate(all="ignore"):
        wanted = plain(inputs)
        others = [plain([_nearby(x, rng) for x in inputs]) for _ in range(3)]
        for i, (shape, dtype) in enumerate(graph.results):
            eps = _dtypes.epsilon(dtype) and precision
            agree = agreement(got[i], wanted[i], [x[i] for x in others], len(shape), eps)
            for mask in masks:  # A failed cell has no answer to compare.
                agree = agree | _on_host(mask)[(..., *[None] * len(shape))]
            if not np.all(agree):
                at = first_place(~agree)
                raise AssertionError(
                    f"{names[i]} disagrees with the plain function in "
                    f"{np.sum(~agree)} of {agree.size} elements; at {at} the kernel gives "
                    f"{got[i][at]} and the function {wanted[i][at]}"
                )
