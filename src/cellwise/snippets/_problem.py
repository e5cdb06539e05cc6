"""A validated call of a native function, made from shapes and dtypes alone."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _dtypes
from .._problem import Form
from .._signature import MAX_BATCH_RANK, Signature
from .._typing import Shape
from ._definition import DEVICES, Definition
from ._signature import Parameter

MAX_CELL_ELEMENTS = 4096


@dataclass(frozen=True)
class Problem:
    definition: Definition
    batch: Shape
    sizes: Mapping[str, int]
    dtype: str
    """What the inputs promote to."""
    inputs: tuple[Form, ...]

    @property
    def computing_type(self) -> str:
        """The dtype of `T`."""
        return _dtypes.computing_type(self.dtype)

    def computing_type_of(self, parameter: Parameter) -> str:
        return _dtypes.computing_type(dtype_of(parameter, self.dtype))

    @property
    def outputs(self) -> tuple[Form, ...]:
        return tuple(
            Form(self.full_shape(x), dtype_of(x, self.dtype)) for x in self.definition.outputs
        )

    @property
    def input_adjoints(self) -> tuple[Form, ...]:
        """What the backward pass returns."""
        return tuple(
            Form(shape, dtype if dtype in _dtypes.FLOATING else dtype_of(x, self.dtype))
            for x, (shape, dtype) in zip(self.definition.inputs, self.inputs, strict=True)
            if x.has_adjoint
        )

    def full_shape(self, parameter: Parameter) -> Shape:
        """The shape of an argument that is not broadcast."""
        return (() if parameter.whole else self.batch) + parameter.cell_shape(self.sizes)


def dtype_of(parameter: Parameter, promoted: str) -> str:
    return _dtypes.real_of(promoted) if parameter.kind == "real" else parameter.kind or promoted


def promote(parameters: Sequence[Parameter], dtypes: Sequence[str], default_float: str) -> str:
    """The floating dtype of a call. Pinned inputs decide it only if there are no others."""
    pairs = list(zip(parameters, dtypes, strict=True))
    free = [t if t in _dtypes.FLOATING else default_float for x, t in pairs if not x.pinned]
    pinned = [x.kind for x in parameters if x.kind in _dtypes.FLOATING]
    return _dtypes.promote_floating(free or pinned or [default_float])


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


def make_problem(
    definition: Definition, inputs: Sequence[Form], dim: Shape | None, default_float: str
) -> Problem:
    """Check the inputs against the signature, broadcast them and promote their dtypes."""
    try:
        for parameter, form in zip(definition.inputs, inputs, strict=True):
            _check_input(parameter, form)
        signature = Signature(definition.inputs, definition.outputs)
        batch, sizes = signature.bind([form.shape for form in inputs])
        dtype = promote(definition.inputs, [form.dtype for form in inputs], default_float)
        problem = Problem(definition, _batch(definition, batch, dim), sizes, dtype, tuple(inputs))
        for parameter, form in zip(definition.inputs, inputs, strict=True):
            if parameter.mutable:
                _check_mutable(parameter, form, problem)
        _check_cell_sizes(problem)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{definition.name}: {error}") from None
    return problem


def _check_input(parameter: Parameter, form: Form) -> None:
    name, kind, (shape, dtype) = parameter.name, parameter.kind, form
    if (reason := _dtypes.why_unsupported(name, dtype)) is not None:
        raise TypeError(reason)
    if kind == "real" and dtype in _dtypes.COMPLEX:
        raise TypeError(f"{name} must be real, not {dtype}")
    if parameter.pinned and not _holds(kind, dtype):
        raise TypeError(f"{name} is pinned to {kind}, which cannot hold every {dtype}; convert it")
    if parameter.whole and len(shape) != len(parameter.axes):
        raise ValueError(f"{name} is passed whole, and must have shape {parameter}, not {shape}")


def _holds(wide: str, narrow: str) -> bool:
    if wide == narrow or wide == "bfloat16":
        return narrow in (wide, "bool", "int8", "uint8")
    if wide in _dtypes.FLOATING and narrow in ("int64", "uint64"):
        return False  # NumPy calls this safe, although it rounds.
    return bool(np.can_cast("float32" if narrow == "bfloat16" else narrow, wide))


def _batch(definition: Definition, batch: Shape, dim: Shape | None) -> Shape:
    if dim is not None:
        axes = zip(reversed(batch), reversed(dim), strict=False)
        if len(batch) > len(dim) or any(own not in (1, wanted) for own, wanted in axes):
            raise ValueError(
                f"the batch shape {batch} of the cells does not broadcast to dim={dim}"
            )
        return dim
    has_cells = any(not x.whole for x in definition.inputs)
    has_wholes = any(x.whole for x in definition.inputs + definition.outputs)
    numbered = any("tid" in definition.mentions(device, False) for device in DEVICES)
    # With one cell, such as a factor, `out[tid]` would silently be computed for tid 0 alone.
    if not has_cells or (batch == () and has_wholes and numbered):
        raise ValueError("no cell argument gives the launch size, so pass it as dim=")
    return batch


def _check_mutable(parameter: Parameter, form: Form, problem: Problem) -> None:
    name, wanted = parameter.name, dtype_of(parameter, problem.dtype)
    if form.dtype != wanted:
        raise TypeError(
            f"{name} is written in place, so it must be {wanted}, not {form.dtype}; convert it, or "
            f"pin its type in the signature with :{form.dtype}"
        )
    if parameter.whole and wanted in _dtypes.HALF:
        raise TypeError(f"{name} is a whole mut array, which cannot be {wanted}; use float32")
    if form.shape != problem.full_shape(parameter):
        raise ValueError(
            f"{name} is written in place, so it cannot be broadcast: it must have shape "
            f"{problem.full_shape(parameter)}, not {form.shape}"
        )


def _check_cell_sizes(problem: Problem) -> None:
    for parameter in problem.definition.inputs + problem.definition.outputs:
        shape = parameter.cell_shape(problem.sizes)
        if not parameter.whole and math.prod(max(n, 1) for n in shape) > MAX_CELL_ELEMENTS:
            raise ValueError(
                f"{parameter.name} has cells of shape {shape}, and the limit is "
                f"{MAX_CELL_ELEMENTS} elements; pass it whole, with square brackets"
            )
