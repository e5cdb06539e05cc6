import numpy as np
import pytest
import scipy.linalg

import cellwise as cw
from cellwise._runtime import _headers
from cellwise.frameworks import _lapack, _numpy
from tests.support.cells import assert_same_bits, assert_small, gaussian, norm, wide
from tests.support.libraries import DTYPES, to_library
from tests.support.spectra import assert_phases_fixed, hard_cells

BACKENDS = ["cpu", "library", "reference"]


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


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_real_cell_has_real_values_and_exact_pairs_in_descending_order(backend):
    a = gaussian((60, 5, 5))
    with cw.backend(backend):
        (values, vectors), alone = cw.linalg.eig(a), cw.linalg.eigvals(a)
    for found in values, alone:
        np.testing.assert_array_equal(found[:, ::-1], np.sort(found.conj()))
        np.testing.assert_allclose(found[:, ::-1], np.sort(np.linalg.eigvals(a)), atol=1e-12)
    columns = vectors.mT
    assert not columns[values.imag == 0].imag.any()
    np.testing.assert_allclose(
        columns[values.imag < 0], columns[values.imag > 0].conj(), atol=1e-15
    )


def test_the_kernel_takes_cells_up_to_32():
    routes = [cw.explain(cw.linalg.eig, np.eye(n)).backend for n in (32, 33)]
    assert routes == ["cpu", "library"]


def stalling_cells(n, rng):
    """Those on which the usual shifts make no progress, or very little."""
    order = np.argsort(rng.random((40, n)))
    yield np.eye(n)[order] * rng.choice([-1, 1], (40, n, 1))
    yield rng.integers(-1, 2, (200, n, n)) * (rng.random((200, n, n)) < 2 / n)
    small, links = np.geomspace(1e-16, 1, 33)[:, None, None], np.diag(np.arange(n - 1) % 2, 1)
    swaps = np.diag(1 - np.arange(n - 1) % 2, 1)
    yield swaps + swaps.T + small * (links - links.T)  # Day (1996).
    yield swaps + swaps.T + small * (links.T + np.eye(n, k=n - 1))
    chain = np.eye(n, k=1) * 10 ** -rng.uniform(0, 12, (40, n, 1))
    yield np.concatenate([chain - chain.mT, chain + chain.mT])
    basis = np.linalg.qr(rng.normal(size=(40, n, n))).Q
    yield basis @ (np.eye(n, k=1) * rng.integers(0, 2, (40, n, 1))) @ basis.mT


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 4, 8, 32])
def test_cells_on_which_the_usual_shifts_stall(n, dtype):
    a = np.concatenate([*stalling_cells(n, np.random.default_rng(n))]).astype(dtype)
    a = a[:: 1 + n // 8]
    assert_eig(a, *cw.linalg.eig(a))


@pytest.mark.parametrize("dtype", DTYPES)
def test_entries_of_every_size_converge(dtype):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(20_000, 3, 3)) * 10 ** rng.uniform(-36, 36, (20_000, 3, 3))
    a = (a * (rng.random(a.shape) < 0.5)).astype(dtype)
    assert all(np.isfinite(x).all() for x in cw.linalg.eig(a))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 12])
def test_a_permuted_triangle_has_its_diagonal_exactly(n, dtype):
    order = np.random.default_rng(n).permutation(n)
    a = (np.triu(gaussian((n, n), dtype), 1) + np.diag(np.arange(n) // 3)).astype(dtype)
    for cell in a.T, a[order][:, order]:
        np.testing.assert_array_equal(cw.linalg.eigvals(cell)[::-1], np.arange(n) // 3)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "roots", [10.0 ** np.arange(-6, 7, 2), [0, 1e-4, 1, 1e4], [1e-9, 2e-9, 4e-9]]
)
def test_a_badly_scaled_companion_matrix_keeps_its_small_roots(roots, dtype):
    companion = scipy.linalg.companion(np.poly(roots)).astype(dtype)
    for cell in companion, companion.T:
        np.testing.assert_allclose(cw.linalg.eigvals(cell)[::-1], roots, rtol=1e-12)


def test_a_cell_on_which_the_kernel_gives_up_fails_alone(monkeypatch):
    """No such cell is known, so this copy of the kernel gives up before it would break a cycle."""
    read, limit = _headers.read, "30 * (n > 10 ? n : 10)"
    assert limit in read("cellwise/hessenberg.hpp")
    monkeypatch.setattr(_headers, "read", lambda x: (read(x) or "").replace(limit, "8") or None)

    @cw.native("a(5,5) -> largest()", "largest = real(cw::eigvals(a)(0));")
    def impatient(a): ...

    a = np.array([np.ones((5, 5)), np.roll(np.eye(5), 1, 0), np.ones((5, 5)) + np.eye(5)])
    with pytest.raises(cw.LinAlgError) as caught:
        impatient(a, on_error="raise")
    assert caught.value.failed.tolist() == [False, True, False]
    np.testing.assert_allclose(caught.value.result, [5, np.nan, 6])


def test_a_cell_on_which_the_library_gives_up_fails_alone(monkeypatch):
    def lapack(a):
        return np.where(a[:, 0, :1] < 0, np.nan, np.diagonal(a, 0, 1, 2))

    monkeypatch.setitem(_numpy._ROUTINES, "eigvals", lapack)
    monkeypatch.setattr(_lapack.Lapack, "eigvals", staticmethod(lapack))
    a = np.array([np.eye(40), -np.eye(40), np.full((40, 40), np.nan)])
    with pytest.raises(cw.LinAlgError, match="1 of 3 cells is too hard") as caught:
        cw.linalg.eigvals(a)
    np.testing.assert_array_equal(caught.value.result[:, 0], [1, np.nan, np.nan])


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
    np.testing.assert_allclose([values, alone], [[[3, 1]] * 2] * 2, rtol=tolerance)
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
    kinds = ("gaussian", "repeated", "rank-deficient", "sparse integers", "huge", "tiny", "graded")
    cells = [hard_cells(kind, 6, n, n, dtype) for kind in kinds]
    below_one = np.nextafter(*np.real(np.array([1, 0], dtype)))
    odd = [np.roll(np.eye(n), 1, 0), 2.0**20 * below_one * np.eye(n), -np.eye(n), np.eye(n, k=1)]
    a = np.concatenate([*cells, odd, np.full((1, n, n), np.nan)]).astype(dtype)
    (values, vectors), alone = cw.linalg.eig(a), cw.linalg.eigvals(a)
    assert_same_bits(alone, values)
    for index in [*range(len(a)), slice(4)]:
        got = *cw.linalg.eig(a[index]), cw.linalg.eigvals(a[index])
        for own, expected in zip(got, (values, vectors, alone), strict=True):
            assert_same_bits(own, expected[index])
