"""Ordinary large cells skip the guards, and get what the guards would have given."""

import contextlib
import itertools

import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise._engine._call import call
from cellwise._engine._plan import forget_plans
from cellwise._runtime._extension import core
from cellwise.backends.attempts import _driver
from cellwise.frameworks import _lapack
from cellwise.frameworks._torch_lapack import TorchLapack
from tests.support.cells import definite, gaussian, inputs_for
from tests.support.libraries import parts, to_library, to_numpy
from tests.support.operations import OPERATIONS

L = cw.linalg
NAMES = [x.name for x in OPERATIONS.values() if x.attempt]
DTYPES = ["float32", "float64", "complex64", "complex128"]


@contextlib.contextmanager
def only(route):
    """The library backend with nothing but the "attempt", or the "guards"."""
    real = _driver.attempting

    def refuse(*arrays):
        raise AssertionError("the attempt left a cell to the guards")

    def attempting(problem, attempt, guarded, ranks):
        return guarded if route == "guards" else real(problem, attempt, refuse, ranks)

    forget_plans()
    with pytest.MonkeyPatch.context() as patch, cw.backend("library"):
        patch.setattr(_driver, "attempting", attempting)
        yield
    forget_plans()


def run(name, library, arrays):
    operation = OPERATIONS[name]
    options = [
        {"upper": True, "order": 1.0 if "sum" in name else 2.0}[x] for x in operation.options
    ]
    found = call(operation, [to_library(library, x) for x in arrays], (*options,), "nan")
    return [to_numpy(x) for x in parts(found)]


def ordinary(name, dtype, n):
    dtype = np.finfo(dtype).dtype.name if name == "nearest_rotation" else dtype
    arrays = inputs_for(name, (3,), n, dtype)
    for i, argument in enumerate(OPERATIONS[name].signature.inputs):
        if argument.name in ("rtol", "p"):
            arrays[i] = np.array(1e-5 if argument.name == "rtol" else 0.3)
        elif argument.name == "pivots":
            arrays[i] = np.broadcast_to(np.maximum(np.arange(n), n // 2), (3, n))
        elif (argument.name == "b" and "generalised" in name) or name == "solve_sylvester":
            arrays[i] = definite((3, n, n), dtype)[..., ::-1, ::-1]
    return arrays


def assert_agree(got, expected):
    for x, y in zip(got, expected, strict=True):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        for ours, theirs in zip(x, y, strict=True):
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            tolerance = 0 if x.dtype.kind == "i" else 3000 * np.finfo(x.dtype).eps
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize(("turn", "name"), list(enumerate(NAMES)), ids=NAMES)
@pytest.mark.parametrize(("library", "scale"), [("numpy", 1), ("torch", 2.0**-40)])
def test_ordinary_cells_need_no_guards(turn, name, library, scale):
    first, *rest = ordinary(name, DTYPES[(turn + len(library)) % 4 if scale == 1 else 1], 18)
    arrays = [first * scale, *rest]
    with only("guards"):
        expected = run(name, library, arrays)
    with only("attempt"):
        assert_agree(run(name, library, arrays), expected)


@pytest.mark.parametrize("name", NAMES)
def test_an_unusual_cell_leaves_its_neighbours_as_they_were(name):
    first, *rest = ordinary(name, "float64", 4)
    with cw.backend("library"):
        expected = run(name, "numpy", [first, *rest])
        first[1] = np.nan
        got = run(name, "numpy", [first, *rest])
    for x, y in zip(got, expected, strict=True):
        np.testing.assert_array_equal(x[::2], y[::2])
    assert np.all(got[0][1] == -1) if name == "matrix_rank" else np.isnan(got[0][1]).all()


def test_without_scipy_the_guarded_routine_serves(monkeypatch):
    a, b = definite((130, 130), "float64"), gaussian((130,))
    expected = L.solve_triangular(a, b)
    monkeypatch.setattr(_lapack, "find_spec", lambda name: None)
    _lapack.scipy_routine.cache_clear()
    np.testing.assert_allclose(L.solve_triangular(a, b), expected, rtol=1e-9)
    assert _lapack.scipy_routine.cache_info().currsize == 0


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(100, 3), (129, 129)])
def test_a_bad_entry_of_a_triangle_shows_even_beside_zeros(library, bad, place):
    a, b = np.eye(130), np.eye(130)[:, 50:51].copy()
    a[place] = bad
    for solve in L.solve_triangular, L.cho_solve:
        assert np.isnan(to_numpy(solve(to_library(library, a), to_library(library, b)))).all()


