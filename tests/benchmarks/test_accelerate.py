import dataclasses
import itertools

import numpy as np
import pytest

from benchmarks import accelerate, harness, packages
from benchmarks.unchanged import Unchanged


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(harness, "wait_for_quiet", lambda: None)
    monkeypatch.setattr(accelerate, "LOOP", 3)
    monkeypatch.setattr(accelerate, "LARGE", 40)
    for name, job in accelerate.JOBS.items():
        monkeypatch.setitem(accelerate.JOBS, name, dataclasses.replace(job, cells=1000))


def test_every_case_agrees_and_has_one_target_and_only_the_jobs_are_taken():
    results = [x for labels, build in accelerate.cases() for x in build().timings(labels, 0, 1)]
    assert sum(target.verdict(results)["cases"] for target in accelerate.TARGETS) == len(results)
    taken = [x.labels.get("job") for x in results if x.notes["calls taken"]]
    assert taken == [*accelerate.JOBS]


def test_answers_that_differ_are_not_timed():
    count = itertools.count(1.0)
    with pytest.raises(AssertionError):
        next(Unchanged(lambda: (np.array(next(count)),), 1e-3).timings({}, 0, 1))


def test_an_absent_package_is_left_out(monkeypatch):
    monkeypatch.setattr(packages, "find_spec", lambda name: name == "kornia")
    assert [labels["package"] for labels, _ in packages.cases()] == ["kornia"]
