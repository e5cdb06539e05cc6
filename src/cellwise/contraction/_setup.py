"""A validated call, made from shapes and dtypes alone."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from .._dtypes import FLOATING, why_unsupported
from .._sizes import hint, is_unknown, same_size
from .._symbolic import Promotion, trace
from .._typing import Array, Shape
from ..frameworks import check_one_device
from ..frameworks._adapter import Adapter, Spec
from ..frameworks._chunked import ChunkedAdapter
from ._contraction import Contraction
from ._subscripts import MAX_LABELS, Labels, extents
from ._types import Types, make_types

Epilogue = Callable[..., Any]

_ASSUMED_EXTENT = 1000


@dataclass(frozen=True, eq=False)
class Function:
    """How a public function's arguments make a contraction."""

    name: str
    label: Callable[[Any, tuple[int, ...]], Labels]
    """Labels the operands' axes, given the function's options and the operands' ranks."""
    operands: tuple[str, ...] = ()
    """Their names. Unnamed ones are numbered, and their summed axes broadcast, as in einsum."""
    conjugate: bool = False


class Argument(NamedTuple):
    name: str


@functools.lru_cache(maxsize=256)
def arguments(function: Function, operands: int, aux: int) -> tuple[Argument, ...]:
    names = function.operands or [f"operand {i}" for i in range(operands)]
    return (*map(Argument, names), *(Argument(f"aux[{i}]") for i in range(aux)))


@dataclass(frozen=True, eq=False)
class Setup:
    name: str
    adapter: Adapter
    specs: tuple[Spec, ...]
    """Of the operands, then of each aux."""
    extents: dict[str, int]
    """For estimates of cost, one that a lazy array does not know yet is `_ASSUMED_EXTENT`."""
    shape: Shape
    types: Types
    sum: Contraction
    """The contraction that stops before the epilogue, and returns the sum as it is."""
    defaults: tuple[str, str] | None
    """The library's default dtypes, if anything here depends on them."""

    @property
    def operands(self) -> int:
        return len(self.sum.labels.inputs)

    @functools.cached_property
    def _plain(self) -> Contraction:
        return self.sum._replace(results=(self.result_dtype(self.sum.dtype),))

    @functools.cached_property
    def _stored(self) -> tuple[str, ...] | None:
        needs_copy = any(spec.needs_copy for spec in self.specs)
        return None if needs_copy else tuple(spec.dtype for spec in self.specs)

    @functools.cached_property
    def _weak(self) -> tuple[int, ...]:
        """The epilogue's arguments that are 0-d tensors among others. JAX's arrive converted."""
        if self.adapter.library != "torch" or self.shape == ():
            return ()
        return tuple(i for i, x in enumerate(self.specs[self.operands :], 1) if x.shape == ())

    def readable(self, arrays: Sequence[Array]) -> tuple[Sequence[Array], tuple[str, ...]]:
        """Return the arrays, or the first few, as a kernel may read them, and their dtypes."""
        if self._stored is not None:
            return arrays, self._stored[: len(arrays)]
        pairs = list(zip(arrays, self.specs, strict=False))
        resolved = [self.adapter.resolve(x) if spec.needs_copy else x for x, spec in pairs]
        return resolved, tuple(spec.dtype for _, spec in pairs)

    def result_dtype(self, computed: str) -> str:
        try:
            return self.types.result(computed)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None

    def contraction(self, epilogue: Epilogue | None) -> Contraction:
        """Return the whole contraction. Raises Untraceable.

        The epilogue is traced on every call, since what it closes over may have changed.
        """
        if epilogue is None:
            return self._plain
        assert self.defaults is not None
        promotion = _promotion(self.adapter, self.defaults)
        expression = trace(epilogue, self.types.arguments, promotion, self._weak)
        results = tuple([self.result_dtype(expression.nodes[i].dtype) for i in expression.outputs])
        return Contraction(self.sum.labels, self.sum.dtype, results, expression, self.sum.conjugate)


@functools.cache
def _promotion(adapter: Adapter, defaults: tuple[str, str]) -> Promotion:
    return Promotion(adapter.xp, defaults[1], defaults[0], adapter.library)


def make_setup(
    function: Function,
    options: Hashable,
    adapter: Adapter,
    arrays: Sequence[Array],
    operands: int,
    requested: str | None,
    has_epilogue: bool,
) -> Setup:
    named = arguments(function, operands, len(arrays) - operands)
    specs = tuple(adapter.specify(array) for array in arrays)
    check_one_device(function.name, named, specs)
    dtypes = [spec.dtype for spec in specs]
    try:
        for (name,), spec in zip(named, specs, strict=True):
            _check_spec(name, spec, adapter)
        shapes = [spec.shape for spec in specs[:operands]]
        labels = function.label(options, tuple(map(len, shapes)))
        sizes = extents(labels, shapes, function.operands, exact=bool(function.operands))
        if len(sizes) > MAX_LABELS:
            raise ValueError(
                f"the operands have {len(sizes)} distinct axes; the limit is {MAX_LABELS}"
            )
        shape = tuple(sizes[label] for label in labels.output)
        for (name,), spec in zip(named[operands:], specs[operands:], strict=True):
            check_broadcast(name, spec.shape, shape)
        types = make_types(adapter, arrays[0], dtypes[:operands], dtypes[operands:], requested)
    except (TypeError, ValueError) as error:
        kind = next(k for k in (TypeError, AxisError, ValueError) if isinstance(error, k))
        raise kind(f"{function.name}: {error}") from None

    wide = types.arguments[0]
    conjugate = function.conjugate and dtypes[0].startswith("complex")
    fixed = not has_epilogue and requested is None and all(dtype in FLOATING for dtype in dtypes)
    defaults = None if fixed else adapter.default_dtypes(arrays[0])
    return Setup(
        function.name,
        adapter,
        specs,
        {label: _ASSUMED_EXTENT if is_unknown(n) else n for label, n in sizes.items()},
        shape,
        types,
        Contraction(labels, wide, (wide,), None, conjugate),
        defaults,
    )


def _check_spec(name: str, spec: Spec, adapter: Adapter) -> None:
    if (reason := why_unsupported(name, spec.dtype)) is not None:
        raise TypeError(reason)
    if any(map(is_unknown, spec.shape)) and not isinstance(adapter, ChunkedAdapter):
        raise ValueError(f"{name} has the shape {spec.shape}; all its sizes must be known")


def check_broadcast(name: str, own: Shape, shape: Shape) -> None:
    pairs = zip(reversed(own), reversed(shape), strict=False)
    if len(own) > len(shape) or any(n != 1 and not same_size(n, wanted) for n, wanted in pairs):
        raise ValueError(
            f"{name} has the shape {own}, which does not broadcast to the result's, {shape}; "
            "counting from the right, each of its sizes must be the result's or 1"
            + hint(own, shape)
        )
