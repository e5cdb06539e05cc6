import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_small, gaussian, norm, wide
from tests.support.libraries import DTYPES
from tests.support.spectra import assert_phases_fixed, hard_cells

BACKENDS = ["library", "reference"]


def assert_eig(a, values, vectors):
    assert values.dtype == vectors.dtype == np.result_type(a, np.complex64)
    residual = wide(a) @ wide(vectors) - wide(vectors) * values[..., None, :]
    assert_small(residual, norm(a) + np.finfo(a.dtype).tiny, a.dtype, a.shape[-1])
    lengths = np.linalg.norm(vectors, axis=-2)
    np.testing.assert_allclose(lengths, 1, rtol=8 * np.finfo(a.dtype).eps)
    assert_phases_fixed(vectors)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_hard_cells(n, dtype, backend):
    kinds = ("gaussian", "repeated", "rank-deficient", "sparse integers", "huge", "tiny")
    a = np.concatenate([hard_cells(kind, 4, n, n, dtype) for kind in kinds])
    with cw.backend(backend):
        assert_eig(a, *cw.linalg.eig(a))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_cycles_and_jordan_blocks(n, backend):
    cycle, block = np.roll(np.eye(n), 1, axis=0), np.eye(n, k=1)
    a = np.array([cycle, block, block.T + np.eye(n), np.zeros((n, n))])
    with cw.backend(backend):
        assert_eig(a, *cw.linalg.eig(a))
        roots_of_unity = cw.linalg.eigvals(cycle)
    np.testing.assert_allclose(np.poly(roots_of_unity), [1, *[0] * (n - 1), -1], atol=1e-13)


def test_the_library_serves_by_default_and_keeps_conjugate_pairs_exact():
    a = gaussian((20, 5, 5))
    assert cw.explain(cw.linalg.eig, a).backend == "library"
    values = cw.linalg.eigvals(a)
    np.testing.assert_array_equal(np.sort(values), np.sort(values.conj()))
