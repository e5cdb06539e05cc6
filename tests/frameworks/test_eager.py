"""Plain arrays of each library: no gradients and no tracing."""

import array_api_compat
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian, inputs_for
from tests.support.libraries import (
    DTYPES,
    HALVES,
    LIBRARIES,
    parts,
    to_library,
    to_numpy,
    torch_default_dtype,
)
from tests.support.solvers import NAMES, assert_all_close, assert_all_same_bits, run

every_backend = pytest.mark.parametrize("backend", ["cpu", "reference", "library"])


def run_in(library, name, arrays):
    """Also checks that the results have the inputs' type and device."""
    placed = [to_library(library, x) for x in arrays]
    results = parts(getattr(cw.linalg, name)(*placed))
    for x in results:
        assert type(x) is type(placed[0])
        assert array_api_compat.device(x) == array_api_compat.device(placed[0])
    return list(map(to_numpy, results))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", NAMES)
def test_the_core_gives_every_library_the_same_bits(name, library):
    for dtype in DTYPES + (HALVES if library != "strict" else ()):
        arrays = inputs_for(name, (2, 9), 3, dtype if dtype in DTYPES else "float32")
        arrays = [x.astype(dtype) for x in arrays]
        assert_all_same_bits(run_in(library, name, arrays), run(name, arrays))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("backend", ["reference", "library"])
@pytest.mark.parametrize("name", NAMES)
def test_array_code_runs_on_every_library(name, backend, library):
    # Eager JAX compiles each primitive for each dtype and shape, so it gets one of each.
    for dtype in ["float64"] if library == "jax" else ["float32", "complex128"]:
        arrays = inputs_for(name, (2,), 2, dtype)
        expected = run(name, arrays)
        with cw.backend(backend):
            assert_all_close(run_in(library, name, arrays), expected, 2)


@pytest.mark.parametrize("library", LIBRARIES)
@every_backend
def test_a_right_hand_side_of_two_axes_is_one_matrix(backend, library):
    a, b = np.arange(1.0, 9).reshape(2, 2, 2), np.arange(1.0, 5).reshape(2, 2)
    with cw.backend(backend):
        (x,) = run_in(library, "solve", [a, b])
    np.testing.assert_allclose(x, [np.eye(2), [[5, 4], [-4, -3]]], atol=1e-13)


@pytest.mark.parametrize("library", LIBRARIES)
@every_backend
def test_failure_follows_the_library(backend, library):
    x = to_library(library, [2 * np.eye(2), np.ones((2, 2))])
    expected = [np.eye(2) / 2, np.full((2, 2), np.nan)]
    with cw.backend(backend):
        with pytest.raises(cw.LinAlgError, match=r"batch index \(1,\)") as caught:
            cw.linalg.inv(x, on_error="raise" if library == "jax" else None)
        quiet = cw.linalg.inv(x, on_error=None if library == "jax" else "nan")
    np.testing.assert_array_equal(to_numpy(quiet), expected)
    np.testing.assert_array_equal(to_numpy(caught.value.result), expected)
    assert type(caught.value.failed) is type(x)
    assert to_numpy(caught.value.failed).tolist() == [False, True]


@pytest.mark.parametrize("library", LIBRARIES)
def test_single_and_empty_cells(library):
    for shape in [(2, 2), (0, 3, 3), (2, 0, 0)]:
        for name in ("det", "inv"):
            x = gaussian(shape)
            assert_all_same_bits(run_in(library, name, [x]), run(name, [x]))


@every_backend
def test_torchs_lazy_conjugate_and_negative(backend):
    z = torch.tensor([[1 + 2j, 1j], [0, 3j]], dtype=torch.complex128)
    with cw.backend(backend):
        assert complex(cw.linalg.det(z.conj())) == pytest.approx(-6 - 3j, rel=1e-15)
        inverse = to_numpy(cw.linalg.inv(z.conj().imag))
    np.testing.assert_allclose(inverse, [[-0.5, 1 / 6], [0, -1 / 3]], rtol=1e-15)


def test_torch_views_are_read_in_place():
    x = torch.from_numpy(gaussian((6, 40, 4, 4)))
    for view in (x.mT, x[1:, ::3, 1:, :3], x.permute(2, 1, 0, 3)[:, :, :4], x[0].expand(x.shape)):
        assert cw.explain(cw.linalg.inv, view).copies == 0
        assert_same_bits(cw.linalg.inv(view), cw.linalg.inv(view.numpy().copy()))


def test_integers_follow_each_librarys_default_float():
    x = torch.eye(2, dtype=torch.int32)
    assert cw.linalg.inv(x).dtype == torch.float32
    with torch_default_dtype(torch.float64):
        assert cw.linalg.inv(x).dtype == torch.float64

    x = to_library("jax", x.numpy())
    assert cw.linalg.inv(x).dtype == "float64"
    with jax.enable_x64(False):
        assert cw.linalg.inv(x).dtype == "float32"


def test_subnormals_survive_a_library_that_flushes_them():
    x = np.diag([1e-160, 1e-160])
    torch.set_flush_denormal(True)
    try:
        got = cw.linalg.det(x)
    finally:
        torch.set_flush_denormal(False)
    assert got == 1e-320


def test_lists_are_numpy_input():
    for x in ([[2, 0], [0, 4]], ((2.0, 0), (0, 4))):
        inverse = cw.linalg.inv(x)
        assert type(inverse) is np.ndarray
        np.testing.assert_array_equal(inverse, np.diag([0.5, 0.25]))
