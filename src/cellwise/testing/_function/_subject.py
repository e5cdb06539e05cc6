"""Calling a kernel, and comparing its results with the reference's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._model._dtypes import COMPLEX, FLOATING, complex_of, epsilon, real_of
from ..._model._typing import Array, Arrays, Shape
from .._agreement import Disagreement, Operand, distance
from .._arrays import dtype_of, on_host
from .._layouts import PORTABLE, laid_out
from .._signs import FreeSigns, aligned
from .._trial import Refusal, Trial, Violation, check_placed, check_unwritten, quietly, told
from ._arbiter import Arbiter
from ._reference import Reference
from ._results import leaves


def flattened(reference: Reference, trial: Trial) -> tuple[Trial, Shape]:
    """The same cells along one axis, and the shape of the batch that the trial has."""
    inputs = trial.arranged()
    splits = {
        i: x.ndim - reference.inputs[i].rank for i, x in enumerate(inputs) if i not in trial.whole
    }
    batch = np.broadcast_shapes(*(inputs[i].shape[:split] for i, split in splits.items()))
    for i, split in splits.items():
        cell = inputs[i].shape[split:]
        inputs[i] = np.broadcast_to(inputs[i], batch + cell).reshape(-1, *cell)
    return Trial(inputs, whole=trial.whole), batch


@dataclass(frozen=True)
class FunctionSubject:
    function: Callable[..., Any]
    reference: Reference
    arbiter: Arbiter

    def run(self, trial: Trial) -> None:
        """Raise Violation unless the kernel passes."""
        flat, batch = flattened(self.reference, trial)
        if (got := self._results(trial, batch)) is not None and flat.count:
            self._judge(flat, got)

    def _results(self, trial: Trial, batch: Shape) -> list[Array] | None:
        reference, inputs = self.reference, trial.arranged()
        arrays = [
            laid_out(x, each.rank, trial.layout, reference.home.holding(each.dtype))
            for x, each in zip(inputs, reference.inputs, strict=True)
        ]
        try:
            with quietly():
                results = leaves(self.function(*arrays), reference.signature.outputs)
        except Exception as error:
            if trial.layout not in PORTABLE:
                return None  # Few kernels take NumPy's odd memory. To refuse it is no fault.
            raise Refusal(f"it {told(error)}") from error
        check_unwritten(inputs, arrays)
        check_placed(results, len(reference.results), arrays[0])
        flat = []
        for result, each, cell in zip(results, reference.results, reference.cells, strict=True):
            x, shape = on_host(result), batch + cell
            if (dtype := dtype_of(result)) not in (allowed := self._dtypes(each)):
                raise Refusal(f"{each.name} has dtype {dtype}, not {allowed[0]}")
            # As in array code, a result need not have the batch axes of an input that it ignores.
            fits = zip(x.shape[::-1], shape[::-1], strict=False)
            ignores = trial.name in ("shared", "crossed") and len(cell) <= x.ndim <= len(shape)
            if x.shape != shape and not (ignores and all(n in (1, own) for n, own in fits)):
                raise Violation(f"{each.name} has shape {x.shape}, not {shape}")
            flat.append(np.broadcast_to(x, shape).reshape(-1, *cell))
        return flat

    def _dtypes(self, result: Operand) -> list[str]:
        """A constant such as np.eye(3) widens a reference's result, but need not the kernel's."""
        if any(x.name == result.name and x.pinned for x in self.reference.signature.outputs):
            return [result.dtype]
        if result.dtype not in FLOATING:
            return [result.dtype, *["int64", "int32"] * (result.dtype != "bool")]
        given = [x.dtype for x in self.reference.inputs if epsilon(x.dtype)]
        return [*map(complex_of if result.dtype in COMPLEX else real_of, given), result.dtype]

    def _judge(self, trial: Trial, got: Arrays) -> None:
        found, wanted = self.reference.disagreements(trial, got)
        # `exact` cannot vouch for a fused kernel, since both come from one tracer.
        traces = not type(self.function).__module__.startswith("cellwise.fusion.")
        if upheld := self.arbiter.upheld(trial, wanted, found, traces=traces):
            violation = upheld.violation()
            raise Violation(f"{violation}{_hint(upheld)}", violation.cell)


def _hint(found: Disagreement) -> str:
    cell, name = found.batch_place, found.result.name
    got, wanted, allowed = (x[cell] for x in (found.got, found.wanted, found.allowed))
    if not epsilon(found.result.dtype) or not found.result.rank:
        return ""
    for signs, spelling in (FreeSigns(0), repr(name)), (FreeSigns(None, 0), f"(None, {name!r})"):
        with np.errstate(all="ignore"):
            (turned,) = aligned([got], [wanted], [found.result.rank], [signs])
        if np.all(distance(turned, wanted) <= allowed):
            return f". Only signs differ: if they are free, pass free_signs=[{spelling}]"
    return ""
