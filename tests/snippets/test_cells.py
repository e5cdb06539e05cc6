"""Cells: broadcasting, layouts, dtypes, libraries and threads."""

import pickle

import numpy as np
import pytest
import torch

import cellwise as cw
from tests.snippets.functions import advance, matvec, named, saxpy
from tests.support.cells import assert_same_bits, gaussian
from tests.support.layouts import LAYOUTS
from tests.support.libraries import LIBRARIES, to_library, to_numpy, torch_default_dtype

A, V = gaussian((5, 41, 3, 3)), gaussian((5, 41, 3), seed=1)


def expected(a, v):
    return (a @ v[..., None])[..., 0]


def test_matvec_on_each_instruction_set(isa):
    np.testing.assert_allclose(matvec(A, V), expected(A, V), atol=1e-14)


@pytest.mark.parametrize(
    ("a_batch", "v_batch"),
    [((), ()), ((), (70,)), ((7, 1), (3,)), ((2, 1, 90), (4, 1)), ((0,), ()), ((3, 0), (1,))],
)
def test_batches_broadcast(a_batch, v_batch):
    a, v = gaussian((*a_batch, 3, 3)), gaussian((*v_batch, 3), seed=1)
    np.testing.assert_allclose(matvec(a, v), expected(a, v), atol=1e-14, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout):
    a, v = LAYOUTS[layout](A, 2), LAYOUTS[layout](V, 1)
    assert_same_bits(matvec(a, v), matvec(A, V))
    assert cw.explain(matvec, a, v).copies == (2 if layout == "byte-swapped" else 0)


def test_a_cell_has_the_same_bits_alone_and_on_any_thread(threads):
    a, v = gaussian((100_000, 3, 3)), gaussian((100_000, 3), seed=1)
    threads(1)
    serial = matvec(a, v)
    threads(3)
    assert_same_bits(matvec(a, v), serial)
    assert_same_bits(matvec(a[77], v[77]), serial[77])


@pytest.mark.parametrize("layout", ["dense", "reversed", "fortran"])
@pytest.mark.parametrize("batch", [(15,), (16,), (2049,), (9, 100), (70, 3)])
def test_dense_arrays_are_read_in_place_beside_others(batch, layout):
    a, v = gaussian((*batch, 3, 3)), gaussian((*batch, 3), seed=1)
    wanted = matvec(LAYOUTS["every other"](a, 2), LAYOUTS["every other"](v, 1))
    np.testing.assert_allclose(wanted, expected(a, v), atol=1e-14)
    assert_same_bits(matvec(a, LAYOUTS[layout](v, 1)), wanted)
    assert_same_bits(saxpy(v, LAYOUTS[layout](v[..., :1], 1)), 2 * v + v[..., :1])


@pytest.mark.parametrize("n", [0, 17])
def test_other_sizes(n):
    a, v = gaussian((9, n, n)), gaussian((9, n), seed=1)
    np.testing.assert_allclose(matvec(a, v), expected(a, v), atol=1e-13, strict=True)


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_result_is_of_the_input_library(library):
    a, v = to_library(library, A), to_library(library, V)
    y = matvec(a, v)
    assert (type(y), y.device) == (type(a), a.device)
    assert cw.explain(matvec, a, v).backend == "cpu"
    assert_same_bits(to_numpy(y), matvec(A, V))
    assert to_numpy(saxpy(v, 1.0)).tolist() == (2 * V + 1).tolist()


