"""What all the decompositions and matrix functions promise alike."""

import inspect
from functools import partial

import array_api_strict
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import assert_same_bits, definite, gaussian
from tests.support.libraries import LIBRARIES, parts, to_library, to_numpy
from tests.support.spectra import all_hard_cells

linalg = cw.linalg
PLAIN = "eigh eigvalsh svd svdvals qr pinv cond polar nearest_rotation expmh expm matrix_norm"
FUNCTIONS = {
    **{name: getattr(linalg, name) for name in PLAIN.split()},
    "sqrtmh": partial(linalg.sqrtmh, on_error="nan"),
    "logmh": partial(linalg.logmh, on_error="nan"),
    "powmh": partial(linalg.powmh, p=1.5, on_error="nan"),
    "lstsq": lambda x: linalg.lstsq(x, x.mT),
    "weighted lstsq": lambda x: linalg.lstsq(x, x.mT, weights=abs(linalg.diagonal(x))),
    "matrix_rank": linalg.matrix_rank,
    "vector_norm": partial(linalg.vector_norm, axis=(-2, -1), ord=3),
}


def assert_close(got, expected, tolerance=1e-12):
    for x, y in zip(parts(got), parts(expected), strict=True):
        np.testing.assert_allclose(to_numpy(x), y, rtol=tolerance, atol=tolerance, strict=True)


def test_the_standard_signatures_are_kept():
    for name in array_api_strict.linalg.__all__:
        theirs, ours = (
            [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
            for f in (getattr(array_api_strict.linalg, name), getattr(linalg, name))
        )
        assert ours[: len(theirs)] == theirs, name
        assert all(p[1:] == (inspect.Parameter.KEYWORD_ONLY, None) for p in ours[len(theirs) :])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_bits_of_a_cell_do_not_depend_on_its_neighbours(isa, name):
    for n, dtype in [(2, "complex64"), (3, "float32"), (4, "float64"), (6, "float32")]:
        dtype = "float32" if name == "nearest_rotation" else dtype
        a = all_hard_cells(8, n, n, dtype)
        a[5, -1, 0], a[::2] = np.nan, -a[::2]  # Negation also makes zeros of either sign.
        together = parts(FUNCTIONS[name](a))
        alone = zip(*(parts(FUNCTIONS[name](cell)) for cell in a), strict=True)
        for got, expected in zip(together, alone, strict=True):
            assert_same_bits(got, np.array(expected))


@pytest.mark.parametrize("name", [*(name for name in FUNCTIONS if "norm" not in name), "eig"])
@pytest.mark.parametrize("n", [3, 5])
def test_a_cell_with_nan_or_inf_is_all_nan_and_no_error(name, n):
    function = FUNCTIONS.get(name, linalg.eig)
    function = partial(function, on_error="raise") if isinstance(function, partial) else function
    a = definite((4, n, n))
    spoilt = a.copy()
    spoilt[1, -1, 0], spoilt[2, 1, 1] = np.nan, np.inf
    for backend in "library", "reference", "cpu":
        with cw.backend(backend):
            for got, clean in zip(parts(function(spoilt)), parts(function(a)), strict=True):
                assert np.all(got[1:3] == -1 if name == "matrix_rank" else np.isnan(got[1:3]))
                np.testing.assert_allclose(got[::3], clean[::3], atol=1e-13)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_backends_agree_and_take_empty_arrays(route, name):
    for shape in [(3, 3, 3), (2, 5, 5), (0, 3, 3), (2, 0, 0)]:
        a = definite(shape) if 0 not in shape else np.ones(shape)
        got = FUNCTIONS[name](a)
        with cw.backend("reference"):
            assert_close(got, FUNCTIONS[name](a))


@pytest.mark.parametrize("name", [*FUNCTIONS, "eigvals"])
@pytest.mark.parametrize("backend", ["cpu", "library", "reference"])
def test_every_library(name, backend):
    function = FUNCTIONS.get(name, lambda x: linalg.vector_norm(linalg.eigvals(x), axis=-1))
    a = definite((2, 3, 3))
    expected = function(a)
    for library in LIBRARIES:
        x = to_library(library, a)
        with cw.backend(backend):
            got = function(x)
        assert all(type(y) is type(x) and y.device == x.device for y in parts(got))
        assert_close(got, expected)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_halves_are_computed_in_single_precision(name):
    a = definite((5, 3, 3), "float32").astype("float16")
    results = (parts(FUNCTIONS[name](x)) for x in (a, a.astype("float32")))
    for got, single in zip(*results, strict=True):
        assert_same_bits(got, single if name == "matrix_rank" else single.astype("float16"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_references_run_under_vmap(name):
    a = definite((2, 3, 3))
    expected = FUNCTIONS[name](a)
    with cw.backend("reference"):
        assert_close(torch.vmap(FUNCTIONS[name])(torch.from_numpy(a)), expected)


@pytest.mark.parametrize("name", ["eigh", "svd", "expm"])
def test_the_references_run_under_jit(name):
    a = gaussian((2, 2, 2))
    expected = FUNCTIONS[name](a)
    with cw.backend("reference"):
        assert_close(jax.jit(FUNCTIONS[name])(a), expected)


@pytest.mark.parametrize("name", ["eigvalsh", "svdvals"])
@pytest.mark.parametrize("n", [2, 4, 8])
def test_the_fixed_bound_of_a_traced_reference_suffices_for_hard_cells(name, n):
    a = all_hard_cells(10, n, n, "float64")
    with cw.backend("reference"):
        assert torch.vmap(FUNCTIONS[name])(torch.from_numpy(a)).isfinite().all()


def test_a_cell_that_a_traced_reference_cannot_finish_is_nan():
    a = np.array([[[-1e30]], [[-1.0]]])
    with cw.backend("reference"):
        np.testing.assert_allclose(jax.jit(linalg.expm)(a).ravel(), [np.nan, np.exp(-1)])
