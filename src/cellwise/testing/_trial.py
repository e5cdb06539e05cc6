"""One call of a function under test: its inputs, what it must leave alone, and how it shrinks."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._model._typing import Array, Arrays
from ._arrays import misplaced, to_numpy

_MOST_PAIRS = 64


class Violation(Exception):
    """What the function did wrong, and in which cell of the trial, if that is known."""

    def __init__(self, message: str, cell: int | None = None) -> None:
        super().__init__(message)
        self.cell = cell
        self.arrays: list[tuple[Any, Array]] = []
        """What it takes to repeat it besides the inputs, each with its `Operand`."""


class Refusal(Violation):
    """The function raised, or gave another dtype. It may never have been meant for that call."""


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
    whole: Sequence[int] = ()
    """The inputs that have no batch axis, since every cell sees all of them."""
    name: str = ""
    """The word in ``skip=`` that leaves out just this kind of trial."""

    @property
    def count(self) -> int:
        return next(len(x) for i, x in enumerate(self.inputs) if i not in self.whole)

    @property
    def remarks(self) -> list[str]:
        """The lines of a report that tell how the call differs from a plain one."""
        called = [f"called {self.note}"] if self.note else []
        return called + ([f"in the layout {self.layout!r}"] if self.layout != "dense" else [])

    def part(self, cells: Any) -> "Trial":
        inputs = [x if i in self.whole else x[cells] for i, x in enumerate(self.inputs)]
        failed = None if self.failed is None else self.failed[cells]
        return replace(self, inputs=inputs, failed=failed)

    def padded(self, count: int) -> "Trial":
        """With its cells repeated, up to this many."""
        return self.part(np.arange(max(count, self.count)) % self.count)

    def arranged(self) -> list[Array]:
        return [x if i in self.whole else self.arrange(i, x) for i, x in enumerate(self.inputs)]


class Runs(Protocol):
    def run(self, trial: Trial) -> None:
        """Raise Violation unless the function passes."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hard cells make a function warn, which the caller's filters might turn into an error."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def told(error: BaseException) -> str:
    return f"raised {type(error).__name__}: {error}"


def check_unwritten(inputs: Arrays, arrays: Arrays, what: str = "an input") -> None:
    """`arrays` are the copies of the inputs that a function has been given."""
    for x, array in zip(inputs, arrays, strict=True):
        if not np.array_equal(to_numpy(array), x, equal_nan=True):
            raise Violation(f"it wrote to {what}")


def check_placed(results: Sequence[Any], count: int, like: Array) -> None:
    """There must be `count` results, in the library and on the device of the input `like`."""
    if len(results) != count:
        raise Violation(f"it returned {len(results)} results, not {count}")
    for result in results:
        if (difference := misplaced(result, like)) is not None:
            raise Violation(f"the result is wrong: {difference}")


def violation_in(subject: Runs, trial: Trial) -> Violation | None:
    try:
        subject.run(trial)
    except Violation as violation:
        return violation
    return None


def shrunk(subject: Runs, trial: Trial, violation: Violation) -> tuple[Trial, Violation]:
    """Go on with a part of the batch, for as long as one fails."""
    for smaller in map(trial.part, _parts(trial.count, violation.cell)):
        if (found := violation_in(subject, smaller)) is not None:
            return shrunk(subject, smaller, found)
    return trial, violation


def _parts(count: int, blamed: int | None) -> Iterator[slice]:
    if count < 2:
        return
    if blamed is not None and blamed < count:
        yield slice(blamed, blamed + 1)
    yield from (slice(count // 2), slice(count // 2, None))
    if 2 < count <= _MOST_PAIRS:  # A cell may spoil its neighbour.
        yield from (slice(first, first + 2) for first in range(count - 1))
    # A fault may need a batch that is longer than some block.
    yield from (slice(count - (count >> k)) for k in range(2, count.bit_length()))
