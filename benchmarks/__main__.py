"""Run benchmark suites, print their results beside the targets, and save them as JSON."""

import argparse
import importlib
import re
import sys
import traceback
from pathlib import Path

from .report import Report, describe, row

SUITES = (
    "core",
    "decompositions",
    "general",
    "steps",
    "eigen",
    "contraction",
    "frameworks",
    "native",
    "calls",
    "cliffs",
    "launches",
    "fusion",
    "fusion_derivatives",
    "accelerate",
    "packages",
    "gains",
)


def run_suite(report: Report, name: str, pattern: str, budget: float, rounds: int) -> int:
    """Return how many cases failed. One that does is reported, and the rest still run."""
    suite = importlib.import_module(f".{name}", __package__)
    chosen = [pair for pair in suite.cases() if re.search(pattern, describe(pair[0]))]
    failed = 0
    for number, (labels, build) in enumerate(chosen, 1):
        try:
            text = row(report.record(name, suite.TARGETS, labels, build, budget, rounds))
        except Exception:
            text, failed = f"{describe(labels)} FAILED\n{traceback.format_exc()}", failed + 1
        print(f"[{name} {number:3}/{len(chosen)}] {text}", flush=True)
    for verdict in report.verdicts(name):
        print(verdict)
    return failed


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

    arguments.json.unlink(missing_ok=True)
    report = Report(arguments.json)
    report.describe_machine()
    failed = sum(
        run_suite(report, name, arguments.k, arguments.budget, arguments.rounds)
        for name in arguments.suites or SUITES
    )
    if arguments.plots:
        from .plots import draw  # Only this needs matplotlib.

        draw(report.read())
    if failed:
        sys.exit(f"{failed} of the cases failed: see {arguments.json}")


if __name__ == "__main__":
    main()
