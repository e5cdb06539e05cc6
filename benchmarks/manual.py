"""Measure the manual's timings, and write its tables and plots from the saved results."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import plots
from .figures import Figure
from .report import Report
from .tables import PLOTTED, TABLES, Table

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "docs/performance.md")
# A comment, and the table or paragraph after it.
PLACE = re.compile(r"(<!-- measured: (.+) -->\n\n)(?:.+\n)+")
MISSING = "not measured"


def runs() -> dict[str, list[Figure]]:
    """The figures by the run that measures them: one suite, on one instruction set."""
    cells = [cell for table in TABLES.values() for row in table for cell in row]
    found = defaultdict(list)
    for figure in (*cells, *PLOTTED):
        if isinstance(figure, Figure):
            found[figure.run].append(figure)
    return dict(found)


def measure(figures: Sequence[Figure], path: Path) -> None:
    """A case that fails is saved as such, and its figures are then missing."""
    pattern = "|".join(figure.pattern for figure in figures)
    command = [sys.executable, "-m", "benchmarks", figures[0].suite, "-k", pattern, "--json", path]
    path.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(
        command, cwd=ROOT, env=os.environ | {"CELLWISE_ISA": figures[0].isa}, check=False
    )
    print(f"{path.stem} took {time.perf_counter() - start:.0f} s", flush=True)


def _markdown(table: Table, reports: Mapping[str, Any]) -> str:
    head, *rows = (
        [x if isinstance(x, str) else x.text(reports[x.run]) or MISSING for x in row]
        for row in table
    )
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") + "\n" for row in (head, *rows)]
    return "".join([lines[0], "|---" * len(head) + "|\n", *lines[1:]])


def _machine(facts: Mapping[str, str]) -> str:
    return (
        f"The machine: {facts['processor']}, {facts['threads']} threads, with a core "
        f"{facts['core']}.\nThe peers: NumPy {facts['numpy']}, torch {facts['torch']} and "
        f"JAX {facts['jax']}.\n"
    )


def write(folder: Path, root: Path) -> int:
    """Return how many figures are missing."""
    reports = {name: Report(folder / f"{name}.json").read() for name in runs()}
    plotted = [reports[f"{suite}-avx2"] for suite in plots.SUITES]
    if (machine := plotted[0].get("machine")) is None:
        sys.exit(f"{folder} holds no run of the suite core: start with `measure`")
    texts = {name: _markdown(table, reports) for name, table in TABLES.items()}
    texts["machine"] = _machine(machine)
    for page in (root / name for name in PAGES):
        text = PLACE.sub(lambda place: place[1] + texts[place[2]], page.read_text("utf-8"))
        page.write_text(text, "utf-8")
    suites = {name: suite for report in plotted for name, suite in report["suites"].items()}
    plots.draw({"machine": machine, "suites": suites}, root / "docs" / "images")
    return sum(text.count(MISSING) for text in texts.values())


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.manual", description=__doc__)
    parser.add_argument("step", choices=["measure", "write"])
    parser.add_argument(
        "runs", nargs="*", metavar="RUN", help=f"measure only these of: {', '.join(runs())}"
    )
    parser.add_argument(
        "--results", type=Path, default=ROOT / "build" / "manual", help="their folder"
    )
    parser.add_argument("--root", type=Path, default=ROOT, help="the checkout to write in")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.runs) - runs().keys():
        sys.exit(f"no such run: {', '.join(sorted(unknown))}")
    if arguments.step == "measure":
        for name in arguments.runs or runs():
            measure(runs()[name], arguments.results.resolve() / f"{name}.json")
    elif missing := write(arguments.results, arguments.root):
        sys.exit(f'{missing} figures are written as "{MISSING}": their cases are absent or failed')


if __name__ == "__main__":
    main()
