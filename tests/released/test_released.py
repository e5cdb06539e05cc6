"""What a release let users store still loads, and what it let them call still takes their calls."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import cellwise as cw
from tests.released import record
from tests.support.processes import run_python

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/objects.pickle"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def stored(release):
    return pickle.loads((release / "objects.pickle").read_bytes())


def test_the_first_release_is_recorded():
    assert "ac744f7" in [path.name for path in RELEASES]


def test_pickles_load_in_a_process_that_has_imported_nothing(release):
    code = (
        f"import pickle; print(len(pickle.load(open({str(release / 'objects.pickle')!r}, 'rb'))))"
    )
    assert run_python(code) == "10"


def test_functions_load_as_today_s(stored):
    current = dict(record.public_objects())
    assert len(stored["functions"]) >= 72
    for name, function in stored["functions"].items():
        assert function is current[name], name
    assert stored["namespace's einsum"] is cw.array_namespace(record.MATRICES).einsum
    assert stored["dim3"] == cw.launch.Dim3(4, 2)


@pytest.mark.parametrize("name", record.RESULT_TUPLES)
def test_result_tuples_load_whole(stored, name):
    loaded, fresh = stored["results"][name], getattr(cw.linalg, name)(record.MATRICES)
    assert type(loaded) is type(fresh)
    for old, new in zip(loaded, fresh, strict=True):
        np.testing.assert_allclose(old, new, atol=1e-14, strict=True)


def test_errors_load_whole(stored):
    error = stored["error"]
    assert type(error) is cw.LinAlgError
    assert str(error).startswith("inv: 1 of 2 cells is singular")
    assert error.failed.tolist() == [False, True]
    np.testing.assert_array_equal(error.result, [[[0.5]], [[np.nan]]])
    assert isinstance(stored["compile error"], RuntimeError)
    assert "y = nothing;" in str(stored["compile error"])


def test_native_functions_load_with_their_code_and_reference(stored):
    x, split = np.array([1.5, -2.25]), stored["native"]
    assert stored["native without reference"](x).tolist() == [1, -2]
    result, pullback = split.vjp(x)
    with cw.backend("reference"):
        by_reference = split(x)
    for each in result, by_reference, stored["native result"]:
        assert type(each) is type(result)
        assert (each.fraction.tolist(), each.whole.tolist()) == ([0.5, -0.25], [1, -2])
    assert pullback(np.array([3.0, 4.0]), np.ones(2))[0].tolist() == [3, 4]


def test_an_explanation_loads_whole(stored):
    explanation = stored["explanation"]
    assert type(explanation) is type(cw.explain(cw.linalg.inv, record.MATRICES))
    assert str(explanation).splitlines() == [
        "inv: batch (2,), n = 2, float64",
        "backend: cpu (a compiled kernel reads the arrays where they are)",
        "input copies: 0",
    ]


def test_signatures_keep_their_parameters_and_gain_only_optional_ones(release):
    current = record.signatures()
    for name, released in json.loads((release / "signatures.json").read_text()).items():
        by_position = [x for x in released if "positional" in x.split()[1]]
        assert current[name][: len(by_position)] == by_position, name
        assert set(released) <= set(current[name]), name
        assert all(" = " in x for x in set(current[name]) - set(released)), name
