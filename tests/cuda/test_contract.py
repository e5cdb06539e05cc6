"""The contract, on both kinds of kernel: a thread per cell at n = 3, and a team at n = 9."""

import cupy
import numpy as np
import pytest

import cellwise as cw
from tests.cuda.arrays import LAYOUTS, to_device, to_host
from tests.cuda.cases import Case, assert_close
from tests.support import cells

SIZES = [3, 9]


def on_cuda(function, *arrays, **options):
    with cw.backend("cuda"):
        result = function(*map(to_device, arrays), **options)
    return tuple(map(to_host, result)) if isinstance(result, tuple) else to_host(result)


def padded(a, n, dtype="float64"):
    """`a` in the corner of an identity."""
    whole = np.eye(n, dtype=dtype)
    whole[: len(a), : len(a)] = a
    return whole


@pytest.mark.parametrize("n", [4, 9])
def test_a_zero_on_the_diagonal_is_pivoted_away(n):
    swap = padded(np.eye(4)[[0, 2, 1, 3]], n, "float32")
    np.testing.assert_array_equal(on_cuda(cw.linalg.inv, swap), swap)
    assert on_cuda(cw.linalg.det, swap) == -1


@pytest.mark.parametrize("n", SIZES)
def test_nearly_singular_cells_keep_a_small_backward_error(n):
    a = [
        [3.1916757882237305e11, 7.90810107400456e10, 798958.7959618106],
        [7.90810107400456e10, 1.959448361045036e10, 197960.17301454322],
        [798958.7959618106, 197960.17301454322, 2],
    ]
    a, b = padded(a, n), np.zeros((n, 1))
    b[:3, 0] = -390.11659959072784, -96.66024072975743, -0.0009765625
    cells.assert_solves(a, on_cuda(cw.linalg.solve, a, b), b)
    close = padded(np.where(np.eye(3), 41932.215, 41927.867), n, "float32")
    assert on_cuda(cw.linalg.det, close) == pytest.approx(2377658, rel=0.01)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_equal_rows_are_singular(n, dtype):
    a = cells.gaussian((20, n, n), dtype)
    a[:, -1] = a[:, 0]
    a[0] = padded([[-956, -761, -67], [760, -37, -621], [-956, -761, -67]], n)
    with pytest.raises(cw.LinAlgError, match="20 of 20 cells are singular"):
        on_cuda(cw.linalg.inv, a, on_error="raise")


@pytest.mark.parametrize("n", SIZES)
def test_a_failure_stays_in_its_cell(n):
    a = np.stack([2 * np.eye(n), np.ones((n, n)), 4 * np.eye(n), np.full((n, n), np.inf)])
    expected = np.broadcast_to(np.array([0.5, np.nan, 0.25, np.nan])[:, None, None], (4, n, 1))
    np.testing.assert_array_equal(on_cuda(cw.linalg.solve, a, np.ones((4, n, 1))), expected)
    with pytest.raises(cw.LinAlgError, match=r"1 of 4 cells .* index \(1,\)") as caught:
        on_cuda(cw.linalg.solve, a, np.ones((4, n, 1)), on_error="raise")
    assert to_host(caught.value.failed).tolist() == [False, True, False, False]
    np.testing.assert_array_equal(to_host(caught.value.result), expected)


@pytest.mark.parametrize("n", SIZES)
def test_a_negative_definite_cell_has_no_cholesky_factor(n):
    a = padded([[-4, 2], [2, -4]], n, "complex64")
    assert np.isnan(on_cuda(cw.linalg.cholesky, a, upper=True)).all()


def scaled(x, exponents):
    return (cells.wide(x) * np.exp2(np.array(exponents, float))[:, None, None]).astype(x.dtype)


# The last is subnormal in float32.
EXPONENTS = [0, 126, 70, 0, -70, -122, -130]


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_inverses_and_factors_at_every_scale(n, dtype):
    a = cells.conditioned((7, n, n), 4, dtype)[:-1]
    a = scaled(a, EXPONENTS[:-1])
    cells.assert_solves(a, on_cuda(cw.linalg.inv, a), np.eye(n))
    a = scaled(cells.definite((7, n, n), dtype), EXPONENTS)
    u = cells.wide(on_cuda(cw.linalg.cholesky, a, upper=True))
    cells.assert_small(cells.adjoint(u) @ u - a, cells.norm(a), dtype, n)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("name", ["solve", "solve_triangular", "cho_solve", "slogdet"])
