"""What a library says that a kernel's derivatives are, as numbers that differences can check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._model._dtypes import FLOATING
from ..._model._typing import Array, Arrays
from ...frameworks._modes import Modes, NoForwardMode, modes_of
from .._agreement import Operand, by_cell, random
from .._arrays import Home, dtype_of, on_host
from .._layouts import laid_out
from .._trial import Trial, Violation, check_unwritten, quietly, told


class Claim(NamedTuple):
    """A number, or a vector, for each cell: the change of some results along one direction."""

    mode: str
    place: int
    """The input that changes."""
    weights: dict[int, Array | None]
    """The results that it is of. With weights it is Re Σ conj(weight) · result, and with None the
    one result itself."""
    value: Array
    """For a whole input in reverse mode there is only one row, the sum over all cells."""
    gradient: Array = None

    def of(self, changes: Arrays) -> Array:
        """What `value` would be if the results changed by so much."""
        total = 0
        for k, weight in self.weights.items():
            if weight is None:
                return by_cell(changes[k])
            total += by_cell(np.real(np.conj(weight) * changes[k])).sum(axis=-1, keepdims=True)
        return total

    def size(self, changes: Arrays) -> Array:
        """The Euclidean length of its terms, which unlike their sum cannot cancel."""
        moduli = np.concatenate([by_cell(np.abs(changes[k])) for k in self.weights], axis=-1)
        return np.hypot.reduce(moduli.astype(float), axis=-1, initial=0)


@dataclass(frozen=True)
class Claimant:
    """Differentiates a function of a library's arrays, which gives a list of them."""

    function: Callable[..., Arrays]
    inputs: Sequence[Operand]
    home: Home
    modes: bool | str
    """As ``gradients=``."""

    def claims(
        self, trial: Trial, directions: dict[int, Array], seed: int
    ) -> tuple[list[Array], list[Claim]]:
        """The results, and their derivatives along a direction in each floating input."""
        arrays = [
            self._put(x, *own, trial) for x, own in zip(trial.inputs, self._forms, strict=True)
        ]
        results = self._calling("a call", self.function, *arrays)
        values = [*map(on_host, results)]
        forms = {k: (dtype_of(y), y.ndim - 1) for k, y in enumerate(results)}
        forms = {k: form for k, form in forms.items() if form[0] in FLOATING and values[k].size}
        claims: list[Claim] = []
        if forms and self.modes != "forward":
            rng = np.random.default_rng(seed)
            claims += self._reverse(trial, arrays, values, forms, directions, rng)
        if forms and self.modes != "reverse":
            try:
                claims += self._forward(trial, arrays, values, [*forms], directions)
            except NoForwardMode as error:
                if self.modes is not True:
                    raise Violation(f"it has no forward mode: {error}") from error
        check_unwritten(trial.inputs, arrays)
        return values, claims

    @property
    def _modes(self) -> Modes:
        modes = modes_of(self.home.adapter)
        assert modes is not None  # The option has been checked.
        return modes

    @property
    def _forms(self) -> list[tuple[str, int]]:
        return [(x.dtype, x.rank) for x in self.inputs]

    def _put(self, x: Array, dtype: str, rank: int, trial: Trial) -> Array:
        return laid_out(x, rank, trial.layout, self.home.holding(dtype))

    def _only(self, chosen: Sequence[int]) -> Callable[[Arrays], Arrays]:
        """The other results get no seed at all, since 0 times their slope may be NaN."""
        return lambda arrays: [y for k, y in enumerate(self.function(*arrays)) if k in chosen]

    def _calling(self, what: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with quietly():
                return function(*arguments)
        except NoForwardMode:
            raise
        except Exception as error:
            raise Violation(f"{what} {told(error)}") from error

    def _reverse(
        self,
        trial: Trial,
        arrays: Arrays,
        values: Arrays,
        forms: dict[int, tuple[str, int]],
        directions: dict[int, Array],
        rng: np.random.Generator,
    ) -> Iterator[Claim]:
        mixed = {
            k: self.home.rounded(random(rng, values[k].shape, values[k].dtype.kind == "c"), dtype)
            for k, (dtype, _) in forms.items()
        }
        # A sum is smooth where its terms swap places. Its seed has stride 0, as after `.sum()`.
        sums = [{k: np.broadcast_to(np.ones((), values[k].dtype), values[k].shape)} for k in forms]
        for weights in mixed, *sums:
            for k, w in weights.items():
                finite = np.isfinite(values[k])
                weights[k] = w if finite.all() else np.where(finite, w, 0)
            seeds = [self._put(w, *forms[k], trial) for k, w in weights.items()]
            call = (self._only([*weights]), arrays, [*directions], seeds)
            gradients = self._calling("reverse mode", self._modes.vjp, *call)
            check_unwritten([*weights.values()], seeds, "a seed")
            for (place, direction), found in zip(directions.items(), gradients, strict=True):
                gradient = np.zeros_like(direction) if found is None else on_host(found)
                terms = np.real(np.conj(gradient) * direction)
                value = terms.reshape(1 if place in trial.whole else trial.count, -1).sum(axis=-1)
                yield Claim("reverse", place, dict(weights), value[:, None], gradient)

    def _forward(
        self,
        trial: Trial,
        arrays: Arrays,
        values: Arrays,
        chosen: list[int],
        directions: dict[int, Array],
    ) -> Iterator[Claim]:
        for place, direction in directions.items():
            tangent = self._put(direction, *self._forms[place], trial)
            call = (self._only(chosen), arrays, [place], [tangent])
            changes = self._calling("forward mode", self._modes.jvp, *call)
            for k, found in zip(chosen, changes, strict=True):
                change = np.zeros_like(values[k]) if found is None else on_host(found)
                change = by_cell(np.where(np.isfinite(values[k]), change, 0))
                yield Claim("forward", place, {k: None}, change)
                total = change.real.sum(axis=-1, keepdims=True)
                yield Claim("forward", place, {k: np.ones((1,) * values[k].ndim)}, total)
