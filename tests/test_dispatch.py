"""Which backend runs a call, and how a user sees or chooses that."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cellwise as cw
from cellwise._runtime._extension import core
from tests.support.cells import assert_solves, gaussian, inputs_for
from tests.support.layouts import LAYOUTS
from tests.support.libraries import to_library
from tests.support.operations import OPERATIONS
from tests.support.solvers import (
    CAN_FAIL,
    NAMES,
    assert_all_close,
    assert_all_same_bits,
    assert_inverts,
    run,
    run_quietly,
)


def backend_in_use():
    return cw.explain(cw.linalg.inv, np.eye(2)).backend


def test_backends_nest_and_end_with_their_block():
    with cw.backend("reference"):
        with pytest.raises(cw.LinAlgError), cw.backend("library"):
            cw.linalg.inv(np.zeros((2, 2)))
        with cw.backend("library"):
            assert backend_in_use() == "library"
        assert backend_in_use() == "reference"
    assert backend_in_use() == "cpu"


def test_a_backend_is_chosen_for_one_thread():
    with cw.backend("reference"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(backend_in_use).result() == "cpu"


def test_an_unknown_backend():
    with pytest.raises(ValueError, match=r"name must be one of 'cpu', .* not 'gpu'"):
        cw.backend("gpu")


@pytest.mark.parametrize(("backend", "n", "reason"), [("cuda", 2, ""), ("cpu", 500, "up to size")])
def test_a_backend_that_cannot_serve_raises(backend, n, reason):
    message = f"inv: the {backend} backend cannot serve: .*{reason}"
    with cw.backend(backend), pytest.raises(RuntimeError, match=message):
        cw.linalg.inv(np.eye(n))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_swapped_bytes_are_copied(layout):
    plan = cw.explain(cw.linalg.inv, LAYOUTS[layout](gaussian((5, 3, 3)), 2))
    assert (plan.backend, plan.copies) == ("cpu", layout == "byte-swapped")


def test_an_explanation_is_printable_and_runs_nothing():
    out = np.zeros((5, 3, 2))
    plan = cw.explain(cw.linalg.solve, np.zeros((5, 3, 3)), np.ones((3, 2)), out=out)
    assert str(plan).splitlines() == [
        "solve: batch (5,), n = 3, k = 2, float64",
        f"backend: cpu ({plan.reason})",
        "input copies: 0",
    ]
    assert not out.any()


def test_explain_checks_its_arguments():
    with pytest.raises(ValueError, match="must be square"):
        cw.explain(cw.linalg.inv, np.ones((2, 3)))
    for foreign in (np.linalg.inv, [].append):
        with pytest.raises(TypeError, match="function must be one of cellwise's"):
            cw.explain(foreign, np.eye(2))


def test_show_config(capsys):
    cw.show_config()
    facts = {line[:16].strip(): line[17:] for line in capsys.readouterr().out.splitlines()}
    assert facts["cellwise"] == cw.__version__
    assert facts["numpy"] == np.__version__
    assert facts["threads"] == str(cw.get_num_threads())
    assert facts["instruction set"].startswith(core.current_isa())


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("name", NAMES)
def test_both_sides_of_the_kernels_limit(name, library):
    limit = OPERATIONS[name].kernel.cpu_limit
    for n, backend in [(limit, "cpu"), (limit + 1, "library")]:
        arrays = inputs_for(name, (1,), n, k=3)
        placed = [to_library(library, x) for x in arrays]
        assert cw.explain(getattr(cw.linalg, name), *placed).backend == backend
        with cw.backend("reference"):
            expected = run(name, arrays)
        assert_all_close(run(name, placed), expected, n)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("name", CAN_FAIL)
def test_large_cells_fail_as_small_ones_do(name, library):
    arrays = inputs_for(name, (3,), OPERATIONS[name].kernel.cpu_limit + 6, k=2)
    (clean,) = run(name, [to_library(library, x) for x in arrays])
    arrays[0][0, 40] = 0
    arrays[0][1, 50, 3] = np.nan
    placed = [to_library(library, x) for x in arrays]
    with pytest.raises(cw.LinAlgError, match="1 of 3 cells") as caught:
        run(name, placed)
    assert caught.value.failed.tolist() == [True, False, False]
    (x,) = run_quietly(name, placed)
    assert np.isnan(x[:2]).all()
    assert_all_same_bits([x[2]], [clean[2]])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_residuals_of_large_cells(dtype):
    a, b = gaussian((2, 150, 150), dtype), gaussian((3, 1, 150, 2), dtype)
    assert cw.explain(cw.linalg.inv, a).backend == "library"
    assert_inverts(a, cw.linalg.inv(a))
    assert_solves(a, cw.linalg.solve(a, b), b)
