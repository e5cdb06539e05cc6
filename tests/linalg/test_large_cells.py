"""Cells beyond the kernels' limits keep the kernels' contract, in every library."""

import itertools

import jax
import numpy as np
import pytest

import cellwise as cw
from cellwise.backends import _pieces
from tests.support.cells import assert_solves, conditioned, definite, gaussian
from tests.support.libraries import parts, to_library, to_numpy
from tests.support.processes import run_python

N = 130
L = cw.linalg


def traced(function):
    return jax.jit(cw.backend("library")(function))


# Each takes a function of arrays, and returns one of NumPy arrays.
WAYS = {
    "numpy": lambda f: f,
    "torch": lambda f: lambda *x: f(*(to_library("torch", a) for a in x)),
    "strict": lambda f: lambda *x: f(*(to_library("strict", a) for a in x)),
    "jit": jax.jit,
    "without values": traced,
}
every_way = pytest.mark.parametrize("way", WAYS)


def run(way, function, *arrays):
    results = [to_numpy(x) for x in parts(WAYS[way](function)(*arrays))]
    return results if len(results) > 1 else results[0]


def with_near_twins(dtype):
    """Rows that a hash, or three, cannot tell apart. Only the last cell has no twins."""
    a = gaussian((7, N, N), dtype)
    a[0, :, 0] = 1e7
    a[1] = np.sign(a[1].real)
    a[2] = 1 + np.eye(N) * 2.0**-20
    a[3] = a[3, 0]
    a[3, :, N // 2 :] = 1e-12 * gaussian((N, N // 2), dtype, seed=1)
    a[4] *= np.geomspace(1e-30, 1e30, N)
    a[:5, -1] = a[:5, 40]
    a[5, -1] = a[5, 40] * -(2.0**20)
    a[6, :, 0] = 1e7
    return a


@every_way
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_twin_rows_are_singular_as_in_the_kernels(way, dtype):
    def results(way, a):
        inverse = run(way, lambda a: L.inv(a, on_error="nan"), a)
        x = run(way, lambda a: L.solve(a, a, on_error="nan"), a)
        return inverse, x, *run(way, L.slogdet, a)

    a, singular = with_near_twins(dtype), np.arange(7) < 6
    small = np.delete(np.delete(a, [1, 2], axis=1), [1, 2], axis=2)
    for inverse, x, sign, logarithm in results("numpy", small), results(way, a):
        for found in (
            np.isnan(inverse[:, 0, 0]),
            np.isnan(x[:, 0, 0]),
            sign == 0,
            logarithm == -np.inf,
        ):
            np.testing.assert_array_equal(found, singular)


@pytest.mark.parametrize("way", ["numpy", "torch"])
def test_twins_are_found_below_any_number_of_near_twins(way):
    a = np.ones((N, N))
    for level in range(1, 6):  # Each group of rows differs from the others on a finer scale.
        a[4 * level :, level] = 1e-12**level
        a[: 4 * level, level] = 0
    a[:, 6:] = 1e-72 * gaussian((N, N - 6))
    a[0, 1:] = 1
    cells = np.stack([a, a])
    cells[1, -1] = a[60]
    assert run(way, lambda a: L.slogdet(a).sign, cells)[1] == 0


@every_way
def test_a_repeated_variable_is_never_definite(way):
    a = definite((8, N, N), "float32")
    a[1:, -1], a[1:, :, -1] = a[1:, 40], a[1:, :, 40]
    a[1:, -1, -1] = a[1:, 40, 40]
    factor = run(way, lambda a: L.cholesky(a, on_error="nan"), a)
    assert np.isnan(factor[:, 0, 0]).tolist() == [False] + [True] * 7


@every_way
@pytest.mark.parametrize(
    ("dtype", "diagonal", "expected"),
    [
        ("float32", [1e-3] * 14 + [3e-3] + [1e3] * 15 + [1] * 170, 3),
        ("float32", [-1e3] * 15 + [1e-3] * 14 + [3e-3] + [1] * 170, -3),
        ("float64", [1e-50] * 100 + [1e50] * 99 + [3e50], 3),
        ("complex64", [1e30j] * 100 + [1e-30j] * 99 + [3e-30j], 3),
    ],
)
def test_a_determinant_whose_running_product_leaves_the_range(way, dtype, diagonal, expected):
    got = run(way, L.det, np.diag(np.array(diagonal, dtype)))
    np.testing.assert_allclose(got, expected, rtol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("way", ["numpy", "torch"])
def test_a_complex_determinant_overflows_to_inf(way):
    a = np.diag(np.array([1e30] * (N - 1) + [1 + 1j], "complex64"))
    assert run(way, L.det, a) == complex(np.inf, np.inf)


@every_way
def test_extreme_scales(way):
    scales = np.array([1e-36, 1, 1e36, 3e38], "float32")[:, None, None]
    a, positive = conditioned((4, N, N), 4, "float32") * scales, definite((4, N, N), "float32")
    b = a[..., :2] / 2

    x, factor = run(way, L.solve, a, b), run(way, L.cholesky, positive * scales)
    _, logarithm = run(way, L.slogdet, a)
    if way == "without values":  # XLA's own code takes the subnormal entries for zeros.
        x, factor, logarithm, a, positive, scales = (
            y[1:] for y in (x, factor, logarithm, a, positive, scales)
        )
    np.testing.assert_allclose(x, np.broadcast_to(np.eye(N, 2) / 2, x.shape), atol=1e-5)
    np.testing.assert_allclose(factor / np.sqrt(scales), np.linalg.cholesky(positive), atol=1e-5)
    np.testing.assert_allclose(logarithm, np.linalg.slogdet(a.astype(float))[1], rtol=1e-6)


@pytest.mark.parametrize("n", [N - 2, N])
@pytest.mark.parametrize("way", ["numpy", "torch"])
def test_an_inverse_that_overflows_is_no_failure(way, n):
    tiny, growing = np.eye(n) * 1e-320, np.eye(n) - 1e3 * np.eye(n, k=1)
    inverse = run(way, L.inv, np.stack([tiny, growing]))
    np.testing.assert_array_equal(inverse[0], np.where(np.eye(n), np.inf, 0))
    assert not np.isfinite(inverse[1]).all()


BATCHES = [((9,), (9,)), ((), (2, 8)), ((3, 1), (8,)), ((4,), (2, 1))]


@pytest.fixture
def small_pieces(monkeypatch, new_plans):
    monkeypatch.setattr(_pieces, "_HOST_BYTES", 700)
    monkeypatch.setattr(_pieces, "_SHARED_MULTIPLE", 1)
    monkeypatch.setattr(_pieces, "_ATTEMPTED_WHOLE", 1)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize(
    ("library", "batches"),
    [*itertools.product(["numpy", "torch", "strict"], BATCHES), ("jax", BATCHES[2])],
)
def test_pieces_give_the_results_and_failures_of_the_whole(library, batches):
    a, b = gaussian((*batches[0], 3, 3)), gaussian((*batches[1], 3, 2), seed=1)
    a.reshape(-1, 3, 3)[2::5] = 0
    expected = L.solve(a, b, on_error="nan")
    with cw.backend("library"):
        try:
            x, failed = (
                L.solve(to_library(library, a), to_library(library, b), on_error="raise"),
                False,
            )
        except cw.LinAlgError as error:
            x, failed = error.result, to_numpy(error.failed)
    np.testing.assert_allclose(to_numpy(x), expected, rtol=1e-10, strict=True)
    np.testing.assert_array_equal(failed, np.isnan(expected[..., 0, 0]))


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("shift", [0, 7])
def test_pieces_may_be_written_over_their_input(library, shift):
    a = conditioned((40, 3, 3), 4)
    memory = to_library(library, a.copy())
    out = memory[shift : 30 + shift]
    with cw.backend("library"):
        assert L.inv(memory[:30], out=out) is out
    assert_solves(a[:30], to_numpy(out), np.eye(3))


@pytest.mark.parametrize(("name", "n"), [("inv", N), ("eigvals", 33)])
def test_what_takes_no_kernel_can_be_exported_from_jax(name, n):
    function, a = getattr(L, name), conditioned((2, n, n), 4)
    exported = jax.export.export(jax.jit(function))(a)
    np.testing.assert_allclose(exported.call(a), function(a), atol=1e-12)


def test_jit_balances_in_xlas_own_code():
    a = np.array([[2, 1e30], [1e-30, 2]], "float32")
    with cw.backend("library"):
        lowered = jax.jit(L.eigvals).lower(a)
    assert "cellwise_kernel" not in lowered.as_text()
    np.testing.assert_allclose(lowered.compile()(a), [3, 1], rtol=1e-6)


@pytest.mark.parametrize("name", ["eig", "eigvals", "eigh", "svd", "funmh"])
def test_the_most_batch_axes(name):
    a, options = definite((2, 65, 65)), {"f": np.tanh} if name == "funmh" else {}
    results = (parts(getattr(L, name)(x, **options)) for x in (a, a[(None,) * 31]))
    for flat, deep in zip(*results, strict=True):
        np.testing.assert_array_equal(deep, flat[(None,) * 31], strict=True)


def test_torch_with_a_set_number_of_threads():
    """Its own LU of such a batch then hangs, or gives wrong pivots. The setting is for good."""
    code = """
        import faulthandler, numpy as np, torch, cellwise as cw
        faulthandler.dump_traceback_later(120, exit=True)
        torch.set_num_threads(2)
        a = np.eye(160) + np.random.default_rng(0).normal(size=(2, 2, 160, 160)) / 30
        L = cw.linalg
        calls = [L.inv, lambda x: L.solve(x, x), L.det, lambda x: L.lu_factor(x).LU, L.expm]
        for call in *calls, L.nearest_rotation:
            np.testing.assert_allclose(call(torch.tensor(a)), call(a), atol=1e-9)
        a[..., 0, :] *= 1e-100  # This takes the guarded routines.
        for call in calls:
            np.testing.assert_allclose(call(torch.tensor(a)), call(a), atol=1e-9)
        print("right")
    """
    assert run_python(code) == "right"
