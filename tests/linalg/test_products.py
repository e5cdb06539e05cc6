import numpy as np
import pytest

import cellwise as cw
from tests.support.einsums import assert_equal, scramble, whole_numbers

CASES = [
    ("matmul", (5, 1, 2, 3), (4, 3, 6), {}),
    ("matmul", (3,), (4, 3, 6), {}),
    ("matmul", (4, 2, 3), (3,), {}),
    ("matmul", (3,), (3,), {}),
    ("matmul", (0, 2, 3), (3, 2), {}),
    ("matmul", (2, 0), (0, 2), {}),
    ("matmul", (6, 6), (300, 6, 6), {}),
    ("matvec", (5, 1, 2, 3), (4, 3), {}),
    ("matvec", (3, 3), (3, 3), {}),
    ("vecdot", (5, 1, 3), (4, 3), {}),
    ("vecdot", (5, 3, 1), (3, 4), {"axis": -2}),
    ("vecdot", (3, 5), (3,), {"axis": 0}),
    ("vecdot", (4, 1), (1,), {}),
    ("tensordot", (2, 3, 4), (3, 4, 5), {}),
    ("tensordot", (2, 3), (), {"axes": 0}),
    ("tensordot", (2, 3, 4), (4, 5, 2), {"axes": ([0, -1], (2, 0))}),
    ("tensordot", (2, 3), (2, 3), {"axes": (1, 1)}),
    ("tensordot", (2, 3), (2, 3), {"axes": np.array([[0, 1], [0, 1]])}),
]


def by_numpy(name, x, y, **keywords):
    return (
        np.matmul(x, y[..., None])[..., 0]
        if name == "matvec"
        else getattr(np, name)(x, y, **keywords)
    )


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16"])
def test_against_numpy(route, dtype):
    rng = np.random.default_rng(0)
    for name, first, second, keywords in CASES:
        x, y = (scramble(rng, whole_numbers(rng, shape, dtype)) for shape in (first, second))
        expected, function = np.asarray(by_numpy(name, x, y, **keywords)), getattr(cw.linalg, name)
        assert_equal(function(x, y, **keywords), expected, name)
        out = np.empty_like(expected, order="F")
        assert function(x, y, **keywords, out=out) is out
        assert_equal(out, expected, name)


def test_vecdot_conjugates_a_shared_first_operand(route):
    got = cw.linalg.vecdot(np.broadcast_to(1j, (50, 40)), np.ones(40))
    assert_equal(got, np.full(50, -40j))


@pytest.mark.parametrize(
    ("name", "first", "second", "keywords", "message"),
    [
        (
            "matmul",
            (2, 3),
            (1, 2),
            {},
            r"contracted label 'k' has size 3 in x1, of shape \(2, 3\), but 1 in x2",
        ),
        ("matmul", (2, 3, 3), (4, 3, 3), {}, "batch axis -1 .* has size 2 in x1.* but 4 in x2"),
        ("matmul", (), (2,), {}, "x1 has 0 axes"),
        ("matvec", (3,), (3,), {}, r"a has 1 axes, but must have the shape \(..., m, k\)"),
        ("vecdot", (3,), (1,), {}, "must be equal"),
        ("vecdot", (2, 3), (3,), {"axis": -2}, "x2 has 1 axes, so it has no axis -2"),
        ("tensordot", (2,), (2,), {}, "axes must be from 0 to 1"),
        ("tensordot", (2, 2), (2, 2), {"axes": ([0, -2], [0, 1])}, "names an axis of x1 twice"),
        ("tensordot", (2, 2), (2, 2), {"axes": ([0], [0, 1])}, "two equally long sequences"),
        ("tensordot", (2, 1), (2, 2), {}, "must be equal"),
    ],
)
def test_bad_shapes(name, first, second, keywords, message):
    with pytest.raises(ValueError, match=f"^{name}: .*{message}"):
        getattr(cw.linalg, name)(np.ones(first), np.ones(second), **keywords)
