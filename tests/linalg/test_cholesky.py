import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import adjoint, assert_same_bits, conditioned, definite, gaussian
from tests.support.libraries import DTYPES
from tests.support.solvers import assert_cho_solves, assert_cholesky

SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 17, 32, 33, 64]
both_triangles = pytest.mark.parametrize("upper", [False, True], ids=["lower", "upper"])


def as_lower(factor, upper):
    return adjoint(factor) if upper else factor


@both_triangles
@pytest.mark.parametrize("dtype", DTYPES)
def test_residuals(route, dtype, upper):
    for n in SIZES:
        shape, worst = (1 + 40 // n**2, n, n), 0.01 / np.finfo(dtype).eps
        a = np.concat([definite(shape, dtype), conditioned(shape, worst, dtype, definite=True)])
        b = gaussian((len(a), n, 1 + n % 6), dtype)
        factor = cw.linalg.cholesky(a, upper=upper)
        lower = as_lower(factor, upper)
        assert_cholesky(a, lower)
        assert_cho_solves(lower, cw.linalg.cho_solve(factor, b, upper=upper), b)
        x = cw.linalg.cho_solve(factor, b[0, :, 0], upper=upper)
        assert_cho_solves(lower, x[..., None], b[0, :, :1])


@both_triangles
@pytest.mark.parametrize("n", [2, 3, 4, 9])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_only_one_triangle_is_read(route, dtype, n, upper):
    a, b = definite((3, n, n), dtype), gaussian((n, 2), dtype)
    unread = as_lower(~np.tri(n, dtype=bool), upper)
    spoilt = np.where(unread, np.nan, a)
    if dtype == "complex128":
        spoilt.imag[:, range(n), range(n)] = np.nan
    factor = cw.linalg.cholesky(a, upper=upper)
    assert_same_bits(cw.linalg.cholesky(spoilt, upper=upper), factor)
    assert_same_bits(
        cw.linalg.cho_solve(np.where(unread, np.nan, factor), b, upper=upper),
        cw.linalg.cho_solve(factor, b, upper=upper),
    )


@both_triangles
def test_a_factor_may_have_a_complex_diagonal(route, upper):
    lower, b = np.tril(gaussian((5, 3, 3), "complex128")), gaussian((3, 2), "complex128")
    assert_cho_solves(lower, cw.linalg.cho_solve(as_lower(lower, upper), b, upper=upper), b)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "a",
    [
        [[-4, 2], [2, -4]],
        [[0]],
        [[1, 2], [2, 1]],
        [[1, 1], [1, 1]],
        [[1, 0, 0], [0, 1, 0], [0, 0, -1e-300]],
        [[1e-300, 1e300], [1e300, 1e-300]],
        [[1, 1e200], [1e200, 1]],
    ],
)
def test_not_positive_definite(route, a, dtype):
    with pytest.raises(cw.LinAlgError, match="the matrix is not positive definite") as caught:
        cw.linalg.cholesky(np.array(a, dtype))
    assert np.isnan(caught.value.result).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 9])
def test_a_repeated_variable_is_never_definite(route, n, dtype):
    order = [*range(n - 1), 0]
    a = definite((50, n, n), dtype)[:, order][:, :, order]
    assert np.isnan(cw.linalg.cholesky(a, on_error="nan")).all()


@both_triangles
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 9])
def test_every_scale_and_mixed_scales(route, n, dtype, upper):
    info = np.finfo(dtype)
    low, high = (info.minexp - info.nmant // 2) // 2, info.maxexp // 2 - 1
    uniform = np.linspace(low, high, 40).round()[:, None] + np.zeros(n)
    mixed = np.random.default_rng(n).integers(low, high, (100, n))
    scale = (2.0 ** np.concat([uniform, mixed])[..., None]).astype(info.dtype)
    a = definite((140, n, n), dtype) * scale * scale.mT
    a = np.tril(a) + adjoint(np.tril(a, -1))  # Subnormals round differently on the two sides.
    factor = cw.linalg.cholesky(a, upper=upper)
    assert_cholesky(a, as_lower(factor, upper))

    b = gaussian((140, n, 2), dtype) * scale
    x = cw.linalg.cho_solve(factor, b, upper=upper)
    assert_cho_solves(as_lower(factor, upper) / scale, x * scale, b / scale)
