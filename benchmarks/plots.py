"""Draw the time per matrix against n and against batch size, from a run's JSON."""

import argparse
import json
import math
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SUITES = ("core", "decompositions")
DTYPE = "float64"
MOST_COLUMNS = 4
MARKED = (3, 8, 32, 1, 100, 10**4, 10**6)  # The sizes, and the batches, whose gain is written out.
# Okabe and Ito's colours, which colour-blind readers can tell apart.
STYLES: dict[str, dict[str, Any]] = {
    "cellwise": {"color": "#D55E00", "linewidth": 2.4, "zorder": 3},
    "numpy": {"color": "#0072B2", "label": "NumPy"},
    "torch": {"color": "#009E73"},
    "jax": {"color": "#CC79A7", "label": "JAX"},
    "floor": {
        "color": "#666666",
        "linestyle": "--",
        "marker": "",
        "label": "a plain copy on one thread",
    },
}

# Nanoseconds per matrix, by contender and then by position on the x axis.
Curves = dict[str, dict[int, float]]


def panels(report: Mapping[str, Any], group: str, x: str) -> dict[str, Curves]:
    """The curves of one group of cases against the label `x`, by the title of their panel."""
    found: dict[str, Curves] = defaultdict(lambda: defaultdict(dict))
    for suite in SUITES:
        for result in report["suites"].get(suite, {}).get("results", ()):
            labels = result["labels"]
            if (labels.get("group"), labels.get("dtype")) != (group, DTYPE):
                continue
            title = labels["op"] if x == "n" else "{op}, {n} × {n}".format(**labels)
            times = {"cellwise": result["seconds"], **result["peers"], "floor": result["floor"]}
            for name, seconds in times.items():
                if seconds:
                    found[title][name][labels[x]] = seconds / result["cells"] * 1e9
    return found


def _duration(nanoseconds: float, _position: int) -> str:
    for unit, size in (("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:g} {unit}"
    return f"{nanoseconds:g} ns"


def gains(curves: Curves) -> dict[int, tuple[float, float]]:
    """Our time and the fastest peer's, at the marked positions on the x axis."""
    peers = [points for name, points in curves.items() if name not in ("cellwise", "floor")]
    places = [x for x in curves["cellwise"] if x in MARKED]
    return {x: (curves["cellwise"][x], min(peer[x] for peer in peers)) for x in places}


def _mark_gains(axes: Axes, curves: Curves) -> None:
    """A ratio is hard to read off an axis of five decades."""
    colour = STYLES["cellwise"]["color"]
    for x, (ours, theirs) in gains(curves).items():
        gain = theirs / ours
        axes.vlines(x, ours, theirs, color=colour, linestyle=":")
        axes.text(
            x,
            0.99,
            f"{gain:.0f}×" if gain > 9.9 else f"{gain:.1f}×",
            transform=axes.get_xaxis_transform(),
            horizontalalignment="center",
            verticalalignment="top",
            color=colour,
            fontweight="bold",
        )


def _draw_panel(axes: Axes, curves: Curves, base: int) -> None:
    for name, points in curves.items():
        style = {"label": name, "marker": "o", "markersize": 2.5, "linewidth": 1.2}
        axes.plot(*zip(*sorted(points.items()), strict=True), **style | STYLES.get(name, {}))
    _mark_gains(axes, curves)
    axes.set_xscale("log", base=base)
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(LogLocator(base, numticks=12))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(FuncFormatter(_duration))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.margins(x=0.08, y=0.1)


def _figure(curves: Mapping[str, Curves], x_title: str, base: int, caption: str) -> Figure:
    columns = min(len(curves), MOST_COLUMNS)
    rows = math.ceil(len(curves) / columns)
    figure = Figure(figsize=(max(2.8 * columns, 7.5), 2.5 * rows + 1.5), layout="constrained")
    lines = {}
    for index, (title, panel) in enumerate(curves.items()):
        first = figure.axes[0] if index else None
        axes = figure.add_subplot(rows, columns, index + 1, sharex=first, sharey=first)
        axes.set(title=title, xlabel=x_title)
        _draw_panel(axes, panel, base)
        if index % columns == 0:
            axes.set_ylabel("time per matrix")
        else:
            axes.tick_params(labelleft=False)
        lines |= {line.get_label(): line for line in axes.lines}
    figure.legend(
        handles=list(lines.values()), loc="outside lower center", ncols=len(lines), frameon=False
    )
    figure.suptitle(caption, fontsize="medium")
    return figure


def draw(report: Mapping[str, Any], folder: Path = IMAGES) -> list[Path]:
    """Draw each plot that the report has cases for, and return the paths."""
    machine = report["machine"]
    isa = machine["instruction set"].split()[0].upper()
    caption = (
        "Lower is better. The numbers are cellwise's speed over the fastest other library.\n"
        f"{DTYPE} on {machine['threads']} threads of {machine['processor']}, with {isa}"
    )
    plots = {
        "time-by-size.png": (panels(report, "sizes", "n"), "matrix size n", 2),
        "time-by-batch.png": (panels(report, "batch", "cells"), "matrices in the batch", 10),
    }
    drawn = []
    for name, (curves, x_title, base) in plots.items():
        if not curves:
            print(f"{name} is left as it is: the run has no case for it.")
            continue
        folder.mkdir(parents=True, exist_ok=True)
        _figure(curves, x_title, base, caption).savefig(folder / name, dpi=100)
        print(f"Drew {folder / name}")
        drawn.append(folder / name)
    return drawn


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plots", description=__doc__)
    parser.add_argument("json", type=Path, nargs="?", default=Path("build/benchmarks.json"))
    parser.add_argument("--into", type=Path, default=IMAGES, help="default: docs/images")
    arguments = parser.parse_args(argv)
    try:
        report = json.loads(arguments.json.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {arguments.json} as JSON: {error}")
    if not isinstance(report, dict) or not {"machine", "suites"} <= report.keys():
        sys.exit(f"{arguments.json} is not a report of `python -m benchmarks`")
    if not draw(report, arguments.into):
        sys.exit(f"nothing to draw: run the suites {' and '.join(SUITES)} first")


if __name__ == "__main__":
    main()
