import numpy as np
import pytest

import cellwise as cw
from tests.support.cells import THRESHOLD, assert_same_bits, assert_solves, definite, gaussian, wide
from tests.support.libraries import DTYPES

pytestmark = pytest.mark.parametrize("upper", [False, True], ids=["lower", "upper"])


def triangle(a, upper):
    return np.triu(a) if upper else np.tril(a)


def assert_solves_entry_by_entry(t, x, b):
    allowed = THRESHOLD * t.shape[-1] * np.finfo(x.dtype).eps * (abs(wide(t)) @ abs(wide(x)))
    assert np.all(abs(wide(t) @ wide(x) - b) <= allowed)


@pytest.mark.parametrize("dtype", DTYPES)
def test_residuals(route, dtype, upper):
    for n in [1, 2, 3, 4, 5, 7, 8, 9, 13, 17, 32, 33, 64]:
        # The condition of a random triangle grows exponentially with n.
        t = triangle(gaussian((2 + 40 // n**2, n, n), dtype), upper)
        b = gaussian((len(t), n, 1 + n % 6), dtype, seed=1)
        assert_solves_entry_by_entry(t, cw.linalg.solve_triangular(t, b, upper=upper), b)
        x = cw.linalg.solve_triangular(t, b[0, :, 0], upper=upper)
        assert_solves_entry_by_entry(t, x[..., None], b[0, :, :1])


@pytest.mark.parametrize("n", [2, 3, 4, 9])
def test_only_one_triangle_is_read(route, n, upper):
    a, b = gaussian((3, n, n)), gaussian((n, 2))
    spoilt = np.where(triangle(np.ones((n, n)), upper), a, np.nan)
    assert_same_bits(
        cw.linalg.solve_triangular(spoilt, b, upper=upper),
        cw.linalg.solve_triangular(triangle(a, upper), b, upper=upper),
    )


@pytest.mark.parametrize("function", [cw.linalg.solve_triangular, cw.linalg.cho_solve])
@pytest.mark.parametrize("n", [1, 3, 6])
def test_a_zero_anywhere_on_the_diagonal_fails(route, n, function, upper):
    a = gaussian((n + 1, n, n))
    a[range(n), range(n), range(n)] = 0
    with pytest.raises(cw.LinAlgError, match="singular") as caught:
        function(a, np.zeros(n), upper=upper)
    assert caught.value.failed.tolist() == [True] * n + [False]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 9])
def test_every_scale_and_rows_of_mixed_scales(route, n, dtype, upper):
    info = np.finfo(dtype)
    low, high = info.minexp - info.nmant // 2, info.maxexp - 1
    uniform = np.linspace(low, high, 40).round()[:, None] + np.zeros(n)
    mixed = np.random.default_rng(n).integers(low, high, (100, n))
    scale = (2.0 ** np.concat([uniform, mixed])[..., None]).astype(info.dtype)
    t = triangle(definite((140, n, n), dtype), upper) * scale
    b = gaussian((140, n, 2), dtype) / 8 * scale
    x = cw.linalg.solve_triangular(t, b, upper=upper)
    assert_solves(t, x, b)
    assert_solves(wide(t[:40]) / scale[:40], x[:40], wide(b[:40]) / scale[:40])


def test_a_product_that_overflows_on_the_way(route, upper):
    t, b = np.array([[1, 0], [1e200, 1e200]]), np.array([1e200, 0])
    order = slice(None, None, -1 if upper else 1)
    x = cw.linalg.solve_triangular(t[order, order], b[order], upper=upper)
    np.testing.assert_allclose(x[order], [1e200, -1e200], rtol=1e-15)
