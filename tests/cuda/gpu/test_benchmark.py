"""The benchmark, a case to a test. A wrong result or an error fails a test; no time does."""

import os
from pathlib import Path

import cupy
import pytest

from benchmarks import gpu
from benchmarks.gpu_timing import FULL, TINY
from benchmarks.report import Report, row

SCALE, BUDGET = (TINY, 0) if os.environ.get("CELLWISE_TEST_REHEARSAL") else (FULL, 0.02)


def each_case(scale, *, solvers):
    chosen = [
        pytest.param(labels, build, id="-".join(map(str, labels.values())))
        for labels, build in gpu.cases(scale)
        if (labels["op"] in gpu.SOLVERS) == solvers
    ]
    return pytest.mark.parametrize(("labels", "build"), chosen)


@pytest.fixture(scope="module")
def report():
    report = Report(Path(os.environ["CELLWISE_TEST_TIMINGS"]))
    report.describe_machine(device=cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    return report


def time_case(report, labels, build):
    suite = os.environ["CELLWISE_TEST_STAGE"]
    print(row(report.record(suite, gpu.TARGETS, labels, build, BUDGET, rounds=1)))


# A kernel does not depend on the batch's size, so these compile what the timed ones run.


@each_case(TINY, solvers=True)
def test_solvers_on_a_small_batch(labels, build):
    build().verify()


@each_case(TINY, solvers=False)
def test_others_on_a_small_batch(labels, build):
    build().verify()


@each_case(SCALE, solvers=True)
def test_solvers_timed(report, labels, build):
    time_case(report, labels, build)


@each_case(SCALE, solvers=False)
def test_others_timed(report, labels, build):
    time_case(report, labels, build)
