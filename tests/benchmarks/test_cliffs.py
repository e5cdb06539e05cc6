import pytest

import cellwise as cw
from benchmarks import cliffs


def test_every_public_function_is_in_the_sweep():
    swept = {labels["op"] for labels, _ in cliffs.cases()}
    assert swept == {*cw.linalg.__all__, "einsum"} - {"LinAlgError"}


def test_no_two_cases_have_the_same_labels():
    labels = [str(labels) for labels, _ in cliffs.cases()]
    assert len(set(labels)) == len(labels)


def test_a_wrong_result_is_refused():
    case = next(build for labels, build in cliffs.cases() if labels["op"] == "inv")()
    case.check(case.ours())
    with pytest.raises(AssertionError):
        case.check(case.ours().mT)
