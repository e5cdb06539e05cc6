import jax
import numpy as np
import pytest
import torch
from array_api_compat import array_namespace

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


def by_namespace(c, d):
    return array_namespace(c).multiply(c, d)


@pytest.mark.parametrize(
    ("aux", "epilogue", "result"),
    [
        (torch.float64, lambda c, d: c * d, torch.float32),
        (torch.float64, lambda c, d: torch.where(c > 0, c, torch.exp(d**2) + 1), torch.float32),
        (torch.float64, lambda c, d: c + torch.ones_like(d), torch.float32),
        (torch.float64, lambda c, d: (c > 0) * d, torch.float64),
        (torch.float64, by_namespace, torch.float64),
        (torch.complex128, lambda c, d: c * d, torch.complex64),
    ],
)
def test_a_0d_tensor_promotes_as_in_torch(route, aux, epilogue, result):
    x, d = torch.arange(3.0), torch.tensor(2, dtype=aux)
    for operand in (x, x.clone().requires_grad_()):
        got = cw.einsum("i->i", operand, epilogue=epilogue, aux=[d])
        torch.testing.assert_close(got, epilogue(x, d).to(result))


@pytest.mark.parametrize(
    ("epilogue", "result"),
    [
        (lambda c, d: (c > 0) * 0.5 * c, "float32"),
        (lambda c, d: array_namespace(c).where(c > 0, 1.0, 0.5) * c, "float32"),
        (lambda c, d: ((c > 0) * 2) ** 0.5 + c, "float32"),
        (lambda c, d: c * d, "float64"),
    ],
)
def test_weak_types_promote_alike_on_each_route(route, epilogue, result):
    x, d = jax.numpy.arange(3, dtype="float32"), jax.numpy.asarray(2.0)

    def call(x, d):
        return cw.einsum("i->i", x, epilogue=epilogue, aux=[d])

    assert [call(x, d).dtype, jax.jit(call)(x, d).dtype] == [result] * 2


def test_a_0d_tensor_is_fused_unless_its_rank_decides_a_dtype():
    def reason(dtype):
        x, d = torch.ones(3), torch.ones((), dtype=dtype)
        return cw.explain(cw.einsum, "i->i", x, epilogue=lambda c, d: c * d, aux=[d]).reason

    assert "unfused" not in reason(torch.float32) + reason(torch.int64)
    assert "mixes float32 with a 0-d or weakly typed float64" in reason(torch.float64)


@pytest.mark.parametrize(
    ("operand", "aux", "dtype", "result"),
    [
        (torch.int8, torch.float16, None, torch.float16),
        (torch.complex64, torch.float32, torch.float32, torch.float32),
    ],
)
def test_torch_compile_narrows_as_an_eager_call_does(operand, aux, dtype, result):
    def call(x, d):
        return cw.einsum("i->i", x, epilogue=lambda c, d: abs(c) * d, aux=[d], dtype=dtype)

    x, d = torch.ones(3, dtype=operand), torch.full((3,), 2, dtype=aux)
    for function in (call, torch.compile(call, fullgraph=True, backend="aot_eager")):
        torch.testing.assert_close(function(x, d), d.to(result))
