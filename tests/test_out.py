import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian, inputs_for
from tests.support.layouts import LAYOUTS
from tests.support.libraries import to_library, to_numpy
from tests.support.solvers import CAN_FAIL, WITH_COLUMNS, WITH_OUT, run


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
@pytest.mark.parametrize("name", WITH_OUT)
def test_every_layout(route, name, dtype):
    arrays = inputs_for(name, (3, 13), 3, dtype, k=2)
    (expected,) = run(name, arrays)
    for layout in LAYOUTS.keys() - {"read-only"}:
        out = LAYOUTS[layout](np.zeros_like(expected), expected.ndim - 2)
        assert getattr(cw.linalg, name)(*arrays, out=out) is out
        assert_same_bits(out.astype(dtype), expected)


@pytest.mark.parametrize("n", [3, 9])
@pytest.mark.parametrize("name", CAN_FAIL)
def test_in_place(route, name, n):
    arrays = inputs_for(name, (100,), n, k=2)
    arrays[0][7] *= 1e-300  # Rescaling reads the input a second time.
    (expected,) = run(name, arrays)
    run(name, arrays, out=arrays[-1])
    assert_same_bits(arrays[-1], expected)


OVERLAPS = {
    "shifted up": lambda x: (x[:-1], x[1:]),
    "shifted down": lambda x: (x[1:], x[:-1]),
    "reversed": lambda x: (x, x[::-1]),
    "transposed": lambda x: (x, x.mT),
    "broadcast": lambda x: (np.broadcast_to(x[0], x.shape), x),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_out_may_overlap_the_input(route, overlap):
    x, out = OVERLAPS[overlap](gaussian((500, 3, 3)))
    expected = cw.linalg.inv(x)
    assert_same_bits(cw.linalg.inv(x, out=out), expected)


def test_a_determinant_may_go_into_its_input(route):
    x = gaussian((500, 3, 3))
    expected = cw.linalg.det(x)
    assert_same_bits(cw.linalg.det(x, out=x[::-1, 1, 1]), expected)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("batch", [(), (3,), (20,)])
@pytest.mark.parametrize("name", WITH_COLUMNS)
def test_out_may_be_a_matrix_that_many_columns_need(isa, threads, name, batch, count):
    threads(count)
    for n in (20, 64):
        a, b = inputs_for(name, batch, n)
        (expected,) = run(name, [a, b])
        assert_same_bits(run(name, [a, b], out=a)[0], expected)


@pytest.mark.parametrize("n", [20, 60])
def test_out_may_be_a_matrix_that_many_vectors_need(isa, threads, n):
    threads(4)
    a, b = gaussian((n, n)), gaussian((n, n), seed=1)
    expected = cw.linalg.solve_vector(a, b)
    assert_same_bits(cw.linalg.solve_vector(a, b, out=a), expected)


def test_out_is_filled_before_the_error_is_raised(route):
    out = np.zeros((2, 1, 1))
    with pytest.raises(cw.LinAlgError) as caught:
        cw.linalg.inv([[[2.0]], [[0.0]]], out=out)
    assert caught.value.result is out
    np.testing.assert_array_equal(out.ravel(), [0.5, np.nan])


@pytest.mark.parametrize("library", ["torch", "strict"])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_other_libraries(library, backend):
    x = to_library(library, np.diag([2.0, 4.0]))
    with cw.backend(backend):
        assert cw.linalg.inv(x, out=x) is x
    np.testing.assert_array_equal(to_numpy(x), np.diag([0.5, 0.25]))


def test_a_lazily_conjugated_out():
    x = gaussian((5, 2, 2), "complex128")
    out = torch.zeros(5, 2, 2, dtype=torch.complex128).conj()
    cw.linalg.inv(torch.from_numpy(x), out=out)
    assert_same_bits(to_numpy(out), cw.linalg.inv(x))


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros((3, 2, 2)), ValueError, r"out must have shape \(2, 2\), not \(3, 2, 2\)"),
        (np.zeros((2, 2), "f4"), TypeError, "out must have dtype float64, not float32"),
        (np.broadcast_to(np.zeros((2, 2)), (2, 2)), ValueError, "out is read-only"),
        (np.ndarray((2, 2), "f8", bytearray(16), 0, (0, 8)), ValueError, "out is .* a broadcast"),
        ([[0.0, 0.0], [0.0, 0.0]], TypeError, "out must be a NumPy array too, not list"),
        (torch.zeros(2, 2), TypeError, "out must be a NumPy array too, not Tensor"),
        (np.ma.zeros((2, 2)), TypeError, "out is a masked array"),
    ],
)
def test_a_wrong_out_is_refused_and_not_written(out, error, message):
    with pytest.raises(error, match=f"inv: {message}"):
        cw.linalg.inv(np.eye(2), out=out)
    assert not np.asarray(out).any()


def test_jax_arrays_cannot_be_written():
    x = to_library("jax", np.eye(2))
    with pytest.raises(ValueError, match="out is read-only: JAX arrays are immutable"):
        cw.linalg.inv(x, out=x)


def test_out_must_be_on_the_inputs_device():
    with pytest.raises(ValueError, match="out must be on device cpu, not meta"):
        cw.linalg.inv(torch.eye(2), out=torch.eye(2, device="meta"))
