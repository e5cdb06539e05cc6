"""A cell gets the same bits by every path through the driver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellwise as cw
from tests.support.cells import assert_same_bits, definite, gaussian, inputs_for
from tests.support.layouts import LAYOUTS
from tests.support.libraries import DTYPES
from tests.support.solvers import (
    NAMES,
    SOLVERS,
    WITH_COLUMNS,
    WITH_OUT,
    assert_all_close,
    assert_all_same_bits,
    cell_ranks,
    run,
    run_quietly,
    with_spoilt_cells,
)


def spread_out(name, arrays):
    """Dense copies with one batch axis and nothing shared, and the batch shape they came from."""
    splits = [x.ndim - rank for x, rank in zip(arrays, cell_ranks(name), strict=True)]
    pairs = list(zip(arrays, splits, strict=True))
    batch = np.broadcast_shapes(*(x.shape[:split] for x, split in pairs))
    count = int(np.prod(batch))
    return batch, [
        np.broadcast_to(x, batch + x.shape[split:]).copy().reshape(count, *x.shape[split:])
        for x, split in pairs
    ]


def run_densely(name, arrays):
    batch, dense = spread_out(name, arrays)
    return [x.reshape(batch + x.shape[1:]) for x in run_quietly(name, dense)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_the_core_agrees_with_the_reference(isa, name, dtype):
    for n in (1, 2, 3, 4, 5, 10):
        arrays = inputs_for(name, (19,), n, dtype, k=2)
        with cw.backend("reference"):
            expected = run(name, arrays)
        assert_all_close(run(name, arrays), expected, n)


@pytest.mark.parametrize("dtype", [*DTYPES, "float16"])
@pytest.mark.parametrize("name", NAMES)
def test_every_layout(isa, name, dtype):
    for n in (2, 3, 4, 7):
        arrays = inputs_for(name, (3, 23), n, dtype, k=3)
        expected = run(name, arrays)
        for layout in LAYOUTS.values():
            placed = list(map(layout, arrays, cell_ranks(name)))
            assert_all_same_bits(run(name, placed), expected)
            assert all(map(np.array_equal, placed, arrays))


@pytest.mark.parametrize("backend", ["reference", "library"])
@pytest.mark.parametrize("name", NAMES)
def test_every_layout_in_array_code(name, backend):
    arrays = inputs_for(name, (2, 3), 3, k=2)
    expected = run(name, arrays)
    for layout in LAYOUTS.values():
        placed = list(map(layout, arrays, cell_ranks(name)))
        with cw.backend(backend):
            assert_all_close(run(name, placed), expected, 3)
        assert all(map(np.array_equal, placed, arrays))


def scattered(x, rng):
    """The same values with the axes in any order, each with any step and gap."""
    order, steps = rng.permutation(x.ndim), rng.choice([1, 1, 1, -1, 2, -3], x.ndim)
    if rng.random() < 0.5:
        order = np.arange(x.ndim)
    shape = np.array(x.shape, int)[order]
    whole = np.full(shape * abs(steps) + rng.choice([0, 0, 1, 3], x.ndim), 77, x.dtype)
    view = whole[(*(slice(None, None, s) for s in steps), ...)][(*map(slice, shape), ...)]
    view = view.transpose(np.argsort(order))
    view[...] = x
    return view, whole


@st.composite
def problems(draw):
    name = draw(st.sampled_from(WITH_OUT))
    batch = draw(st.lists(st.sampled_from([1, 2, 3, 5, 8, 17, 70]), max_size=3))
    n = draw(st.sampled_from([1, 2, 3, 4, 5, 9]))
    k = draw(st.sampled_from([1, 2, 3, 5, 16, 67]))
    while np.prod(batch) * n * max(n, k) > 30_000:
        batch.pop()
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    arrays = []
    for cell in [(n, n), (n,) if name == "solve_vector" else (n, k)][: len(cell_ranks(name))]:
        own = [extent if draw(st.booleans()) else 1 for extent in batch]
        x = rng.normal(size=(*own, *cell)) * 4 + (0 if arrays else 20 * np.eye(n))
        dtype = np.dtype(draw(st.sampled_from([*DTYPES, "float16", "int16"])))
        x = (x + 1j * rng.normal(size=x.shape) if dtype.kind == "c" else x).astype(dtype)
        x = scattered(x, rng)[0]
        arrays.append(np.broadcast_to(x, (*batch, *cell)) if draw(st.booleans()) else x)
    return name, arrays, rng


@settings(max_examples=250)
@given(problem=problems())
def test_any_shapes_strides_and_dtypes(isa, problem):
    name, arrays, rng = problem
    (expected,) = run_densely(name, arrays)
    assert_all_same_bits(run_quietly(name, arrays), [expected])

    out, whole = scattered(np.zeros_like(expected), rng)
    run(name, arrays, out=out, **({} if name == "det" else {"on_error": "nan"}))
    assert_same_bits(out, expected)
    out[...] = 77
    assert np.all(whole == 77), "a gap in out was written"


@pytest.mark.parametrize("strides", [(1, 1, 1), (1, 3, 1), (2, 1, 2), (9, 0, 1), (5, 1, 0)])
def test_cells_that_overlap(isa, strides):
    x = np.lib.stride_tricks.as_strided(gaussian(400), (40, 3, 3), 8 * np.array(strides))
    assert_all_same_bits(run_quietly("inv", [x]), run_densely("inv", [x]))


SHARINGS = [
    ((), (300,)),
    ((300,), ()),
    ((3, 1), (3, 200)),
    ((3, 1), (5,)),
    ((40, 1), (7,)),
    ((41,), (6, 41)),
    ((5, 1, 7, 1), (3, 1, 2)),
]


@pytest.mark.parametrize(("own", "other"), SHARINGS, ids=str)
@pytest.mark.parametrize("name", SOLVERS)
def test_shared_operands(route, name, own, other):
    for n in (3, 10):
        a, b = inputs_for(name, own, n, k=2)[0], inputs_for(name, other, n, k=2)[1]
        got, expected = run(name, [a, b]), run_densely(name, [a, b])
        if route == "library":
            assert_all_close(got, expected, n)
        else:
            assert_all_same_bits(got, expected)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("name", WITH_COLUMNS)
def test_a_column_does_not_depend_on_the_others(isa, name, dtype):
    for n in (2, 4, 7, 11, 29):
        a, b = with_spoilt_cells(inputs_for(name, (18,), n, dtype, k=203))
        (whole,) = run_quietly(name, [a, b])
        for cells in (2, 18):
            for k in (1, 2, 3, 4, 5, 7, 16, 64, 65):
                part = run_quietly(name, [a[:cells], b[:cells, :, -k:]])
                assert_all_same_bits(part, [whole[:cells, :, -k:]])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_a_cell_does_not_depend_on_its_batch_or_neighbours(isa, name, dtype):
    for n in (*range(1, 11), 16, 28, 29):
        arrays = with_spoilt_cells(inputs_for(name, (35,), n, dtype, k=2))
        together = run_quietly(name, arrays)
        order = np.random.default_rng(n).permutation(35)
        for index in [*range(20), order, order[:17], order[:7]]:
            alone = run_quietly(name, [x[index] for x in arrays])
            assert_all_same_bits(alone, [x[index] for x in together])


@pytest.mark.parametrize("name", NAMES)
def test_a_cell_does_not_depend_on_the_thread_count(isa, threads, name):
    cells = with_spoilt_cells(inputs_for(name, (48,), 5, k=2))
    calls = [[np.concat([x] * 101) for x in cells]]
    if name in WITH_COLUMNS:
        calls += [[cells[0][:3], gaussian((5, 9001))], [cells[0], gaussian((150, 1, 5, 2))]]
    for arrays in calls:
        threads(1)
        expected = run_quietly(name, arrays)
        for count in (2, 7):
            threads(count)
            assert_all_same_bits(run_quietly(name, arrays), expected)


@pytest.mark.parametrize(("batch", "n", "k"), [((0,), 3, 2), ((2, 0, 3), 5, 70), ((4,), 0, 2)])
@pytest.mark.parametrize("name", NAMES)
def test_empty_batches_and_cells(route, name, batch, n, k):
    arrays = [np.ones((*batch, n, n), "float32"), np.ones((*batch, n, k), "float32")]
    if name == "solve_vector":
        arrays[1] = arrays[1][..., 0]
    arrays = arrays[: len(cell_ranks(name))]
    one, zero = np.ones(batch, "float32"), np.zeros(batch, "float32")
    expected = {"det": [one], "slogdet": [one, zero]}.get(name, [arrays[-1]])
    assert_all_same_bits(run(name, arrays), expected)


@pytest.mark.parametrize("name", WITH_COLUMNS)
def test_no_right_hand_sides_cannot_fail(route, name):
    assert run(name, [np.zeros((4, 3, 3)), np.ones((3, 0))])[0].shape == (4, 3, 0)


def test_the_most_batch_axes(route):
    a, b = inputs_for("solve", (2, 3), 2, k=70)
    batch = (2, *[1] * 30, 3)
    x = cw.linalg.solve(a.reshape(*batch, 2, 2), b.reshape(*batch, 2, 70))
    assert_same_bits(x, cw.linalg.solve(a, b).reshape(*batch, 2, 70))


@pytest.mark.parametrize(("k", "dtype"), [(68, "float32"), (131, "complex128")])
@pytest.mark.parametrize("name", ["solve", "cho_solve", "solve_triangular"])
def test_many_columns_of_a_large_cell_go_in_groups(isa, name, k, dtype):
    a, b = definite((3, 11, 11), dtype), gaussian((3, 11, k), dtype)
    a[1] = 0
    solve = getattr(cw.linalg, name)
    expected = np.concat([solve(a, x, on_error="nan") for x in np.array_split(b, 3, -1)], -1)
    assert_same_bits(solve(a, b[..., ::-1], on_error="nan")[..., ::-1], expected)
    with pytest.raises(cw.LinAlgError) as error:
        solve(a, b, out=b)
    assert error.value.failed.tolist() == [False, True, False]
    assert_same_bits(b, expected)
