import dataclasses
import json

import pytest

from benchmarks import plots
from benchmarks.harness import Result


def report(*results):
    suite = {"results": [dataclasses.asdict(result) for result in results]}
    machine = {"processor": "A CPU", "threads": "2", "instruction set": "avx2 (available: avx2)"}
    return {"machine": machine, "suites": {"core": suite}}


def inverse(group, n=3, dtype="float64", cells=1000, floor=1e-6):
    labels = {"op": "inv", "n": n, "dtype": dtype, "group": group, "cells": cells}
    return Result(labels, cells, 2e-6 * n, {"numpy": 1e-4}, floor)


def test_curves_are_nanoseconds_per_matrix_of_one_group_and_dtype():
    others = inverse("sizes", dtype="float32", cells=7), inverse("strided", cells=7)
    run = report(inverse("sizes", 2), inverse("sizes", 3, floor=None), *others)
    assert plots.panels(run, "sizes", "n") == {
        "inv": {
            "cellwise": pytest.approx({2: 4, 3: 6}),
            "numpy": pytest.approx({2: 100, 3: 100}),
            "floor": pytest.approx({2: 1}),
        }
    }


def test_a_gain_is_over_the_fastest_peer_and_not_the_copy():
    curves = {"cellwise": {3: 2, 4: 3}, "numpy": {3: 50}, "torch": {3: 20}, "floor": {3: 1}}
    assert plots.gains(curves) == {3: (2, 20)}


@pytest.mark.parametrize(("group", "name"), [("sizes", "size"), ("batch", "batch")])
def test_only_a_plot_with_cases_is_drawn(tmp_path, group, name):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(report(inverse(group), inverse(group, 4, cells=10))))
    plots.main([str(path), "--into", str(tmp_path / "images")])
    (picture,) = (tmp_path / "images").iterdir()
    assert picture.name == f"time-by-{name}.png"
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "cannot read"), ("[]", "not a report"), (json.dumps(report()), "nothing to draw")],
)
def test_a_file_without_results_is_refused(tmp_path, text, message):
    path = tmp_path / "run.json"
    path.write_text(text)
    with pytest.raises(SystemExit, match=message):
        plots.main([str(path), "--into", str(tmp_path)])
