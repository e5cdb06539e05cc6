"""Calling the user's plain function, and comparing other results with its own."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._model._signature import Signature
from ..._model._typing import Array, Arrays, Shape
from .._agreement import (
    MANY_PROBES,
    Disagreement,
    Operand,
    Tolerance,
    by_cell,
    disagreements,
    floor_of,
    nudged,
    random,
)
from .._arrays import Home, on_host
from .._signs import FreeSigns, aligned
from .._trial import Trial, quietly
from ._results import leaves


@dataclass
class Reference:
    """For one set of sizes and one dtype. It takes and gives NumPy arrays with one batch axis."""

    function: Callable[..., Any]
    signature: Signature
    home: Home
    inputs: list[Operand]
    results: list[Operand]
    cells: list[Shape]
    """The shape of each result's cell."""
    signs: list[FreeSigns]
    tolerance: Tolerance
    fills: list[Array] = field(init=False)
    """For each result, the infinite or huge constants that are part of its answer."""
    usual: list[float] = field(init=False)
    """The size of each result in an ordinary cell. `learn_scales` sets both."""

    @property
    def ranks(self) -> list[int]:
        return [x.rank for x in self.results]

    def on_batch(self, inputs: Arrays, batch: Shape) -> list[Array]:
        """It raises whatever the function does."""
        with quietly():
            found = leaves(self.function(*map(self.home.put, inputs)), self.signature.outputs)
        pairs = zip(found, self.cells, strict=True)
        return [np.broadcast_to(on_host(x), batch + cell).reshape(-1, *cell) for x, cell in pairs]

    def __call__(self, trial: Trial) -> list[Array]:
        """A cell for which the function raises is NaN, and so is every result of it."""
        try:
            return self.on_batch(trial.inputs, (trial.count,))
        except Exception:
            if trial.count == 1:
                return [np.full((1, *cell), np.nan) for cell in self.cells]
        halves = (self(trial.part(x)) for x in np.array_split(np.arange(trial.count), 2))
        return [np.concatenate(pair) for pair in zip(*halves, strict=True)]

    def nearby(self, trial: Trial, wanted: Arrays, least: float = 0) -> Iterator[list[Array]]:
        """Its results for nudged inputs, with the signs of `wanted`."""
        rng = np.random.default_rng(0)
        probes = nudged(trial.inputs, self.inputs, max(least, self.tolerance.step))
        for inputs in itertools.islice(probes, MANY_PROBES):
            results = self.aligned(self(Trial(inputs, whole=trial.whole)), wanted)
            if any(indices := ["int" in x.dtype for x in self.results]):
                # A tie between zeros may be broken either way too, and no nudge moves a zero.
                tiny = [self._off_zero(x, rng) for x in inputs]
                pairs = zip(self(Trial(tiny, whole=trial.whole)), results, indices, strict=True)
                results = [index if is_index else y for index, y, is_index in pairs]
            yield results

    def _off_zero(self, x: Array, rng: np.random.Generator) -> Array:
        if x.dtype.kind != "f":
            return x
        return np.where(x, x, random(rng, x.shape) * np.finfo(x.dtype).eps ** 3).astype(x.dtype)

    def aligned(self, results: Arrays, targets: Arrays) -> list[Array]:
        with np.errstate(all="ignore"):
            return aligned(results, targets, self.ranks, self.signs)

    def floor(self, y: Array, place: int) -> Array:
        return floor_of(y, self.results[place], self.tolerance, np.isin(y, self.fills[place]))

    def is_defined(self, results: Arrays) -> Array:
        """For each cell, whether all its entries are finite or fills."""
        pairs = zip(results, self.fills, strict=True)
        defined = (by_cell(np.isfinite(y) | np.isin(y, fills)).all(axis=-1) for y, fills in pairs)
        return np.all([*defined], axis=0)

    def disagreements(self, trial: Trial, got: Arrays) -> tuple[list[Disagreement], list[Array]]:
        """Where these results are not its own for the trial; and its own."""
        wanted, results = self(trial), self.results
        floors, nearby = [*map(self.floor, wanted, range(len(wanted)))], self.nearby(trial, wanted)
        got = self.aligned(got, wanted)
        return disagreements(results, got, wanted, floors, nearby, self.tolerance.factor), wanted
