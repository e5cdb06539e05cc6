"""A fused operation as a node of torch, JAX or Dask."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._engine._call import call
from .._model._dtypes import FLOATING
from .._model._primitive import Primitive
from .._model._promotion import Defaults
from .._model._settings import changed
from .._model._shapes import Form, Labels
from .._model._typing import Array, Arrays, Namespace, OnError, Shape
from ..backends._problem import Request
from ..frameworks import adapter_for, is_readable, may_hold
from ..frameworks._adapter import Adapter
from ..frameworks._autodiff import Function, jvp, vjp
from ._evaluation import evaluate, over_cell

if TYPE_CHECKING:
    from ._operation import FusedOperation

_MOST_COPIED = 64  # Elements.


class FusedPrimitive(Primitive):
    """The framework differentiates the graph as array code."""

    operation: "FusedOperation"
    backend: str | None
    wanted: tuple[bool, ...] = ()
    """For which inputs `pull_back` finds adjoints. If it is empty, for all."""

    has_own_modes = True

    @property
    def needs_results(self) -> bool:
        return False

    @property
    def name(self) -> str:
        return self.operation.function

    @property
    def cells(self) -> Labels:
        return self.operation.signature.cells

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        batch = self.batch([form.shape for form in inputs])
        return [Form((*batch, *shape), dtype) for shape, dtype in self.operation.graph.results]

    def evaluate(self, arrays: Arrays, on_error: OnError = "nan") -> Arrays:
        with changed(backend=self.backend):
            result = call(self.operation, arrays, (), on_error)
        return result if isinstance(result, tuple) else (result,)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        request = Request.on_host((), None, inputs, Defaults("float64", "int64"))
        problem = self.operation.problem(request)
        usable = self.backend in (None, "cpu") and problem.why_not("cpu") is None
        return problem.launch() if usable else None

    def _floating(self, values: Sequence[Any]) -> list[Any]:
        """Those of the results that have derivatives."""
        pairs = zip(values, self.operation.graph.results, strict=False)
        return [x for x, form in pairs if form.dtype in FLOATING]

    def _as_array_code(self, inputs: Arrays, results: Arrays, places: Sequence[int]) -> Function:
        """The floating results, as a function to differentiate by the inputs at these places.

        A failed cell passes on no gradient. Masking its results is not enough, since 0 * NaN would
        reach the inputs that it shares with other cells. So it is cut off from its inputs too.
        """
        graph, adapter = self.operation.graph, adapter_for(self.name, "", inputs[0])
        xp, batch = adapter.xp, self.batch([tuple(x.shape) for x in inputs])
        failed = None if graph.failed is None else self._all_nan(adapter, inputs, results)
        if failed is not None and not may_hold(xp, failed):
            failed = None

        def masked(x: Array, cell: Shape) -> Array:
            return x if failed is None else xp.where(failed[(..., *[None] * len(cell))], 0.0, x)

        def cut_off(x: Array, cell: Shape) -> Array:
            # Each cell gets a copy of a shared input, so a large one only if some cell has failed.
            is_large = tuple(x.shape) != (*batch, *cell) and math.prod(cell) > _MOST_COPIED
            return (
                x if failed is None or (is_large and not is_readable(failed)) else masked(x, cell)
            )

        def function(arrays: Arrays) -> Arrays:
            pairs = enumerate(zip(arrays, graph.operands, strict=True))
            arrays = [cut_off(x, form.shape) if i in places else x for i, (x, form) in pairs]
            with changed(backend=self.backend):
                values = zip(evaluate(adapter, graph, arrays, batch), graph.results, strict=False)
            return [masked(x, shape) for x, (shape, dtype) in values if dtype in FLOATING]

        return function

    def _all_nan(self, adapter: Adapter, inputs: Arrays, results: Arrays) -> Array | None:
        """The cells whose floating results are all NaN, as those of a failed cell are."""
        xp, mask = adapter.xp, None
        results = adapter.apply(self, inputs) if results[0] is None else results
        for x, (shape, dtype) in zip(results, self.operation.graph.results, strict=True):
            if dtype in FLOATING and 0 not in shape:
                own = over_cell(xp.all, xp.isnan(x), len(shape))
                mask = own if mask is None else mask & own
        return mask

    def push_forward(self, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
        if not (floating := self._floating(range(len(results)))):
            return [None] * len(results)
        places = [i for i, x in enumerate(tangents) if x is not None]
        adapter, function = (
            adapter_for("", "", inputs[0]),
            self._as_array_code(inputs, results, places),
        )
        found = jvp(adapter, function, inputs, places, [tangents[i] for i in places])
        return [*map(dict(zip(floating, found, strict=True)).get, range(len(results)))]

    def for_adjoints(self, wanted: Sequence[bool]) -> Primitive:
        return replace(self, wanted=tuple(wanted))

    def pull_back(self, xp: Namespace, inputs: Arrays, results: Arrays, adjoints: Arrays) -> Arrays:
        forms = enumerate(self.operation.graph.operands)
        places = [
            i for i, x in forms if x.dtype in FLOATING and (not self.wanted or self.wanted[i])
        ]
        adapter, function = (
            adapter_for("", "", inputs[0]),
            self._as_array_code(inputs, results, places),
        )
        found = vjp(adapter, function, inputs, places, self._floating(adjoints))
        return [*map(dict(zip(places, found, strict=True)).get, range(len(inputs)))]
