"""The textbook's solvers and products, called alone: no guard and no scaling."""

import itertools
import math

import array_api_compat
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from cellwise.reference._parts import assign, at, swap_rows
from cellwise.reference._textbook._chains import (
    cheapest_splits,
    multiply_chain,
    square_and_multiply,
)
from cellwise.reference._textbook._cholesky import outer_product_cholesky
from cellwise.reference._textbook._contraction import contract
from cellwise.reference._textbook._cross_product import plain_cross
from cellwise.reference._textbook._elimination import (
    determinant_factors,
    eliminate,
    solve_with_factors,
)
from cellwise.reference._textbook._substitution import back_substitute, forward_substitute
from cellwise.reference._textbook._tridiagonal import back_substitute_band, eliminate_band
from tests.support.cells import definite, gaussian
from tests.support.libraries import to_library, to_numpy

each_size = pytest.mark.parametrize("n", [1, 2, 5])
each_dtype = pytest.mark.parametrize("dtype", ["float64", "complex128"])


@pytest.fixture(params=["numpy", "strict"])
def run(request):
    """Call an algorithm on arrays of one library, and give its results as NumPy arrays."""

    def call(algorithm, *arguments, **options):
        given = [to_library(request.param, x) if type(x) is np.ndarray else x for x in arguments]
        found = algorithm(array_api_compat.array_namespace(given[0]), *given, **options)
        return [*map(to_numpy, found)] if isinstance(found, tuple | list) else to_numpy(found)

    return call


def assert_close(got, wanted):
    assert_allclose(got, wanted, rtol=1e-11, atol=1e-13, strict=True)


def test_assign_is_numpys_assignment(run):
    a, new = gaussian((2, 2, 3, 4), "float64")
    indices = [0, 2, slice(0), slice(2), slice(1, None), slice(4, None), slice(None)]
    for i, j in itertools.product(indices, indices[:-1]):
        for part in (at[i, j], at[j, i]):
            wanted = a.copy()
            wanted[..., *part] = new[..., *part]
            assert_array_equal(run(assign, a, part, new), wanted)


def test_each_cell_swaps_its_own_rows(run):
    a = gaussian((3, 3, 2), "float64")
    got = run(swap_rows, a, 1, np.arange(3)[:, None, None])
    assert_array_equal(got, [a[0, [1, 0, 2]], a[1], a[2, [0, 2, 1]]])


@each_size
@each_dtype
def test_elimination_gives_lapacks_factors_and_they_solve(run, n, dtype):
    a, b = gaussian((4, n, n), dtype), gaussian((4, n, 2), dtype, seed=1)
    lu, swaps = run(eliminate, a, n)
    for i, (factors, pivots) in enumerate(map(scipy.linalg.lu_factor, a)):
        assert_close(lu[i], factors)
        assert_array_equal(swaps[i], pivots)
    assert_close(run(solve_with_factors, lu, swaps, b), np.linalg.solve(a, b))
    assert_close(math.prod(run(determinant_factors, lu, swaps)), np.linalg.det(a))


def test_a_zero_column_is_passed_over(run):
    lu, swaps = run(eliminate, np.array([[0.0, 1, 2], [0, 1, 1], [0, 2, 6]]), 3)
    assert (lu.tolist(), swaps.tolist()) == ([[0, 1, 2], [0, 2, 6], [0, 0.5, -2]], [0, 2, 2])


def test_wilkinsons_matrix_reaches_the_bound_on_growth(run):
    a = np.eye(8) - np.tri(8, k=-1)
    a[:, -1] = 1
    assert run(eliminate, a, 8)[0].max() == 2**7


@each_size
@each_dtype
def test_substitution_reads_only_its_triangle(run, n, dtype):
    a, b = gaussian((4, n, n), dtype) + 4 * np.eye(n), gaussian((4, n, 2), dtype, seed=1)
    assert_close(np.tril(a) @ run(forward_substitute, a, b), b)
    assert_close((np.tril(a, -1) + np.eye(n)) @ run(forward_substitute, a, b, unit=True), b)
    assert_close(np.triu(a) @ run(back_substitute, a, b), b)


@each_size
@each_dtype
def test_cholesky_factors_the_definite_cells_and_names_the_others(run, n, dtype):
    a = definite((3, n, n), dtype)
    a[1, -1, -1] = 0
    lower, is_definite = run(outer_product_cholesky, a)
    assert is_definite.tolist() == [True, False, True]
    assert_close(lower[::2], np.linalg.cholesky(a[::2]))


@each_size
@each_dtype
def test_a_band(run, n, dtype):
    equations = gaussian((4, n, 4), dtype)
    equations[:, 0, 0] = equations[:, -1, 2] = 0
    equations[0, : n - 1, 1] = 0  # These steps must swap.
    dense = [np.diag(e[1:, 0], -1) + np.diag(e[:, 1]) + np.diag(e[:-1, 2], 1) for e in equations]
    x = run(lambda xp, e: back_substitute_band(xp, eliminate_band(xp, e)), equations)
    assert_close(x, np.linalg.solve(dense, equations[..., 3:])[..., 0])


def test_the_cross_product(run):
    a, b = gaussian((2, 4, 3), "complex128")
    assert_close(run(plain_cross, a, b), np.cross(a, b))


def test_contraction(run):
    a, b, c = (gaussian(shape, "float64") for shape in [(2, 3, 3, 4), (4, 2, 5), (5, 1)])
    labels = ["giik", "kgn", "ng"], "ig", {"g": 2, "i": 3, "k": 4, "n": 5}, [(1, 2), (0, 3)]
    got = run(lambda xp, *operands: contract(xp, operands, *labels), a, b, c)
    assert_close(got, np.einsum("giik,kgn,ng->ig", a, b, c))


def test_a_power_takes_few_products():
    for n in range(1, 70):
        calls = []
        assert square_and_multiply(lambda a, b, c=calls: c.append(a) or a * b, 3, n) == 3**n
        assert len(calls) <= 2 * math.log2(n)


def test_no_order_of_a_chain_is_cheaper():
    def least(sides):
        """Try every inner side as the next to be summed over."""
        steps = range(1, len(sides) - 1)
        costs = (math.prod(sides[k - 1 : k + 2]) + least(sides[:k] + sides[k + 1 :]) for k in steps)
        return min(costs, default=0)

    def multiply(a, b):
        """Of (rows, columns, cost so far)."""
        assert a[1] == b[0]
        return a[0], b[1], a[2] + b[2] + a[0] * a[1] * b[1]

    for sides in np.random.default_rng(0).integers(1, 30, (20, 6)).tolist():
        chain = [(m, n, 0) for m, n in itertools.pairwise(sides)]
        got = multiply_chain(multiply, chain, cheapest_splits(sides))
        assert got == (sides[0], sides[-1], least(sides))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("matrix_norm", {"ord": x}) for x in ["fro", "nuc", 1, -1, 2, -2, np.inf]),
        *(("cond", {"p": x}) for x in ["fro", 1, 2, -2]),
        *(("matrix_power", {"n": x}) for x in [0, 5, -2]),
        ("trace", {"offset": 1}),
    ],
)
def test_a_composition_is_whole_with_its_default_steps(run, name, options):
    a = gaussian((2, 3, 3), "float64")
    got = run(getattr(cw.reference, name).__wrapped__, a, **options)
    assert_close(got[0] if type(got) is list else got, getattr(np.linalg, name)(a, **options))
