"""Dense small cells skip the tile, and must get just what they would get in it."""

import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, definite, gaussian
from tests.support.solvers import assert_all_same_bits, run_quietly, with_spoilt_cells

NAMES = ("inv", "solve", "solve_vector", "det", "cholesky")
CELLS = 1500


def mostly_ordinary(name, n, dtype):
    """Cells that need pivoting, with a bad one now and then, so that long stretches have none."""
    a = (definite if name == "cholesky" else gaussian)((CELLS, n, n), dtype)
    shape = {"solve": (n, 1), "solve_vector": (n,)}.get(name)
    arrays = [a] if shape is None else [a, gaussian((CELLS, *shape), dtype, seed=1)]
    places = np.random.default_rng(n).choice(CELLS, 32, replace=False)
    for x, spoilt in zip(arrays, with_spoilt_cells([x[places] for x in arrays]), strict=True):
        x[places] = spoilt
    return arrays


def with_gaps(x):
    return np.repeat(x, 2, axis=0)[::2]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("name", NAMES)
def test_the_bits_are_those_of_strided_cells(isa, name, n, dtype):
    a, *rest = arrays = mostly_ordinary(name, n, dtype)
    expected = run_quietly(name, [with_gaps(x) for x in arrays])
    assert_all_same_bits(run_quietly(name, arrays), expected)
    assert_all_same_bits(run_quietly(name, [a.mT.copy().mT, *rest]), expected)

    def in_rows(x):
        return x.reshape(10, -1, *x.shape[1:])[:, :101]

    got = run_quietly(name, [in_rows(x) for x in arrays])
    assert_all_same_bits(got, [in_rows(x) for x in expected])


@pytest.mark.parametrize("transposed", [False, True])
def test_the_upper_factor_reads_only_the_upper_triangle(isa, transposed):
    a = definite((CELLS, 3, 3), "float64")
    expected = cw.linalg.cholesky(with_gaps(a), upper=True)
    a[:, [1, 2, 2], [0, 0, 1]] = np.nan
    assert_same_bits(cw.linalg.cholesky(a.mT.copy().mT if transposed else a, upper=True), expected)


@pytest.mark.parametrize("name", ["inv", "solve", "cholesky"])
def test_in_place_with_the_same_failures(isa, name):
    arrays, function = mostly_ordinary(name, 3, "float64"), getattr(cw.linalg, name)
    with pytest.raises(cw.LinAlgError) as expected:
        function(*map(with_gaps, arrays))
    with pytest.raises(cw.LinAlgError) as got:
        function(*arrays, out=arrays[-1])
    assert_same_bits(arrays[-1], expected.value.result)
    np.testing.assert_array_equal(got.value.failed, expected.value.failed)