def test_solutions_and_determinants_at_every_scale(n, name):
    """Ordinary matrices meet extreme right-hand sides too."""
    own, other = [0, 124, -70, -130, 0, 0, 40], [0, 124, -120, -130, 124, -120, 124]
    own = [e // 2 for e in own] if name == "cho_solve" else own
    a, *b = cells.inputs_for(name, (7,), n, "float32", k=1)
    arrays = [scaled(a, own), *(scaled(x / 16, other) for x in b)]
    case = Case(name, "float32", n, columns=1)
    results, failed = case.run(case.on_device(arrays), "cuda")
    exact, _ = case.run([x.astype("float64") for x in arrays], "reference")
    assert not np.any(failed)
    for result, wanted in zip(results, exact, strict=True):
        assert_close(result, wanted.astype("float32"), result.ndim - 1, n)


@pytest.mark.parametrize("n", SIZES)
def test_rows_and_columns_may_differ_in_scale_by_the_whole_range(n):
    a = cells.conditioned((n, n), 4, "float32")
    powers = np.exp2(np.linspace(-100, 100, n).round()).astype("float32")
    rows, columns = on_cuda(cw.linalg.inv, np.stack([a * powers[:, None], a * powers]))
    cells.assert_solves(a, np.stack([rows * powers, columns * powers[:, None]]), np.eye(n))


@pytest.mark.parametrize("n", SIZES)
def test_an_extreme_right_hand_side_spoils_no_solution(n):
    """Unscaled, the first would lose digits to underflow and the second would overflow."""
    a = scaled(cells.conditioned((2, n, n), 4, "float32"), [-24, 24])
    a[1] = np.tril(np.full((n, n), -(2.0**24)), -1) + 2.0**24 * np.eye(n)
    b = scaled(np.ones((2, n, 1), "float32"), [-144, 127])
    cells.assert_solves(a, on_cuda(cw.linalg.solve, a, b), b)


@pytest.mark.parametrize("n", SIZES)
def test_inf_in_a_right_hand_side_gives_nan_in_that_column_alone(n):
    b = np.ones((n, 2), "float32")
    b[-1, 0] = np.inf
    x = on_cuda(cw.linalg.solve_triangular, np.eye(n, dtype="float32"), b, on_error="raise")
    np.testing.assert_array_equal(x, np.broadcast_to([np.nan, 1], (n, 2)))


@pytest.mark.parametrize("n", SIZES)
def test_subnormal_results_are_kept(n):
    a = padded(np.diag([2.0**-70, 2.0**-70]), n, "float32")
    assert on_cuda(cw.linalg.det, a) == np.float32(2.0**-140)


@pytest.mark.parametrize("n", SIZES)
def test_bits_depend_on_neither_neighbours_nor_layout(n):
    a = cells.gaussian((37, n, n), "float32")
    whole = on_cuda(cw.linalg.inv, a)
    cells.assert_same_bits(on_cuda(cw.linalg.inv, a[5:6]), whole[5:6])
    cells.assert_same_bits(on_cuda(cw.linalg.inv, LAYOUTS["cell axes first"](a, 2)), whole)
    a[0::4], a[1::4], a[2::4] = a[0::4] * 1e-35, 0, np.nan
    cells.assert_same_bits(on_cuda(cw.linalg.inv, a)[3::4], whole[3::4])


@pytest.mark.parametrize("n", SIZES)
def test_batch_axes_broadcast_and_dtypes_promote(n):
    a = cells.definite((3, 1, 2, n, n), "complex64")
    b = np.arange(4 * n, dtype="int16").reshape(4, 1, n)
    x = on_cuda(cw.linalg.solve_vector, a, b)
    assert (x.shape, x.dtype) == ((3, 4, 2, n), "complex128")
    cells.assert_solves(a, x[..., None], b[..., None])


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("layout", ["dense", "corner"])
def test_out_is_written_in_place(n, layout):
    a = cells.gaussian((37, n, n), "float32")
    x = to_device(LAYOUTS[layout](a, 2))
    assert cw.linalg.inv(x, out=x) is x
    cells.assert_same_bits(to_host(x), on_cuda(cw.linalg.inv, a))


def test_out_may_overlap_an_input_in_any_way():
    a = cells.gaussian((70, 3, 3), "float32")
    x = to_device(a)
    cw.linalg.inv(x[:-1], out=x[1:])
    cells.assert_same_bits(to_host(x[1:]), on_cuda(cw.linalg.inv, a[:-1]))
    # Here each column has a thread, and all of them read the matrix.
    a, b = (cells.gaussian((40, 4, 4), "complex128", seed) for seed in (0, 1))
    x = to_device(a)
    cw.linalg.solve(x, to_device(b), out=x)
    cells.assert_solves(a, to_host(x), b)


def test_bad_out_is_refused():
    x = cupy.empty((5, 3, 3))
    with pytest.raises(ValueError, match="out is read-only: it is a broadcast view"):
        cw.linalg.inv(x, out=cupy.broadcast_to(x[0], x.shape))
    with pytest.raises(TypeError, match="out must be a CuPy array"):
        cw.linalg.inv(x, out=np.empty(x.shape))


def test_explain_names_the_route():
    explanation = cw.explain(cw.linalg.inv, cupy.empty((9, 32, 32))[::-2])
    assert (explanation.backend, explanation.copies) == ("cuda", 0)
    explanation = cw.explain(cw.linalg.inv, cupy.empty((9, 33, 33)))
    assert (explanation.backend, "too large" in explanation.reason) == ("library", True)
    with cw.backend("cuda"), pytest.raises(RuntimeError, match="on a cpu device"):
        cw.linalg.inv(np.eye(2))
