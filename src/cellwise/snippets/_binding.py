"""Checking the shapes and dtypes of a call of a native function."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from .._engine._dispatch import DEVICES
from .._model import _dtypes
from .._model._binding import Binding, bind
from .._model._errors import named_errors
from .._model._promotion import Defaults, dtype_of
from .._model._shapes import MAX_BATCH_RANK, Form
from .._model._signature import Argument
from .._model._typing import Shape
from ._definition import Definition

MAX_CELL_ELEMENTS = 4096


def launch_shape(name: str, dim: Any) -> Shape | None:
    """Check the `dim` of a call."""
    if dim is None:
        return None
    if type(dim) is int and 0 <= dim < 2**62:
        return (dim,)
    given = dim if isinstance(dim, tuple | list) else (dim,)
    try:
        shape = tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(f"{name}: dim must be an integer or a tuple of them, not {dim!r}") from None
    if min(shape, default=0) < 0 or len(shape) > MAX_BATCH_RANK or math.prod(shape) >= 2**62:
        raise ValueError(f"{name}: dim must be a shape of fewer than 2**62 cells, not {dim!r}")
    return shape


def bind_call(
    definition: Definition, inputs: Sequence[Form], dim: Shape | None, default_float: str
) -> Binding:
    with named_errors(definition.name):
        binding = bind(definition.signature, inputs, Defaults(default_float, "int64"), dim=dim)
        if dim is None and _needs_dim(definition, binding.batch):
            raise ValueError("no cell argument gives the launch size, so pass it as dim=")
        for argument, form in binding.operands:
            if argument.mutable:
                _check_mutable(argument, form, binding)
        _check_cell_sizes(binding)
    return binding


def input_adjoints(binding: Binding) -> list[Form]:
    """What the backward pass returns."""
    return [
        Form(shape, dtype if dtype in _dtypes.FLOATING else dtype_of(x, binding.dtype))
        for x, (shape, dtype) in binding.operands[: len(binding.inputs)]
        if x.has_adjoint
    ]


def _needs_dim(definition: Definition, batch: Shape) -> bool:
    has_cells = any(not x.whole for x in definition.inputs)
    has_wholes = any(x.whole for x in definition.inputs + definition.outputs)
    numbered = any("tid" in definition.mentions(device, False) for device in DEVICES)
    # With one cell, such as a factor, `out[tid]` would silently be computed for tid 0 alone.
    return not has_cells or (batch == () and has_wholes and numbered)


def _check_mutable(argument: Argument, form: Form, binding: Binding) -> None:
    name, wanted = argument.name, dtype_of(argument, binding.dtype)
    if form.dtype != wanted:
        raise TypeError(
            f"{name} is written in place, so it must be {wanted}, not {form.dtype}; convert it, or "
            f"pin its type in the signature with :{form.dtype}"
        )
    if argument.whole and wanted in _dtypes.HALF:
        raise TypeError(f"{name} is a whole mut array, which cannot be {wanted}; use float32")
    if form.shape != binding.full_shape(argument):
        raise ValueError(
            f"{name} is written in place, so it cannot be broadcast: it must have shape "
            f"{binding.full_shape(argument)}, not {form.shape}"
        )


def _check_cell_sizes(binding: Binding) -> None:
    for argument, _ in binding.operands:
        shape = argument.cell_shape(binding.sizes)
        if not argument.whole and math.prod(max(n, 1) for n in shape) > MAX_CELL_ELEMENTS:
            raise ValueError(
                f"{argument.name} has cells of shape {shape}, and the limit is "
                f"{MAX_CELL_ELEMENTS} elements; pass it whole, with square brackets"
            )
