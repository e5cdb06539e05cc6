"""The judgement of `check_function` on the user's own arrays: ``.check`` of fused and native
functions. Each has its own way to call the kernel and the plain function."""

import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._model._dtypes import HALF, computing_type, epsilon
from .._model._signature import Argument
from .._model._typing import Array, Arrays, Shape
from ..frameworks._adapter import Adapter
from ._agreement import FEW_PROBES, Operand, Tolerance, disagreements, finite_size, floor_of, nudged
from ._arrays import Home
from ._code import code_for


def from_host(adapter: Adapter, x: Array, dtype: str, like: Array) -> Array:
    """The reverse of `on_host`, in the place of `like`."""
    with adapter.placed(like):
        array = adapter.from_numpy(np.array(x, computing_type(dtype)), like)
        return adapter.xp.astype(array, adapter.dtype(dtype)) if dtype in HALF else array


def operand(argument: Argument, dtype: str) -> Operand:
    return Operand(argument.name, dtype, 0 if argument.whole else len(argument.axes))


class Given(NamedTuple):
    """A call, with NumPy copies of its inputs."""

    name: str
    arguments: Sequence[Argument]
    dtypes: Sequence[str]
    inputs: Arrays
    plain: Callable[[Arrays], Arrays]
    """From such inputs to NumPy results."""
    words: tuple[str, str]
    """What a message calls the kernel and the plain function."""
    batch: Shape | None = None
    """The batch shape of the call, if a cell can be computed without the others."""

    @np.errstate(all="ignore")
    def judge(
        self, results: Sequence[Operand], got: Arrays, eps: float, failed: Array = None
    ) -> None:
        """Raise AssertionError unless `got` is right. `eps` is that of the computation, and the
        `failed` cells have no answer."""
        operands = [*map(operand, self.arguments, self.dtypes)]
        wanted, floors = self.plain(self.inputs), []
        if failed is not None:
            if failed.size and failed.all():
                raise ValueError(f"{self.name}: every cell fails, so there is nothing to check")
            masks = (failed[(..., *[None] * x.rank)] for x in results)
            got = [*map(np.where, masks, wanted, got)]
        for result, y in zip(results, wanted, strict=True):
            tolerance = Tolerance(max(eps, epsilon(result.dtype)))
            # With no exact values to settle it, a tiny result may be a difference of usual terms.
            usual = np.median(finite_size(y)) if y.size and epsilon(result.dtype) else 0
            floors.append(np.maximum(floor_of(y, result, tolerance), tolerance.relative * usual))
        nearby, factor = self._nearby(operands), Tolerance(eps).factor
        for found in disagreements(results, got, wanted, floors, nearby, factor)[:1]:
            lines = [f"{self.name}: {found.violation(*self.words)}"]
            if self.batch is not None and len(found.batch_place) == len(self.batch):
                code = code_for(
                    [*zip(operands, self._cell(found.batch_place), strict=True)], Home(np)
                )
                lines += ["That cell's inputs are:", "", textwrap.indent(code, "    ")]
            raise AssertionError("\n".join(lines))

    def _nearby(self, operands: Sequence[Operand]) -> Iterator[Arrays]:
        """A user's matrix often holds quantities of different scales, which must all count."""
        for inputs in itertools.islice(nudged(self.inputs, operands, in_norm=False), FEW_PROBES):
            with suppress(Exception):  # A nudge may take a cell out of the function's domain.
                yield self.plain(inputs)

    def _cell(self, place: Shape) -> list[Array]:
        assert self.batch is not None
        cells = []
        for argument, x in zip(self.arguments, self.inputs, strict=True):
            shape = self.batch + x.shape[x.ndim - len(argument.axes) :]
            cells.append(x if argument.whole else np.broadcast_to(x, shape)[(*place, None)])
        return cells
