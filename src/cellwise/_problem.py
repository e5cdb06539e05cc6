"""A validated call, made from shapes and dtypes alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _dtypes
from ._operation import Operation
from ._signature import Argument
from ._typing import Shape


class Form(NamedTuple):
    shape: Shape
    dtype: str


@dataclass(frozen=True)
class Problem:
    operation: Operation
    options: tuple[Any, ...]
    batch: Shape
    sizes: Mapping[str, int]
    dtype: str
    """What the inputs promote to."""
    inputs: tuple[Form, ...]
    outputs: tuple[Form, ...]

    @property
    def computing_type(self) -> str:
        return _dtypes.computing_type(self.dtype)

    @property
    def is_empty(self) -> bool:
        """Whether no result has an element."""
        return all(0 in form.shape for form in self.outputs)

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(zip(self.operation.options, self.options, strict=True))

    @property
    def can_run_in_place(self) -> bool:
        """Whether any input of the result's shape could be overwritten, cell by cell.

        Not the matrix of a solver, which other columns or cells still need.
        """
        signature, shape = self.operation.signature, self.outputs[0].shape
        return all(
            argument.axes == signature.outputs[0].axes
            for argument, form in zip(signature.inputs, self.inputs, strict=True)
            if form.shape == shape
        )

    def computing_type_of(self, argument: Argument) -> str:
        """The type in which a kernel or a reference sees an input. Kernels count in reals."""
        return _of_kind(self.computing_type, argument.kind, _dtypes.real_of(self.computing_type))


def _of_kind(dtype: str, kind: str, index: str) -> str:
    kinds = {"real": _dtypes.real_of(dtype), "complex": _dtypes.complex_of(dtype), "index": index}
    return kinds[kind] if kind else dtype


def _vectors_hint(operation: Operation, inputs: Sequence[Form]) -> str:
    """Advice for a right-hand side that does not fit, but would as a batch of vectors."""
    if operation.vector_form is None:
        return ""
    try:
        operation.vector_form.signature.bind([form.shape for form in inputs])
    except ValueError:
        return ""
    name = operation.signature.inputs[1].name
    way = operation.for_vectors or f"pass {name}[..., None]"
    return f"; {name} is a vector only if it is 1-D, so for a batch of vectors {way}"


def make_problem(
    operation: Operation,
    options: tuple[Any, ...],
    inputs: Sequence[Form],
    default_float: str,
    default_integer: str,
) -> Problem:
    """Check the inputs against the signature, broadcast them and promote their dtypes."""
    name = operation.function
    if operation.vector_form is not None and len(inputs[1].shape) == 1:
        operation = operation.vector_form
    signature = operation.signature
    for argument, form in zip(signature.inputs, inputs, strict=True):
        _dtypes.check_supported(name, argument.name, form.dtype)
        if argument.kind == "real" and form.dtype in _dtypes.COMPLEX:
            raise TypeError(f"{name}: {argument.name} must be real, not {form.dtype}")
    try:
        batch, sizes = signature.bind([form.shape for form in inputs])
    except ValueError as error:
        raise type(error)(f"{name}: {error}{_vectors_hint(operation, inputs)}") from None
    if operation.derive is not None:
        sizes.update(operation.derive(sizes))

    dtype = _dtypes.promote_floating(
        form.dtype if form.dtype in _dtypes.FLOATING else default_float
        for argument, form in zip(signature.inputs, inputs, strict=True)
        if argument.name not in operation.parameters
    )
    outputs = tuple(
        Form(batch + result.cell_shape(sizes), _of_kind(dtype, result.kind, default_integer))
        for result in signature.outputs
    )
    return Problem(operation, options, batch, sizes, dtype, tuple(inputs), outputs)
