"""Whole arrays, atomics and checked mode."""

import numpy as np
import pytest

import cellwise as cw
from tests.snippets.functions import look_up, named, square
from tests.support.cells import gaussian
from tests.support.layouts import LAYOUTS
from tests.support.libraries import LIBRARIES, to_library, to_numpy

X = gaussian(1003)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_are_honoured(layout):
    np.testing.assert_array_equal(square(LAYOUTS[layout](X, 1), dim=X.size), X * X)
    table, rows = gaussian((7, 4)), np.array([6, 0, 3], np.int32)
    got = look_up(LAYOUTS[layout](table, 2), rows)
    np.testing.assert_allclose(got, table[rows] @ [1, 2, 3, 4], atol=1e-14)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_whole_result_starts_at_zero(library):
    x = to_library(library, X)
    out = square(x, dim=10)
    assert (type(out), out.device) == (type(x), x.device)
    np.testing.assert_array_equal(to_numpy(out), np.where(np.arange(X.size) < 10, X * X, 0))


def test_a_new_length_needs_no_new_kernel():
    assert square.source(X, dim=5) == square.source(X[:9], dim=9)
    assert square(X[:0], dim=0).shape == (0,)


def test_a_half_whole_array_is_computed_in_float32():
    x = np.arange(9, dtype="float16")
    np.testing.assert_array_equal(square(x, dim=9), x * x, strict=True)


@cw.native(
    "x(), bin():int32, mut total[1], mut pairs[2,2]:int64 -> counts[4]:int32, sums[4]",
    """
    atomic_add(counts, bin, 1);
    atomic_add(sums[bin], x);
    atomic_add(&total[0], x);
    atomic_add(pairs, bin / 2, bin % 2, 1LL << 33);
    """,
)
def histogram(x, bin, total, pairs): ...


@pytest.mark.parametrize("layout", ["dense", "every other", "misaligned", "byte-swapped"])
def test_atomic_add_loses_nothing(layout, threads):
    threads(4)
    rng = np.random.default_rng(0)
    x, bins = rng.integers(0, 9, 200_000).astype(float), rng.integers(0, 4, 200_000, np.int32)
    total, pairs = LAYOUTS[layout](np.ones(1), 1), LAYOUTS[layout](np.zeros((2, 2), np.int64), 2)
    counts, sums = histogram(x, bins, total, pairs)
    assert counts.tolist() == np.bincount(bins).tolist() == (pairs.ravel() >> 33).tolist()
    assert sums.tolist() == np.bincount(bins, x).tolist()
    assert total[0] == 1 + x.sum()


def test_a_whole_input_that_overlaps_a_mut_one_is_read_as_it_was():
    shift = cw.native("x[m], mut y[m]", "if (tid > 0) y[tid] = x[tid - 1];")(named("shift"))
    x = np.arange(100.0)
    shift(x, x, dim=100)
    assert x.tolist() == [0, *range(99)]


@pytest.mark.parametrize("row", [7, -1, 2**31 - 1])
def test_checked_mode_names_the_index(row):
    rows = np.array([0, 6, row, 99], np.int32)
    message = f"index {row} is out of range for axis 0 of table, which has size 7, at tid 2"
    with pytest.raises(IndexError, match=message):
        look_up(np.ones((7, 4)), rows, checked=True)
    assert look_up(np.ones((7, 4)), rows[:2], checked=True).tolist() == [10, 10]


@pytest.mark.parametrize(
    ("i", "j", "k", "message"),
    [
        (0, 3, 0, "index 3 .* axis 1 of a, which has size 3"),
        (2, 0, 0, "index 2 .* axis 0 of a, which has size 2"),
        (0, 0, 5, "index 5 .* axis 0 of a local matrix, which has size 4"),
        (1, 0, 3, "index 3 .* axis 0 of y, which has size 2"),
    ],
)
def test_checked_mode_covers_cells_and_local_matrices(i, j, k, message):
    with pytest.raises(IndexError, match=message):
        pick(np.ones((2, 3)), i, j, k, checked=True)


@cw.native(
    "a(2,3), i():int32, j():int32, k():int32 -> y(2)",
    "cw::Vector<T, 4> local; local[k] = a(i, j); y(k) = local(k);",
)
def pick(a, i, j, k): ...


def test_checked_mode_covers_the_backward_pass():
    slip = cw.native("x[m] -> y()", "y = x[tid];", "adj_x[tid + 1] += adj_y;")(named("slip"))
    _, pullback = slip.vjp(X, dim=X.size, checked=True)
    with pytest.raises(IndexError, match=r"index 1003 .* of adj_x, .* backward pass"):
        pullback(X)
