"""Dense cells skip the tile, and must get just what they would get in it."""

import itertools
from functools import partial

import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import assert_same_bits, definite, gaussian
from tests.support.solvers import assert_all_same_bits, run_quietly, with_spoilt_cells

NAMES = ("inv", "solve", "solve_vector", "det", "slogdet", "cholesky")
DTYPES = ("float32", "float64", "complex64", "complex128")
CELLS = 1500


def mostly_ordinary(name, n, dtype, columns=1):
    """Cells that need pivoting, with a bad one now and then, so that long stretches have none."""
    cells = CELLS if n < 5 else 660
    a = (definite if name == "cholesky" else gaussian)((cells, n, n), dtype)
    shape = {"solve": (n, columns), "solve_vector": (n,)}.get(name)
    arrays = [a] if shape is None else [a, gaussian((cells, *shape), dtype, seed=1)]
    places = np.random.default_rng(n).choice(cells, 32 if n < 5 else 16, replace=False)
    for x, spoilt in zip(arrays, with_spoilt_cells([x[places] for x in arrays]), strict=True):
        x[places] = spoilt
    return arrays


def with_gaps(x):
    return np.repeat(x, 2, axis=0)[::2]


# Each size that is a constant, and each remainder of a panel and of a strip beyond them.
SIZES_AND_DTYPES = [
    *itertools.product([2, 3, 4], DTYPES),
    *((n, DTYPES[(n + turn) % 4]) for n in range(5, 14) for turn in (0, 1 + n % 2)),
    (18, "float32"),
    (19, "float64"),
]


