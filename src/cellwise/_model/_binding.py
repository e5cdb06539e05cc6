"""A signature, bound to the shapes and dtypes of a call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from . import _dtypes
from ._promotion import Defaults, call_dtype, dtype_of, holds
from ._shapes import Form, Labels, Shapes, batch_labels, broadcasts_to, with_batch_labels
from ._signature import Argument, Signature
from ._typing import Shape


class Binding(NamedTuple):
    signature: Signature
    batch: Shape
    sizes: Mapping[str, int]
    dtype: str
    """What the inputs promote to."""
    inputs: tuple[Form, ...]
    outputs: tuple[Form, ...]

    @property
    def computing_type(self) -> str:
        return _dtypes.computing_type(self.dtype)

    def computing_type_of(self, argument: Argument) -> str:
        """The type in which a kernel or a reference sees an argument. Kernels count in reals."""
        return _dtypes.computing_type(dtype_of(argument, self.dtype, _dtypes.real_of(self.dtype)))

    def full_shape(self, argument: Argument) -> Shape:
        """The shape of an argument that is not broadcast."""
        return (() if argument.whole else self.batch) + argument.cell_shape(self.sizes)

    @property
    def operands(self) -> list[tuple[Argument, Form]]:
        """The inputs, and then the results."""
        inputs, outputs = self.signature
        return [*zip(inputs + outputs, self.inputs + self.outputs, strict=True)]

    @property
    def labels(self) -> Labels:
        """A label for each axis of the inputs, and of the results followed by the batch."""
        cells = self.signature.cells
        inputs, outputs = (
            with_batch_labels(side, [len(form.shape) for form in forms])
            for side, forms in zip(cells, (self.inputs, self.outputs), strict=True)
        )
        return Labels(inputs, (*outputs, batch_labels(len(self.batch))))

    @property
    def shapes(self) -> Shapes:
        return Shapes([x.shape for x in self.inputs], [x.shape for x in self.outputs], self.batch)

    def heading(self, function: str) -> str:
        """The first line of an explanation."""
        named = "".join(f", {name} = {size}" for name, size in self.sizes.items())
        return f"{function}: batch {self.batch}{named}, {self.dtype}"


def bind(
    signature: Signature,
    inputs: Sequence[Form],
    defaults: Defaults,
    derive: Callable[[Mapping[str, int]], Mapping[str, int]] | None = None,
    ignored: Collection[str] = (),
    dim: Shape | None = None,
) -> Binding:
    """Check the inputs against the signature, broadcast them and promote their dtypes.

    `derive` gives the sizes that only results have. The `ignored` inputs have no say in the dtype.
    `dim` is the batch, if the caller states it.
    """
    pairs = list(zip(signature.inputs, inputs, strict=True))
    for argument, form in pairs:
        _check_input(argument, *form)
    batch, sizes = signature.bind([form.shape for form in inputs])
    if dim is not None and not broadcasts_to(batch, dim):
        raise ValueError(f"the batch shape {batch} of the cells does not broadcast to dim={dim}")
    sizes.update(derive(sizes) if derive else {})
    dtype = call_dtype([(x, form.dtype) for x, form in pairs], defaults.floating, ignored)
    bound = Binding(signature, batch if dim is None else dim, sizes, dtype, tuple(inputs), ())
    dtypes = (dtype_of(x, dtype, defaults.integer) for x in signature.outputs)
    return bound._replace(
        outputs=tuple(map(Form, map(bound.full_shape, signature.outputs), dtypes))
    )


def _check_input(argument: Argument, shape: Shape, dtype: str) -> None:
    name, kind = argument.name, argument.kind
    _dtypes.check_supported(name, dtype)
    if kind == "real" and dtype in _dtypes.COMPLEX:
        raise TypeError(f"{name} must be real, not {dtype}")
    if argument.pinned and not holds(kind, dtype):
        raise TypeError(f"{name} is pinned to {kind}, which cannot hold every {dtype}; convert it")
    if argument.whole and len(shape) != len(argument.axes):
        raise ValueError(f"{name} is passed whole, and must have shape {argument}, not {shape}")
