import dataclasses
import os
from functools import partial

import array_api_strict
import numpy as np
import pytest

import cellwise as cw
from benchmarks import fusion, harness
from benchmarks.fusion_first_call import first_call
from benchmarks.fusion_functions import JOBS, generated

CELLS = 23


@pytest.fixture
def unfused(monkeypatch):
    """Small batches, and nothing that compiles. It gives CELLWISE_COMPILE as each call saw it."""
    seen = []

    def call(function, *inputs):
        seen.append(os.environ.get("CELLWISE_COMPILE"))
        return function(*inputs)

    monkeypatch.delenv("CELLWISE_COMPILE", raising=False)
    monkeypatch.setattr(cw, "fuse", lambda _: lambda f: partial(call, f), raising=False)
    monkeypatch.setattr(fusion, "jitted", partial)
    monkeypatch.setattr(fusion, "find_spec", lambda name: None)
    monkeypatch.setattr(fusion._FirstCall, "_seconds", lambda self: 1.0)
    monkeypatch.setattr(harness, "wait_for_quiet", lambda: None)
    for name, job in JOBS.items():
        monkeypatch.setitem(JOBS, name, dataclasses.replace(job, cells=CELLS))
    return seen


@pytest.mark.parametrize("name", JOBS)
def test_a_function_is_standard_array_api_code(name):
    job = JOBS[name]
    results = job.function(*map(array_api_strict.asarray, job.inputs(CELLS)))
    job.check(job.function(*job.inputs(CELLS)), tuple(map(np.from_dlpack, results)))


@pytest.mark.parametrize("name", JOBS)
def test_a_cell_alone_gives_what_it_gives_in_a_batch(name):
    job = JOBS[name]
    inputs = job.inputs(CELLS)
    cells = [[x[i, ...] if x.shape[:1] == (CELLS,) else x for x in inputs] for i in range(CELLS)]
    alone = zip(*(job.function(*cell) for cell in cells), strict=True)
    job.check(job.function(*inputs), tuple(map(np.stack, alone)))


@pytest.mark.parametrize(
    "spoil", [lambda y: 1.001 * y, lambda y: y * np.nan, np.float32, lambda y: y[None]]
)
def test_a_wrong_result_is_refused(spoil):
    job = generated(60)
    (right,) = job.function(*job.inputs(CELLS))
    with pytest.raises(AssertionError):
        job.check((right,), (spoil(right),))


def test_every_target_is_judged_but_those_of_absent_peers(unfused):
    results = [
        result for labels, build in fusion.cases() for result in build().timings(labels, 0, 1)
    ]
    unjudged = [target.name for target in fusion.TARGETS if not target.verdict(results)]
    assert unjudged == [f"over {title}" for title in fusion.LANGUAGES.values()]


def test_only_the_interpreted_function_is_first_called_with_compiling_off(unfused):
    fusion._interpreted("slerp")
    assert unfused == ["0", None]


@pytest.mark.parametrize("name", ["diffusion", "600"])
def test_a_first_call_is_timed_and_checked_on_part_of_the_batch(unfused, name):
    assert first_call(name, cells=1001) > 0
