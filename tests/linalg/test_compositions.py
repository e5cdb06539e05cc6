import tracemalloc

import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import definite, gaussian
from tests.support.libraries import LIBRARIES, to_library, to_numpy


@pytest.mark.parametrize("library", ["numpy", "torch", "strict"])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("shape", [(2, 3, 5), (4, 2), (2, 0, 3), (0, 2, 2)])
def test_every_diagonal_and_its_trace(shape, backend, library):
    x = np.arange(np.prod(shape)).reshape(shape)
    for offset in range(-6, 7):
        with cw.backend(backend):
            diagonal = cw.linalg.diagonal(to_library(library, x), offset=offset)
            trace = cw.linalg.trace(to_library(library, x), offset=offset)
        expected = np.linalg.diagonal(x, offset=offset)
        np.testing.assert_array_equal(to_numpy(diagonal), expected, strict=True)
        np.testing.assert_array_equal(to_numpy(trace), expected.sum(axis=-1))


def test_views_share_memory():
    x = gaussian((4, 3, 3))[::2].mT
    assert np.shares_memory(cw.linalg.diagonal(x), x)
    assert np.shares_memory(cw.linalg.matrix_transpose(x), x)
    np.testing.assert_array_equal(cw.linalg.matrix_transpose(x), x.mT)


def test_the_dtype_of_a_trace():
    assert cw.linalg.trace(100 * np.eye(3, dtype="int8")) == 300
    assert cw.linalg.trace(np.eye(3, dtype="float32"), dtype=np.float64).dtype == np.float64
    total = cw.linalg.trace(np.diag(np.float16([6e4, 6e4, -6e4])))
    assert (total, total.dtype) == (6e4, np.float16)


@pytest.mark.parametrize("library", LIBRARIES)
def test_outer(library):
    got = cw.linalg.outer(to_library(library, [1j, 2]), to_library(library, [3j, 4, 5]))
    np.testing.assert_array_equal(to_numpy(got), [[-3, 4j, 5j], [6j, 8, 10]])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n", [-5, -1, 0, 1, 2, 11])
def test_matrix_power(n, library):
    a = definite((4, 3, 3))
    got = to_numpy(cw.linalg.matrix_power(to_library(library, a), n))
    np.testing.assert_allclose(got, np.linalg.matrix_power(a, n), rtol=1e-12)


def test_powers_of_integers_are_exact_and_new():
    a = np.array([[1, 1], [1, 0]])
    assert cw.linalg.matrix_power(a, 90)[0, 1] == 2880067194370816120
    assert cw.linalg.matrix_power(a, -1).dtype == np.float64
    for n in (0, 1):
        power = cw.linalg.matrix_power(a, n)
        assert power.dtype == a.dtype
        assert power.flags.writeable
        assert not np.shares_memory(power, a)


def test_the_error_of_a_negative_power_holds_that_power():
    a = [2 * np.eye(2), np.ones((2, 2))]
    with pytest.raises(cw.LinAlgError, match="matrix_power: 1 of 2 cells is singular") as caught:
        cw.linalg.matrix_power(a, -2)
    for result in (caught.value.result, cw.linalg.matrix_power(a, -2, on_error="nan")):
        np.testing.assert_array_equal(result, [np.eye(2) / 4, np.full((2, 2), np.nan)])


def test_out_may_be_the_input():
    a = np.array([[1.0, 1], [0, 1]])
    assert cw.linalg.matrix_power(a, 5, out=a) is a
    assert a.tolist() == [[1, 5], [0, 1]]


@pytest.mark.parametrize(
    ("name", "arguments", "options", "error", "message"),
    [
        ("matrix_power", (np.ones((2, 3)), 2), {}, ValueError, "x must be square"),
        ("matrix_power", (np.eye(2), 0.5), {}, TypeError, "n must be an integer, not 0.5"),
        ("matrix_power", (np.eye(2), 2), {"on_error": "skip"}, ValueError, "on_error must be"),
        ("outer", (np.eye(2), [1]), {}, ValueError, "x1 must be 1-D"),
        ("trace", ([1],), {}, ValueError, "x has too few axes"),
        ("trace", ([["a"]],), {}, TypeError, "x has the unsupported dtype"),
        ("diagonal", (np.eye(2),), {"offset": 1.5}, TypeError, "offset must be an integer"),
        ("matrix_transpose", ([1],), {}, ValueError, "x has too few axes"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, options, error, message):
    with pytest.raises(error, match=f"{name}: {message}"):
        getattr(cw.linalg, name)(*arguments, **options)


@pytest.mark.parametrize(
    "function", [cw.linalg.trace, *(lambda x, n=n: cw.linalg.matrix_power(x, n) for n in (0, 1, 5))]
)
def test_an_empty_batch_of_huge_cells_takes_no_memory(function):
    x = np.zeros((0, 10**5, 10**5))
    tracemalloc.start()
    result = function(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.shape == x.shape[: result.ndim]
    assert peak < 50_000


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_long_trace_is_accurate_when_the_batch_is_innermost(dtype):
    n, line = 500_000, np.full((1_000_000, 4), 0.1, dtype)
    step, item = line.strides
    x = np.lib.stride_tricks.as_strided(line, (4, n, n), (item, step, step))
    np.testing.assert_allclose(cw.linalg.trace(x), np.full(4, n * 0.1, dtype), 5e-6, strict=True)
