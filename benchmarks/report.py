"""The JSON file of a benchmark. It is complete after every timing, so a crash loses nothing."""

import dataclasses
import json
import platform
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .harness import Labels, Result, Target


def describe(labels: Labels) -> str:
    return " ".join(f"{key}={value}" for key, value in labels.items())


def row(result: Result) -> str:
    text = f"{describe(result.labels):62} {result.seconds / result.cells * 1e9:12.4g} ns"
    if result.peers:
        text += f" {result.speedup:7.2f}x {min(result.peers, key=result.peers.__getitem__):6}"
    return text + (f" {result.seconds / result.floor:6.2f} copies" if result.floor else "")


def _verdict_row(v: Mapping[str, Any]) -> str:
    wanted = v["wanted mean"] or v["wanted least"]
    return (
        f"{'MISSED' if not v['met'] else 'met' if wanted else '':6} {v['target']} "
        f"({v['cases']} cases): mean {v['mean']:.2f} (target {v['wanted mean'] or 'none'}), "
        f"least {v['least']:.2f} (target {v['wanted least'] or 'none'}) "
        f"at {describe(v['least at'])}"
    )


def _machine() -> dict[str, str]:
    # The runner of the GPU's stages reads reports where cellwise is not built.
    from cellwise._config import configuration

    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return {"processor": found.group(1) if found else platform.processor(), **configuration()}


@dataclasses.dataclass(frozen=True)
class Report:
    """It keeps nothing in memory, so a new process can go on where one has crashed."""

    path: Path

    def read(self) -> dict[str, Any]:
        return json.loads(self.path.read_text()) if self.path.exists() else {"suites": {}}

    def forget(self, suite: str) -> None:
        with self._editing() as report:
            report["suites"].pop(suite, None)

    def describe_machine(self, **more: str) -> None:
        with self._editing() as report:
            report["machine"] = _machine() | more

    def verdicts(self, suite: str) -> list[str]:
        return [*map(_verdict_row, self.read()["suites"].get(suite, {}).get("targets", ()))]

    def record(
        self,
        suite: str,
        targets: Iterable[Target],
        labels: Labels,
        build: Callable[[], Any],
        budget: float,
        rounds: int,
    ) -> Result:
        """Time a case, saving each result over the last. An exception is saved, and raised."""

        def save(result: Result | None, why: str | None) -> None:
            with self._editing() as report:
                entry = report["suites"].setdefault(suite, {"results": [], "failures": []})
                results, failures = (
                    [x for x in entry[key] if x["labels"] != labels]
                    for key in ("results", "failures")
                )
                entry["results"] = results + ([dataclasses.asdict(result)] if result else [])
                entry["failures"] = failures + ([{"labels": labels, "why": why}] if why else [])
                so_far = [Result(**x) for x in entry["results"]]
                entry["targets"] = [v for target in targets if (v := target.verdict(so_far))]

        result, unfinished = None, "the process ended during this case"
        save(None, unfinished)
        try:
            for result in build().timings(labels, budget, rounds):
                save(result, unfinished)
        except Exception:
            save(result, traceback.format_exc())
            raise
        assert result is not None
        save(result, None)
        return result

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        yield (report := self.read())
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(report, indent=1))
        partial.replace(self.path)
