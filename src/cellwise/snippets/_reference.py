"""The decorated Python function: running it, and having a library differentiate it."""

import dis
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._model._binding import Binding
from .._model._shapes import Form, broadcasts_to
from .._model._signature import Argument
from .._model._typing import Array, Arrays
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


def why_not_differentiable(definition: Definition, adapter: Adapter) -> str | None:
    if definition.reference is None:
        return "there is no reference to differentiate"
    if definition.mutates:
        return "a reference with a mut argument cannot be differentiated"
    if adapter.autodiff is None:
        return f"{adapter.library} cannot differentiate the reference (torch and JAX can)"
    return None


class Reference(NamedTuple):
    """A function's reference, for the shapes, dtypes and library of one call."""

    definition: Definition
    binding: Binding
    adapter: Adapter

    def run(self, arrays: Arrays) -> list[Array]:
        """Call it in the computing dtypes, and hold its results to the signature."""
        definition, binding, _ = self
        assert definition.reference is not None
        with np.errstate(all="ignore"):  # NaN and inf are ordinary values, as in the snippet.
            pairs = zip(definition.inputs, arrays, strict=True)
            given = (
                a if x.mutable else self._as(a, binding.computing_type_of(x)) for x, a in pairs
            )
            found = definition.reference(*given)
            values = list(found) if isinstance(found, tuple) else [found] * (found is not None)
            if len(values) != len(definition.outputs):
                raise ValueError(
                    f"{definition.name}: the reference returned {len(values)} results, and the "
                    f"signature has {len(definition.outputs)}"
                )
            return [*map(self._as_result, definition.outputs, values, binding.outputs)]

    def _as_result(self, x: Argument, value: Any, form: Form) -> Array:
        xp, shape, rank = self.adapter.xp, form.shape, len(x.axes)
        value = value if self.adapter.is_array(value) else xp.asarray(value)
        own = tuple(value.shape)
        same_cell = own[max(len(own) - rank, 0) :] == shape[len(shape) - rank :]
        if not broadcasts_to(own, shape) or not same_cell:
            raise ValueError(
                f"{self.definition.name}: the reference gave {x.name} the shape {own}, and the "
                f"signature says {shape}"
            )
        # Like the snippet's, a result never shares memory with an input.
        return self._as(value if own == shape else xp.broadcast_to(value, shape), form.dtype, True)

    def _as(self, x: Array, dtype: str, copy: bool = False) -> Array:
        return self.adapter.xp.astype(x, self.adapter.dtype(dtype), copy=copy)

    def floating_results(self, arrays: Arrays) -> list[Array]:
        """Run it, and keep the results that have derivatives."""
        try:
            results = self.run(arrays)
        except Exception as error:
            error.add_note(
                f"This derivative of {self.definition.name} comes from its reference, which must "
                f"therefore work on {self.adapter.library}'s arrays: write it with "
                "cw.array_namespace."
            )
            raise
        return [y for x, y in zip(self.definition.outputs, results, strict=True) if x.has_adjoint]

    def primals(self, arrays: Arrays) -> list[Array]:
        """The inputs in the dtypes of their adjoints, since integers count as floats here."""
        primals, places = list(arrays), self.definition.differentiable
        for i, form in zip(places, input_adjoints(self.binding), strict=True):
            primals[i] = self._as(arrays[i], form.dtype)
        return primals

    def pull_back(self, arrays: Arrays, seeds: Arrays) -> list[Array]:
        """The backward pass, by the library's differentiation."""
        primals, places = self.primals(arrays), self.definition.differentiable
        return _autodiff.vjp(self.adapter, self.floating_results, primals, places, seeds)
