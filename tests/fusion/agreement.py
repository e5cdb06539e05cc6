"""Comparing a fused expression with the plain one, on any library."""

import contextlib
import functools
import re
import types
import warnings
import zlib

import array_api_compat
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import torch

import cellwise as cw
from tests.support.libraries import to_library, to_numpy

SCOPE = {"np": np, "torch": torch, "jax": jax, "jnp": jnp, "cw": cw, "scipy": scipy}
SCOPE |= {"compat": array_api_compat, "F": torch.nn.functional, "__name__": "case"}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.0, np.inf, -np.inf, np.nan]

# An argument's name says what its cell is.
CELLS = {"s": (), "t": (), "u": (3,), "v": (3,), "w": (5,), "a": (3, 3), "b": (3, 3), "r": (4, 3)}
CELLS |= {"p": (3, 3), "z": (3,), "c": (3, 3), "i": (), "j": (3,), "k": (2,), "m": (3,), "e": (0,)}
CELLS |= {"d": (2, 3, 4)}
_KINDS = {**dict.fromkeys("zc", "complex128"), **dict.fromkeys("ijk", "int64"), "m": "bool"}
_TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 3e-5, "complex64": 3e-5}


def cases(text):
    """Lines, or parts of lines between semicolons. `` | `` separates the statements of one."""
    return [x.strip() for x in re.split(r"[;\n]", text) if x.strip()]


def function_of(case):
    """The function whose last statement is its result, and the names of its arguments."""
    code = re.sub(r'"[^"]*"', "", case)
    names = [x for x in CELLS if re.search(rf"(?<![\w.]){x}\b(?!=[^=])", code)] or ["s"]
    *statements, result = case.split(" | ")
    lines = [f"xp = compat.array_namespace({', '.join(names)})", *statements, f"return {result}"]
    exec("\n    ".join([f"def case({', '.join(names)}):", *lines]), scope := dict(SCOPE))
    return scope["case"], names


def sample(name, batch, dtype=None, special=False):
    """p is positive definite, and i, j and k are indices of 3 elements."""
    rng, shape = np.random.default_rng(zlib.crc32(name.encode())), batch + CELLS[name]
    dtype = _KINDS.get(name) or dtype or "float64"
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if "int" in dtype:
        return np.asarray(rng.integers(0, 3 if name in _KINDS else 9, shape)).astype(dtype)
    draw = functools.partial(rng.choice, SPECIAL) if special else rng.standard_normal
    x = np.array(draw(shape), "complex128" if "complex" in dtype else "float64")
    if "complex" in dtype:
        x.imag = draw(shape)
    return np.asarray(x @ x.mT.conj() + np.eye(3) if name == "p" else x).astype(dtype)


def on(host):
    return jax.enable_x64(False) if host == "jax32" else contextlib.nullcontext()


def moved_to(host, x):
    return to_library(host.removesuffix("32"), x) if type(x) is np.ndarray else x


def plainly(function, arguments):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return function(*arguments)


def fused(function, names):
    signature = ", ".join(f"{x}({','.join(map(str, CELLS[x]))})" for x in names)
    return cw.fuse(signature)(function)


def assert_same(results, expected, told="", signed_zeros=False):
    if isinstance(expected, tuple | list):
        for x, y in zip(results, expected, strict=True):
            assert_same(x, y, told, signed_zeros)
        return
    if type(expected) not in (bool, int, float):
        assert results.dtype == expected.dtype, told
    x, y = (to_numpy(z) if hasattr(z, "dtype") else np.asarray(z) for z in (results, expected))
    assert x.shape[x.ndim - y.ndim :] == y.shape, told
    y = np.broadcast_to(y, x.shape)
    if x.dtype.kind in "biu":
        np.testing.assert_array_equal(x, y, told)
        return
    tolerance = _TOLERANCES.get(x.dtype.name, 1e-12)
    x, y = (z.astype(complex if z.dtype.kind == "c" else float) for z in (x, y))
    np.testing.assert_allclose(x, y, tolerance, tolerance, err_msg=told)
    if signed_zeros:
        assert (np.signbit(x.real) == np.signbit(y.real))[y == 0].all(), told


def agree(case, host="numpy", batch=(4,), dtype=None, special=False, backend=None, **given):
    """If the plain function has no result, return False. Otherwise the fused one must match it."""
    function, names = function_of(case)
    with on(host):
        own = (given[x] if x in given else sample(x, batch, dtype, special) for x in names)
        arguments = [moved_to(host, x) for x in own]
        try:
            expected = plainly(function, arguments)
        except (TypeError, ValueError, RuntimeError, AttributeError, IndexError, OverflowError):
            return False
        with cw.backend(backend) if backend else contextlib.nullcontext():
            results = fused(function, names)(*arguments)
        assert_same(results, expected, f"{case} on {host}, {dtype}, batch {batch}")
    return True


def refusal(case, host="numpy", batch=(4,)):
    """The message, which must point at the case."""
    function, names = function_of(case)
    with on(host), pytest.raises((TypeError, ValueError)) as caught:
        fused(function, names)(*(moved_to(host, sample(x, batch)) for x in names))
    assert 'File "<string>", line' in str(caught.value)
    return str(caught.value)


def module(source, name="helpers"):
    made = types.ModuleType(name)
    exec(source, vars(made))
    return made
