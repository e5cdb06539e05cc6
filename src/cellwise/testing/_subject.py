"""Calling an implementation of an operation, and judging what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model import _dtypes
from .._model._typing import Array, Arrays
from ._arrays import Home, parts, same_bits, to_numpy
from ._definition import Definition
from ._layouts import laid_out
from ._measures import THRESHOLD
from ._trial import Trial, Violation, check_placed, check_unwritten, quietly, told


@dataclass(frozen=True)
class Subject:
    definition: Definition
    function: Callable[..., Any]
    home: Home

    def run(self, trial: Trial) -> None:
        """Raise Violation unless the function passes."""
        results = self._results(trial)
        if trial.compared:
            self._compare(trial, results)
        elif all(x.size for x in results):
            self._judge(trial, results)

    def _results(self, trial: Trial) -> list[Array]:
        first, *others = trial.arranged()
        inputs = [trial.disguise(first), *others]
        if self.definition.batched:
            return self._call(trial, inputs)
        each = [self._call(trial, cells) for cells in zip(*inputs, strict=True)]
        return [np.stack(cells) for cells in zip(*each, strict=True)]

    def _call(self, trial: Trial, inputs: Arrays) -> list[Array]:
        definition = self.definition
        ranked = zip(inputs, definition.ranks, strict=True)
        arrays = [laid_out(x, rank, trial.layout, self.home) for x, rank in ranked]
        try:
            with quietly():
                result = definition.invoke(self.function, *arrays, **definition.options)
        except Exception as error:
            result = _salvage(error, trial.failed)
        check_unwritten(inputs, arrays)
        return self._unpack(trial, inputs, parts(result), arrays[0])

    def _unpack(
        self, trial: Trial, inputs: Arrays, results: Sequence[Any], like: Array
    ) -> list[Array]:
        outputs, dtype = self.definition.signature.outputs, inputs[0].dtype.name
        check_placed(results, len(outputs), like)
        allowed = {
            "": [dtype],
            "real": [_dtypes.real_of(dtype)],
            # LAPACK's users often get real eigenvalues where all of them are real.
            "complex": [_dtypes.complex_of(dtype), *([] if trial.conventions else [dtype])],
            "index": ["int64", "int32"],
        }
        unpacked = []
        shapes = self.definition.result_shapes(inputs)
        for output, shape, result in zip(outputs, shapes, results, strict=True):
            x = to_numpy(result)
            if x.dtype.name not in allowed[output.kind]:
                raise Violation(f"a result has dtype {x.dtype}, not {allowed[output.kind][0]}")
            if x.shape != shape:
                raise Violation(f"a result has shape {x.shape}, not {shape}")
            unpacked.append(x.astype(x.dtype.name))  # A copy, in case it reuses its memory.
        return unpacked

    def _judge(self, trial: Trial, results: Arrays) -> None:
        definition, inputs = self.definition, trial.arranged()
        if trial.failed is not None:
            finite = np.isfinite(inputs[0]).reshape(len(trial.failed), -1).all(axis=-1)
            must_be_nan = trial.failed | (~finite & definition.factorises)
            for x in results:
                if x.dtype.kind != "i" and not np.isnan(x[must_be_nan]).all():
                    which = "has no answer" if trial.failed.any() else "holds NaN or inf"
                    raise Violation(f"a cell that {which} gave {x[must_be_nan][0]}, not all NaN")
            sound = finite & ~trial.failed
            if not sound.any():
                return
            inputs, results = [x[sound] for x in inputs], [x[sound] for x in results]
        errors = definition.errors(inputs, results)
        if trial.conventions and definition.conventions:
            errors += definition.errors(inputs, results, conventions=True)
        for identity, error in errors:
            if (worst := float(error.max())) > THRESHOLD:
                by = f": the error is {worst:.3g} n·eps, over {THRESHOLD}" if worst < np.inf else ""
                raise Violation(f"'{identity}' does not hold{by}")

    def _compare(self, trial: Trial, results: Arrays) -> None:
        count = trial.count
        ways = [("on a second call", np.arange(count), "dense")]
        if self.definition.same_bits:
            shuffled = np.random.default_rng(count).permutation(count)
            ways += [("in another place and layout", shuffled, "cell axes first")]
            ways += [("alone", shuffled[i : i + 1], "dense") for i in range(min(count, 3))]
        for how, cells, layout in ways:
            again = self._results(replace(trial.part(cells), layout=layout))
            if not all(same_bits(x[cells], y) for x, y in zip(results, again, strict=True)):
                raise Violation(f"a cell gave other bits {how}")


def _salvage(error: Any, failed: Array) -> Any:
    """An error is right if it names the cells that failed, and carries the result."""
    said = f"it {told(error)}"
    if failed is None or not failed.any():
        raise Violation(said) from error
    if getattr(error, "result", None) is None or getattr(error, "failed", None) is None:
        raise Violation(f"{said}, without .failed and .result, so the batch is lost") from error
    if not np.array_equal(to_numpy(error.failed), failed):
        raise Violation(f"{said}, whose .failed should be {failed}") from error
    return error.result
