"""The recorder in which one graph is made of another. No user's code runs in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..._model import _dtypes
from ..._model._primitive import Primitive
from ..._model._promotion import Defaults
from ..._model._settings import changed
from ..._model._shapes import Form
from ..._model._typing import Arrays
from ..._symbolic import Node, promotion_of
from ..._symbolic._graph import Graph
from ..._symbolic._machine import ABSENT
from ..._symbolic._pruning import pruned
from ...frameworks._numpy import ADAPTER as NUMPY
from .._tracer._in_memory import root_of
from .._tracer._recorder import CellRecorder
from .._tracer._state import active, in_unrounded_trace
from .._tracer._traced import Traced

_GROWTH = 4  # A derivative may be this many times as long as a function may.


class Rewriter(CellRecorder):
    """Its arrays have no batch, and its constants are literals, in which a zero is `ABSENT`."""

    def __init__(self, forms: Sequence[Form]) -> None:
        promotion = promotion_of(NUMPY, Defaults("float64", "int64"))
        super().__init__(promotion, Traced, np.empty(0), in_unrounded_trace())
        self.inputs = [*forms]
        self.given = [self.add(Node("input", t, (), i, (), s)) for i, (s, t) in enumerate(forms)]
        self.trusts_gaps = False
        """Whether the rule that is running has values that were moved apart, and so no doubts."""
        self.drops_nan = True
        """Whether that rule must cut off a cell whose result is NaN. See `Step.drops_nan`."""
        self._rare: set[int] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = active.set(self)
        try:  # An operation that fails in a rule gives NaN, and fails no cell.
            with changed(backend=None, explaining=False, failures=[]):
                yield
        finally:
            active.reset(token)

    def finished(
        self, like: Graph, outputs: Sequence[int], failed: int | None, **more: Any
    ) -> Graph:
        nodes, inputs = tuple(self.listed), tuple(self.inputs)
        graph = replace(like, nodes=nodes, inputs=inputs, outputs=tuple(outputs), failed=failed)
        return pruned(replace(graph, **more))

    def at(self, position: int) -> Traced:
        return Traced(self, position, self.listed[position].shape, False)

    def zeros(self, form: Form) -> Traced:
        zero = self.add(Node("literal", form.dtype, (), ABSENT, 0))
        return self.at(self.move([zero], np.zeros(form.shape, int)))

    def spend(self, numbers: int) -> None:
        super().spend(numbers // _GROWTH)

    def constant(self, value: Any, dtype: str, weak: bool = False) -> Traced:
        if dtype in _dtypes.HALF:
            return super().constant(value, dtype, weak)
        with np.errstate(all="ignore"):
            values = np.array(value, self.stored_as(dtype))
        if dtype in _dtypes.COMPLEX:
            parts = [self.constant(x, _dtypes.real_of(dtype)) for x in (values.real, values.imag)]
            return self.elementwise("complex", dtype, parts, weak)
        distinct, places = np.unique(values, return_inverse=True)
        nodes = [Node("literal", dtype, (), ABSENT * (x == 0), x) for x in distinct.tolist()]
        literals = [*map(self.add, nodes)] or [self.zeros(Form((), dtype)).position]
        return self.at(self.move(literals, places.reshape(values.shape)))

    def applied(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        """The next derivative must come from the primitive's rule, and not from its steps."""
        results = primitive.evaluate(arrays)
        if self.trusts_gaps:
            return results
        given = [x.position for x in arrays]
        nodes = (
            Node("custom", y.dtype_name, (y.position, *given), i, primitive)
            for i, y in enumerate(results)
        )
        return [self.array(node, y.axes) for node, y in zip(nodes, results, strict=True)]

    def may_hold(self, mask: Traced) -> bool:
        self._rare.add(root := root_of(self, mask.position))
        return not self.trusts_gaps and (self.drops_nan or self.listed[root].op != "isnan")

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        chosen = super().where(condition, if_true, if_false)
        if type(condition) is not Traced or root_of(self, condition.position) not in self._rare:
            return chosen
        return self.at(self.add(self.listed[chosen.position]._replace(slot=1)))

    def reshaped(self, x: Traced, shape: Sequence[int]) -> Traced:
        return self.at(self.reshape(x.position, shape))
