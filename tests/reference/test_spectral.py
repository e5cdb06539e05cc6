"""The textbook's spectral algorithms, called alone: no guard, no scaling and no convention."""

import inspect
import itertools

import array_api_compat
import mpmath
import numpy as np
import pytest
import scipy.linalg

import cellwise as cw
from cellwise._runtime._extension import core
from cellwise.reference import _spectral_functions
from cellwise.reference._pairs import Pairs
from cellwise.reference._textbook import _jacobi, _one_sided_jacobi, _shifted_qr
from cellwise.reference._textbook._householder import householder_qr, reflect, reflector
from cellwise.reference._textbook._inverse_scaling import triangle_logarithm
from cellwise.reference._textbook._scaling_and_squaring import count_squarings, scale_and_square
from cellwise.reference._textbook._triangular_recurrences import (
    triangle_eigenvectors,
    triangle_root,
    triangle_sylvester,
)
from tests.support.cells import adjoint, assert_same_bits, assert_small, definite, gaussian, norm
from tests.support.libraries import to_library, to_numpy
from tests.support.spectra import all_hard_cells, assert_near, assert_orthonormal

NUMPY = array_api_compat.array_namespace(np.empty(0))
each_dtype = pytest.mark.parametrize("dtype", ["float32", "complex128"])


@pytest.fixture(params=["numpy", "strict"])
def run(request):
    """Call an algorithm on arrays of one library, and give its results as NumPy arrays."""

    def call(algorithm, *arguments):
        given = [to_library(request.param, x) if type(x) is np.ndarray else x for x in arguments]
        found = algorithm(array_api_compat.array_namespace(given[0]), *given)
        return [*map(to_numpy, found)] if isinstance(found, tuple) else to_numpy(found)

    return call


def hermitian(n, dtype):
    a = gaussian((4, n, n), dtype)
    return a + adjoint(a)


def triangles(n, dtype, seed=0):
    """Their eigenvalues are in the right half-plane."""
    return np.triu(gaussian((4, n, n), dtype, seed=seed)) + 5 * np.eye(n, dtype=dtype)


def diagonal(a):
    return np.diagonal(a, axis1=-2, axis2=-1)


@each_dtype
def test_a_rotation_makes_two_by_two_diagonal_by_the_smaller_angle(run, dtype):
    a = hermitian(2, dtype)
    a[0, 0, 0] = a[0, 1, 1]
    alpha, beta = diagonal(a).real.T
    c, s, shift = run(_jacobi.rotation, alpha, beta, a[:, 0, 1], np.arange(4) == 3)
    assert (c[3], s[3], shift[3]) == (1, 0, 0)
    assert np.all(abs(s) <= c * (1 + 1e-6))
    j = np.moveaxis(np.array([[c, s], [-s.conj(), c]]), -1, 0)
    assert_orthonormal(j)
    expected = np.stack([alpha - shift, beta + shift], -1)[..., None] * np.eye(2)
    assert_near((adjoint(j) @ a @ j)[:3], expected[:3], dtype, 2)


@pytest.mark.parametrize("n", range(10))
def test_the_rounds_hold_every_pair_once_and_no_index_twice(n):
    rounds = _jacobi.round_robin(n)
    assert sorted(itertools.chain(*rounds)) == [*itertools.combinations(range(n), 2)]
    assert all(len({*itertools.chain(*pairs)}) == 2 * len(pairs) == n - n % 2 for pairs in rounds)


def test_a_round_takes_its_entries_from_the_squares_off_the_diagonal():
    a = hermitian(5, "complex128")
    off, pairs = a * (1 - np.eye(5)), [(0, 3), (1, 4)]
    state = diagonal(a).real[:, None], off, a * 0 + np.eye(5)
    values, after, v = _jacobi.sweep(NUMPY, *state, [Pairs(NUMPY, pairs, a)])
    taken = sum(2 * abs(a[:, p, q]) ** 2 for p, q in pairs)
    np.testing.assert_allclose((abs(off) ** 2 - abs(after) ** 2).sum((1, 2)), taken)
    assert_near(adjoint(v) @ a @ v, values * np.eye(5) + after, a.dtype, 5)