@pytest.mark.parametrize(
    ("x", "y", "result"),
    [
        ("float32", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("int16", "bool", "float64"),
        ("float16", "float16", "float16"),
        ("bfloat16", "bfloat16", "bfloat16"),
        ("complex64", "float32", "complex64"),
    ],
)
def test_inputs_are_promoted(x, y, result):
    got = saxpy(np.arange(50).astype(x), np.ones(50, y))
    np.testing.assert_array_equal(got, (2 * np.arange(50) + 1).astype(result), strict=True)


def test_python_scalars_do_not_widen():
    x = np.ones(3, np.float32)
    assert saxpy(x, 0.5).dtype == saxpy(3, x).dtype == np.float32
    assert saxpy(x, np.float64(0.5)).dtype == saxpy(1, 2).dtype == np.float64
    np.testing.assert_array_equal(saxpy(x, 1j), np.full(3, 2 + 1j, np.complex64), strict=True)
    assert saxpy([1, 2], y=1).tolist() == [3, 5]


def test_integers_follow_a_change_of_the_default_dtype():
    x = torch.arange(3)
    assert saxpy(x, x).dtype == torch.float32
    with torch_default_dtype(torch.float64):
        assert saxpy(x, x).dtype == torch.float64


@cw.native(
    "x(), id(2):int64, keep():bool -> half(), next(2):int64, number():int32, odd():bool",
    "if (!keep) return; half = x / 2; next = {id[0] + 1, id[1] - 1}; number = tid; odd = tid % 2;",
)
def typed(x, id, keep): ...


@pytest.mark.parametrize("layout", ["dense", "fortran", "reversed", "every other", "misaligned"])
@pytest.mark.parametrize("batch", [(300,), (40, 3)])
def test_pinned_types_are_exact_and_tid_counts_in_c_order(layout, batch):
    number = np.arange(np.prod(batch)).reshape(batch)
    ids = np.stack([2**62 + number, -(2**61) - number], axis=-1)
    keep, lay = number % 5 != 0, LAYOUTS[layout]
    result = typed(lay(number.astype("float32"), 0), lay(ids, 1), lay(keep, 0))
    assert result._fields == ("half", "next", "number", "odd")
    wanted = (number / 2, ids + np.array([1, -1]), number, number % 2)
    for got, values, dtype in zip(result, wanted, ("f4", "i8", "i4", "?"), strict=True):
        mask = keep[..., None] if got.ndim > keep.ndim else keep
        np.testing.assert_array_equal(got, np.where(mask, values, 0).astype(dtype), strict=True)


def test_a_named_tuple_of_results_pickles():
    result = pickle.loads(pickle.dumps(typed(np.float32(3), [1, 2], True)))
    assert (result.half, result.next.tolist()) == (1.5, [2, 1])


def test_an_unnamed_cell_is_returned_and_dim_gives_the_batch():
    ramp = cw.native("-> (3)", "return {tid, 2 * tid, 0.5};")(named("ramp"))
    assert ramp(dim=(2, 2)).tolist() == [[[0, 0, 0.5], [1, 2, 0.5]], [[2, 4, 0.5], [3, 6, 0.5]]]
    assert saxpy(1.0, [1.0, 2.0], dim=(3, 2)).tolist() == [[3, 4]] * 3


@pytest.mark.parametrize("layout", sorted(set(LAYOUTS) - {"read-only"}))
def test_a_mut_cell_is_updated_in_place(layout):
    x = LAYOUTS[layout](V.copy(), 1)
    assert advance(x, V[0], 0.5) is None
    np.testing.assert_array_equal(x, V + 0.5 * V[0])


def test_an_input_may_overlap_a_mut_argument():
    x = gaussian((5000, 3))
    wanted = x + x[::-1]
    advance(x, x[::-1], 1.0)
    np.testing.assert_array_equal(x, wanted)
    tensor = torch.tensor(wanted)
    advance(tensor, tensor[0], 1.0)
    np.testing.assert_array_equal(tensor, wanted + wanted[0])
    assert tensor._version > 0


def test_slow_cells_are_spread_over_threads(threads):
    who = cw.native(
        "x() -> thread():uint64",
        "usleep(3000); thread = (uint64_t)pthread_self();",
        header="#include <pthread.h>\n#include <unistd.h>",
    )(named("who"))
    threads(2)
    assert len(set(who(np.zeros(48)).tolist())) == 2


@pytest.mark.parametrize("name", ["snippet", "run", "call"])
def test_a_function_may_share_its_name_with_generated_code(name):
    assert cw.native("x() -> y()", "y = 2 * x;")(named(name))(np.ones(2)).tolist() == [2, 2]
