"""The user's plain function. What is wrong with it or with the signature is no fault of the kernel,
so it is raised as ValueError or TypeError, and never as AssertionError."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._model._signature import Argument, Signature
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
from .._arrays import Home, dtype_of, on_host
from .._options import listed
from .._signs import FreeSigns, aligned
from .._trial import Trial, quietly, told


class Undefined(ValueError):
    """The reference has no answer at some size."""


def check_arity(role: str, function: Any, signature: Signature) -> None:
    names = [x.name for x in signature.inputs]
    if not callable(function):
        raise TypeError(f"{role} must be callable, not {type(function).__name__}")
    try:
        # An object such as numba's gufunc wraps a function that takes other arguments.
        inspect.signature(function, follow_wrapped=inspect.isfunction(function)).bind(*names)
    except TypeError as error:
        raise TypeError(
            f"the {role} cannot take the signature's inputs ({', '.join(names)}): {error}"
        ) from None
    except ValueError:
        pass  # A built-in may not tell.


def leaves(result: Any, declared: Sequence[Argument] = ()) -> list[Any]:
    """The arrays in nested tuples, lists and dicts. A dict is in the order of the `declared`
    results if it has their names, and else sorted."""
    if isinstance(result, Mapping):
        names = [x.name for x in declared]
        result = [result[key] for key in (names if {*names} == {*result} else sorted(result))]
    if isinstance(result, tuple | list):
        return [x for item in result for x in leaves(item)]
    return [] if result is None else [result]


@dataclass
class Reference:
    """For one set of sizes and one dtype. It takes and gives NumPy arrays with one batch axis."""

    function: Callable[..., Any]
    signature: Signature
    home: Home
    inputs: list[Operand]
    tolerance: Tolerance = field(init=False)
    results: list[Operand] = field(default_factory=list)
    cells: list[Shape] = field(default_factory=list)
    """Those of the results. Like `results` and `signs`, they are known after `learn`."""
    signs: list[FreeSigns] = field(default_factory=list)
    fills: list[Array] = field(init=False)
    """For each result, the infinite or huge constants that are part of its answer."""
    usual: list[float] = field(init=False)
    """The size of each result in an ordinary cell."""

    @property
    def ranks(self) -> list[int]:
        return [x.rank for x in self.results]

    def _raw(self, inputs: Arrays) -> list[Any]:
        with quietly():
            return leaves(self.function(*map(self.home.put, inputs)), self.signature.outputs)

    def on_batch(self, inputs: Arrays, batch: Shape) -> list[Array]:
        """It raises whatever the function does."""
        pairs = zip(self._raw(inputs), self.cells, strict=True)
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

    def learn(self, trial: Trial, sizes: Mapping[str, int], free_signs: Any, advice: str) -> None:
        """Find the forms of the results from a first call, and hold them to the signature."""
        pairs = zip(self.inputs, trial.inputs, strict=True)
        given = ", ".join(f"{x.name} of shape {array.shape} in {x.dtype}" for x, array in pairs)
        try:
            found = self._raw(trial.inputs)
        except Exception as error:
            raise Undefined(
                f"the reference {told(error)}\nIt was given {given}; the kernel is not at fault. "
                + advice
            ) from error
        declared, sizes = self.signature.outputs, dict(sizes)
        if not found or len(found) != len(declared or found):
            raise ValueError(
                f"the reference returns {len(found)} arrays, but the signature "
                + (f"has {len(declared)} results" if declared else "needs at least one")
            )
        for place, result in enumerate(found):
            argument = declared[place] if declared else None
            name = (argument and argument.name) or f"result {place}"
            try:
                shape, dtype = on_host(result).shape, dtype_of(result)
            except TypeError:
                raise TypeError(
                    f"the reference gives {result!r} for {name}, not an array"
                ) from None
            if (cell := _cell_of(shape, trial.count, argument, sizes)) is None:
                says = argument or f"({trial.count}, ...)"
                raise ValueError(
                    f"the signature does not fit the reference, which gives {name} the shape "
                    f"{shape} and not {says} for {given}"
                )
            self.cells.append(cell)
            pinned = argument.kind if argument and argument.pinned else None
            self.results.append(Operand(name, pinned or dtype, len(cell)))
        self.signs = _free_signs(free_signs, self.results)


def _cell_of(
    shape: Shape, count: int, declared: Argument | None, sizes: dict[str, int]
) -> Shape | None:
    """A declared result may lack the batch axis, and may bring sizes of its own."""
    if declared is None:
        return shape[1:] if shape[:1] == (count,) else None
    split = len(shape) - len(declared.axes)
    if split < 0 or shape[:split] not in ((count,), ()):
        return None
    for axis, size in zip(declared.axes, shape[split:], strict=True):
        if size != (axis if isinstance(axis, int) else sizes.setdefault(axis, size)):
            return None
    return shape[split:]


def _free_signs(given: Any, results: Sequence[Operand]) -> list[FreeSigns]:
    names = [x.name for x in results]

    def place(item: Any) -> int | None:
        if item is None or item in names:
            return None if item is None else names.index(item)
        if type(item) is int and -len(names) <= item < len(names):
            return item % len(names)
        raise ValueError(
            f"free_signs names {item!r}, but the results are {', '.join(names)}; name them in the "
            "signature, or give their numbers"
        )

    if isinstance(given, Mapping):
        raise TypeError('free_signs must be a list, such as ["V"] or [("U", "Vh")], not a dict')
    items = [x if isinstance(x, tuple | list) else (x,) for x in listed(given)]
    if any(len(x) not in (1, 2) for x in items):
        raise ValueError(f"free_signs holds results and pairs of them, not {given!r}")
    return [FreeSigns(*map(place, x)) for x in items]
