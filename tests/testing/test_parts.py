"""The strategies, the assertion and the command."""

import array_api_strict
import numpy as np
import pytest
import torch
from hypothesis import find, given
from hypothesis import strategies as st

from cellwise.testing import assert_close, strategies
from cellwise.testing._survey import STANDARD, main
from tests.support.libraries import DTYPES, HALVES, LIBRARIES, to_library
from tests.support.processes import run_python

any_dtype = st.sampled_from(DTYPES)


@given(strategies.positive_definite(condition=1e3, dtype=any_dtype))
def test_positive_definite(x):
    np.testing.assert_array_equal(x, x.conj().mT)
    assert np.linalg.eigvalsh(x).min() > 0.99e-3


@given(strategies.conditioned(1e9, batch=(2, 3), dtype="complex128"))
def test_conditioned(x):
    np.testing.assert_allclose(np.linalg.cond(x), np.full((2, 3), 1e9), rtol=1e-5, strict=True)


@given(strategies.rank_deficient(), strategies.rank_deficient(rank=2))
def test_rank_deficient(x, of_rank_two):
    assert np.all(np.linalg.matrix_rank(x, rtol=1e-10) < x.shape[-1])
    assert np.all(np.linalg.matrix_rank(of_rank_two, rtol=1e-10) == 2)


@given(strategies.repeated_eigenvalues(n=st.integers(2, 9)))
def test_repeated_eigenvalues(x):
    assert np.all(np.diff(np.linalg.eigvalsh(x)).min(axis=-1) < 1e-13)


@given(strategies.odd_layouts(st.just(np.arange(12.0).reshape(2, 3, 2))))
def test_odd_layouts_keep_the_values(x):
    assert x.tolist() == np.arange(12.0).reshape(2, 3, 2).tolist()


@pytest.mark.parametrize("flag", ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
def test_odd_layouts_are_odd(flag):
    assert find(strategies.odd_layouts(strategies.matrices(n=2)), lambda x: not x.flags[flag]).size


def test_impossible_cells_are_refused():
    with pytest.raises(ValueError, match="condition must be finite and at least 1"):
        strategies.conditioned(0.5)
    with pytest.raises(ValueError, match="n must be at least 4"):
        find(strategies.rank_deficient(rank=3, n=3), lambda _: True)


def test_only_the_strategies_need_hypothesis():
    assert "cellwise[testing]" in run_python("""
        import sys
        sys.modules["hypothesis"] = None
        import numpy as np, cellwise as cw
        cw.testing.check("det", cw.linalg.det, xp=np, sizes=[2])
        try:
            cw.testing.strategies.matrices()
        except ImportError as error:
            print(error)
    """)


@pytest.mark.parametrize("library", LIBRARIES)
def test_assert_close_takes_every_library(library):
    for dtype in DTYPES + (HALVES if library in ("torch", "jax") else ()):
        x, y = (to_library(library, np.array([value, np.nan], dtype)) for value in (1, 2))
        assert_close((x, y), (x, y))
        assert_close(x, y, atol=1)
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            assert_close(x, y)


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (np.ones(2), torch.ones(2), "its namespace is numpy, not torch"),
        (array_api_strict.ones(2), to_library("strict", np.ones(2)), "its device is"),
        (torch.ones(2), torch.ones(2).double(), "its dtype is torch.float32"),
        (np.ones(1), np.ones(2), r"its shape is \(1,\), not \(2,\)"),
        ([1.0], np.ones(1), "it is a list"),
        (np.ones(2), (np.ones(1), np.ones(1)), "a tuple of 2 arrays"),
        (np.array(2**60 + 1), np.array(2**60), "not equal"),
        (np.array(1 + 1e-13), np.array(1.0), "Not equal to tolerance"),
    ],
)
def test_assert_close_names_the_difference(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected)


def test_the_command_prints_a_row_for_each_function(capsys):
    assert main(["numpy.linalg", "--only", "inv", "polar", "--sizes", "2"]) == 1
    printed = " ".join(capsys.readouterr().out.split())
    assert "| inv | pass | pass | pass | FAIL | pass | pass |" in printed
    assert "| polar | missing |" in printed
    assert "- inv fails on failure: it raised LinAlgError" in printed


def test_the_command_runs_as_a_module():
    printed = run_python("""
        import runpy, sys
        sys.argv[1:] = "cellwise.linalg --sizes 3 --dtypes float32".split()
        runpy.run_module("cellwise.testing", run_name="__main__")
    """)
    assert printed.count("pass") == 6 * len(STANDARD)
    assert set(STANDARD) == {*array_api_strict.linalg.__all__, "eig", "eigvals"}


@pytest.mark.parametrize("arguments", [["no.such.module"], ["json"], ["numpy", "--sizes", "0"]])
def test_the_command_refuses_what_it_cannot_test(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "error:" in capsys.readouterr().err


def test_the_command_tests_gradients(capsys):
    options = "--gradients --level accuracy --only inv det --sizes 2 --dtypes float64"
    assert main(["torch.linalg", *options.split()]) == 1
    printed = " ".join(capsys.readouterr().out.split())
    assert "| inv | pass | pass | pass | | det | pass | pass | FAIL |" in printed
