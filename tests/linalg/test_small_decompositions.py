"""Real cells up to 4 × 4, for which the CPU has rotations of their own, and streams."""

import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, gaussian
from tests.support.spectra import all_hard_cells, assert_eigh, assert_qr, assert_svd, unitary

IDENTITIES = {"eigh": assert_eigh, "svd": assert_svd, "qr": assert_qr}
pytestmark = [
    pytest.mark.parametrize("dtype", ["float32", "float64"]),
    pytest.mark.parametrize("n", [2, 3, 4]),
]


@pytest.mark.parametrize("name", IDENTITIES)
def test_dense_cells_have_the_bits_of_strided_ones(isa, name, n, dtype):
    """Odd cells are few, so that most packs hold none, or one among ordinary neighbours."""
    odd = all_hard_cells(2, n, n, dtype)
    odd[0, -1, 0], odd[1, 0, 0], odd[2], odd[3, :, 0] = np.nan, np.inf, 0, 0
    a = gaussian((2000, n, n), dtype)
    a[np.random.default_rng(0).choice(len(a), len(odd), replace=False)] = odd
    function = getattr(cw.linalg, name)
    expected = function(np.repeat(a, 2, axis=0)[::2])
    for dense in a, a.mT.copy().mT:
        for got, strided in zip(function(dense), expected, strict=True):
            assert_same_bits(got, strided)


@pytest.mark.parametrize("name", IDENTITIES)
def test_every_power_of_two_as_the_scale(isa, name, n, dtype):
    """That takes in each side of the bounds between which a cell is scaled simply, or not."""
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant + 4, info.maxexp - 6)
    x = np.random.default_rng(n).integers(-4, 5, (n, n)).astype(dtype)
    a = np.ldexp(x + x.T, exponents[:, None, None])
    IDENTITIES[name](a, *getattr(cw.linalg, name)(a))


def test_nearly_orthogonal_cells_whose_rotations_are_large_to_the_last(isa, n, dtype):
    """Their columns grow the most under fast rotations, and start at the largest working scale."""
    a = unitary((500, n, n), dtype) + 4 * np.finfo(dtype).eps * gaussian((500, n, n), seed=1)
    a = (1.99 * a / np.abs(a).max(axis=(1, 2), keepdims=True)).astype(dtype)
    assert_svd(a, *cw.linalg.svd(a))
