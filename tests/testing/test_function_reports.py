"""What `check_function` says: of a failure, as code, and of a user's mistake."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import strategies as st

import cellwise as cw
from tests.support.cells import definite, gaussian
from tests.testing.planted import (
    PLANTED,
    SQUARE,
    failure,
    linalg,
    pasted,
    quick,
    twice,
)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: (2 * x).astype("float32"), "y has dtype float32, not float64"),
        (lambda x: 2 * x[..., :2], r"y has shape (1, 2), not (1, 3)"),
        (lambda x: torch.from_numpy(2 * x), "its namespace is torch, not numpy"),
        (lambda x: (x, x), "it returned 2 results, not 1"),
        (lambda x: None, "it returned 0 results, not 1"),
        (lambda x: 1 / 0, "it raised ZeroDivisionError"),
    ],
)
def test_more_than_values_is_checked(kernel, message):
    assert message in failure(kernel, twice, "x(n) -> y(n)")


@pytest.mark.parametrize(
    ("fault", "shape"),
    [
        ("transposed", (1, 3, 3)),
        ("last block", (257, 3)),
        ("short index", (1025, 3)),
        ("ignored strides", (2, 3)),
        ("byte order", (1, 3)),
    ],
)
def test_the_message_is_code_that_fails_again_on_a_smallest_batch(fault, shape):
    function, reference, signature, _ = PLANTED[fault]
    calls = []

    def kernel(x):
        calls.append(x)
        return function(x)

    message = failure(kernel, reference, signature)
    assert message == failure(kernel, reference, signature)
    assert len(message.splitlines()) < 25
    calls.clear()
    pasted(message, kernel=kernel)
    assert [x.shape for x in calls] == [shape]
    with np.errstate(all="ignore"):
        assert not np.allclose(function(calls[0]), reference(calls[0]))


@pytest.mark.parametrize("xp", [np, torch, jnp])
def test_the_code_has_the_very_bits(xp):
    cell = np.array([[complex(-0.0, 1 / 3), complex(1e-30, -0.0)]], "complex64")
    options = {"xp": xp, "inputs": {"np": cell}, "dtypes": None, "sizes": None}
    x = pasted(failure(lambda x: 3 * x, twice, "np(2)", **options))["np_"]
    assert type(x) is type(xp.ones(1))
    assert np.asarray(x).tobytes() == cell.tobytes()


def test_stride_0_is_in_the_code():
    def kernel(x):
        return 2 * x + (x.ndim > 1 and x.shape[0] > 1 and x.stride(0) == 0)

    assert pasted(failure(kernel, twice, "x(n)", xp=torch), kernel=kernel)["x"].stride() == (0, 1)


NOISE = np.random.default_rng(0)
MISTAKES = [
    ({"reference": lambda a: 1 / 0}, ValueError, "the reference raised ZeroDivisionError"),
    ({"reference": np.linalg.cholesky}, ValueError, "raised LinAlgError(.|\n)*inputs={'a': cells}"),
    ({"reference": lambda a: a * np.nan}, ValueError, "no result to compare with"),
    ({"reference": lambda a: NOISE.random(a.shape)}, ValueError, "no result to compare with"),
    ({"reference": lambda a: a - a.mean()}, ValueError, "depends on the other cells"),
    ({"reference": lambda a: (a, a)}, ValueError, "returns 2 arrays, but the signature has 1"),
    ({"reference": lambda a: "a"}, TypeError, "the reference gives 'a' for x, not an array"),
    ({"reference": lambda a, b: a}, TypeError, r"the reference cannot take .* \(a\)"),
    ({"function": lambda: 1}, TypeError, r"the function cannot take .* \(a\)"),
    ({"function": 3}, TypeError, "function must be callable, not int"),
    ({"signature": "a(n,n) -> x(n)"}, ValueError, "the signature does not fit the reference"),
    ({"signature": "a(n) -> x(n)"}, ValueError, "the reference raised LinAlgError"),
    ({"signature": "a(n,n), b(n)"}, TypeError, r"cannot take the signature's inputs \(a, b\)"),
    ({"signature": "(n,n)->(n,n)"}, ValueError, "the signature .* is wrong"),
    ({"signature": None}, TypeError, "signature must be a string"),
    ({"signature": "a[n,n]"}, ValueError, "needs an input that is a cell"),
    ({"signature": "mut a(n,n)"}, ValueError, "a is mut, but a kernel under test"),
    ({"signature": "a(n,n,n,n)", "sizes": 200}, ValueError, "beyond 65536 elements"),
    ({"sizes": [0]}, ValueError, "from 1 to 256, not 0"),
    ({"sizes": []}, ValueError, "at least one size"),
    ({"sizes": {"m": 2}}, ValueError, "sizes names 'm'"),
    ({"sizes": [(2, 3)]}, ValueError, r"the signature has the sizes \['n'\]"),
    ({"inputs": definite((2, 3, 3))}, TypeError, "inputs must map names"),
    ({"inputs": {"b": 1}}, ValueError, "inputs names 'b', but the signature has a"),
    ({"inputs": {"a": np.ones((2, 3))}}, ValueError, r"inputs gives a the shape \(2, 3\)"),
    ({"inputs": {"a": np.ones((0, 3, 3))}}, ValueError, "at least one cell"),
    ({"inputs": {"a": np.eye(2)}}, ValueError, "sizes asks for {'n': 3}"),
    ({"inputs": {"a": print}}, TypeError, "an array, a list of cells or a Hypothesis strategy"),
    ({"inputs": {"a": st.just(np.ones(3))}}, ValueError, "the strategy for a gave no array"),
    ({"dtypes": ["int8"]}, ValueError, "dtypes may hold float16, .* not 'int8'"),
    ({"dtypes": []}, ValueError, "at least one dtype"),
    ({"rtol": -1}, ValueError, "rtol must be at least 0"),
    ({"atol": np.nan}, ValueError, "atol must be at least 0"),
    ({"max_condition": 0}, ValueError, "max_condition must be at least 1"),
    ({"free_signs": ["V"]}, ValueError, "free_signs names 'V', but the results are x"),
    ({"skip": ["accuracy"]}, ValueError, "skip may hold batches, layouts"),
    ({"gradients": True}, ValueError, "gradients needs torch or jax.numpy"),
    ({"gradients": "all"}, ValueError, "gradients must be True"),
    ({"seed": -1}, ValueError, "seed must be a whole number"),
    ({"xp": "numpy"}, TypeError, "xp must be an array namespace"),
]


@pytest.mark.parametrize(("arguments", "error", "message"), MISTAKES)
def test_a_mistake_of_the_user_is_no_failure_of_the_kernel(arguments, error, message):
    usual = {"function": linalg.inv, "reference": np.linalg.inv, "signature": SQUARE}
    with pytest.raises(error, match=message):
        quick(**usual | arguments)


def test_a_fused_check_needs_a_cell_that_does_not_fail():
    with pytest.raises(ValueError, match="every cell fails"):
        cw.fuse("a(2,2)")(lambda a: linalg.cholesky(a)).check(-np.eye(2))


def test_in_layout_refuses_what_it_lacks():
    with pytest.raises(ValueError, match=r"layout must be one of 'dense', .* not 'misaligned'"):
        cw.testing.in_layout(np.eye(2), "misaligned", xp=torch)
    with pytest.raises(ValueError, match="cell_rank must be from 0 to 1"):
        cw.testing.in_layout([1.0], "dense")


def test_the_checks_of_fused_and_native_functions_give_the_cell_as_code():
    x = gaussian((4, 5, 3))
    x[2, 1, 0] = 7

    def plain(x, k):
        return x * k if "traced" in repr(x) else x * k * (1 + 1e-9 * (x > 6))

    for made in cw.fuse("x(3), k()")(plain), cw.native("x(3), k() -> y(3)", "y = x * k;")(plain):
        with pytest.raises(AssertionError, match=r"at \(2, 1, 0\)") as caught:
            made.check(x, 2.0)
        names = pasted(str(caught.value))
        assert (names["x"].tolist(), names["k"].tolist()) == ([x[2, 1].tolist()], [2])