def test_a_tensor_can_still_be_resized():
    a = torch.eye(130)
    for x in L.inv(a), a:
        assert x.resize_(200, 200).shape == (200, 200)


def test_a_part_of_a_result_is_not_taken_for_its_tensor():
    lapack, a = TorchLapack(), definite((3, 3), "float64")
    x = lapack.inv(a)
    assert lapack.wrap(x) is lapack.wrap(x)
    for view in x.T, x[::-1].copy(), x.T[:2][:, 1:], x.view(np.int64), x.reshape(3, 3, 1):
        np.testing.assert_array_equal(lapack.wrap(view).numpy(), view, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("odd", [np.nan, -np.inf, -9.0, 0.0])
def test_a_scan_sees_one_odd_entry_wherever_it_is(dtype, odd):
    for place, step in itertools.product(range(0, 150, 7), (1, -2)):
        x = np.ones((2, 2 * 75 + 1), dtype)[:, 1:][:, ::step][:, :75]
        assert core.is_within(x, 1, 1)
        x[divmod(place, 75)] = odd
        assert not core.is_within(x, 0.5, 2)
        assert core.is_within(x.T, 0.5, 2, True) == (odd == 0)
        for view in x, x.T:
            np.testing.assert_array_equal(core.largest(view, 1), abs(view).max(-1))
            np.testing.assert_array_equal(core.largest(view, 2), abs(view).max())


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_survey_finds_twin_rows_at_every_length(dtype):
    for n in range(2, 21):
        a = gaussian((2, n, n), dtype)
        a[1, -1] = -4 * a[1, 0]
        longest, shortest, has_twins = core.survey(a).T
        rows, columns = (np.linalg.norm(a, axis=axis) for axis in (-1, -2))
        np.testing.assert_allclose(longest, rows.max(-1), rtol=1e-5)
        np.testing.assert_allclose(shortest, np.minimum(rows, columns).min(-1), rtol=1e-5)
        assert has_twins.tolist() == [0, 1]


@pytest.mark.parametrize("order", [0, 1, 2, 3, 2.5, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_long_norms_in_any_layout_with_zero_and_tiny_rows(order, dtype):
    x = gaussian((2, 260, 270), dtype)
    x[1, 7] = x[0, :, 9] = 0
    views = [x, x[::-1, :, ::-1], np.asfortranarray(x)]
    for view, axis in itertools.product(views, [-1, -2, (-2, -1)]):
        expected = np.linalg.vector_norm(abs(view).astype(np.longdouble), ord=order, axis=axis)
        with only("attempt"):
            got = L.vector_norm(view, ord=order, axis=axis)
        np.testing.assert_allclose(got, expected, rtol=50 * np.finfo(dtype).eps)
    tiny = np.finfo(dtype).smallest_normal ** 0.75
    x[1, 8] = tiny
    expected = 270 if order == 0 else tiny * 270 ** (1 / order)
    np.testing.assert_allclose(L.vector_norm(x, ord=order, axis=-1)[1, 8], expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(10**6,), (10**6 // 2, 2), (10**4, 20)])
def test_a_long_sum_in_double_precision_loses_nothing(shape):
    got = L.vector_norm(np.full(shape, 0.1), ord=1, axis=0)
    np.testing.assert_allclose(got, shape[0] * 0.1, rtol=16 * np.finfo(float).eps)


@pytest.mark.parametrize("rank", [0, 9, 69])
def test_a_large_singular_cell_has_its_root_without_guards(rank):
    basis, roots = (
        gaussian((70, 70)) + 20 * np.eye(70),
        np.arange(70.0, 0, -1) * (np.arange(70) < rank),
    )
    root = basis * roots @ np.linalg.inv(basis)
    a = root @ root
    a, root = (np.pad(x, (0, 1)) for x in (a, root))  # One zero is exact.
    with only("attempt"):
        found = L.sqrtm(a)
    np.testing.assert_allclose(found @ found, a, atol=1e-9)
    np.testing.assert_allclose(found, root, atol=1e-4)
    defective = np.pad(a, (0, 2))
    defective[-2, -1] = 1
    assert np.isnan(L.sqrtm(defective, on_error="nan")).all()


@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e200])
def test_cells_with_an_empty_first_row_and_diagonal_or_of_any_scale(scale):
    a = np.roll(np.eye(130), 1, 0) * scale
    np.testing.assert_allclose(L.inv(a), a.T / scale / scale, rtol=1e-15)
    np.testing.assert_allclose(L.slogdet(a), [-1, 130 * np.log(scale)], rtol=1e-15)
    a[0] = 0
    assert L.slogdet(a) == (0, -np.inf)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_pivot_that_underflows_is_not_taken_for_zero(library, dtype):
    """The last pivot is scale·small⁶, and no row or column is tiny beside the others."""
    n, top = 130, np.finfo(dtype).maxexp
    small, scale = 2.0 ** (-top // 8), 2.0 ** (2 - top // (4 if "complex" in dtype else 2))
    a = np.eye(n)
    a[:7, :7] = np.eye(7) + small * np.eye(7, k=1)
    a[6, 0], a[6, 6], a[7, 6] = 1, 0, 1
    sign, logarithm = map(to_numpy, L.slogdet(to_library(library, (a * scale).astype(dtype))))
    assert sign == 1
    np.testing.assert_allclose(logarithm, n * np.log(scale) + 6 * np.log(small), rtol=1e-6)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(("n", "pivot"), [(130, 0.1), (131, -15.0)])
def test_the_roundings_of_equal_pivots_do_not_add_up(library, n, pivot):
    a, tolerance = to_library(library, np.stack([np.eye(n) * pivot] * 2)), 4 * n * 2.0**-52
    np.testing.assert_allclose(to_numpy(L.det(a)), pivot**n, rtol=tolerance)
    logarithm = to_numpy(L.slogdet(a).logabsdet)
    np.testing.assert_allclose(logarithm, n * np.log(abs(pivot)), rtol=0, atol=tolerance)


def test_equal_columns_whose_remainders_underflow_give_no_nan():
    a = torch.zeros(18, 18, dtype=torch.complex64)
    a[:12] = 12**-0.5
    ones = torch.ones(18, 18)
    with cw.backend("library"):
        q, r = L.qr(a)
    with only("guards"):
        root = L.sqrtm(ones)
    np.testing.assert_allclose(q @ r, a, atol=1e-5)
    np.testing.assert_allclose(q.mH @ q, np.eye(18), atol=1e-5)
    np.testing.assert_allclose(root @ root, ones, atol=1e-4)


@pytest.mark.parametrize("rows", [2000, 4096, 20_000])
@pytest.mark.parametrize("value", [0.1, 1 / 3, 0.7, 1.9])
def test_long_constant_columns_give_an_orthonormal_q(rows, value):
    a = np.full((rows, 3), value)
    a[::2, 1] = 0
    q = cw.linalg.qr(a).Q.astype(np.longdouble)
    assert abs(q.T @ q - np.eye(3)).max() < 15 * 3 * np.finfo(float).eps
