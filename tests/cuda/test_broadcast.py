"""A matrix that many cells share is factored once in a block, and gives the bits of a copy."""

import itertools
from dataclasses import replace

import cupy
import numpy as np
import pytest

from cellwise._model._memory import dense_region
from cellwise.backends.cuda import _broadcast, _teams, _threads
from cellwise.backends.cuda._batch import Operand
from tests.cuda.arrays import launch_on, region_of, to_device, to_host
from tests.cuda.cases import Case
from tests.cuda.emulator.host import SANITIZER


def hard_inputs(case):
    """The seven matrices are ordinary, zero, NaN, huge, tiny, badly scaled and singular."""
    a, b, *others = case.inputs()
    a, top = a[0, :7].copy(), np.finfo(a.dtype).maxexp - 4
    a[3] *= 2.0**top
    a[4] *= 2.0**-top
    a[5, 0] *= 2.0**-top
    a[6, -1] = 0
    b[:, 1] *= 2.0**top
    b[:, 2] *= 2.0**-top
    b[:, 3, 0, 0] = np.inf
    return [a, b, *others]


def assert_same_as_copied(case, a, *others):
    copied = np.broadcast_to(a, (*case.batch, *a.shape[-2:])).copy()
    arrays = [*map(to_device, others)]
    (shared,), failed = case.run([to_device(a), *arrays], "cuda")
    (expected,), expected_failed = case.run([to_device(copied), *arrays], "cuda")
    assert shared.tobytes() == expected.tobytes()
    np.testing.assert_array_equal(failed, expected_failed)
    return shared, failed


def is_shared(case, *arrays):
    class Given(Case):
        def inputs(self):
            return arrays

    return "for_each_shar" in Given(**vars(case)).kernel().text


THREADS = Case("solve", "float32", 3, columns=1, batch=(7, 21))
TEAMS = Case("solve", "float32", 9, columns=2, batch=(7, 7))
# The sanitizers are for the two drivers, which these add nothing to.
OTHERS = [
    Case("cho_solve", "complex64", 2, columns=2, batch=(7, 9), variant=1),
    Case("lu_solve", "float64", 3, columns=1, batch=(7, 7)),
    Case("lstsq", "float32", 3, columns=1, batch=(7, 7)),
    Case("cho_solve", "complex64", 6, columns=1, batch=(7, 7)),
    Case("solve_triangular", "float64", 17, columns=1, batch=(7, 7), variant=1),
] * (not SANITIZER)


@pytest.mark.parametrize("case", [THREADS, TEAMS, *OTHERS], ids=str)
def test_each_row_of_a_batch_shares_a_matrix(case):
    a, *others = hard_inputs(case)
    assert is_shared(case, a[:, None], *others)
    result, failed = assert_same_as_copied(case, a[:, None], *others)
    assert np.isfinite(result[0, 0]).all()
    assert np.isnan(result[2]).all()
    assert case.name == "lstsq" or (failed[1].all() and not failed[0].any())


@pytest.mark.parametrize("case", [THREADS, replace(TEAMS, batch=(1, 7))], ids=str)
def test_a_matrix_with_no_batch(case):
    matrices, b = hard_inputs(case)
    assert is_shared(case, matrices[0], b)
    for a in matrices:
        assert_same_as_copied(case, a, b)


def test_each_column_of_a_batch_shares_a_matrix():
    a, b = hard_inputs(TEAMS)
    assert is_shared(TEAMS, a, b)
    assert_same_as_copied(TEAMS, a, b)


@pytest.mark.parametrize(("case", "columns"), [(THREADS, 150), (TEAMS, 72)], ids=str)
def test_many_columns_have_the_bits_of_few(case, columns):
    wide = replace(case, columns=columns, batch=(1, 7))
    a, b = hard_inputs(wide)
    assert is_shared(wide, a, b[0])
    (result,), failed = wide.run([to_device(a), to_device(b[0])], "cuda")
    for j in (0, 44, columns - case.columns):
        few = np.s_[..., j : j + case.columns]
        (expected,), wanted = case.run([to_device(a), to_device(b[0][few].copy())], "cuda")
        assert result[few].tobytes() == expected.tobytes()
        np.testing.assert_array_equal(failed, wanted)


def described(*shapes):
    regions = (dense_region((*shape, 2, 2), "float32") for shape in shapes)
    return [Operand.of(x, 2, "float32", "float32", False) for x in regions]


@pytest.mark.parametrize(
    ("a", "b", "reorder", "expected"),
    [
        ((), (5, 6), False, (1, 30)),
        ((5, 1), (5, 6), False, (5, 6)),
        ((6,), (5, 6), True, (6, 5)),
        ((6,), (5, 6), False, None),
        ((5, 1), (7, 5, 6), True, (5, 42)),
        ((5, 1), (7, 5, 6), False, (35, 6)),
        ((5, 1), (5, 3), True, None),
        ((5, 6), (6,), True, None),
        ((), (), True, None),
    ],
)
def test_the_batch_is_split_into_matrices_and_sharers(a, b, reorder, expected):
    sharing = _broadcast.split(described(a, b), reorder)
    assert (sharing and (sharing.matrices, sharing.sharers)) == expected


def test_a_block_takes_more_cells_only_once_the_device_is_full():
    spans = [_broadcast.split(described((), (10**e,))).span(128, 32) for e in (3, 5, 7, 9)]
    assert spans == [128, 128, 19 * 128, 64 * 128]
    assert _broadcast.split(described((10**6, 1), (10**6, 48))).span(128, 32) % 96 == 0


# Each matrix holds its own number. The first stage counts itself, and the second gives each cell
# the number that it got.
COUNT = "atomicAdd(reinterpret_cast<int*>(batch.extra[0]) + blockIdx.x * 1000 + int(number), 1);"
COUNTING = {
    "threads": lambda sharing: _threads.sharing_launch_for(
        "",
        f"const float number = *x0; {COUNT} return cw::Complex<float>(number);",
        "*x1 = state.re;",
        sharing,
        1,
        heavy=False,
    ),
    "teams": lambda sharing: _teams.sharing_launch_for(
        "",
        "x0.load(team); const float number = team.tile(0, 0);"
        f"if (team.lane == 0) {COUNT} return number;",
        "x1.store_scalar(team, state);",
        sharing,
        1,
    ),
}


@pytest.mark.parametrize(
    ("style", "shape"),
    [
        *itertools.product(COUNTING, [(1, 700), (3, 250)]),
        ("threads", (160, 4)),
        ("teams", (60, 5)),
    ],
)
def test_a_block_factors_each_of_its_matrices_once(monkeypatch, style, shape):
    monkeypatch.setattr(_broadcast, "_GROUPS", 2)
    numbers = np.arange(shape[0], dtype="float32")
    a = to_device(np.broadcast_to(numbers[:, None, None, None], (shape[0], 1, 17, 17)).copy())
    x = cupy.empty(shape, "float32")
    operands = [
        Operand.of(region_of(a), 2, "float32", "float32", is_output=False),
        Operand.of(region_of(x), 0, "float32", "float32", is_output=True),
    ]
    launch = COUNTING[style](_broadcast.split(operands))
    counts = to_device(np.zeros((launch.groups, 1000), "int32"))
    launch_on(launch, [a, x], [counts.data.ptr])
    np.testing.assert_array_equal(to_host(x), np.broadcast_to(numbers[:, None], shape))
    assert launch.groups <= 3
    assert to_host(counts).max() == 1
    assert to_host(counts).sum() < shape[0] + launch.groups
