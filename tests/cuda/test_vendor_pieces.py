"""What goes to cuSOLVER and cuBLAS goes in pieces. Here the routines refuse larger ones."""

import math

import jax
import numpy as np
import pytest
import torch
from jax.sharding import PartitionSpec

import cellwise as cw
from cellwise.backends import _pieces, _vendor
from cellwise.backends.cuda import _availability
from cellwise.frameworks import _jax, _jax_primitive, _torch
from cellwise.reference import _eigh
from tests.cuda.devices import forget_devices
from tests.support import cells
from tests.support.libraries import to_library, to_numpy

pytestmark = [
    pytest.mark.usefixtures("machine"),  # On a GPU, `gpu/test_conformance.py` has the real limits.
    pytest.mark.filterwarnings("ignore:cellwise cannot use its CUDA kernels"),
]

la = cw.linalg
A = cells.definite((3, 7, 2, 2)).astype("float32")
B = cells.gaussian((3, 7, 2, 3), "float32")
MATRICES, HERMITIAN, COLUMNS = 8, 4, 5


@pytest.fixture
def calls(monkeypatch):
    """CPU arrays pass for those of a GPU with no CuPy. It lists each routine and its matrices."""
    made, specify, lower = [], _torch.TorchAdapter.specify, _jax_primitive._on_platform

    def refusing(find):
        def routine(self, name):
            def run(a, *b, **keywords):
                count = math.prod(a.shape[:-2])
                assert count <= _vendor.MOST_MATRICES
                assert count <= _vendor.MOST_HERMITIAN or name not in ("eigh", "eigvalsh")
                assert all(x.shape[-1] <= _vendor.MOST_COLUMNS for x in b)
                made.append((name, count))
                return found(a, *b, **keywords)

            found = find(self, name)
            return found and run

        return routine

    for adapter in _torch.TorchAdapter, _jax.JaxAdapter:
        monkeypatch.setattr(adapter, "routine", refusing(adapter.routine))
    monkeypatch.setattr(
        _torch.TorchAdapter,
        "specify",
        lambda self, x: specify(self, x)._replace(device_type="cuda"),
    )
    monkeypatch.setattr(_jax, "device_type", lambda device: "cuda")
    monkeypatch.setattr(_jax_primitive, "_on_platform", lambda x, _, *xs: lower(x, "cuda", *xs))
    monkeypatch.setattr(_availability, "_why_not_installed", lambda: "CuPy is not installed")
    forget_devices()
    yield made
    forget_devices()
    jax.clear_caches()


@pytest.fixture
def small_limits(monkeypatch):
    for name, limit in ("MATRICES", MATRICES), ("HERMITIAN", HERMITIAN), ("COLUMNS", COLUMNS):
        monkeypatch.setattr(_vendor, f"MOST_{name}", limit)


@cw.fuse("a(2,2), b(2,3)")
def fused(a, b):
    return la.eigvalsh(a @ a), 2 * b


FUNCTIONS = {
    "inv": lambda a, b: la.inv(a),
    "det": lambda a, b: la.det(a),
    "cholesky": lambda a, b: la.cholesky(a),
    "solve": la.solve,
    "solve with one matrix": lambda a, b: la.solve(a[0, 0], b),
    "solve with a matrix for each column of the batch": lambda a, b: la.solve(a[0], b),
    "solve_triangular with many of both": lambda a, b: la.solve_triangular(
        a[:, :, None], b[0, :2], upper=True
    ),
    "eigh": lambda a, b: la.eigh(a),
    "eigvalsh": lambda a, b: la.eigvalsh(a),
    "eigvals": lambda a, b: la.eigvals(a).real.sum(-1),
    "svd": lambda a, b: la.svd(b, full_matrices=False),
    "qr": lambda a, b: la.qr(b),
    "fused": fused,
}


def check(found, expected):
    for x, right in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(to_numpy(x), right, rtol=1e-3, atol=1e-4, strict=True)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_routine_gets_more_than_it_takes(name, calls):
    check(FUNCTIONS[name](torch.from_numpy(A), torch.from_numpy(B)), FUNCTIONS[name](A, B))
    assert len(calls) > 1


@pytest.mark.parametrize(("function", "count"), [(la.eigvalsh, 4097), (la.cholesky, 65_536)])
def test_the_real_limits_and_the_fewest_pieces(function, count, calls):
    function(torch.ones(count - 1, 1, 1))
    whole = len(calls)
    assert {size for _, size in calls} == {count - 1}
    function(torch.ones(count, 1, 1))
    assert [size for _, size in calls[whole:]] == [(count + 1) // 2, count // 2] * whole


@pytest.mark.usefixtures("small_limits")
def test_only_the_routine_is_repeated(calls, monkeypatch):
    shapes, scale = [], _eigh.scaled_eigh
    monkeypatch.setattr(
        _eigh, "scaled_eigh", lambda xp, a, *x, **y: shapes.append(a.shape) or scale(xp, a, *x, **y)
    )
    la.eigvalsh(torch.from_numpy(A))
    assert shapes == [A.shape]
    assert [size for _, size in calls] == [4, 4, 4, 4, 4, 1]


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("name", ["solve_triangular with many of both", "fused"])
def test_under_jit_the_pieces_are_a_loop(name, calls):
    check(jax.jit(FUNCTIONS[name])(A, B), FUNCTIONS[name](A, B))
    # A routine is traced, and not called for each piece.
    assert 0 < len(calls) <= 2 * len({*calls})


@pytest.mark.usefixtures("small_limits")
def test_a_routine_of_jax_may_return_a_list(calls):
    check(jax.jit(la.det)(A), la.det(A))
    assert ("pivoted_lu", 7) in calls


@pytest.mark.usefixtures("small_limits")
def test_in_a_shard_map(calls):
    mesh, rows = jax.make_mesh((1,), ("i",), (jax.sharding.AxisType.Auto,)), PartitionSpec("i")
    function = jax.shard_map(la.eigvalsh, mesh=mesh, in_specs=rows, out_specs=rows)
    check(jax.jit(function)(A), la.eigvalsh(A))
    assert {*calls} == {("eigvalsh", 4)}


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_bytes_are_bounded_too_and_a_failed_cell_stays_in_its_place(library, calls, monkeypatch):
    monkeypatch.setattr(_pieces, "_DEVICE_BYTES", 4 * (4 + 6 + 6) * 4)  # Four cells.
    a = A.copy()
    a[2, 5] = 0

    def solve(a, b):
        return la.solve_triangular(a, b, upper=True, on_error="nan")

    found = (jax.jit(solve) if library == "jax" else solve)(
        *(to_library(library, x) for x in (a, B))
    )
    check(found, solve(a, B))
    assert max(size for _, size in calls) == 4
