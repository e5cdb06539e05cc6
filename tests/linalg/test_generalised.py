import numpy as np
import pytest
import scipy.linalg
import torch

import cellwise as cw
from tests.support.cells import adjoint, definite, gaussian
from tests.support.libraries import DTYPES

la = cw.linalg
each_backend = pytest.mark.parametrize("backend", ["cpu", "library", "reference"])


@each_backend
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 4, 7])
def test_it_agrees_with_scipy_on_the_lower_triangles(n, dtype, backend):
    a, b = gaussian((5, 1, n, n), dtype), definite((3, n, n), dtype)
    with cw.backend(backend):
        values, vectors = la.eigh(a, b=np.tril(b) + np.triu(np.full((n, n), np.nan, dtype), 1))
        alone = la.eigvalsh(a, b=b)
    atol = 2000 * np.finfo(dtype).eps
    for found in values, alone:
        np.testing.assert_allclose(found, scipy.linalg.eigvalsh(a, b), atol=atol, strict=True)
    np.testing.assert_allclose(adjoint(vectors) @ b @ vectors - np.eye(n), 0, atol=atol)


@each_backend
@pytest.mark.parametrize("function", [la.eigh, la.eigvalsh])
def test_a_b_that_is_not_positive_definite_fails_its_cell(function, backend):
    b = np.array([np.eye(2), np.ones((2, 2)), -np.eye(2), np.full((2, 2), np.nan)])
    with cw.backend(backend), pytest.raises(cw.LinAlgError, match="b that is not pos") as caught:
        function(np.diag([1.0, 2.0]), b=b)
    assert caught.value.failed.tolist() == [False, True, True, False]
    values = caught.value.result[0] if function is la.eigh else caught.value.result
    np.testing.assert_array_equal(values, [[1, 2], *[[np.nan] * 2] * 3])


@each_backend
def test_units_of_very_different_sizes(backend):
    a, b, units = definite((3, 3)), definite((3, 3), seed=1), np.array([2.0**-400, 1, 2.0**400])
    with cw.backend(backend):
        values = la.eigvalsh(a * units * units[:, None], b=b * units * units[:, None])
    np.testing.assert_allclose(values, scipy.linalg.eigvalsh(a, b), rtol=1e-13)


def test_a_loss_on_repeated_values_has_its_gradient():
    b = torch.tensor(definite((3, 3)), requires_grad=True)
    a = (2 * b).detach().requires_grad_()
    got = torch.autograd.grad(la.eigh(a, b=b).eigenvalues.log().sum(), (a, b))
    torch.testing.assert_close(got, (torch.linalg.inv(a), -torch.linalg.inv(b)))
