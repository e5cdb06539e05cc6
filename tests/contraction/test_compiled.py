"""Epilogues that are compiled for the CPU."""

import numpy as np
import pytest

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise._runtime import _compiler
from cellwise.contraction._cpu import _compiled

RNG = np.random.default_rng(0)


@pytest.fixture
def compiled(monkeypatch, new_plans):
    """The sources that are handed to the compiler."""
    sources, library = [], _compiler.vector_library
    _compiled._library.cache_clear()
    monkeypatch.setattr(_compiler, "vector_library", lambda *x: sources.append(x) or library(*x))
    return sources


def activation(c, bias, count):
    return cw.epilogues.gelu_tanh(c + bias) + np.arctan2(c, 2.0)


def mixed(c, bias, count):
    return np.where(c > 0, c * count, bias), count // 3 + (c > bias)


def widened(c, bias, count):
    return c * np.exp(1j * count) + bias


def rotated(c, bias, count):
    return c * np.exp(1j * bias) + 0.5j


@pytest.mark.parametrize(
    ("subscripts", "shapes", "dtype", "epilogue"),
    [
        ("ik,kj->ij", [(67, 40), (40, 48)], "float32", activation),
        ("ik,kj->ij", [(7, 40), (40, 3)], "float32", activation),  # A pair of vectors, and a rest.
        ("ik,kj->ij", [(35, 40), (40, 37)], "float64", activation),
        ("ik,kj->ij", [(35, 40), (40, 37)], "float32", mixed),
        ("nik,nkj->nij", [(101, 3, 3), (101, 3, 3)], "complex128", rotated),
        ("nik,nkj->nij", [(101, 3, 3), (101, 3, 3)], "complex64", widened),
    ],
)
def test_it_gives_the_interpreters_bits(compiled, monkeypatch, subscripts, shapes, dtype, epilogue):
    operands = [RNG.normal(size=shape).astype(dtype) for shape in shapes]
    shape = np.einsum(subscripts, *operands).shape
    aux = [RNG.normal(size=shape[-1]).astype(operands[0].real.dtype), RNG.integers(-9, 9, shape)]
    interpreted = cw.einsum(subscripts, *operands, epilogue=epilogue, aux=aux)
    assert not compiled
    monkeypatch.setattr(_compiled, "LEAST_ELEMENTS", 1)
    forget_plans()
    got = cw.einsum(subscripts, *operands, epilogue=epilogue, aux=aux)
    assert len(compiled) == 1
    np.testing.assert_equal(got, interpreted)


def test_a_large_result_compiles_once_for_all_values(compiled):
    a, b = RNG.normal(size=(2, 1024, 2)).astype("float32")
    for scale in (0.5, 7.0, -3.0):
        got = cw.einsum("ik,jk->ij", a, b, epilogue=lambda c, s=scale: np.tanh(c * s) + 1.25)
        np.testing.assert_allclose(got, np.tanh(a @ b.T * scale) + 1.25, atol=1e-5)
    assert len(compiled) == 1


def test_a_compiler_that_fails_leaves_it_interpreted(compiled, monkeypatch):
    def refuse(*args):
        compiled.append(args)
        raise OSError("no space left")

    monkeypatch.setattr(_compiler, "vector_library", refuse)
    a = RNG.normal(size=(1024, 1))
    got = cw.einsum("ik,jk->ij", a, a, epilogue=lambda c: abs(c - 2) * 3)
    np.testing.assert_allclose(got, abs(a * a.T - 2) * 3)
    assert len(compiled) == 1
