import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.einsums import assert_equal
from tests.support.libraries import HALVES, torch_default_dtype


@pytest.mark.parametrize(
    ("a", "b", "dtype", "result"),
    [
        ("float32", "float64", None, "float64"),
        ("float16", "bfloat16", None, "float32"),
        ("float64", "complex64", None, "complex128"),
        ("int8", "uint8", None, "int16"),
        ("int64", "float32", None, "float64"),
        ("bool", "float16", None, "float16"),
        ("bool", "bool", None, "bool"),
        ("float64", "float64", np.float16, "float16"),
        ("float32", "float32", "complex128", "complex128"),
        ("complex128", "complex128", np.complex64, "complex64"),
        ("float32", "float32", np.int8, "int8"),
        ("float32", "float32", np.uint64, "uint64"),
        ("float32", "float32", bool, "bool"),
        ("int64", "int64", float, "float64"),
        ("uint64", "uint64", np.dtype("int16"), "int16"),
        ("bool", "bool", int, "int64"),
    ],
)
@pytest.mark.parametrize("shape", [(40, 2, 3), (1, 20, 3)])
def test_result_dtype(route, a, b, dtype, result, shape):
    got = cw.contract(np.ones(shape, a), np.ones(shape, b), batch=1, dtype=dtype)
    assert_equal(got, np.full((*shape[:2], shape[1]), 3).astype(result))


@pytest.mark.parametrize(
    ("operand", "aux", "epilogue", "result"),
    [
        ("float16", "float16", lambda c, d: c + d, "float16"),
        ("float16", "float32", lambda c, d: c + d, "float32"),
        ("float16", "float64", lambda c, d: c + d, "float64"),
        ("bfloat16", "bool", lambda c, d: c * d, "bfloat16"),
        ("float32", "float64", lambda c, d: c + d, "float64"),
        ("float32", "complex64", lambda c, d: c + d, "complex64"),
        ("float32", "int8", lambda c, d: c * d, "float32"),
        ("complex64", "float32", lambda c, d: abs(c) * d, "float32"),
        ("int8", "int32", lambda c, d: c + d, "int32"),
        ("int8", "float32", lambda c, d: c * d, "float32"),
        ("int32", "int32", lambda c, d: c / d, "float64"),
        ("uint64", "uint64", lambda c, d: c + d, "uint64"),
        ("float16", "float16", lambda c, d: c > d, "bool"),
        ("bool", "bool", lambda c, d: c ^ d, "bool"),
    ],
)
def test_result_dtype_after_an_epilogue(route, operand, aux, epilogue, result):
    x, d = np.ones((40, 2, 3), operand), np.ones(2, aux)
    c = np.full((40, 2, 2), 3).astype(operand)
    assert_equal(cw.contract(x, x, d, batch=1, epilogue=epilogue), epilogue(c, d).astype(result))


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_are_rounded_once_after_the_epilogue(route, dtype):
    a, b = np.array([4096, 1], dtype), np.array([4096, 2], dtype)
    assert_equal(cw.contract(a, b, epilogue=lambda c: c - 2**24), np.array(2, dtype))


def test_dtype_widens_the_sum(route):
    small = np.full(1000, 127, "int8")
    assert cw.contract(small, small, dtype=np.int32) == 127_000 * 127
    assert cw.contract(small, small, epilogue=lambda c: np.clip(c >> 10, -128, 127)) == 127
    single = np.array([1, 2**-15], "float32")
    assert cw.contract(single, single, dtype=np.float64) == 1 + 2**-30


def test_integer_aux_is_compared_exactly(route):
    ids, x = np.array([2**60, 2**60 + 1]), np.ones((2, 1), "float32")
    got = cw.contract(
        x, x, ids[:, None], ids, epilogue=lambda c, i, j: np.where(i == j, c, -np.inf)
    )
    assert_equal(got, np.array([[1, -np.inf], [-np.inf, 1]], "float32"))


def test_the_librarys_defaults_are_followed_as_they_change():
    x = torch.ones(2, 2, dtype=torch.int32)
    for dtype in (torch.float64, torch.float32):
        with torch_default_dtype(dtype):
            assert cw.contract(x, x, epilogue=lambda c: c / 4).dtype == dtype
    assert cw.contract(x, x.half(), dtype=torch.bfloat16).dtype == torch.bfloat16
    y = jax.numpy.ones((2, 2), "int8")
    assert cw.contract(y, y, dtype="float64").dtype == "float64"
    with jax.enable_x64(False):
        assert cw.contract(y, y, epilogue=lambda c: c / 4).dtype == "float32"
        with pytest.raises(TypeError, match="float64, which JAX cannot hold"):
            cw.contract(y, y, dtype="float64")
