import numpy as np
import pytest

import cellwise as cw
from cellwise._runtime._extension import core
from tests.support.cells import assert_same_bits, assert_small, gaussian, norm, wide
from tests.support.libraries import DTYPES, to_library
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


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(
    ("dtype", "ratio"),
    [("float64", 1e10), ("float64", 1e200), ("complex128", 1e305), ("float32", 1e30)],
)
def test_a_tiny_entry_that_a_huge_one_multiplies_counts(backend, library, dtype, ratio):
    a = np.array([[[2, ratio], [1 / ratio, 2]], [[2, 1], [1, 2]]], dtype)
    with cw.backend(backend):
        values, vectors = map(np.asarray, cw.linalg.eig(to_library(library, a)))
        alone = np.asarray(cw.linalg.eigvals(to_library(library, a)))
    tolerance = 30 * np.finfo(dtype).eps
    np.testing.assert_allclose(np.sort([values, alone]), [[[1, 3]] * 2] * 2, rtol=tolerance)
    slopes = vectors[0, 1] / vectors[0, 0] * ratio
    np.testing.assert_allclose(slopes, values[0] - 2, rtol=tolerance)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("n", [3, 7])
def test_a_diagonal_similarity_changes_no_eigenvalue(backend, n):
    rng = np.random.default_rng(n)
    chain = np.eye(n, k=1) + np.eye(n, k=-1) + np.diag(np.linspace(0, 1, n))
    plain = np.stack([rng.normal(size=(n, n)), chain, np.triu(chain), np.roll(np.eye(n), 1, 0)])
    exponents = np.linspace(-500, 500, n).astype(int)
    with cw.backend(backend):
        values = cw.linalg.eigvals(np.ldexp(plain, exponents[:, None] - exponents))
    distances = np.abs(values[:, :, None] - np.linalg.eigvals(plain)[:, None, :])
    assert max(distances.min(axis=1).max(), distances.min(axis=2).max()) < 1e-12


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 5, 12])
def test_a_lone_cell_has_the_bits_that_it_has_in_a_batch(n, dtype):
    """Only a few ordinary cells take the core's shortcut."""
    kinds = ("gaussian", "repeated", "rank-deficient", "sparse integers", "huge", "tiny")
    cells = [hard_cells(kind, 6, n, n, dtype) for kind in kinds]
    below_one = np.nextafter(*np.real(np.array([1, 0], dtype)))
    odd = [np.roll(np.eye(n), 1, 0), 2.0**20 * below_one * np.eye(n), -np.eye(n), np.eye(n, k=1)]
    a = np.concatenate([*cells, odd, np.full((1, n, n), np.nan)]).astype(dtype)
    (values, vectors), alone = cw.linalg.eig(a), cw.linalg.eigvals(a)
    assert core.ordinary_eig(a, np.linalg.eig) is None
    assert core.ordinary_eig(a[0], np.linalg.eig) is not None
    for index in [*range(len(a)), slice(4)]:
        got = *cw.linalg.eig(a[index]), cw.linalg.eigvals(a[index])
        for own, expected in zip(got, (values, vectors, alone), strict=True):
            assert_same_bits(own, expected[index])
