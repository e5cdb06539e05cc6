"""The report of an accelerated block."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ._verdicts import REASONS, Verdict

if TYPE_CHECKING:
    from .._core import Hook


@dataclass
class Row:
    """The calls of one function."""

    taken: int = 0
    left: dict[str, int] = field(default_factory=dict)
    """How many went on to the library, for each reason."""
    seconds: float = 0.0
    """Within all of its calls, taken or left."""


class Report:
    """What became of the calls within `cellwise.accelerate`. ``str(report)`` is a table."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        # A hook counts for as long as the process lives, so a report is a difference of counts.
        self._baselines: list[tuple[str, Hook, list[int], int]] = []
        self._rows: dict[str, Row] = {}
        self._seconds: float | None = None

    def _follow(self, hooks: Iterable[tuple[str, "Hook"]]) -> None:
        self._baselines += [(name, x, x.counts, x.nanoseconds) for name, x in hooks]

    def _close(self) -> None:
        self._rows, self._baselines, self._seconds = self.rows, [], self.seconds

    @property
    def seconds(self) -> float:
        """How long the block took, or has taken so far."""
        return time.perf_counter() - self._start if self._seconds is None else self._seconds

    @property
    def rows(self) -> dict[str, Row]:
        """For each function that was called, such as ``"numpy.matmul"``. The costliest is first."""
        rows = dict(self._rows)
        for name, hook, counts, nanoseconds in self._baselines:
            if (latest := hook.counts) == counts:
                continue
            row = rows.setdefault(name, Row())
            calls = [now - before for now, before in zip(latest, counts, strict=True)]
            row.taken += calls[Verdict.TAKEN]
            row.seconds += (hook.nanoseconds - nanoseconds) / 1e9
            for verdict, reason in REASONS.items():
                if calls[verdict]:
                    row.left[reason] = row.left.get(reason, 0) + calls[verdict]
        return dict(sorted(rows.items(), key=lambda item: -item[1].seconds))

    def __str__(self) -> str:
        rows, seconds = self.rows, self.seconds
        table = [("function", "taken", "left", "seconds", "why left")]
        for name, row in rows.items():
            why = "; ".join(f"{reason} ({count})" for reason, count in row.left.items())
            table.append(
                (name, str(row.taken), str(sum(row.left.values())), f"{row.seconds:.4f}", why)
            )
        rest = max(0.0, seconds - sum(row.seconds for row in rows.values()))
        table.append(("all other code", "", "", f"{rest:.4f}", ""))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = (
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), why]).rstrip()
            for name, *numbers, why in table
        )
        return "\n".join(lines)

    __repr__ = __str__
