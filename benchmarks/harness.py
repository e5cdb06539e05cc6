"""What every suite is made of: cases, timing them, and targets.

A suite is a module with ``TARGETS`` and ``cases()``, which yields pairs of labels and a function
that builds the `Case`. So one case's data is alive at a time, and one left out costs nothing.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np

Run = Callable[[], Any]
# Such as operation, n and dtype. Targets and plots select by them.
Labels = Mapping[str, Any]


@dataclass
class Case:
    ours: Run
    peers: Mapping[str, Run]
    check: Callable[[Any], None]
    """Raises unless what `ours` returns is right."""
    cells: int = 1
    floor: Run | None = None
    """A plain copy of the same bytes."""
    peer_share: float = 1.0
    """The part of the cells that the peers are given, if all would take them too long."""

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator["Result"]:
        """What is known so far, as often as there is more to save."""
        yield measure(labels, self, budget, rounds)


Cases = Iterator[tuple[Labels, Callable[[], Case]]]


@dataclass
class Result:
    labels: Labels
    cells: int
    seconds: float
    peers: Mapping[str, float] = field(default_factory=dict)
    floor: float | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def speedup(self) -> float:
        """Over the fastest peer."""
        return min(self.peers.values(), default=math.nan) / self.seconds


def parts(result: Any) -> tuple[Any, ...]:
    """The arrays of a result that is one array or a tuple of them."""
    return result if isinstance(result, tuple) else (result,)


def grid_cases(
    build: Callable[..., Case], names: Sequence[str], grids: Iterable[Sequence[Iterable[Any]]]
) -> Cases:
    """A case for each combination in each grid, which has the values of the first so many labels.

    `build` takes the labels by name.
    """
    for grid in grids:
        for values in product(*grid):
            labels = dict(zip(names, values, strict=False))
            yield labels, partial(build, **labels)


def labelled(**wanted: Any) -> Callable[[Labels], bool]:
    """A target's selection: the cases whose labels have these values."""
    return lambda labels: all(labels.get(name) == value for name, value in wanted.items())


def within(seconds: float) -> Callable[[Result], float]:
    """A target's ratio, against a fixed time."""
    return lambda result: seconds / result.seconds


def over(peer: str) -> Callable[[Result], float]:
    """A target's ratio, against one peer."""
    return lambda result: result.peers.get(peer, math.nan) / result.seconds


@dataclass(frozen=True)
class Target:
    name: str
    selects: Callable[[Labels], bool]
    mean: float | None = None
    least: float | None = None
    ratio: Callable[[Result], float] = lambda result: result.speedup

    def verdict(self, results: Iterable[Result]) -> dict[str, Any] | None:
        chosen = [r for r in results if self.selects(r.labels) and not math.isnan(self.ratio(r))]
        if not chosen:
            return None
        mean = math.exp(np.mean([math.log(self.ratio(r)) for r in chosen]))
        worst = min(chosen, key=self.ratio)
        return {
            "target": self.name,
            "cases": len(chosen),
            "mean": mean,
            "wanted mean": self.mean,
            "least": self.ratio(worst),
            "wanted least": self.least,
            "least at": dict(worst.labels),
            "met": mean >= (self.mean or 0) and self.ratio(worst) >= (self.least or 0),
        }


def best_time(run: Run, budget: float) -> float:
    """The best of the runs that fit the budget, and of at least two. Quick ones are looped."""
    best, loops, runs, start = math.inf, 1, 0, time.perf_counter()
    while runs < 2 or time.perf_counter() - start < budget:
        before = time.perf_counter()
        for _ in range(loops):
            run()
        elapsed = time.perf_counter() - before
        best, runs = min(best, elapsed / loops), runs + 1
        if elapsed < 2e-4:
            loops *= 4
    return best


def wait_for_quiet() -> None:
    """Wait until the last contender's idle threads stop spinning, which would slow the next."""
    for _ in range(60):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def measure(labels: Labels, case: Case, budget: float, rounds: int) -> Result:
    """The contenders take turns, so that a slow spell of the machine does not fall on one alone."""
    runs = [case.ours, *case.peers.values(), *([case.floor] if case.floor else [])]
    best = [math.inf] * len(runs)
    with np.errstate(all="ignore"):
        case.check(case.ours())
        for _, (turn, run) in product(range(rounds), enumerate(runs)):
            wait_for_quiet()
            best[turn] = min(best[turn], best_time(run, budget))
    peers = {name: best[turn] / case.peer_share for turn, name in enumerate(case.peers, 1)}
    return Result(labels, case.cells, best[0], peers, best[-1] if case.floor else None)