@each_dtype
@pytest.mark.parametrize("n", [1, 2, 5])
def test_jacobi(run, n, dtype):
    a = hermitian(n, dtype)
    values, v, converged = run(_jacobi.jacobi_eigh, a)
    assert converged.all()
    assert np.all(np.diff(values) >= 0)
    assert_orthonormal(v)
    assert_near(v * values @ adjoint(v), a, dtype, n)


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(3, 1), (4, 4), (6, 3)])
def test_one_sided_jacobi(run, m, n, dtype):
    a = gaussian((4, m, n), dtype)
    us, values, v, converged = run(_one_sided_jacobi.one_sided_jacobi, a)
    assert converged.all()
    assert np.all(np.diff(values) <= 0)
    assert_orthonormal(v)
    assert_orthonormal(us / values)
    assert_near(us @ adjoint(v), a, dtype, m)


def test_one_sided_jacobi_stops_although_its_columns_cannot_be_orthogonal(monkeypatch):
    a = gaussian((50, 3, 3)) * [[1], [1], [0]]  # Three columns in a plane.
    monkeypatch.setattr("cellwise.reference._iteration.read_all", lambda xp, mask: None)
    _, values, _, converged = _one_sided_jacobi.one_sided_jacobi(NUMPY, a)
    assert converged.all()
    assert np.all(values[..., 2] < 1e-15 * values[..., 0])


# In decades: for the kernels and then the reference, each in float64 and then float32.
SPANS = {
    "diagonal": [(200, 14), (200, 20)],
    "columns": [(20, 10), (140, 14)],
    "rows": [(20, 10), (20, 10)],
}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "route", [*sorted({*core.isas} - {"baseline"}), "reference"], indirect=True
)
@pytest.mark.parametrize("graded", SPANS)
def test_graded_cells_keep_their_digits_over_the_manuals_spans(route, graded, dtype):
    spans = SPANS[graded][route == "reference"]
    d = 10.0 ** (-spans[dtype == "float32"] * np.array([0.6, 1, 0, 0.9]))
    scales = {"diagonal": np.outer(d**0.5, d**0.5), "columns": d, "rows": d[:, None]}[graded]
    a = (definite((4, 4)) * scales).astype(dtype)
    name = "eigvalsh" if graded == "diagonal" else "svdvals"
    got, wanted = getattr(cw.linalg, name)(a), cw.testing.exact(name, a, digits=17)
    np.testing.assert_allclose(got, wanted, rtol=10 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["eigvalsh", "svdvals"])
