"""A fused function as it was traced for one kind of call, and the cache of those."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .._engine._call import call
from .._engine._plan import keep
from .._model._dtypes import check_supported
from .._model._errors import LinAlgError, named_errors
from .._model._signature import Signature
from .._model._typing import Array, Arrays, OnError
from ..frameworks import adapt, numpy_key
from ..frameworks._adapter import Adapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ._arguments import Options, Parameters
from ._operation import operation_for
from ._tracer._recorder import current
from ._tracer._trace import NUMBER_DTYPES, Traceable, trace
from ._watch import Watch


class Specialised:
    def __init__(self, traceable: Traceable, options: Options) -> None:
        self._options = options  # The key holds their identities, so they must not die.
        self.watch = Watch(traceable.function, options.values)
        graph, self._captured, self._pools, causes, self._structure, read = trace(traceable)
        self.read = {i: repr(traceable.arguments[i]) for i in read}
        """The Python numbers among the arguments that it holds for."""
        self._numbers = [i for i, x in enumerate(traceable.arguments) if type(x) in NUMBER_DTYPES]
        names = [x.name for x in traceable.signature.inputs]
        names += ["an array that the function uses"] * len(self._captured)
        names += [f"the {dtype} constants" for dtype in graph.constants]
        self.operation = operation_for(traceable.name, tuple(names), graph, causes)
        self._placed_pools: Arrays | None = None
        self.retraced = self.watch.volatile
        """Why it serves only one call, or None."""
        if self._captured:
            self.retraced = self.retraced or "it uses an array whose values are not at hand"

    def holds_for(self, arguments: Arrays) -> bool:
        if self.read and any(repr(arguments[i]) != x for i, x in self.read.items()):
            return False
        return self.retraced is None and self.watch.unchanged()

    def operands(self, adapter: Adapter, arguments: Arrays, like: Array) -> list[Array]:
        """What the operation takes."""
        pools, arrays = self._placed_pools, list(arguments)
        for i in self._numbers:
            arrays[i] = adapter.constant(arrays[i], self.operation.graph.inputs[i].dtype, like)
        if pools is None:
            pools = [adapter.constant(x, x.dtype.name, like) for x in self._pools]
            if all(adapter.specify(x).in_memory for x in pools):  # Or they belong to this call.
                self._placed_pools = pools
        return [*arrays, *self._captured, *pools]

    def run(self, operands: Arrays, on_error: OnError, out: Any) -> Any:
        structure = self._structure
        if structure is None:
            return call(self.operation, operands, (), on_error, out)
        is_single = len(self.operation.graph.outputs) == 1
        out = out[0] if is_single and isinstance(out, tuple) and len(out) == 1 else out
        try:
            results = call(self.operation, operands, (), on_error, out)
        except LinAlgError as error:
            error.result = structure(error.result) if is_single else structure(*error.result)
            raise
        return structure(results) if is_single else structure(*results)


class Specialisations:
    """The traces of one function. None depends on the sizes of the batch."""

    def __init__(
        self, name: str, function: Callable[..., Any], signature: Signature, parameters: Parameters
    ) -> None:
        self._name, self._function, self._signature = name, function, signature
        self._parameters, self._names = parameters, [x.name for x in signature.inputs]
        self._cells = [slice(-len(x.axes), None) if x.axes else slice(0) for x in signature.inputs]
        self._known: dict[Hashable, Specialised] = {}

    def find(
        self, arguments: Arrays, options: Options, key: Hashable
    ) -> tuple[Specialised, Arrays]:
        """The trace for a call and its operands. `key` is that of the options."""
        if (quick := numpy_key(arguments)) is not None:
            found = self._known.get((quick, key))
            if found is not None and found.holds_for(arguments):
                return found, found.operands(NUMPY, arguments, arguments[0])

        adapter, arguments, like = self._adapted(arguments)
        kinds = [
            type(x) if type(x) in NUMBER_DTYPES else _kind(adapter, x, cell)
            for x, cell in zip(arguments, self._cells, strict=True)
        ]
        full: Any = adapter, adapter.default_dtypes(like), key, *kinds
        found = self._known.get(full)
        if found is None or not found.holds_for(arguments):
            found = Specialised(self._traceable(adapter, arguments, like, options), options)
            keep(self._known, full, found) if not found.retraced else self._known.pop(full, None)
        if quick is not None and not found.retraced:
            keep(self._known, (quick, key), found)
        return found, found.operands(adapter, arguments, like)

    def _adapted(self, arguments: Arrays) -> tuple[Adapter, Arrays, Array]:
        """Python's numbers stay as they are. The last result is one of the arrays."""
        places = [i for i, x in enumerate(arguments) if not _is_number(x)]
        names, given = [self._names[i] for i in places], [arguments[i] for i in places]
        adapter, arrays = adapt(self._name, names, given)
        adapted = list(arguments)
        for i, x in zip(places, arrays, strict=True):
            adapted[i] = x
        return adapter, adapted, arrays[0] if places else NUMPY.constant(0, "bool", None)

    def _traceable(
        self, adapter: Adapter, arguments: Arrays, like: Array, options: Options
    ) -> Traceable:
        shapes = []
        with named_errors(self._name):
            for argument, x in zip(self._signature.inputs, arguments, strict=True):
                shape, dtype = ((), "bool") if _is_number(x) else adapter.specify(x).form
                check_supported(argument.name, dtype)
                if argument.whole and len(shape) != len(argument.axes):
                    raise ValueError(f"{argument.name} is passed whole, and has no batch: {shape}")
                shapes.append(shape)
            sizes = {name: int(n) for name, n in self._signature.bind(shapes)[1].items()}
        host, like = (current().host, current().like) if adapter.records else (adapter, like)
        place = functools.partial(self._parameters.place, options)
        return Traceable(
            self._name, self._function, self._signature, sizes, host, like, arguments, place
        )


def _is_number(x: Any) -> bool:
    return type(x) in NUMBER_DTYPES


def _kind(adapter: Adapter, x: Array, cell: slice) -> Hashable:
    shape: Sequence[Any] = x.shape
    sizes = tuple(n if type(n) is int else repr(n) for n in shape[cell])
    return len(shape), sizes, adapter.key(x)[1:], adapter.is_weak(x)
