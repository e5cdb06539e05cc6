import tracemalloc

import jax
import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian
from tests.support.libraries import DTYPES

solve = cw.linalg.solve_tridiagonal
each_backend = pytest.mark.parametrize("backend", ["cpu", "library", "reference"])


def bands(batch, n, dtype="float64"):
    return [gaussian((*batch, n - short), dtype, i) for i, short in enumerate((1, 0, 1, 0))]


def assert_solved(arrays, x):
    """Unlike the oracle's threshold, this one does not grow with n."""
    error = cw.testing.residual("solve_tridiagonal", tuple(arrays), x) * x.shape[-1]
    assert error.max() < 10


@each_backend
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 6, 64, 202])
def test_a_diagonal_of_zeros_needs_pivots(n, dtype, backend):
    arrays = bands((5,), n, dtype)
    arrays[1][1:] *= np.array([0, 0, 1e-20, 1e-6], dtype)[:, None]
    with cw.backend(backend):
        assert_solved(arrays, solve(*arrays))


@pytest.mark.parametrize("backend", ["cpu", "library"])
def test_a_long_system(backend):
    arrays = bands((), 300_001, "float32")
    with cw.backend(backend):
        assert_solved(arrays, solve(*arrays))


def test_the_library_route_takes_memory_and_steps_that_suit_a_long_system():
    def peak(n):
        arrays = bands((), n)
        tracemalloc.start()
        solve(*arrays)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    def steps(n):
        arrays = [jax.ShapeDtypeStruct(x.shape, "float32") for x in bands((), n)]
        return len(jax.export.export(jax.jit(solve))(*arrays).mlir_module().splitlines())

    with cw.backend("library"):
        assert peak(2**16) < 5 * peak(2**14) < 5 * 2**14 * 8 * 100
        assert steps(2**8) < 2.5 * steps(2**4)


@each_backend
def test_a_singular_cell_fails_and_one_with_nan_does_not(backend):
    lower, diagonal, upper, b = bands((5,), 4)
    lower[1], diagonal[1], upper[1] = -1, [1, 2, 2, 1], -1
    lower[2, 1] = diagonal[2, 2] = upper[2, 2] = 0
    upper[3, 2], b[4, 3] = np.nan, np.inf
    with (
        cw.backend(backend),
        pytest.raises(cw.LinAlgError, match="2 of 5 cells are sing") as caught,
    ):
        solve(lower, diagonal, upper, b)
    assert caught.value.failed.tolist() == [False, True, True, False, False]
    assert np.isnan(caught.value.result[1:]).all()
    assert_solved([x[0] for x in (lower, diagonal, upper, b)], caught.value.result[0])


@each_backend
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_rows_at_the_ends_of_the_range(dtype, backend):
    info, x = np.finfo(dtype), np.array([1, -1, 0.5], dtype)
    tiny, huge = info.smallest_normal / 1024, 2.0 ** (info.maxexp - 3)
    rows = np.array([[tiny] * 3, [huge] * 3, [tiny, huge, 1], [1, 1, 1]], dtype)[..., None]
    a = np.array([[1, 4, 0], [4, -4, 2], [0, 1, 4]], dtype) * rows
    with cw.backend(backend), np.errstate(over="ignore"):
        found = solve(*(np.diagonal(a, k, 1, 2) for k in (-1, 0, 1)), (a / 2) @ x)
    np.testing.assert_allclose(found, [x / 2] * 4, rtol=8 * info.eps)


def test_one_matrix_serves_many_vectors():
    *matrix, _ = bands((), 9)
    b = gaussian((3, 20, 9))
    assert_same_bits(solve(*matrix, b)[2, 7], solve(*matrix, b[2, 7]))


@pytest.mark.parametrize("place", [0, 2])
def test_a_band_of_the_wrong_length_is_named(place):
    arrays, name = bands((2,), 5), ["lower", None, "upper"][place]
    arrays[place] = arrays[1]
    with pytest.raises(ValueError, match=rf"{name} must have shape \(\.\.\., n-1\) with n = 5"):
        solve(*arrays)
