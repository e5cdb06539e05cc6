"""Each elementwise function of the standard, fused, against NumPy's own."""

import array_api_compat.numpy as xp
import array_api_strict
import numpy as np
import pytest
from array_api_compat import array_namespace

import cellwise as cw
from cellwise._symbolic._rules import COMPLEX_RULES
from cellwise._symbolic._typing import FUNCTIONS
from tests.support.elementwise import arguments, assert_agrees, takes


def fused(function, first, *others):
    call = (cw.einsum, "i->i", first)
    assert "unfused" not in cw.explain(*call, epilogue=function, aux=others).reason
    return cw.einsum("i->i", first, epilogue=function, aux=others)


def test_the_table_has_every_function_of_the_standard():
    module = array_api_strict._elementwise_functions
    public = {name for name in array_api_strict.__all__ if hasattr(module, name)}
    elementwise = {
        name
        for name in public
        if getattr(getattr(module, name), "__module__", "") == module.__name__
    }
    assert elementwise == {*FUNCTIONS, "clip"}


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "complex64", "complex128", "int64", "bool"]
)
def test_against_numpy(isa, dtype):
    for name in takes(dtype):
        args = arguments(name, dtype)
        got = fused(lambda *x, name=name: getattr(array_namespace(*x), name)(*x), *args)
        assert_agrees(name, got, args)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_narrow_integers_wrap_after_each_step(isa, dtype):
    for name in takes(dtype):
        args = arguments(name, dtype)

        def then_widen(c, *x, name=name):
            return c + getattr(array_namespace(*x), name)(*x)

        with np.errstate(all="ignore"):
            expected = getattr(xp, name)(*args).astype("float64")
        np.testing.assert_array_equal(
            fused(then_widen, np.zeros(len(args[0])), *args), expected, name
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "sin", "cos"])
def test_own_transcendentals_are_within_three_ulp(isa, name, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    scales = 2.0 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 4000)
    near_zeros = np.pi / 2 * rng.integers(1, 3800 if dtype == "float32" else 600_000, 4000)
    wide = 1.2 * np.log(info.max) * rng.uniform(size=4000)
    x = np.concatenate([scales, near_zeros, wide, rng.uniform(0, 3, 4000)]).astype(dtype)
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble))
        rounded, got = exact.astype(dtype), fused(getattr(np, name), x)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        assert np.max(np.abs((got - exact) / np.spacing(rounded))[finite]) <= 3


def test_casts(isa):
    dtypes = [
        "bool",
        "int8",
        "uint16",
        "int32",
        "int64",
        "float16",
        "float32",
        "float64",
        "complex64",
    ]
    x = np.array([0, 1, 2.7, 100.5, 0.1, 127])
    for source in dtypes:
        for target in dtypes[:-1] if source != "complex64" else ["bool", "complex128"]:
            y = x.astype(source)

            def cast(c, y, target=target):
                return c + y.astype(np.dtype(target)).astype(c.dtype)

            expected = (y.astype("float32") if source == "float16" else y).astype(target)
            np.testing.assert_array_equal(fused(cast, np.zeros(6, complex), y), expected)


def test_complex_division_does_not_overflow():
    z = np.array([1e300 + 1e300j, 1e-300 - 2e-300j])
    np.testing.assert_allclose(fused(lambda c: c / (c * 2j), z), -0.5j, atol=1e-16)


def test_a_function_without_native_code_is_still_right():
    z = np.array([-4 + 0j, 2j])
    assert "sqrt" not in COMPLEX_RULES
    assert "sqrt to complex128" in cw.explain(cw.einsum, "i->i", z, epilogue=np.sqrt).reason
    np.testing.assert_array_equal(cw.einsum("i->i", z, epilogue=np.sqrt), np.sqrt(z))
