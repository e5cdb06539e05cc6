import mpmath
import numpy as np
import pytest
import scipy.linalg
import torch

import cellwise as cw
from tests.support.cells import adjoint, assert_small, definite, gaussian, norm, wide
from tests.support.libraries import DTYPES
from tests.support.spectra import unitary

la = cw.linalg
each_backend = pytest.mark.parametrize("backend", ["cpu", "library", "reference"])
each_function = pytest.mark.parametrize("name", ["sqrtm", "logm"])


def assert_close(got, expected, eps=1e-13):
    assert np.all(norm(got - expected) <= eps * norm(expected))


@each_backend
@each_function
@pytest.mark.parametrize("n", [2, 3, 6])
def test_defective_cells(n, name, backend):
    """f of a Jordan block is f's Taylor series."""
    terms = mpmath.taylor(getattr(mpmath, name[:-1]), 2, n - 1)
    image = sum(float(term) * np.eye(n, k=k) for k, term in enumerate(terms))
    bases = np.array([np.eye(n), np.eye(n)[::-1], *unitary((3, n, n), "float64")])
    with cw.backend(backend):
        x = getattr(la, name)(bases @ (2 * np.eye(n) + np.eye(n, k=1)) @ bases.mT)
    assert x.dtype == "float64"
    assert_close(x, bases @ image @ bases.mT)


@each_backend
@each_function
def test_a_real_cell_with_a_negative_value_needs_a_complex_dtype(name, backend):
    basis, function = unitary((3, 3), "float64"), getattr(la, name)
    values = np.array([[1, 2, 3], [-1, 2, 3], [-1, -1, 2], [-2, -2, -2]])[:, None]
    a = (basis * values) @ basis.T
    with cw.backend(backend):
        with pytest.raises(cw.LinAlgError, match=r"3 of 4 .* pass it as complex") as caught:
            function(a)
        x = function(a.astype(complex))
    expected = (basis * getattr(np, name[:-1])(values + 0j)) @ basis.T
    assert_close(x, expected)
    assert_close(caught.value.result[0], expected[0])
    assert np.isnan(caught.value.result[1:]).all()


@each_backend
def test_real_numbers_in_a_complex_dtype_take_the_upper_branch_at_any_condition(backend):
    basis = gaussian((200, 4, 4))
    basis[..., 1] = basis[..., 0] + 1e-3 * basis[..., 1]
    values, inverse = np.array([-1, 2, -3, 4]), np.linalg.inv(basis)
    with cw.backend(backend):
        roots = la.sqrtm(((basis * values) @ inverse).astype(complex))
    assert_close(roots, (basis * np.sqrt(values + 0j)) @ inverse, 1e-3)


@each_backend
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_cells_with_no_answer_fail(dtype, backend):
    a = np.array([np.eye(3), np.eye(3, k=1), np.eye(3, k=-2), np.ones((3, 3)), np.zeros((3, 3))])
    for function, failed in (la.sqrtm, [0, 1, 1, 0, 0]), (la.logm, [0, 1, 1, 1, 1]):
        with cw.backend(backend), pytest.raises(cw.LinAlgError, match="without a") as caught:
            function(a.astype(dtype))
        assert caught.value.failed.tolist() == failed
        assert np.isnan(caught.value.result).all((1, 2)).tolist() == failed
        assert ("complex" in str(caught.value)) == (dtype == "float32")


@each_backend
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_root_of_a_singular_cell_is_the_one_that_is_a_function_of_it(dtype, backend):
    """That of a projector is itself, although a triangular one with two zeros has others."""
    triangle = np.array([[0, 1, 2, 6], [0, 1, 2, 6], [0, 0, 0, 0], [0, 0, 0, 0]])
    basis = unitary((20, 4, 4), dtype)[..., :2]
    a = np.array([triangle, triangle.T, np.full((4, 4), 0.25), *basis @ adjoint(basis)], dtype)
    with cw.backend(backend):
        x = la.sqrtm(a)
    assert_small(wide(x) @ x - a, norm(a), dtype, 4)
    assert_close(x, a, 8 * np.finfo(dtype).eps ** 0.5)


@each_backend
def test_small_values_of_a_triangle_keep_their_digits(backend):
    a = np.array([[1e-30, 1.0], [0.0, 4e-30]])
    with cw.backend(backend):
        root, logarithm = la.sqrtm(a), la.logm(a)
        near_one = la.logm(np.array([[1 + 2.0**-40, 2.0**-40], [0, 1.0]]))
    np.testing.assert_allclose(root, [[1e-15, 1 / 3e-15], [0, 2e-15]], rtol=1e-14, atol=1e-50)
    expected = [[np.log(1e-30), np.log(4) / 3e-30], [0, np.log(4e-30)]]
    np.testing.assert_allclose(logarithm, expected, rtol=1e-13, atol=1e-40)
    np.testing.assert_allclose(near_one, [[np.log1p(2.0**-40)] * 2, [0, 0]], rtol=1e-14, atol=1e-27)


@each_backend
@each_function
def test_units_of_very_different_sizes(name, backend):
    a, units = definite((10, 4, 4)) + gaussian((10, 4, 4)) / 100, 2.0 ** np.array([0, 40, -30, 90])
    similarity = units[:, None] / units
    with cw.backend(backend):
        x = getattr(la, name)(a * similarity)
    assert_close(x / similarity, getattr(scipy.linalg, name)(a), 1e-11)


def test_the_logarithm_of_a_turn_is_its_angle():
    angles = np.array([1e-9, 1, 3, np.pi - 0.01])[:, None, None] * [[0, -1], [1, 0]]
    turns = np.cos(angles[:, 1:, :1]) * np.eye(2) + np.sin(angles)
    np.testing.assert_allclose(la.logm(turns), angles, rtol=1e-14, atol=1e-13)


@each_function
@pytest.mark.parametrize("library", [np.asarray, torch.tensor], ids=["numpy", "torch"])
def test_large_defective_cells(name, library):
    n, basis = 70, unitary((70, 70), "float64")
    form = 2 * np.eye(n) + np.diag(np.arange(n - 1) % 3 > 0, 1)
    a = np.array([basis @ form @ basis.T, definite((n, n))])
    assert cw.explain(getattr(la, name), a).backend == "library"
    assert_close(np.asarray(getattr(la, name)(library(a))), getattr(scipy.linalg, name)(a), 1e-11)


@each_function
@pytest.mark.parametrize("corner", [2.0, -2.0])
def test_derivatives_at_a_defective_cell_and_on_the_cut(name, corner):
    a = torch.tensor([[corner, 1.0, 0.5], [0.0, 3.0, 1.0], [0.0, 0.0, 3.0]], dtype=torch.float64)
    function = getattr(la, name)
    assert torch.autograd.gradcheck(lambda x: function(x + 0j), [a.requires_grad_()])
