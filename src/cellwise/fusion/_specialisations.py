"""Finding the trace that serves a call, or making it."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .._engine._plan import keep
from .._model._dtypes import check_supported
from .._model._errors import named_errors
from .._model._signature import Signature
from .._model._typing import Array, Arrays
from ..frameworks import adapt, identified, numpy_key
from ..frameworks._adapter import Adapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ._arguments import NO_OPTIONS, Options, Parameters
from ._specialised import Specialised
from ._tracer._state import current
from ._tracer._trace import NUMBER_DTYPES, Traceable
from ._uploads import Uploads

_MOST_TRACES = 256
_MOST_WITH_OBJECTS = 64  # Each keeps its options alive, such as the instance of a method.
_NUMBERS = frozenset(NUMBER_DTYPES)
_NUMPY_SCALARS = frozenset(np.dtype(x).type for x in "?bhilqBHILQefdFD")


class Specialisations:
    """The traces of one function. None depends on the sizes of the batch."""

    def __init__(
        self, name: str, function: Callable[..., Any], signature: Signature, parameters: Parameters
    ) -> None:
        self._name, self._function, self._signature = name, function, signature
        self._parameters, self._names = parameters, [x.name for x in signature.inputs]
        self._cells = [slice(-len(x.axes), None) if x.axes else slice(0) for x in signature.inputs]
        self._known: dict[Hashable, Specialised] = {}
        self._recent: dict[Hashable, Specialised] = {}
        """Some of the same, by keys that are quicker to make but hold the sizes of the batch."""
        self._array_names: dict[Hashable, list[str]] = {}
        """For the types of a call's arguments, the names of those that are no numbers."""
        self._uploads = Uploads()
        self._with_objects: set[Hashable] = set()
        self._read: tuple[int, ...] = ()
        """The arguments that some trace has read as Python numbers. Each value has its own."""

    def find(
        self, arguments: Arrays, options: Options, to_call: bool = False
    ) -> tuple[Specialised, Arrays]:
        """The trace for a call, and its operands: arrays, or also `Number`s if only `to_call`."""
        adapter, like, quick = NUMPY, None, numpy_key(arguments)
        if quick is None:
            adapter, arguments, like, quick = self._adapted(arguments)
            if adapter.records:
                return self._find_within_trace(adapter, arguments, like, options)
        key: Hashable = None if options is NO_OPTIONS else options.key()
        if self._read:
            key = key, *(_is_number(arguments[i]) and repr(arguments[i]) for i in self._read)
        found = self._recent.get((quick, key))
        if found is None or not found.holds_for(arguments):
            found = self._find_slowly(adapter, arguments, like, options, key, found)
            if found.retraced is None:
                keep(self._recent, (quick, key), found)
        operands = found.operands(adapter, arguments, like, to_call)
        if to_call and found.has_lasting_operands:
            return found, identified(adapter, operands, ("arguments", quick))
        return found, operands

    def traceable(self, arguments: Arrays, options: Options) -> Traceable:
        """For a trace that is not kept."""
        adapter, arguments, like, _ = self._adapted(arguments)
        return self._traceable(adapter, arguments, like, options)

    def _find_within_trace(
        self, adapter: Adapter, arguments: Arrays, like: Array, options: Options
    ) -> tuple[Specialised, Arrays]:
        """Another fused function calls this one. Its Python numbers stay numbers here."""
        numbers = {i: x for i, x in enumerate(arguments) if not _is_number(x) and x.is_number}
        samples = [current().sample(x) if i in numbers else x for i, x in enumerate(arguments)]
        try:
            found = Specialised(
                self._traceable(adapter, samples, like, options), options, self._uploads
            )
            read = numbers.keys() & found.read
        except Exception:
            if not (read := set(numbers)):  # Or else the samples may be at fault.
                raise
        if read:  # If the outer function does not have their values, it is traced again with them.
            given = [x.item() if i in read else x for i, x in enumerate(arguments)]
            return self._find_within_trace(adapter, given, like, options)
        operands = found.operands(adapter, samples, like)
        return found, [numbers[i].aliased() if i in numbers else x for i, x in enumerate(operands)]

    def _adapted(self, arguments: Arrays) -> tuple[Adapter, Arrays, Array, Hashable]:
        """The adapter, the arguments, one array among them, and a key. Python's numbers stay."""
        kinds = (*map(type, arguments),)
        arrays = arguments
        if not _NUMBERS.isdisjoint(kinds):
            arrays = [x for x in arguments if type(x) not in _NUMBERS]
        if not _NUMPY_SCALARS.isdisjoint(kinds):
            return self._adapted(self._without_numpy_scalars(arguments))
        if (quick := numpy_key(arrays)) is not None:
            return NUMPY, arguments, None, (quick, kinds)
        if (names := self._array_names.get(kinds)) is None:
            pairs = zip(self._names, kinds, strict=True)
            keep(self._array_names, kinds, names := [x for x, t in pairs if t not in NUMBER_DTYPES])
        adapter, adapted = adapt(self._name, names, arrays)
        if adapted is not arrays:
            rest = iter(adapted)
            arguments = [x if _is_number(x) else next(rest) for x in arguments]
        like = adapted[0] if adapted else None
        keys: tuple[Hashable, ...] = (adapter, kinds)
        for x in adapted:
            keys += adapter.key(x), adapter.is_weak(x)
        return adapter, arguments, like, keys

    def _without_numpy_scalars(self, arguments: Arrays) -> Arrays:
        """Convert scalars such as ``1 / np.sqrt(2)``, which any library takes beside its arrays."""
        pairs = zip(self._names, arguments, strict=True)
        others = {n: x for n, x in pairs if not (_is_number(x) or type(x) in _NUMPY_SCALARS)}
        adapter, arrays = adapt(self._name, [*others], [*others.values()])

        def converted(x: Any) -> Any:
            if adapter.records or not arrays or type(arrays[0]) is np.ndarray:
                return np.asarray(x)
            if not adapter.types_numpy_scalars:
                return x.item()
            # A dtype that the library lacks is narrowed, as the library itself would do.
            lacking = adapter.why_lacking(x.dtype.name, None)
            dtype = np.dtype(f"{x.dtype.kind}{x.itemsize // 2}") if lacking else x.dtype
            return adapter.constant(x.item(), dtype.name, arrays[0])

        return [converted(x) if type(x) in _NUMPY_SCALARS else x for x in arguments]

    def _find_slowly(
        self,
        adapter: Adapter,
        arguments: Arrays,
        like: Array,
        options: Options,
        key: Hashable,
        stale: Specialised | None,
    ) -> Specialised:
        pairs = zip(arguments, self._cells, strict=True)
        kinds = [type(x) if _is_number(x) else _kind(adapter, x, cell) for x, cell in pairs]
        full: Any = adapter, adapter.default_dtypes(like), key, *kinds
        if (found := self._known.get(full)) is not None:
            if found is not stale and found.holds_for(arguments):
                return found
            self._known.pop(full, None)
            self._recent.clear()
        traceable = self._traceable(adapter, arguments, like, options)
        made: Specialised = adapter.with_enough_stack(
            lambda: Specialised(traceable, options, self._uploads)
        )
        self._read = tuple(sorted({*self._read, *made.read}))
        if made.retraced is None:
            self._keep(full, made)
        return made

    def _keep(self, key: Hashable, found: Specialised) -> None:
        if len(self._known) >= _MOST_TRACES or len(self._with_objects) >= _MOST_WITH_OBJECTS:
            for cache in self._known, self._recent, self._with_objects:
                cache.clear()
        self._known[key] = found
        if found.options.hold_objects():
            self._with_objects.add(key)

    def _traceable(
        self, adapter: Adapter, arguments: Arrays, like: Array, options: Options
    ) -> Traceable:
        shapes = []
        with named_errors(self._name):
            for argument, x in zip(self._signature.inputs, arguments, strict=True):
                shape, dtype = ((), "bool") if _is_number(x) else adapter.specify(x).form
                check_supported(argument.name, dtype)
                if argument.whole and len(shape) != len(argument.axes):
                    raise ValueError(
                        f"{argument.name} is passed whole, so it has no batch: it must have shape "
                        f"{argument}, not {shape}"
                    )
                shapes.append(shape)
            sizes = {name: int(n) for name, n in self._signature.bind(shapes)[1].items()}
        like = np.empty(0) if like is None else like
        host, like = (current().host, current().like) if adapter.records else (adapter, like)
        place = functools.partial(self._parameters.place, options)
        stated = self._name, self._function, self._signature
        is_unrounded = adapter.records and current().is_unrounded
        return Traceable(*stated, sizes, host, like, arguments, place, is_unrounded)


def _is_number(x: Any) -> bool:
    return type(x) in NUMBER_DTYPES


def _kind(adapter: Adapter, x: Array, cell: slice) -> Hashable:
    shape: Sequence[Any] = x.shape
    sizes = tuple(n if type(n) is int else repr(n) for n in shape[cell])
    return len(shape), sizes, adapter.key(x)[1:], adapter.is_weak(x)
