"""norm, multi_dot, cond and LinAlgError, held to NumPy's."""

import itertools

import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise.linalg import _numpy_names
from tests.support.cells import gaussian
from tests.support.libraries import to_library

la = cw.linalg
ORDERS = [None, "fro", "nuc", 0, 1, -1, 2, -2, 3, 0.5, np.inf, -np.inf]


def assert_like_numpy(name, *args, **named):
    try:
        expected = getattr(np.linalg, name)(*args, **named)
    except (ValueError, TypeError) as error:
        with pytest.raises(type(error), match=f"^{name}: "):
            getattr(la, name)(*args, **named)
    else:
        got = getattr(la, name)(*args, **named)
        rtol = 1000 * np.finfo(np.result_type(expected, "float32")).eps
        np.testing.assert_allclose(got, expected, rtol, strict=True, err_msg=str(named))


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int64"])
@pytest.mark.parametrize("shape", [(), (4,), (3, 4), (2, 3, 4)])
def test_norm(shape, dtype):
    x = np.asarray(gaussian(shape or (1,), "complex128" if "c" in dtype else "float64") * 9)
    x = x.reshape(shape).astype(dtype)
    axes = [None, 0, -1, 3, (0,), (0, 1), (-1, 0), (2, 1), (1, 1), (0, 1, 2)]
    for ord, axis, keepdims in itertools.product(ORDERS, axes, (False, True)):
        with np.errstate(divide="ignore"):
            assert_like_numpy("norm", x, ord=ord, axis=axis, keepdims=keepdims)


def test_norm_does_not_overflow_and_has_a_gradient():
    assert la.norm([3e200, 4e200]) == pytest.approx(5e200)
    x = torch.tensor(gaussian((3, 2, 4)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: la.norm(x, "nuc", (2, 0), True), [x])


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int64"])
@pytest.mark.parametrize("p", ORDERS)
def test_cond(p, dtype):
    a = np.array([[[4, 1, 0], [2, 5, 1], [0, 3, 7]], np.diag([1, 2, 0]), np.zeros((3, 3))], dtype)
    if p == "nuc":  # NumPy's raises for a singular cell.
        assert np.isinf(la.cond(a, p)).tolist() == [False, True, True]
    for x in a[: 1 if p == "nuc" else 3], a[0], a[0, :2]:
        if x.shape == (2, 3) and p in (0, 3, 0.5):  # Both are wrong, and either may be named.
            continue
        assert_like_numpy("cond", x, p)


def test_cond_keeps_nan_and_has_a_gradient():
    assert np.isnan(la.cond([[np.nan, 0], [0, 1]], 1))
    x = torch.tensor(gaussian((2, 3, 3)), requires_grad=True)
    for p in "fro", -2:
        assert torch.autograd.gradcheck(lambda x, p=p: la.cond(x, p), [x])


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 3), (3, 4), (4, 5), (5, 2), (2, 6)],
        [(3,), (3, 4), (4, 2)],
        [(2, 3), (3, 4), (4,)],
        [(3,), (3, 3), (3, 3), (3,)],
        [(3,), (3,)],
        [(), (2, 2)],
        [(5, 2, 3), (3, 4)],
        [(5, 2, 3), (6, 3, 4)],
        [(2, 0), (0, 3), (3, 2)],
        [(2, 2)],
        [(2, 3), (2, 3)],
        [(2, 3), (3, 4), (3, 4)],
        [(2, 2), (2,), (2, 2)],
        [(5, 2, 2), (2, 2), (2, 2)],
    ],
    ids=str,
)
def test_multi_dot(shapes):
    assert_like_numpy(
        "multi_dot", [np.full(x, 1.0) + np.arange(np.prod(x)).reshape(x) for x in shapes]
    )
    assert_like_numpy("multi_dot", tuple(np.ones(shape, "int32") for shape in shapes))


def test_multi_dot_takes_the_cheapest_order(monkeypatch):
    made = []
    monkeypatch.setattr(
        _numpy_names, "matmul", lambda a, b, out: made.append((a @ b).shape) or a @ b
    )
    la.multi_dot([np.ones(shape) for shape in [(50, 2), (2, 60), (60, 3), (3, 70)]])
    assert made == [(2, 3), (2, 70), (50, 70)]


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_multi_dot_keeps_the_library(library):
    arrays = [to_library(library, np.full((2, 2), i, "float32")) for i in (1, 2, 3)]
    result = la.multi_dot(arrays)
    assert type(result) is type(arrays[0])
    np.testing.assert_array_equal(result, np.full((2, 2), 24))


def test_linalgerror_is_numpys_and_catches_ours():
    assert la.LinAlgError is np.linalg.LinAlgError
    for x in np.zeros((2, 2)), torch.zeros(2, 2):
        with pytest.raises(cw.array_namespace(x).linalg.LinAlgError):
            la.inv(x)