@pytest.mark.parametrize(("n", "dtype"), SIZES_AND_DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_the_bits_are_those_of_strided_cells(isa, name, n, dtype):
    a, *rest = arrays = mostly_ordinary(name, n, dtype, columns=1 + n // 10 * (n % 5))
    expected = run_quietly(name, [with_gaps(x) for x in arrays])
    assert_all_same_bits(run_quietly(name, arrays), expected)
    assert_all_same_bits(run_quietly(name, [a.mT.copy().mT, *rest]), expected)

    def in_rows(x):
        return x.reshape(10, -1, *x.shape[1:])[:, : 101 if n < 5 else 65]

    got = run_quietly(name, [in_rows(x) for x in arrays])
    assert_all_same_bits(got, [in_rows(x) for x in expected])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("n", "dtype"), [(3, "float64"), (11, "complex64"), (18, "float32")])
def test_cholesky_reads_only_its_triangle(isa, n, dtype, upper, transposed):
    a = definite((70, n, n), dtype)
    expected = cw.linalg.cholesky(with_gaps(a), upper=upper)
    (a.mT if upper else a)[:, *np.triu_indices(n, 1)] = np.nan
    assert_same_bits(cw.linalg.cholesky(a.mT.copy().mT if transposed else a, upper=upper), expected)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(
    ("n", "k", "dtype"), [(5, 1, "float32"), (10, 3, "complex128"), (19, 5, "float64")]
)
@pytest.mark.parametrize("name", ["solve_triangular", "cho_solve"])
def test_solving_with_a_triangle(isa, name, n, k, dtype, upper):
    a, b = mostly_ordinary("solve", n, dtype, columns=k)
    b[200:300, : n // 2] = 0
    a[250, 1, 0] = a[250, 0, 1] = np.inf  # It may be multiplied by zero, and must still show.
    (a.mT if upper else a)[:, *np.triu_indices(n, 1)] = np.nan
    solve = partial(getattr(cw.linalg, name), upper=upper, on_error="nan")
    expected = solve(with_gaps(a), b)
    assert np.isnan(expected[250]).all()
    assert_same_bits(solve(a, b), expected)
    assert_same_bits(solve(a.mT.copy().mT, b), expected)


@pytest.mark.parametrize("power", [-66, -34, 34, 66])
@pytest.mark.parametrize(("n", "dtype"), [(3, "float32"), (4, "complex64"), (11, "float32")])
def test_the_unit_of_a_cell_changes_only_the_exponents(isa, n, dtype, power):
    """Equilibrating would pick other pivots, so this also shows that such cells are spared it."""
    a, b, unit = gaussian((70, n, n), dtype), gaussian((70, n, 2), dtype, seed=1), 2.0**power
    for form in np.asarray, with_gaps:
        scaled = form(a * unit)
        assert_same_bits(cw.linalg.inv(scaled) * unit, cw.linalg.inv(a))
        assert_same_bits(cw.linalg.solve(scaled, b) * unit, cw.linalg.solve(a, b))
        assert_same_bits(cw.linalg.solve(scaled, b * unit), cw.linalg.solve(a, b))
        expected = cw.linalg.slogdet(a).logabsdet + n * power * np.log(2)
        np.testing.assert_allclose(cw.linalg.slogdet(scaled).logabsdet, expected, rtol=1e-6)


@pytest.mark.parametrize("power", [-40, 40])
def test_a_determinant_of_pivots_that_are_all_tiny_or_huge(isa, power):
    a = gaussian((70, 3, 3), "float32")
    expected = np.ldexp(cw.linalg.det(a), 3 * power)
    assert_same_bits(cw.linalg.det(np.ldexp(a, power)), expected)


@pytest.mark.parametrize("n", [3, 11])
def test_a_subnormal_solution_of_a_huge_cell_is_rounded_once(isa, n):
    a, b = gaussian((70, n, n), "float32"), gaussian((70, n, 1), "float32", seed=1)
    got = cw.linalg.solve(np.ldexp(a, 70), np.ldexp(b, -70))
    np.testing.assert_allclose(got, np.ldexp(cw.linalg.solve(a, b), -140), rtol=1e-4, atol=2e-45)


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("name", ["inv", "solve", "cholesky"])
def test_in_place_with_the_same_failures(isa, name, n):
    arrays, function = mostly_ordinary(name, n, "float64"), getattr(cw.linalg, name)
    with pytest.raises(cw.LinAlgError) as expected:
        function(*map(with_gaps, arrays))
    with pytest.raises(cw.LinAlgError) as got:
        function(*arrays, out=arrays[-1])
    assert_same_bits(arrays[-1], expected.value.result)
    np.testing.assert_array_equal(got.value.failed, expected.value.failed)


@pytest.mark.parametrize("n", [3, 11])
@pytest.mark.parametrize(
    "name", ["solve", "solve_triangular", "cho_solve", "lu_solve", "solve_tridiagonal"]
)
def test_every_pair_of_units_for_the_matrix_and_the_right_hand_side(isa, name, n):
    own, other = np.meshgrid(np.arange(-120, 121, 5), np.arange(-140, 121, 5))
    normal = abs(other - own * (1 + (name == "cho_solve"))) <= 115  # The unit of the solution.
    units = [2.0 ** x[normal, None, None] for x in (own, other)]
    a, b = np.eye(n) + gaussian((n, n), "float64") / (2 * n), gaussian((n, 1), "float64", seed=1)
    a, b = (a * units[0]).astype("float32"), (b * units[1]).astype("float32")

    def solve(a, b):
        if name == "solve_tridiagonal":
            return cw.linalg.solve_tridiagonal(
                *(a.diagonal(k, 1, 2) for k in (-1, 0, 1)), b[..., 0]
            )
        factors = cw.linalg.lu_factor(a) if name == "lu_solve" else [a]
        return getattr(cw.linalg, name)(*factors, b)

    expected = solve(a.astype(float), b.astype(float))
    for form in np.asarray, with_gaps:
        error = abs(solve(form(a), b) - expected).max(axis=1) / abs(expected).max(axis=1)
        assert error.max() < 3 * n * np.finfo("float32").eps


@pytest.mark.parametrize(
    ("dtype", "n", "unit", "first"), [("float32", 8, -79, -85), ("float64", 32, -790, -810)]
)
def test_a_solution_that_grows_from_a_tiny_right_hand_side(isa, dtype, n, unit, first):
    """The zero at its end makes it suspect, and lifting b to 1 would make it overflow."""
    t = np.eye(n) - 512 * np.eye(n, k=-1)
    t[-1, -2] = 0
    a, b = np.ldexp(t, unit).astype(dtype), np.ldexp(np.eye(n)[0], first).astype(dtype)
    expected = [*np.ldexp(512.0 ** np.arange(n - 1), first - unit), 0]
    np.testing.assert_array_equal(cw.linalg.solve_triangular(a, b), expected)
    np.testing.assert_array_equal(cw.linalg.solve(a[::-1, ::-1], b[::-1]), expected[::-1])


def test_tiny_graded_factors_with_a_solution_near_the_largest_number(isa):
    u = np.float32([[2.0**-91, 2.0**-91], [0, 2.0**-67]])
    x = cw.linalg.lu_solve(u, np.arange(2), np.float32([2.0**28, 2.0**52]))
    np.testing.assert_array_equal(x, [0, 2.0**119])
