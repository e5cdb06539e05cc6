"""A case whose two contenders are the same code: under `cw.accelerate`, and plain."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

import cellwise as cw

from . import harness
from .fusion_functions import check_results
from .harness import Labels, Result, Run


@dataclass
class Unchanged:
    """A program enters `cw.accelerate` once, so entering is not timed."""

    run: Run
    """Returns a tuple of arrays."""
    tolerance: float
    """The error allowed in a result, as a part of that result's largest magnitude."""
    cells: int = 1

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        notes = {"calls taken": self._check()}
        # Ratios near 1 matter here, and the machine's drift is larger. So quick cases take many
        # short turns, and the figure is the median ratio of neighbouring ones.
        pairs, start = [], time.perf_counter()
        while len(pairs) < rounds or time.perf_counter() - start < 6 * rounds * budget:
            with cw.accelerate():
                accelerated = self._turn(budget / 10)
            pairs.append((self._turn(budget / 10), accelerated))
        plain = statistics.median(plain for plain, _ in pairs)
        speedup = statistics.median(plain / accelerated for plain, accelerated in pairs)
        yield Result(labels, self.cells, plain / speedup, {"plain": plain}, notes=notes)

    def _check(self) -> dict[str, int]:
        """Raise unless the answers agree. Return how many calls of each function were taken."""
        wanted = self.run()
        with cw.accelerate() as report:
            results = self.run()
        check_results(self.tolerance, wanted, results)
        return {name: row.taken for name, row in report.rows.items() if row.taken}

    def _turn(self, budget: float) -> float:
        harness.wait_for_quiet()
        return harness.best_time(self.run, budget)
