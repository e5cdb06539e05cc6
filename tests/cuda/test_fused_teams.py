"""Fused functions that are too large for a thread, and so run on a team."""

import numpy as np
import pytest

import cellwise as cw
from benchmarks.fusion_functions import generated
from cellwise._engine._plan import forget_plans
from cellwise.fusion import _problem
from cellwise.fusion._cuda import _code
from tests.cuda.arrays import LAYOUTS, to_device, to_host
from tests.cuda.awkward import awkward_matrices, fusing_cpu
from tests.cuda.fused_loops import area, newton, recurrence, sequences, triangles
from tests.cuda.test_fused_loops import assert_as_on_the_cpu, gradients
from tests.cuda.test_fusion import assert_all_same_bits, on_device
from tests.fusion import programs
from tests.support.cells import definite, gaussian


def has_team(fused, *arrays):
    return "CW_TEAM_LANES" in fused.source(*map(to_device, arrays))


@cw.fuse("a(n,n), b(n)")
def whitened(a, b):
    values, vectors = np.linalg.eigh(a)
    root = (vectors * np.sqrt(values)[..., None, :]) @ vectors.mT
    return np.linalg.solve(root, b[..., None])[..., 0], values[..., -1] > 2, root


def test_the_largest_cells_take_one_launch(machine):
    machine.real_cubins = False
    assert_as_on_the_cpu(whitened, definite((2, 32, 32)), gaussian((2, 32)))
    assert len(machine.launches()) == 1


def test_a_failed_cell_and_other_layouts():
    a, b = definite((2, 3, 11, 11)), gaussian((2, 3, 11))
    a[1, 1] = 0
    assert has_team(whitened, a, b)
    results = assert_as_on_the_cpu(whitened, a, b, on_error="nan")
    with pytest.raises(cw.LinAlgError, match="1 of 6 cells") as caught:
        on_device(whitened, LAYOUTS["fortran"](a, 2), LAYOUTS["reversed"](b, 1), on_error="raise")
    assert_all_same_bits(map(to_host, caught.value.result), results)
    assert to_host(caught.value.failed).tolist() == [[False] * 3, [False, True, False]]

    out = to_device(b), to_device(np.zeros((2, 3), bool)), to_device(a)
    whitened(out[2], out[0], out=out, on_error="nan")
    assert_all_same_bits(map(to_host, out), results)


def test_it_is_refused_unless_the_device_holds_its_largest_launch(machine, monkeypatch):
    """That one copies every cell, and reports failures."""
    machine.real_cubins = machine.runs_kernels = False
    fused = cw.fuse("a(n,n)")(lambda a: np.linalg.inv(a))
    a, out = (to_device(LAYOUTS["fortran"](definite((2, 24, 24)), 2)) for _ in range(2))
    fused(a, out=out, on_error="raise")
    (needed,) = (x.details["shared_bytes"] for x in machine.launches())
    monkeypatch.setattr(_problem, "shared_bytes", lambda _: needed - 1)
    forget_plans()
    with pytest.raises(RuntimeError, match=f"needs {needed} bytes"), cw.backend("cuda"):
        fused(a)


def test_shared_work_on_a_large_matrix_is_a_teams_too():
    a, b = definite((20, 20)), gaussian((5, 20))
    fused = cw.fuse("a(n,n), b(n)")(lambda a, b: (cw.linalg.expm(a / 9) @ b[..., None])[..., 0])
    first, each = fused.source(to_device(a), to_device(b)).split("// The kernel ")[1:]
    assert ("CW_TEAM_LANES" in first, "CW_TEAM_LANES" in each) == (True, False)
    assert_as_on_the_cpu(fused, a, b)


@cw.fuse("a(n,n), b(n)")
def solvers(a, b):
    """Those that have a form of their own outside a fused function."""
    la, b = cw.linalg, b[..., None]
    factor = la.cholesky(a, on_error="nan")
    solved = la.cho_solve(factor, b, on_error="nan"), la.solve_triangular(a, b, on_error="nan")
    others = la.inv(a, on_error="nan"), la.solve(a, b, on_error="nan"), la.det(a), *la.slogdet(a)
    band = (np.diagonal(a, k, -2, -1) for k in (-1, 0, 1))
    solved += (la.solve_tridiagonal(*band, b[..., 0], on_error="nan"),)
    return factor, *solved, *others, la.cross(b[..., :3, 0], a[..., 0, :3])


@fusing_cpu
def test_solvers_on_awkward_cells():
    with np.errstate(all="ignore"):
        a = awkward_matrices(definite((9, 9)))
    b = gaussian((len(a), 9))
    for got, wanted in zip(on_device(solvers, a, b), solvers(a, b), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-12)


def test_the_gradient_of_a_shared_operand():
    fused = cw.fuse("a(n,n), w(n)")(
        lambda a, w: np.linalg.slogdet(a + w[..., None] * np.eye(12))[1]
    )
    arrays = definite((7, 12, 12)), gaussian(12) ** 2
    assert has_team(fused, *arrays)
    assert_as_on_the_cpu(gradients(fused, 2), *arrays, gaussian(7))


class TestEveryKindOfStatement:
    """Small functions, for which a team is forced."""

    @pytest.fixture(autouse=True)
    def _forced(self, monkeypatch):
        monkeypatch.setattr(_code, "MOST_THREAD_BYTES", -1)
        _code.code_for.cache_clear()
        yield
        _code.code_for.cache_clear()

    @pytest.mark.parametrize("seed", [20, 21, 22])
    def test_random_programs(self, seed):
        own = programs.program(seed, (7,))
        programs.assert_close(own, on_device(own.fused(), *own.arguments))

    def test_code_in_pieces(self):
        job = generated(1510)
        inputs, fused = job.inputs(5), cw.fuse(job.signature)(job.function)
        assert has_team(fused, *inputs)
        job.check(job.function(*inputs), on_device(fused, *inputs))

    def test_loops_that_end_apart_gathers_and_their_gradients(self, machine):
        """With dtypes for which no other test has left plans."""
        machine.real_cubins = False
        start, xs, a = (x.astype("float32") for x in sequences((7,), 5))
        points, corners = gaussian((30, 3), "float32"), triangles(7, 30)
        assert_as_on_the_cpu(newton, start, start.astype("float64"))
        assert_as_on_the_cpu(gradients(recurrence, 3), start, xs, a, start, xs, rtol=1e-5)
        assert_as_on_the_cpu(gradients(area, 3), points, corners, *[start[:, 0]] * 2, rtol=1e-5)
        assert sum(x.details["block"] == (32, 1, 1) for x in machine.launches()) >= 5
