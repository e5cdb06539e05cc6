"""Calling the function under test, and judging what it returns."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model import _dtypes
from .._model._typing import Array, Arrays
from ._arrays import Home, misplaced, parts, same_bits, to_numpy
from ._definition import Definition
from ._layouts import LAYOUTS
from ._measures import THRESHOLD


class Violation(Exception):
    """What the function did wrong."""


@dataclass(frozen=True)
class Trial:
    """One call, on NumPy inputs that have a single batch axis."""

    inputs: Arrays
    layout: str = "dense"
    note: str = ""
    """Tells the reader what `arrange` and `disguise` do."""
    arrange: Callable[[int, Array], Array] = lambda position, x: x
    """Gives an input another batch shape."""
    disguise: Callable[[Array], Array] = lambda x: x
    """Changes the first input in a way that must not matter."""
    failed: Array = None
    """The cells that must fail."""
    conventions: bool = False
    compared: bool = False
    """Whether bits are compared between calls, in place of checking identities."""

    def part(self, cells: Any) -> "Trial":
        failed = None if self.failed is None else self.failed[cells]
        return replace(self, inputs=[x[cells] for x in self.inputs], failed=failed)

    def arranged(self) -> list[Array]:
        return [self.arrange(position, x) for position, x in enumerate(self.inputs)]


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

    def _lay_out(self, x: Array, rank: int, layout: str) -> Array:
        if x.ndim > rank and len(x) > 1 and x.size and x.strides[0] == 0:
            return self.home.xp.broadcast_to(self.home.put(x[:1]), x.shape)
        return LAYOUTS[layout](x, rank, self.home)

    def _call(self, trial: Trial, inputs: Arrays) -> list[Array]:
        definition = self.definition
        ranked = zip(inputs, definition.ranks, strict=True)
        arrays = [self._lay_out(x, rank, trial.layout) for x, rank in ranked]
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                result = definition.invoke(self.function, *arrays, **definition.options)
        except Exception as error:
            result = _salvage(error, trial.failed)
        for x, array in zip(inputs, arrays, strict=True):
            if not np.array_equal(to_numpy(array), x, equal_nan=True):
                raise Violation("it wrote to an input")
        return self._unpack(trial, inputs, parts(result), arrays[0])

    def _unpack(
        self, trial: Trial, inputs: Arrays, results: Sequence[Any], like: Array
    ) -> list[Array]:
        outputs, dtype = self.definition.signature.outputs, inputs[0].dtype.name
        if len(results) != len(outputs):
            raise Violation(f"it returned {len(results)} results, not {len(outputs)}")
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
            if (difference := misplaced(result, like)) is not None:
                raise Violation(f"the result is wrong: {difference}")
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
        count = len(trial.inputs[0])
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
    told = f"it raised {type(error).__name__}: {error}"
    if failed is None or not failed.any():
        raise Violation(told) from error
    if getattr(error, "result", None) is None or getattr(error, "failed", None) is None:
        raise Violation(f"{told}, without .failed and .result, so the batch is lost") from error
    if not np.array_equal(to_numpy(error.failed), failed):
        raise Violation(f"{told}, whose .failed should be {failed}") from error
    return error.result
