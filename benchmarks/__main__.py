"""Run benchmark suites, print their results beside the targets, and save them as JSON."""

import argparse
import dataclasses
import importlib
import json
import platform
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cellwise._config import configuration

from .harness import Result, measure

SUITES = ("core", "decompositions", "steps", "eigen", "contraction", "frameworks", "native")


def _describe(labels: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in labels.items())


def _row(result: Result) -> str:
    text = f"{_describe(result.labels):62} {result.seconds / result.cells * 1e9:12.1f} ns"
    if result.peers:
        text += f" {result.speedup:7.2f}x {min(result.peers, key=result.peers.__getitem__):6}"
    return text + (f" {result.seconds / result.floor:6.1f} copies" if result.floor else "")


def _verdict_row(v: Mapping[str, Any]) -> str:
    return (
        f"{'met   ' if v['met'] else 'MISSED'} {v['target']} ({v['cases']} cases): "
        f"mean {v['mean']:.2f} (target {v['wanted mean'] or 'none'}), "
        f"least {v['least']:.2f} (target {v['wanted least'] or 'none'}) "
        f"at {_describe(v['least at'])}"
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found.group(1) if found else platform.processor()


def run_suite(name: str, pattern: str, budget: float, rounds: int) -> dict[str, Any]:
    suite = importlib.import_module(f".{name}", __package__)
    results = []
    chosen = [pair for pair in suite.cases() if re.search(pattern, _describe(pair[0]))]
    for number, (labels, build) in enumerate(chosen, 1):
        results.append(measure(labels, build(), budget, rounds))
        print(f"[{name} {number:3}/{len(chosen)}] {_row(results[-1])}", flush=True)
    verdicts = [v for target in suite.TARGETS if (v := target.verdict(results))]
    for verdict in verdicts:
        print(_verdict_row(verdict))
    return {"results": [dataclasses.asdict(r) for r in results], "targets": verdicts}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"of {', '.join(SUITES)}, or gpu; default: all but gpu",
    )
    parser.add_argument("-k", default="", metavar="REGEX", help="only the cases whose labels match")
    parser.add_argument(
        "--budget", type=float, default=0.02, help="seconds for a contender's turn at a case"
    )
    parser.add_argument(
        "--rounds", type=int, default=2, help="turns for each contender; more give steadier figures"
    )
    parser.add_argument("--json", type=Path, default=Path("build/benchmarks.json"))
    parser.add_argument("--plots", action="store_true", help="draw the plots in docs/images")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - {*SUITES, "gpu"}:
        sys.exit(f"no such suite: {', '.join(sorted(unknown))}")
    if arguments.rounds < 1:
        sys.exit("--rounds must be at least 1")

    report: dict[str, Any] = {
        "machine": {"processor": _processor(), **configuration()},
        "suites": {},
    }
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for name in arguments.suites or SUITES:
        report["suites"][name] = run_suite(name, arguments.k, arguments.budget, arguments.rounds)
        arguments.json.write_text(json.dumps(report, indent=1))
    if arguments.plots:
        from .plots import draw  # Only this needs matplotlib.

        draw(report)


if __name__ == "__main__":
    main()
