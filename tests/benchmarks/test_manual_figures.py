import dataclasses
import importlib
import json
import re
import shutil

import pytest

from benchmarks import figures, manual
from benchmarks.figures import Figure
from benchmarks.harness import Result
from benchmarks.report import describe
from benchmarks.tables import TABLES

# They have cases only if other packages are installed.
OPTIONAL = {"eigen", "packages"}
MACHINE = {"processor": "A CPU", "threads": "2", "core": "built with GNU 1", "numpy": "2"}
MACHINE |= {"torch": "3", "jax": "4", "instruction set": "avx2"}


def inverse(n, speed, op="inv"):
    labels = {"op": op, "n": n, "dtype": "float64", "group": "sizes"}
    return Result(labels, 1000, 1e-6 * n, {"slow": 1.0, "fast": 1e-6 * n * speed}, 1e-6)


def report(*results, failures=()):
    suite = {"results": [*map(dataclasses.asdict, results)], "failures": [*failures]}
    return {"machine": MACHINE, "suites": {"core": suite}}


@pytest.mark.parametrize(
    ("form", "n", "text"),
    [
        (figures.speed, (2, 3), "20× (4.0)"),
        (figures.speed, 3, "100×"),
        (figures.speed, 32, "0.90×"),
        (figures.time, (2, 32), "2.0 ns to 32 ns"),
        (figures.time, 999, "1.0 µs"),
        (figures.copies, 3, "3.0"),
        (figures.speed, 5, None),
    ],
)
def test_a_figure_sums_up_just_its_cases(form, n, text):
    cases = inverse(2, 4), inverse(3, 100), inverse(32, 0.9), inverse(999, 1), inverse(3, 7, "pinv")
    assert Figure("core", {"op": "inv", "n": n}, form).text(report(*cases)) == text


def test_a_failed_case_leaves_no_mean_of_the_others():
    run = report(inverse(2, 4), failures=[{"labels": inverse(3, 1).labels, "why": "wrong"}])
    assert Figure("core", {"n": 2}, figures.speed).text(run) == "4.0×"
    assert Figure("core", {"n": (2, 3)}, figures.speed).text(run) is None


@pytest.mark.parametrize("run", [x for x in manual.runs() if x.split("-")[0] not in OPTIONAL])
def test_each_figure_has_cases_in_its_suite(run):
    wanted = manual.runs()[run]
    suite = importlib.import_module(f"benchmarks.{wanted[0].suite}")
    cases = [describe(labels) for labels, _ in suite.cases()]
    assert not [x for x in wanted if not any(re.search(x.pattern, case) for case in cases)]


def test_the_pages_get_the_figures_and_keep_all_else(tmp_path, monkeypatch):
    monkeypatch.setattr(manual.plots, "draw", lambda report, folder: None)
    (tmp_path / "docs").mkdir()
    for page in manual.PAGES:
        shutil.copy(manual.ROOT / page, tmp_path / page)
    (tmp_path / "core-avx2.json").write_text(json.dumps(report(inverse(3, 77))))
    with pytest.raises(SystemExit, match="not measured"):
        manual.main(["write", "--results", str(tmp_path), "--root", str(tmp_path)])

    before, after = (
        "".join((root / page).read_text("utf-8") for page in manual.PAGES)
        for root in (manual.ROOT, tmp_path)
    )
    assert {place[2] for place in manual.PLACE.finditer(after)} == {*TABLES, "machine"}
    assert "n = 2 to 4 | 77× | not measured |" in after
    assert "NumPy, torch and JAX | 77× |" in after
    assert manual.PLACE.sub("", before) == manual.PLACE.sub("", after)
