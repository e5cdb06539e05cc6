"""Running routines that are written in Python on whole arrays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._dtypes import ITEM_BYTES
from .._memory import empty
from .._operation import Routine
from .._problem import Problem
from .._typing import Array, Outcome
from ..frameworks._adapter import Adapter, Spec
from ._backend import Backend, Runner

_SURELY_FITS = 2**28  # Bytes.


class ReferenceBackend(Backend):
    name = "reference"

    def refusal(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> str | None:
        return None

    def prepare(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Runner:
        return routine_runner(problem.operation.reference, adapter.xp, problem, adapter, specs)

    def copies(self, specs: Sequence[Spec]) -> int:
        return len(specs)  # Array code makes temporaries of every input.


def routine_runner(
    routine: Routine, first: Any, problem: Problem, adapter: Adapter, specs: Sequence[Spec]
) -> Runner:
    """Wrap a routine with the conversions, `out` and the report of failures."""
    xp, operation, keywords = adapter.xp, problem.operation, problem.keywords
    given = [adapter.dtype(problem.computing_type_of(a)) for a in operation.signature.inputs]
    wanted = [adapter.dtype(form.dtype) for form in problem.outputs]
    on_host = all(spec.device_type == "cpu" and not spec.traced for spec in specs)
    result_bytes = sum(math.prod(f.shape) * ITEM_BYTES[f.dtype] for f in problem.outputs)

    def run(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
        if on_host and result_bytes > _SURELY_FITS:
            # Asking first touches no page. Array code would fill memory with temporaries before
            # it failed, and each library has its own error for that.
            empty((result_bytes,), "uint8")
        with adapter.placed(arrays[0]):
            return compute(arrays, out, report)

    def compute(arrays: Sequence[Array], out: Array | None, report: bool) -> Outcome:
        # NaN and inf are ordinary values here, and NumPy would warn of each.
        with np.errstate(all="ignore"):
            inputs = [
                xp.astype(x, dtype, copy=False) for x, dtype in zip(arrays, given, strict=True)
            ]
            values = routine(first, *inputs, **keywords)
            results = [
                xp.astype(np.asarray(x) if isinstance(x, np.generic) else x, t, copy=False)
                for x, t in zip(values, wanted, strict=False)
            ]
        if out is not None:
            adapter.assign(out, results[0])
            results[0] = out
        if not report or operation.failure is None or all(0 in f.shape for f in problem.outputs):
            return results, None
        adapter.check_reportable(operation.function, values[-1])
        if not xp.any(values[-1]):
            return results, None
        return results, xp.asarray(xp.broadcast_to(values[-1], problem.batch), copy=True)

    return run
