import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.cells import gaussian, wide
from tests.support.libraries import DTYPES


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [-1, -2, 0])
def test_any_axis_with_broadcasting(route, axis, dtype):
    a, b = gaussian((3, 3, 3), dtype), np.moveaxis(gaussian((1, 3, 3), dtype, 1), -1, axis)
    expected = np.cross(wide(a), wide(b), axis=axis)
    got = cw.linalg.cross(a, b, axis=axis)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, expected, rtol=0, atol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_it_is_exactly_antisymmetric(isa, dtype):
    a, b = gaussian((2, 50, 3), dtype)
    assert not cw.linalg.cross(a, a).any()
    np.testing.assert_array_equal(cw.linalg.cross(a, b), -cw.linalg.cross(b, a))


def test_products_may_overflow_where_their_difference_does_not(route):
    big = 2.0**520
    a, b = (
        [[big, big, 1e-300], [1e300, 1e300, 0]],
        [[big, big * (1 + 2.0**-30), 0], [1e300, 2e300, 0]],
    )
    expected = [[-1e-300 * b[0][1], 1e-300 * big, 2.0**1010], [0, 0, np.inf]]
    np.testing.assert_array_equal(cw.linalg.cross(a, b), expected)


def test_integers_stay_exact():
    product = cw.linalg.cross([2**31 + 1, 0, 0], [0, 2**31 + 1, 0])
    assert product.tolist() == [0, 0, (2**31 + 1) ** 2]


@pytest.mark.parametrize(
    ("shapes", "axis", "message"),
    [
        ([(3,), (2,)], -1, r"x2 must have length 3 on axis -1, not shape \(2,\)"),
        ([(3, 3), (3,)], -2, "axis -2 is out of range"),
        ([(3, 3), (3,)], 0, "axis must be negative"),
        ([(2, 3), (4, 3)], -1, "do not broadcast"),
    ],
)
@pytest.mark.parametrize("dtype", [int, float])
def test_bad_shapes_are_refused(shapes, axis, message, dtype):
    with pytest.raises(ValueError, match=message):
        cw.linalg.cross(*(np.ones(shape, dtype) for shape in shapes), axis=axis)


def test_a_single_integer_vector_takes_part_in_promotion():
    batch = torch.tensor([[200, 0, 0]], dtype=torch.uint8)
    product = cw.linalg.cross(batch, torch.tensor([0, -100, 0], dtype=torch.int16))
    cw.testing.assert_close(product, torch.tensor([[0, 0, -20000]], dtype=torch.int16))


def test_integers_wrap_around_as_in_numpy():
    a, b = np.array([[-2981784, 5207055, 3161595], [-3384, -4887, 4843]], "int32")
    exact = np.cross(a.astype("int64"), b)
    assert np.abs(exact).max() > 2**31
    np.testing.assert_array_equal(cw.linalg.cross(a, b), exact.astype("int32"), strict=True)
