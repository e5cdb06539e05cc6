"""A native function's reference as a fused function.

That gives derivatives to libraries that have none, and lets a fused function call a native one.
"""

import functools
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._model._change import sum_to
from .._model._signature import Argument
from .._model._typing import Array, Arrays, OnError
from ..frameworks._adapter import Adapter
from ._arguments import as_arrays
from ._binding import bind_call
from ._definition import Definition
from ._reference import Reference

if TYPE_CHECKING:
    from ..fusion._fused import FusedFunction
    from ._native import NativeFunction

_KEYWORDS = ("out", "on_error", "wrt")  # A fused function's inputs cannot have these names.


def why_not_fused(definition: Definition) -> str | None:
    """Judged by the declaration alone. The tracer may still refuse the reference's code."""
    if definition.reference is None:
        return "there is no reference"
    if definition.mutates:
        return "a reference with a mut argument cannot be fused"
    if any(x.whole for x in definition.outputs):
        return "a reference with a whole result cannot be fused"
    if all(x.whole for x in definition.inputs):
        return "a reference with only whole inputs cannot be fused"
    return None


def fuse_reference(native: "NativeFunction") -> "FusedFunction":
    definition = native._definition
    if (reason := why_not_fused(definition)) is not None:
        raise RuntimeError(f"{definition.name} needs its reference for this, but {reason}")
    inputs = map(_declared, _input_names(definition), definition.inputs)
    outputs = (_declared(x.name, x) for x in definition.outputs)
    assert definition.reference is not None
    # The tracer rebinds the globals of a function only if it can see it, as in a partial.
    body = functools.partial(_as_declared, native, definition.reference)
    # fusion is a higher layer, and only these few uses need it.
    kind: type[FusedFunction] = pkgutil.resolve_name("cellwise.fusion._fused:FusedFunction")
    return kind(definition.name, body, f"{', '.join(inputs)} -> {', '.join(outputs)}")


def vjp(
    native: "NativeFunction",
    adapter: Adapter,
    inputs: Arrays,
    wrt: Sequence[int],
    on_error: OnError,
) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
    """The ``vjp`` of the fused reference. `wrt` has the places of some inputs."""
    names = _input_names(native._definition)
    primals = _bound(native._definition, adapter, inputs).primals(inputs)
    chosen = tuple(names[i] for i in wrt)
    return native._fused().vjp(*primals, wrt=chosen, on_error=on_error or "nan")


def pull_back(
    native: "NativeFunction", adapter: Adapter, inputs: Arrays, seeds: Arrays
) -> list[Array]:
    """The backward pass of a call that has no adjoint snippet to run."""
    definition, xp = native._definition, adapter.xp
    result, pullback = vjp(native, adapter, inputs, definition.differentiable, None)
    pairs = zip(definition.outputs, native._unpacked(result), strict=True)
    fitted = (
        # A call's `dim` may have broadcast its results beyond the inputs' batch.
        sum_to(xp, xp.astype(seed, y.dtype, copy=False), tuple(y.shape))
        for seed, y in zip(seeds, (y for x, y in pairs if x.has_adjoint), strict=True)
    )
    return [*pullback(*fitted)]


def _input_names(definition: Definition) -> list[str]:
    """The signature reserves names with two underscores, so a changed one clashes with none."""
    return [f"{name}__" if name in _KEYWORDS else name for name in definition.names]


def _declared(name: str, x: Argument) -> str:
    axes = ",".join(map(str, x.axes))
    return f"{name}[{axes}]" if x.whole else f"{name}({axes})"


def _bound(definition: Definition, adapter: Adapter, inputs: Arrays) -> Reference:
    forms = [adapter.specify(x).form for x in inputs]
    binding = bind_call(definition, forms, None, adapter.default_dtypes(inputs[0]).floating)
    return Reference(definition, binding, adapter)


def _as_declared(native: "NativeFunction", reference: Callable[..., Any], /, *inputs: Any) -> Any:
    """Call the reference with the dtypes that the snippet has."""
    adapter, arrays = as_arrays(native._definition, inputs)
    definition = replace(native._definition, reference=reference)
    results = _bound(definition, adapter, arrays).run(arrays)
    return results[0] if len(results) == 1 else tuple(results)
