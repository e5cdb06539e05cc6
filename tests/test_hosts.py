"""`make test-hosts` must not pass for want of evidence."""

import numpy as np
import pytest

import cellwise as cw
from tests.hosts import SUITES, Run, calls_taken, problems, read_outcomes

PLAIN = Run(1, {"a": "passed", "b": "passed", "c": "failure"}, "")
GOOD = PLAIN._replace(stderr="numpy.linalg.inv  1,200  3\n")


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({}, None),
        ({"outcomes": {"a": "passed", "b": "failure: why"}}, "b: failure: why"),
        ({"outcomes": {"a": "passed", "b": "skipped: why"}}, "b: skipped: why"),
        ({"outcomes": {"a": "passed"}}, "b: missing"),
        ({"outcomes": {}}, "the accelerated run broke off"),
        ({"status": -11}, "the accelerated run broke off"),
        ({"stderr": "numpy.linalg.inv  0  3\nnumpy.matmul  5  0\n"}, "no call of numpy.linalg"),
    ],
)
def test_what_counts_as_a_problem(change, wanted):
    found = [*problems(SUITES["linalg"], PLAIN, GOOD._replace(**change))]
    assert [x.startswith(wanted) for x in found] == ([True] if wanted else [])


def test_the_calls_taken_are_read_from_a_real_report():
    a = np.tile(np.eye(3), (50, 1, 1))
    with cw.accelerate(min_batch=50) as report:
        for batch in a, a, a[:2]:
            np.linalg.inv(batch)
    assert calls_taken(str(report), "numpy.linalg.") == 2


def test_outcomes_are_read_from_pytests_file(tmp_path):
    path = tmp_path / "results.xml"
    assert read_outcomes(path) == {}
    path.write_text(
        '<testsuite><testcase classname="m" name="a"><system-out/></testcase>'
        '<testcase classname="m" name="b"><error message="why"/></testcase></testsuite>'
    )
    assert read_outcomes(path) == {"m::a": "passed", "m::b": "error: why"}
