"""`check` passes what is right and catches what is wrong."""

import dask.array as da
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.snippets.functions import advance, look_up, matvec, named, square, take_slot
from tests.support.cells import gaussian
from tests.support.libraries import LIBRARIES, to_library


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_right_function_passes_in_any_library(library):
    a, v = gaussian((200, 3, 3), "float32"), gaussian((3,), "float32", 1)
    matvec.check(to_library(library, a), to_library(library, v))


def test_complex_whole_and_mut_arguments_pass():
    matvec.check(gaussian((9, 2, 2), "complex128"), gaussian((9, 2), "complex128", 1))
    square.check(gaussian(40), dim=40)
    x, counter = gaussian((5, 3)), np.zeros(1, np.int32)
    advance.check(x, x, 0.1)
    take_slot.check(gaussian(50_000), counter, np.zeros(50_000, np.int32), dim=50_000)
    assert counter[0] == 0
    assert x.tolist() == gaussian((5, 3)).tolist()


# `flaw` spoils one cell: its value if it is 1, and otherwise the adjoint of x or of the shared w.
@cw.native(
    "x(), w(), flaw():int32 -> y()",
    "y = w * max(x, 0) + (flaw == 1 ? 1e-8 : 0);",
    "if (x > 0) adj_x += adj_y * w * (flaw == 2 ? 1.001 : flaw == 3 ? NAN : 1);"
    "if (flaw != 4) adj_w += adj_y * max(x, 0);",
)
def relu(x, w, flaw):
    return w * np.fmax(x, 0)


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        (1, r"y disagrees with the reference in 1 of 10000 elements; at \(123,\)"),
        (2, r"adj_x disagrees with finite differences in 1 of 10000 cells, first at \(123,\)"),
        (3, "adj_x disagrees .* gives nan"),
        (4, "adj_w disagrees with finite differences"),
    ],
)
def test_one_wrong_cell_among_many_is_found(flaw, message):
    x, flaws = gaussian(10_000), np.zeros(10_000, np.int32)
    x[:3], x[123] = [1e-9, -1e-9, np.nan], 1
    relu.check(x, 1.5, flaws)
    flaws[123] = flaw
    with pytest.raises(AssertionError, match=message):
        relu.check(x, 1.5, flaws)


def test_ill_conditioned_cells_are_no_false_alarm():
    body = (
        "T d = a(0,0) * a(1,1) - a(0,1) * a(1,0); y = {a(1,1), -a(0,1), -a(1,0), a(0,0)}; y /= d;"
    )
    inverse = cw.native("a(2,2) -> y(2,2)", body)(lambda a: np.linalg.inv(a))
    inverse.check(gaussian((50_000, 2, 2), "float32"))


def test_indices_are_checked():
    with pytest.raises(IndexError, match="of table"):
        look_up.check(np.ones((2, 2)), [0, 2])


def test_it_does_not_pass_when_nothing_was_compared():
    with pytest.raises(ValueError, match="neither a reference nor an adj_snippet"):
        cw.native("x() -> y()", "y = x;")(named("f")).check(1.0)
    with pytest.raises(ValueError, match="no finite result"):
        square.check(np.full(3, np.nan), dim=3)


def test_dask_arrays_are_computed():
    x, flaws = da.from_array(gaussian(20), chunks=7), np.zeros(20, np.int32)
    relu.check(x, 1.5, da.from_array(flaws))
    with pytest.raises(AssertionError, match="y disagrees with the reference"):
        relu.check(x, 1.5, da.from_array(flaws + 1))


def test_arrays_without_dense_values_are_refused():
    with pytest.raises(TypeError, match="check needs arrays that have values"):
        jax.jit(matvec.check)(np.eye(2), np.ones(2))
    with pytest.raises(TypeError, match="a is a sparse tensor"):
        matvec.check(torch.eye(2).to_sparse(), torch.ones(2))
