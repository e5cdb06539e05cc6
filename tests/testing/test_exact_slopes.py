"""The one-sided difference quotients on which gradient checks rest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from cellwise.testing._exact import slopes


def test_each_direction_moves_its_own_arrays():
    x, ones = np.float32([0, 3]), np.ones(2)
    first, second = slopes(
        lambda x, y: (abs(x) * 0.1, 1 / (y + 1), x > 1), [x, x], [[ones, None], [None, 2 * ones]]
    )
    assert_array_equal(first[0], [[0.1, 0.1], [0, 0], [0, 0]])
    assert_array_equal(first[1], [[-0.1, 0.1], [0, 0], [0, 0]])
    assert_array_equal(second, [[[0, 0], [-2, -1 / 8], [0, 0]]] * 2)


def test_slopes_far_below_the_value_keep_their_digits():
    x = np.array([300.0, 1e-200])
    ((ahead, behind),) = slopes(lambda x: 1 + np.exp(-x), [x], [[x]], "x()")
    assert_allclose([ahead[0], behind[0]], [-x * np.exp(-x)] * 2, 1e-15)


def test_complex_directions():
    z, d = np.array([1 + 2j]), np.array([3j])
    ((ahead, _),) = slopes(lambda z: (z.conj() * z * z, abs(z) ** 2), [z], [[d]])
    assert_array_equal(ahead, [d.conj() * z * z + 2 * abs(z * z).round() * d, [12]])


def test_a_smooth_function_of_eigenvectors_at_a_repeated_value():
    def cube(a):
        values, vectors = cw.linalg.eigh(a)
        return vectors * values[..., None, :] ** 3 @ vectors.mT, values

    a, d = np.ones((3, 3)) + np.eye(3), np.array([[1.0, 2, 0], [2, -1, 3], [0, 3, 5]])
    ((ahead, behind),) = slopes(cube, [a], [[d]])
    assert_array_equal([ahead[0], behind[0]], [d @ a @ a + a @ d @ a + a @ a @ d] * 2)
    assert ahead[1][0] == behind[1][1] < ahead[1][1] == behind[1][0]  # The sorted values cross.


def test_failed_cells_are_nan_and_results_have_the_batch():
    a, k = np.array([[[2.0]], [[0.0]]]), np.array(3.0)
    ((ahead, behind),) = slopes(
        lambda a, k: (cw.linalg.inv(a), k * k), [a, k], [[np.ones_like(a), k]], "a(n,n), k()"
    )
    for inverse, square in ahead, behind:
        assert_array_equal(inverse.ravel(), [-0.25, np.nan])
        assert_array_equal(square, [18, np.nan])


def test_the_function_is_traced_once_or_refused():
    traces, x = [], np.ones(2)
    slopes(lambda x: traces.append(x) or x * x, [x], [[x]] * 3)
    assert len(traces) == 1
    with pytest.raises(TypeError, match=r"it calls numpy\.unique"):
        slopes(lambda x: np.unique(x), [x], [[x]])
