"""The benchmark, a case to a test. A wrong result or an error fails a test; no time does."""

import os
from pathlib import Path

import cupy
import pytest

from benchmarks import gpu
from benchmarks.gpu_timing import FULL, TINY
from benchmarks.report import Report, row
from tests.cuda.gpu.agenda import TIMED

STAGE = os.environ.get("CELLWISE_TEST_STAGE", "gpu")
SCALE, BUDGET = (TINY, 0) if os.environ.get("CELLWISE_TEST_REHEARSAL") else (FULL, 0.02)


def each_case(scale):
    chosen = [
        pytest.param(labels, build, id="-".join(map(str, labels.values())))
        for labels, build in gpu.cases(scale)
        if labels["group"] in TIMED.get(STAGE, gpu.GROUPS)
    ]
    return pytest.mark.parametrize(("labels", "build"), chosen)


@pytest.fixture(scope="module")
def report():
    report = Report(Path(os.environ["CELLWISE_TEST_TIMINGS"]))
    report.describe_machine(device=cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    return report


@each_case(TINY)
def test_on_a_small_batch(labels, build):
    """A kernel does not depend on the batch's size, so this compiles what the timed test runs."""
    build().verify()


@each_case(SCALE)
def test_timed(report, labels, build):
    print(row(report.record(STAGE, gpu.TARGETS, labels, build, BUDGET, rounds=1)))
