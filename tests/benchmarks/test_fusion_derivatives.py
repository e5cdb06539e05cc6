import dataclasses
from importlib.util import find_spec

import numpy as np
import pytest

from benchmarks import fusion_derivatives, fusion_inputs, fusion_programs
from benchmarks.fusion_functions import JOBS
from benchmarks.fusion_gradients import TOLERANCES, check_gradient
from benchmarks.harness import Result

CELLS = 43
LABELS = [labels for labels, _ in fusion_derivatives.cases()]


@pytest.fixture
def small(monkeypatch):
    """Small batches, which are interpreted. JAX keeps the pool of threads that it has."""
    monkeypatch.setenv("CELLWISE_COMPILE", "0")
    monkeypatch.setattr("benchmarks.fusion._widen_jax_thread_pool", lambda: None)
    for name, job in JOBS.items():
        monkeypatch.setitem(JOBS, name, dataclasses.replace(job, cells=CELLS))
    mesh = dataclasses.replace(fusion_programs.MESH, cells=CELLS)
    monkeypatch.setattr(fusion_programs, "MESH", mesh)
    monkeypatch.setattr(fusion_derivatives, "CELLS", dict.fromkeys(fusion_derivatives.CELLS, CELLS))


# Warp takes too long to compile.
@pytest.mark.parametrize(
    "chosen",
    [labels for labels in LABELS if labels["group"] != "tape"],
    ids=lambda labels: f"{labels['group']}-{labels['function']}",
)
def test_a_case_agrees_with_jax(small, chosen):
    (case,) = (build() for labels, build in fusion_derivatives.cases() if labels == chosen)
    case.check(case.ours())
    assert (case.cells, [*case.peers]) == (CELLS, ["jax"])


def test_each_case_has_one_target_and_each_target_a_case():
    results = [Result(labels, 1, 1.0, {"peer": 2.0}) for labels in LABELS]
    verdicts = [target.verdict(results) for target in fusion_derivatives.TARGETS]
    assert sum(verdict["cases"] for verdict in verdicts if verdict) == len(LABELS)
    assert verdicts.count(None) == (find_spec("warp") is None)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", [(CELLS, 3), (3,), ()])
@pytest.mark.parametrize("factor", [1.03, np.nan])
def test_a_wrong_gradient_is_refused(dtype, shape, factor):
    right = np.ones(shape)
    check_gradient(right, right, CELLS, TOLERANCES[dtype])
    with pytest.raises(AssertionError):
        check_gradient(factor * right, right, CELLS, TOLERANCES[dtype])


def test_only_a_few_cells_may_go_without_a_gradient_from_jax():
    got, right = np.ones(CELLS), np.ones(CELLS)
    right[:4] = np.nan
    check_gradient(got, right, CELLS, TOLERANCES["float64"])
    right[:20] = np.nan
    with pytest.raises(AssertionError):
        check_gradient(got, right, CELLS, TOLERANCES["float64"])


def test_the_mesh_s_elements_have_the_stated_volume():
    _, _, rest_inv, volume, _, _ = fusion_inputs.mesh(np.random.default_rng(0), CELLS)
    np.testing.assert_allclose(1 / np.abs(np.linalg.det(rest_inv)) / 6, volume)
