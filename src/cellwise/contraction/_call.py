"""Calling a contraction. An epilogue is fused if it can be traced, and else called on the sum."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._engine._call import call, job_for
from .._engine._dispatch import DEVICES
from .._engine._explain import Explained, amending
from .._engine._out import deliver
from .._engine._plan import keep
from .._model._explanation import Explanation
from .._model._options import dtype_name
from .._model._typing import Array, Arrays, Term
from .._symbolic import Untraceable, promotion_of, trace
from ..frameworks._chunked import ChunkedAdapter
from ._contraction import Contraction
from ._epilogues import identity_of
from ._problem import ContractionProblem, Function, check_broadcast
from ._subscripts import with_batch

Epilogue = Callable[..., Any]
_SCALARS = frozenset([bool, int, float, complex])

_ON_CELLS = Function(
    "einsum", lambda cells, ranks: with_batch(cells[0], cells[1], ranks), exact=False
)


def contract_cells(
    terms: Sequence[Term], output: Term, arrays: Arrays, dtype: str | None = None, out: Any = None
) -> Array:
    """Contract the labelled trailing axes. Those before them broadcast."""
    return call(_ON_CELLS, arrays, ((tuple(terms), output), dtype), None, out)


@functools.lru_cache(maxsize=256)
def with_epilogue(function: Function, operands: int, aux: int) -> Function:
    names = (*function.names[:operands], *(f"aux[{i}]" for i in range(aux)))
    return replace(function, names=names, has_epilogue=True, aux=aux)


class Unfinished:
    """A checked call, up to its epilogue."""

    def __init__(
        self, function: Function, options: Any, operands: Arrays, aux: Arrays, dtype: Any
    ) -> None:
        self._function, self._count = function, len(operands)
        self._callee = with_epilogue(function, len(operands), len(aux))
        requested = None if dtype is None else dtype_name(function.function, dtype)
        arguments = (*operands, *aux)
        self._job, self._arrays = job_for(self._callee, arguments, (options, requested))
        self._problem: ContractionProblem = self._job.plan.problem  # type: ignore[assignment]

    def finish(self, epilogue: Epilogue, out: Any, given: tuple[Any, Arrays] | None = None) -> Any:
        """`given` are the epilogue and the aux as the caller gave them, with any scalars."""
        plan, why = self._job.plan, ""
        if plan.backend in DEVICES and not self._problem.intercepted:
            try:
                fused, stated = self._remembered(epilogue, given)
            except Untraceable as error:
                why = f"; the epilogue is unfused, because {error}"
            else:
                try:
                    return call(self._callee, self._arrays, stated, None, out, fused.constants)
                except Explained as told:  # Unlike `amending`, this costs a plain call nothing.
                    line = f"epilogue, fused: {fused.epilogue}"
                    told.explanation = _with_line(told.explanation, line)
                    raise
        line = "epilogue: called on the whole sum"
        with amending(lambda x: _with_line(replace(x, reason=x.reason + why), line)):
            arguments = self.arguments()
        adapter = self._problem.adapter
        with np.errstate(all="ignore"), adapter.placed(arguments[0]):
            value = epilogue(*arguments)
            several = isinstance(value, tuple) and value
            value = tuple(map(self.as_result, value)) if several else self.as_result(value)
        return deliver(self._problem.name, adapter, self._problem.specs, value, out)

    def _remembered(
        self, epilogue: Epilogue, given: tuple[Any, Arrays] | None
    ) -> tuple[Contraction, Contraction]:
        """`traced`, and that without its constants. A GPU would stand idle during a trace."""
        key = None
        if given and self._job.plan.backend == "cuda":
            key = identity_of(*given)
        if key is None or (both := self._job.memo.get(key)) is None:
            both = (fused := self.traced(epilogue)), fused.without_constants()
            if key is not None:
                keep(self._job.memo, key, both)
        return both

    def traced(self, epilogue: Epilogue) -> Contraction:
        """Trace the epilogue into the contraction."""
        problem, shapes = self._problem, self._job.shapes
        weak: list[int] = []  # JAX's weak arrays have been converted by the time that they arrive.
        if problem.adapter.weak_if_0d and shapes.batch != ():
            weak = [i for i, shape in enumerate(shapes.inputs[self._count :], 1) if shape == ()]
        promotion = promotion_of(problem.adapter, problem.defaults)
        expression = trace(epilogue, problem.types.arguments, promotion, weak)
        results = tuple([self._result_dtype(expression.nodes[i].dtype) for i in expression.outputs])
        fused = problem.contraction._replace(results=results, epilogue=expression)
        fused.program()  # It raises for what native code cannot compute.
        if self._job.plan.backend == "cuda":
            from ._cuda._schedule import check_fits

            check_fits(fused, len(self._arrays), problem.axes)
        return fused

    def _result_dtype(self, computed: str) -> str:
        try:
            return self._problem.types.result(computed)
        except TypeError as error:
            raise TypeError(f"{self._problem.name}: {error}") from None

    def arguments(self) -> tuple[Array, ...]:
        """Compute the sum, and return it and the aux as an unfused epilogue receives them."""
        problem, adapter = self._problem, self._problem.adapter
        total = call(self._function, self._arrays[: self._count], problem.contraction)
        aux = self._arrays[self._count :]
        if isinstance(adapter, ChunkedAdapter):
            total, *aux = adapter.aligned(problem.name, total, *aux)
        with adapter.placed(total):
            pairs = zip(aux, map(adapter.dtype, problem.types.arguments[1:]), strict=True)
            return total, *(adapter.xp.astype(x, dtype, copy=False) for x, dtype in pairs)

    def as_result(self, x: Any) -> Array:
        """Give what an epilogue has returned the result's shape and dtype."""
        name, adapter, shape = self._problem.name, self._problem.adapter, self._job.shapes.batch
        x = np.asarray(x) if isinstance(x, np.generic) else x
        if not adapter.is_array(x):
            raise TypeError(
                f"{name}: the epilogue must return a {adapter.library} array or a tuple of them, "
                f"not {type(x).__name__}"
            )
        check_broadcast(f"{name}: the epilogue's result", tuple(x.shape), shape)
        dtype = adapter.dtype(self._result_dtype(adapter.specify(x).dtype))
        whole = x if tuple(x.shape) == shape else adapter.xp.broadcast_to(x, shape)
        return adapter.xp.astype(whole, dtype, copy=True)  # It may be an input, or stand twice.


def _with_line(explanation: Explanation, line: str) -> Explanation:
    return replace(explanation, details=f"{explanation.details}\n{line}")


def bind_scalars(
    name: str, aux: tuple[Any, ...], epilogue: Any
) -> tuple[tuple[Any, ...], Epilogue]:
    """Check the epilogue, and hand it Python scalars among the aux as they are."""
    if epilogue is None:
        raise TypeError(f"{name}: aux is given but no epilogue, the function that would receive it")
    if not callable(epilogue):
        raise TypeError(
            f"{name}: epilogue must be a function or None, not {type(epilogue).__name__}"
        )
    if _SCALARS.isdisjoint(map(type, aux)):
        return aux, epilogue

    def bound(c: Array, *arrays: Array) -> Any:
        rest = iter(arrays)
        return epilogue(c, *(x if type(x) in _SCALARS else next(rest) for x in aux))

    return tuple(x for x in aux if type(x) not in _SCALARS), bound
