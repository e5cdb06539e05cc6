"""Running a routine that is written in Python on arrays: the reference's, or the library's."""

import math
from collections.abc import Sequence
from typing import Any

import array_api_compat
import numpy as np

from .._dtypes import ITEM_BYTES
from .._operation import Routine
from .._problem import Form, Problem
from .._typing import Array, Outcome
from ..frameworks._adapter import Adapter, Spec
from ..reference._cells import place
from ._backend import Runner
from ._cpu import can_write_directly
from ._pieces import Index, piece_of, plan_pieces

_SURELY_FITS = 2**28  # Bytes.


def routine_runner(
    routine: Routine, first: Any, problem: Problem, adapter: Adapter, specs: Sequence[Spec]
) -> Runner:
    """Wrap a routine with the conversions, the pieces, `out` and the report of failures."""
    xp, operation, keywords = adapter.xp, problem.operation, problem.keywords
    given = [adapter.dtype(problem.computing_type_of(a)) for a in operation.signature.inputs]
    wanted = [adapter.dtype(form.dtype) for form in problem.outputs]
    on_host = all(spec.device_type == "cpu" and not spec.traced for spec in specs)
    result_bytes = sum(math.prod(f.shape) * ITEM_BYTES[f.dtype] for f in problem.outputs)
    # A framework that records or differentiates array code would keep every piece's steps.
    plain = all(spec.obstacle is None and not spec.traced for spec in specs)
    streams = operation.library_streams and routine is operation.library
    pieces = plan_pieces(problem, on_host=on_host, streams=streams) if plain else None
    masks = [] if operation.failure is None else [Form(problem.batch, "bool")]

    def compute(arrays: Sequence[Array]) -> list[Array]:
        """The results, and then the mask of the failed cells if there is one."""
        inputs = [xp.astype(x, dtype, copy=False) for x, dtype in zip(arrays, given, strict=True)]
        values = adapter.with_enough_stack(lambda: routine(first, *inputs, **keywords))
        results = [
            xp.astype(np.asarray(x) if isinstance(x, np.generic) else x, dtype, copy=False)
            for x, dtype in zip(values, wanted, strict=False)
        ]
        return [*results, *values[len(results) :]]

    def compute_in_pieces(arrays: Sequence[Array], out: Array | None) -> list[Array]:
        assert pieces is not None

        def compute_piece(index: Index) -> list[Array]:
            pairs = zip(arrays, operation.signature.inputs, strict=True)
            values = compute([piece_of(x, len(argument.axes), index) for x, argument in pairs])
            if masks:
                values[-1] = xp.broadcast_to(values[-1], tuple(s.stop - s.start for s in index))
            return values

        # A result of the library, unlike an input, is writeable if its kind of array is.
        if not array_api_compat.is_writeable_array(_allocate(adapter, Form((), "bool"), arrays[0])):
            return list(pieces.join(xp, compute_piece))
        results = []
        in_place = problem.can_run_in_place
        if (
            out is not None
            and on_host
            and can_write_directly(adapter, out, arrays, in_place=in_place)
        ):
            results.append(out)
        for form in (*problem.outputs, *masks)[len(results) :]:
            results.append(_allocate(adapter, form, arrays[0]))
        pieces.write(compute_piece, results)
        return results

    def run(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
        if on_host and result_bytes > _SURELY_FITS:
            # Asking first touches no page, and each library has its own error for too much.
            adapter.allocate((result_bytes,), "uint8", arrays[0])
        # NaN and inf are ordinary values here, and NumPy would warn of each.
        with adapter.placed(arrays[0]), np.errstate(all="ignore"):
            results = compute(arrays) if pieces is None else compute_in_pieces(arrays, out)
            failed = results.pop() if masks else None
            if out is not None and results[0] is not out:
                adapter.assign(out, results[0])
                results[0] = out
            if not report or failed is None:
                return results, None
            adapter.check_reportable(operation.function, failed)
            if not xp.any(failed):
                return results, None
            return results, xp.asarray(xp.broadcast_to(failed, problem.batch), copy=True)

    return run


def empty_runner(problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Runner:
    """For a problem whose results have no elements. It reads nothing, and no cell fails."""

    def run(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
        like = None if specs[0].device is None else arrays[0]
        with adapter.placed(arrays[0]):
            results = [_allocate(adapter, form, like) for form in problem.outputs]
        return results if out is None else [out], None

    return run


def _allocate(adapter: Adapter, form: Form, like: Array | None) -> Array:
    device = None if like is None else place(like)
    return adapter.xp.empty(form.shape, dtype=adapter.dtype(form.dtype), device=device)
