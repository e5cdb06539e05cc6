"""Failure stays in its cell."""

import pickle

import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian, inputs_for
from tests.support.solvers import CAN_FAIL, NAMES, SOLVERS, WITH_COLUMNS, run


def failure_of(name, arrays, **options):
    with pytest.raises(cw.LinAlgError) as caught:
        run(name, arrays, **options)
    return caught.value


def assert_all_nan(x):
    assert np.isnan(x.real).all()
    assert x.dtype.kind != "c" or np.isnan(x.imag).all()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [1, 3, 6, 10])
@pytest.mark.parametrize("name", CAN_FAIL)
def test_a_failed_cell_is_nan_and_reported(route, name, n, dtype):
    arrays = inputs_for(name, (3, 13), n, dtype, k=2)
    (clean,) = run(name, arrays)
    failed = np.zeros((3, 13), bool)
    failed[[0, 1, 2], [5, 0, 12]] = True
    arrays[0][failed, -1] = 0
    arrays[0] = np.asfortranarray(arrays[0])  # The driver meets cell (1, 0) first.

    error = failure_of(name, arrays)
    cause = "not positive definite" if name == "cholesky" else "singular"
    assert str(error).startswith(
        f"{name}: 3 of 39 cells are {cause}, the first at batch index (0, 5)."
    )
    np.testing.assert_array_equal(error.failed, failed, strict=True)
    assert_all_nan(error.result[failed])
    assert_same_bits(error.result[~failed], clean[~failed])
    assert_same_bits(run(name, arrays, on_error="nan")[0], error.result)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, complex(0, np.inf)])
@pytest.mark.parametrize("name", NAMES)
def test_a_cell_that_is_not_finite_gives_nan_and_no_error(route, name, value):
    for n in (2, 3, 5, 10):
        arrays = inputs_for(name, (n * n + 1,), n, np.result_type(value), k=2)
        arrays[0][:-1] = np.eye(n)  # Its zeros would let an algorithm skip the bad entry.
        clean = run(name, arrays)
        read = np.ones((n, n), bool)
        if name in ("cholesky", "cho_solve", "solve_triangular"):
            read = np.tri(n, k=-(name == "cholesky" and isinstance(value, complex)), dtype=bool)
        cells = np.flatnonzero(read)
        arrays[0][(cells, *np.nonzero(read))] = value
        for got, expected in zip(run(name, arrays), clean, strict=True):
            assert_all_nan(got[cells])
            assert_same_bits(np.delete(got, cells, 0), np.delete(expected, cells, 0))


@pytest.mark.parametrize("name", NAMES)
def test_nan_outweighs_a_zero_pivot(route, name):
    arrays = inputs_for(name, (), 3)
    arrays[0][...] = np.diag([0, 1, np.nan])
    for x in run(name, arrays):
        assert_all_nan(x)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("n", [3, 6])
@pytest.mark.parametrize("name", WITH_COLUMNS)
def test_a_column_that_is_not_finite_spoils_only_itself(route, name, n, value):
    b = gaussian((n, n + 1))
    b[range(n), range(n)] = value
    (x,) = run(name, [np.eye(n), b])
    assert_all_nan(x[:, :n])
    assert_same_bits(x[:, n], b[:, n])


@pytest.mark.parametrize(("others", "k"), [(3, 2), (150, 1), (2, 100)])
@pytest.mark.parametrize("name", SOLVERS)
def test_a_shared_matrix_fails_wherever_it_is_used(route, name, others, k):
    a = inputs_for(name, (21, 1), 3)[0]
    a[[4, 20]] = 0
    error = failure_of(name, [a, inputs_for(name, (others,), 3, k=k)[1]])
    expected = np.broadcast_to(~a.any(axis=(-2, -1)), (21, others))
    np.testing.assert_array_equal(error.failed, expected, strict=True)
    assert_all_nan(error.result[expected])
    assert np.isfinite(error.result[~expected]).all()


def test_failures_are_gathered_from_every_thread(isa, threads):
    threads(5)
    a = gaussian((100_000, 2, 2))
    failed = np.arange(len(a)) % 997 == 996
    a[failed] = 1
    np.testing.assert_array_equal(failure_of("inv", [a]).failed, failed)


def test_the_wording_for_one_cell():
    assert "inv: the matrix is singular." in str(failure_of("inv", [[[0.0]]]))
    assert "inv: 1 of 2 cells is singular" in str(failure_of("inv", [[[[1.0]], [[0.0]]]]))


def test_the_error_is_numpys_and_survives_pickling():
    error = pickle.loads(pickle.dumps(failure_of("inv", [[[[2.0]], [[0.0]]]])))
    assert isinstance(error, np.linalg.LinAlgError)
    assert error.failed.tolist() == [False, True]
    np.testing.assert_array_equal(error.result.ravel(), [0.5, np.nan])


def test_numpys_floating_point_errors_are_not_raised(route):
    with np.errstate(all="raise"):
        assert_all_nan(cw.linalg.inv([np.zeros((2, 2)), np.full((2, 2), np.inf)], on_error="nan"))
