"""Calls of cellwise's own functions on traced arrays. The engine hands them to this adapter."""

from collections.abc import Sequence
from typing import Any

from ..._engine._cell_problem import CellProblem
from ..._engine._out import deliver
from ..._engine._report import must_raise
from ..._model import _dtypes
from ..._model._primitive import Primitive
from ..._model._promotion import Defaults
from ..._model._settings import current as settings
from ..._model._shapes import Form
from ..._model._typing import Array, Arrays, Namespace
from ..._symbolic import Node
from ..._symbolic._graph import Call
from ...frameworks import register
from ...frameworks._adapter import Adapter
from ...frameworks._spec import Spec
from ._axes import cell_of, checked, in_cell
from ._contractions import contraction
from ._moves import broadcast_to
from ._replay import blanked, inlined
from ._state import current
from ._table import operand
from ._traced import Traced


class TracingAdapter(Adapter):
    """For dtypes it answers as the library of the fused function's arguments does."""

    records = True

    @property
    def xp(self) -> Namespace:
        from ._namespace import namespace_of

        return namespace_of(current().promotion)

    def is_array(self, x: Any) -> bool:
        return type(x) is Traced

    def as_array(self, x: Any) -> Array:
        return operand(x)

    def specify(self, x: Array) -> Spec:
        host, obstacle = current().host, "it is being traced"
        return Spec(x.axes, x.dtype_name, host.library, "traced", obstacle, intercepted=True)

    def dtype(self, name: str) -> Any:
        return current().host.dtype(name)

    def default_dtypes(self, like: Array) -> Defaults:
        defaults = current().promotion.defaults
        return Defaults(defaults["real"], defaults["integer"])

    def why_lacking(self, dtype: str, device: Any) -> str | None:
        return current().host.why_lacking(dtype, None)

    def result_type(self, dtypes: Sequence[str]) -> str | None:
        return current().host.result_type(dtypes)

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        return current().constant(value, dtype)

    scalar = constant

    def why_read_only(self, out: Array) -> str | None:
        return None  # Writing will tell.

    def routine(self, name: str) -> None:
        return None

    def apply(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        return current().applied(primitive, arrays)

    def may_hold(self, mask: Array) -> bool:
        return current().may_hold(mask)

    def record(self, callee: Any, arrays: Arrays, options: Any, on_error: Any, out: Any) -> Any:
        problem = callee.check(options, None, self, arrays := [*map(operand, arrays)])
        failed, causes = None, [problem.failure]
        if isinstance(problem, CellProblem):
            *results, failed = _operation(problem, arrays)
        elif hasattr(problem, "contraction"):
            results = [contraction(problem.name, problem.contraction, problem.shapes.batch, arrays)]
        else:  # Another fused function.
            causes = callee.causes
            quiet = callee.graph.quiet
            results = inlined(callee.graph, arrays, checked(problem.shapes.batch, "it calls"))
            failed = None if callee.graph.failed is None else results.pop()
            # A cell that fails the outer function needs no NaN of its own.
            if failed is not None and (
                quiet or on_error == "nan" or settings.get().failures is not None
            ):
                results = [blanked(x, failed, quiet) for x in results]
            failed = None if quiet else failed
        if failed is None:
            must_raise(problem.name, on_error or "raise", False)
        else:
            note_failure(problem.name, failed, causes, on_error)
        value = results[0] if problem.pack is None else problem.pack(*results)
        return deliver(problem.name, self, problem.specs, value, out)


def note_failure(name: str, failed: Traced, causes: Sequence[str | None], on_error: Any) -> None:
    """Fail the cells in which a call has failed, unless it is to give NaN and no more."""
    if (masks := settings.get().failures) is not None:
        masks.append(failed)  # type: ignore[union-attr]
    elif must_raise(name, on_error or "raise", False) and any(causes):
        current().fail(failed, *filter(None, causes))


def _operation(problem: CellProblem, arrays: Sequence[Traced]) -> list[Traced]:
    """The results, and then whether each cell has failed."""
    recorder, binding, kernel = current(), problem.binding, problem.operation.kernel
    batch, given = checked(binding.batch, f"it calls {problem.name}"), []
    for argument, x in zip(binding.signature.inputs, arrays, strict=True):
        in_cell(problem.name, x.axes, range(x.ndim - len(argument.axes), x.ndim))
        typed = recorder.convert(x, binding.computing_type_of(argument))
        given.append(broadcast_to(typed, binding.full_shape(argument)).position)
    outputs = zip(binding.signature.outputs, binding.outputs, strict=True)
    cells = [Form(x.cell_shape(binding.sizes), _dtypes.computing_type(f.dtype)) for x, f in outputs]
    sizes = tuple(binding.sizes.get(size, size) for size in (kernel.sizes if kernel else ()))  # type: ignore[arg-type]
    call = Call(problem.operation, tuple(problem.options), sizes, tuple(cells))
    position = recorder.add(
        Node("call", binding.computing_type, tuple(given), 0, call, cell_of(batch))
    )
    results = (
        recorder.array(Node("result", dtype, (position,), i), batch + shape)
        for i, (shape, dtype) in enumerate([*cells, ((), "bool")])
    )
    return [*map(recorder.convert, results, [*problem.dtypes, "bool"])]


ADAPTER = TracingAdapter(None, "a fused function")
register(Traced, ADAPTER)