@pytest.mark.parametrize(("dtype", "decades"), [("float32", 10), ("float64", 80)])
def test_every_value_of_a_graded_cell_keeps_its_digits(name, dtype, decades):
    scales = 10.0 ** (-decades * np.array([0.5, 1, 0, 0.75, 0.25]))
    rows = scales[:, None] if name == "eigvalsh" else 1
    a = (definite((5, 5)) * (rows * scales)).astype(dtype)
    with mpmath.workdps(200):
        exact = mpmath.svd_r(mpmath.matrix(a.tolist()), compute_uv=False)
    got = np.sort(getattr(cw.reference, name)(a))
    np.testing.assert_allclose(got, sorted(map(float, exact)), rtol=30 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_further_sweeps_for_its_neighbours_change_no_bit_of_a_cell(name):
    a, function = all_hard_cells(1, 4, 4, "float64"), getattr(cw.reference, name)
    alone = zip(*map(function, a), strict=True)
    for got, expected in zip(function(a), alone, strict=True):
        assert_same_bits(got, np.array(expected))


@each_dtype
def test_a_reflector_clears_a_column_below_its_row(run, dtype):
    x = gaussian((4, 5, 1), dtype)
    x[0, 2], x[1, 2:], x[2, 3:] = 0, 0, 0
    got = run(lambda xp, x: reflect(xp, reflector(xp, x, 2), x), x)
    assert np.array_equal(got[:, :2], x[:, :2])
    expected = abs(x) * (np.arange(5) < 2)[:, None]
    expected[:, 2] = np.linalg.norm(x[:, 2:], axis=1)
    assert_near(abs(got), expected, dtype, 5)


@each_dtype
@pytest.mark.parametrize(("m", "n", "columns"), [(1, 1, 1), (5, 3, 3), (5, 3, 5), (2, 4, 2)])
def test_householder_qr(run, m, n, columns, dtype):
    a = gaussian((4, m, n), dtype)
    a[0, :, -1] = a[0, :, 0]
    q, r = run(householder_qr, a, columns)
    assert q.shape == (4, m, columns)
    assert not np.tril(r, -1).any()
    assert_orthonormal(q)
    assert_near(q @ r, a, dtype, m)


@each_dtype
def test_hessenberg(run, dtype):
    a = gaussian((4, 5, 5), dtype)
    t, z = run(_shifted_qr.hessenberg, a)
    assert not np.tril(t, -2).any()
    assert_orthonormal(z)
    assert_near(z @ t @ adjoint(z), a, dtype, 5)


def test_wilkinsons_shift_is_the_nearer_eigenvalue_of_the_last_block(run):
    t = gaussian((20, 4, 4), "complex128")
    both = np.linalg.eigvals(t[:, 1:3, 1:3])
    nearer = both[np.arange(20), np.argmin(abs(both - t[:, 2, 2:3]), axis=1)]
    np.testing.assert_allclose(run(_shifted_qr.wilkinson_shift, t, 2), nearer, rtol=1e-13)


@each_dtype
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_schur_form_at_any_moderate_scale(run, scale, dtype):
    a = gaussian((4, 3, 3), dtype)
    a[0], a[1] = np.roll(np.eye(3), 1, axis=0), 0  # Wilkinson's shift stalls on the first.
    t, z, converged = run(_shifted_qr.schur, a * scale)
    assert converged.all()
    assert not np.tril(t, -1).any()
    assert_orthonormal(z)
    assert_near(z @ t @ adjoint(z), a * scale, dtype, 3)


@each_dtype
def test_the_eigenvectors_of_a_triangle(run, dtype):
    t = triangles(5, dtype)
    t[0] = np.eye(5) + np.eye(5, k=1)  # Every gap is zero.
    x = run(triangle_eigenvectors, t)
    np.testing.assert_allclose(np.linalg.norm(x, axis=-2), 1, rtol=1e-6)
    assert_small(t @ x - x * diagonal(t)[:, None], norm(t), dtype, 5)


@each_dtype
def test_the_root_of_a_triangle(run, dtype):
    u = triangles(5, dtype)
    assert_near(run(triangle_root, u @ u, diagonal(u)), u, dtype, 5)


@each_dtype
def test_the_logarithm_of_a_triangle(run, dtype):
    x = triangles(4, dtype) / 4
    x[0] /= 100  # This one needs no root.
    t = scipy.linalg.expm(x.astype("complex128"))
    t = (t if dtype == "complex128" else t.real).astype(dtype)
    assert_small(run(triangle_logarithm, t, np.sqrt(diagonal(t))) - x, 1 + norm(x), dtype, 4)


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(4, 2), (1, 3)])
def test_sylvesters_equation_between_triangles(run, m, n, dtype):
    a, b, x = triangles(m, dtype), triangles(n, dtype, seed=1), gaussian((4, m, n), dtype)
    assert_near(run(triangle_sylvester, a, b, a @ x + x @ b), x, dtype, max(m, n))


@each_dtype
def test_scaling_and_squaring(run, dtype):
    a = gaussian((4, 3, 3), dtype) * np.array([0, 0.01, 1, 4], dtype)[:, None, None]
    got = run(scale_and_square, a, run(count_squarings, a))
    assert_near(got, scipy.linalg.expm(a.astype("complex128")), dtype, 3)


def test_the_squarings_are_the_fewest_that_make_two_powers_small(run):
    a = gaussian((30, 3, 3)) * np.logspace(-2, 6, 30)[:, None, None]
    a[0] = np.eye(3) + 1e9 * np.eye(3, k=2)
    squarings = run(count_squarings, a)

    def is_enough(s):
        return np.maximum(*(norm(np.linalg.matrix_power(abs(a) / 2**s, k)) for k in (4, 5))) < 1

    assert is_enough(squarings).all()
    assert np.all(~is_enough(squarings - 1) | (squarings.ravel() == 0))


@pytest.mark.parametrize("name", ["funmh", "funsv"])
@pytest.mark.parametrize("n", [2, 5])  # One is traced whole, and the other runs in steps.
def test_a_function_of_the_values_runs_its_definition(name, n, monkeypatch):
    definition, calls = getattr(_spectral_functions, name), []
    assert inspect.unwrap(getattr(cw.reference, name)) is definition
    monkeypatch.setattr(_spectral_functions, name, lambda *x: calls.append(1) or definition(*x))
    a = definite((3, n, n))
    assert_near(getattr(cw.reference, name)(a, lambda w: w * w), a @ a, a.dtype, n)
    assert calls
