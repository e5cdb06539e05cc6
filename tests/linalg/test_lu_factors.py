import numpy as np
import pytest
import scipy.linalg
import torch

import cellwise as cw
from tests.support.cells import assert_same_bits, assert_solves, gaussian
from tests.support.libraries import DTYPES, to_library

la = cw.linalg
BACKENDS = ["cpu", "library", "reference"]
each_backend = pytest.mark.parametrize("backend", BACKENDS)


@each_backend
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 3, 7, 30])
def test_the_factors_are_scipys_and_each_solves_with_the_others(n, dtype, backend):
    a, b = gaussian((9, n, n), dtype), gaussian((9, n, 2), dtype, 1)
    theirs = scipy.linalg.lu_factor(a)
    with cw.backend(backend):
        ours, x = la.lu_factor(a), la.lu_solve(*theirs, b)
    np.testing.assert_array_equal(ours.pivots, theirs[1])
    np.testing.assert_allclose(ours.LU, theirs[0], atol=3000 * np.finfo(dtype).eps, strict=True)
    assert_solves(a, x, b)
    assert_solves(a, scipy.linalg.lu_solve(ours, b), b)


@pytest.mark.parametrize(
    ("n", "library"), [(3, "numpy"), (30, "numpy"), (130, "numpy"), (130, "torch")]
)
def test_a_singular_cell_has_factors_and_fails_in_the_solve(n, library):
    a = gaussian((4, n, n))
    a[1, :, 0], a[2], a[3, 0, 1] = 0, 0, np.nan
    factors = la.lu_factor(to_library(library, a))
    with pytest.warns(scipy.linalg.LinAlgWarning):
        lu, pivots = scipy.linalg.lu_factor(a[:3])
    np.testing.assert_allclose(factors.LU[:3], lu, atol=1e-11)
    np.testing.assert_array_equal(factors.pivots, [*pivots, np.arange(n)])
    with pytest.raises(cw.LinAlgError, match="2 of 4 cells are singular") as caught:
        la.lu_solve(*factors, to_library(library, np.ones(n)))
    assert caught.value.failed.tolist() == [False, True, True, False]
    assert np.isnan(np.asarray(caught.value.result)).all(-1).tolist() == [False, True, True, True]


@each_backend
@pytest.mark.parametrize("wrong", [[1, 2, 3], [-1, 1, 2], [2, 0, 1], [2**40, 1, 2]])
def test_pivots_out_of_range_fail_their_cell(wrong, backend):
    """The first are torch's, and the third a permutation."""
    with cw.backend(backend), pytest.raises(cw.LinAlgError, match="pivots") as caught:
        la.lu_solve(np.eye(3), [[1, 1, 2], wrong], [1.0, 2.0, 3.0])
    np.testing.assert_array_equal(caught.value.result, [[2, 1, 3], [np.nan] * 3])


def test_pivots_are_integers_of_any_width_and_decide_no_dtype():
    lu, pivots = la.lu_factor(gaussian((5, 3, 3), "float32"))
    b = gaussian((5, 3, 1), "float32")
    for dtype in "uint8", "int16", ">i4", "uint64":
        assert_same_bits(la.lu_solve(lu, pivots.astype(dtype), b), la.lu_solve(lu, pivots, b))
    with pytest.raises(TypeError, match="pivots must be integers, not float32"):
        la.lu_solve(lu, b[..., 0], pivots)


def test_pivots_beyond_what_a_half_holds_survive_autograd():
    n = 300
    pivots, b = torch.arange(n), torch.arange(n).bfloat16().requires_grad_()
    pivots[0] = 299
    x = la.lu_solve(torch.eye(n, dtype=torch.bfloat16), pivots, b)
    assert (x[0], x[299]) == (b[299], b[0])


@each_backend
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_ends_of_the_range(dtype, backend):
    info, a = np.finfo(dtype), np.array([[1, 2, 0], [4, 0, 2], [2, 1, 4]], dtype)
    x = np.array([1, -1, 0.5], dtype)
    for scale in info.smallest_normal / 1024, 2.0 ** (info.maxexp - 4):
        with cw.backend(backend):
            factors = la.lu_factor(a * scale)
            np.testing.assert_allclose(la.lu_solve(*factors, a @ x * scale), x, rtol=8 * info.eps)
        np.testing.assert_array_equal(np.tril(factors.LU, -1), np.tril(la.lu_factor(a).LU, -1))


def test_shared_factors_serve_many_right_hand_sides_with_the_same_bits():
    factors, b = la.lu_factor(gaussian((6, 6))), gaussian((100, 6, 1))
    assert_same_bits(la.lu_solve(*factors, b)[..., 0], la.lu_solve(*factors, b[..., 0].T).T.copy())


def test_the_factors_of_a_cell_with_a_last_pivot_of_zero_have_a_derivative():
    a = torch.tensor([[1.0, 2.0], [2.0, 4.0]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: la.lu_factor(x).LU, [a])
