"""The decorated Python function: running it, and having a library differentiate it."""

import dis
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._model._binding import Binding
from .._model._shapes import broadcasts_to
from .._model._typing import Array
from ..frameworks import _autodiff
from ..frameworks._adapter import Adapter
from ._binding import input_adjoints
from ._definition import Definition

_DO_NOTHING = {"RESUME", "NOP", "LOAD_CONST", "POP_TOP", "RETURN_VALUE", "RETURN_CONST"}


def reference_of(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """The function, or None if its body is only ``...``, ``pass`` or a docstring."""
    if not inspect.isfunction(function):
        return function
    instructions = list(dis.get_instructions(function))
    constants = (each.argval for each in instructions if each.opname.endswith("_CONST"))
    idle = all(each.opname in _DO_NOTHING for each in instructions)
    return None if idle and all(x is None or x is ... for x in constants) else function


def check_arity(name: str, function: Callable[..., Any], count: int) -> None:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError as error:
        raise TypeError(f"{name} must take the signature's {count} inputs: {error}") from None
    except ValueError:
        pass  # Some built-in functions do not tell what they take.


def run(
    definition: Definition, binding: Binding, adapter: Adapter, arrays: Sequence[Array]
) -> list[Array]:
    """Call the reference in the computing dtypes, and hold its results to the signature."""
    xp = adapter.xp
    assert definition.reference is not None
    # NaN and inf are ordinary values, as they are in the snippet.
    with np.errstate(all="ignore"):
        inputs = [
            array if x.mutable else _as(adapter, array, binding.computing_type_of(x))
            for x, array in zip(definition.inputs, arrays, strict=True)
        ]
        returned = definition.reference(*inputs)
        count = len(definition.outputs)
        values = (
            list(returned) if isinstance(returned, tuple) else [returned] * (returned is not None)
        )
        if len(values) != count:
            raise ValueError(
                f"{definition.name}: the reference returned {len(values)} results, and the "
                f"signature has {count}"
            )
        results = []
        for x, value, (shape, dtype) in zip(
            definition.outputs, values, binding.outputs, strict=True
        ):
            value = value if adapter.is_array(value) else xp.asarray(value)
            own, cell_rank = tuple(value.shape), len(x.axes)
            same_cell = own[max(len(own) - cell_rank, 0) :] == shape[len(shape) - cell_rank :]
            if not broadcasts_to(own, shape) or not same_cell:
                raise ValueError(
                    f"{definition.name}: the reference gave {x.name} the shape {own}, and the "
                    f"signature says {shape}"
                )
            # Like the snippet's, a result never shares memory with an input.
            value = value if own == shape else xp.broadcast_to(value, shape)
            results.append(xp.astype(value, adapter.dtype(dtype), copy=True))
    return results


def _as(adapter: Adapter, x: Array, dtype: str) -> Array:
    return adapter.xp.astype(x, adapter.dtype(dtype), copy=False)


def why_not_differentiable(definition: Definition, adapter: Adapter) -> str | None:
    if definition.reference is None:
        return "there is no reference to differentiate"
    if definition.mutates:
        return "a reference with a mut argument cannot be differentiated"
    if adapter.autodiff is None:
        return f"{adapter.library} cannot differentiate the reference (torch and JAX can)"
    return None


def floating_results(
    definition: Definition, binding: Binding, adapter: Adapter, arrays: Sequence[Array]
) -> list[Array]:
    """Those of the reference's results that have derivatives."""
    try:
        results = run(definition, binding, adapter, arrays)
    except Exception as error:
        error.add_note(
            f"This derivative of {definition.name} comes from its reference, which must therefore "
            f"work on {adapter.library}'s arrays: write it with cw.array_namespace."
        )
        raise
    return [y for x, y in zip(definition.outputs, results, strict=True) if x.has_adjoint]


def pull_back(
    definition: Definition,
    binding: Binding,
    adapter: Adapter,
    arrays: Sequence[Array],
    seeds: Sequence[Array],
) -> list[Array]:
    """The backward pass, by the library's differentiation of the reference."""
    primals = list(arrays)
    places = [i for i, x in enumerate(definition.inputs) if x.has_adjoint]
    for i, form in zip(places, input_adjoints(binding), strict=True):
        primals[i] = _as(adapter, arrays[i], form.dtype)
    function = functools.partial(floating_results, definition, binding, adapter)
    return _autodiff.vjp(adapter, function, primals, places, seeds)
