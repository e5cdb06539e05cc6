"""A figure of the manual: the cases that it rests on, and how their results are summed up."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any

from .harness import Result
from .report import describe

Form = Callable[[Sequence[Result]], str]


@dataclass(frozen=True)
class Figure:
    suite: str
    labels: Mapping[str, Any]
    """What each of these labels must be. A tuple or a range is a choice."""
    form: Form
    isa: str = "avx2"

    @property
    def run(self) -> str:
        """The name of the run that holds its cases."""
        return f"{self.suite}-{self.isa}"

    @property
    def pattern(self) -> str:
        """What selects its cases, as the option ``-k`` of ``python -m benchmarks``."""
        pattern = "^"
        for label, wanted in self.labels.items():
            choices = wanted if isinstance(wanted, tuple | range) else [wanted]
            either = "|".join(re.escape(str(choice)) for choice in choices)
            pattern += rf"(?=.*\b{label}=({either})( \w+=|$))"
        return pattern

    def on(self, isa: str) -> "Figure":
        return replace(self, isa=isa)

    def text(self, report: Mapping[str, Any]) -> str | None:
        """None if the report has none of its cases, or one that failed."""
        suite = report["suites"].get(self.suite, {})
        results, failures = (
            [x for x in suite.get(key, ()) if re.search(self.pattern, describe(x["labels"]))]
            for key in ("results", "failures")
        )
        return self.form([Result(**x) for x in results]) if results and not failures else None


def _two_digits(value: float) -> str:
    """More would be noise."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.{max(1 - math.floor(math.log10(rounded)), 0)}f}"


def _duration(seconds: float) -> str:
    units = ("s", 1), ("ms", 1e-3), ("µs", 1e-6)
    unit, size = next((x for x in units if float(f"{seconds:.2g}") >= x[1]), ("ns", 1e-9))
    return f"{_two_digits(seconds / size)} {unit}"


def speed(results: Sequence[Result]) -> str:
    """The geometric mean over the fastest peer, with the least of several in brackets."""
    ratios = [result.speedup for result in results]
    least = f" ({_two_digits(min(ratios))})" if len(ratios) > 1 else ""
    return f"{_two_digits(geometric_mean(ratios))}×{least}"


def time(results: Sequence[Result]) -> str:
    """The time for one cell, or the range of those times."""
    seconds = [result.seconds / result.cells for result in results]
    return " to ".join(dict.fromkeys([_duration(min(seconds)), _duration(max(seconds))]))


def copies(results: Sequence[Result]) -> str:
    """The time, in plain copies of the same bytes."""
    return _two_digits(geometric_mean(result.seconds / result.floor for result in results))
