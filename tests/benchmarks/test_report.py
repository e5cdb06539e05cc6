import json
import sys
from types import SimpleNamespace

import pytest

from benchmarks import __main__, harness


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run the command on a suite with a case for each function."""
    monkeypatch.setattr(harness, "wait_for_quiet", lambda: None)
    arguments = ["native", "--budget=0", f"--json={tmp_path}/new/run.json"]
    monkeypatch.setattr(sys, "argv", ["benchmarks", *arguments])

    def run(*functions):
        cases = [
            ({"number": number}, lambda f=f: harness.Case(f, {"peer": dict}, lambda _: None))
            for number, f in enumerate(functions)
        ]
        targets = [harness.Target("all", lambda labels: True, least=1)]
        suite = SimpleNamespace(cases=lambda: cases, TARGETS=targets)
        monkeypatch.setitem(sys.modules, "benchmarks.native", suite)
        __main__.main()

    return run


def saved(tmp_path):
    """The numbers of the cases with a time, the failures by number, and the cases judged."""
    suite = json.loads((tmp_path / "new/run.json").read_text())["suites"]["native"]
    timed = [result["labels"]["number"] for result in suite["results"]]
    failures = {failure["labels"]["number"]: failure["why"] for failure in suite["failures"]}
    return timed, failures, suite["targets"][0]["cases"]


def test_a_case_that_raises_fails_the_command_after_the_others_have_run(run, tmp_path):
    with pytest.raises(SystemExit, match="1 of the cases failed"):
        run(list, lambda: 1 / 0, list)
    timed, failures, judged = saved(tmp_path)
    assert (timed, [*failures], judged) == ([0, 2], [1], 2)
    assert "ZeroDivisionError" in failures[1]


def test_an_interrupted_run_keeps_what_it_timed_and_nothing_of_the_last_run(run, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    run(list, list, list)
    assert saved(tmp_path) == ([0, 1, 2], {}, 3)
    with pytest.raises(KeyboardInterrupt):
        run(list, interrupt, list)
    assert saved(tmp_path) == ([0], {1: "the process ended during this case"}, 1)
