import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing._internal.two_tensor import TwoTensor

import cellwise as cw

X = np.ones((2, 3))


def add(c, d):
    return c + d


@pytest.mark.parametrize(
    ("subscripts", "operands", "message"),
    [
        (
            "ij,jk",
            [X, X],
            r"label 'j' has size 3 in operand 0, of shape \(2, 3\), but 2 in operand 1",
        ),
        ("...,...", [X, X.T], r"axis -2 \('...'\) has size 2 in operand 0.* 3 in operand 1"),
        ("ii", [X], "repeats the label 'i' on axes of sizes 2 and 3"),
        ("ij,jk", [X], "describes 2 operands, but got 1"),
        ("i", [X], "operand 0 has 2 axes, but its subscripts 'i' name 1"),
        ("ijk...", [X], "operand 0 has 2 axes"),
        ("i1", [X], "unexpected '1'"),
        ("ié", [X], "unexpected 'é'"),
        ("i..", [X], r"unexpected '\.'"),
        ("......", [X], r"unexpected '\.'"),
        ("ij->i->j", [X], "unexpected '-'"),
        ("ij->ii", [X], "repeats 'i' in the result"),
        ("ij->k", [X], "'k' in the result but in no operand"),
        ("i...->i", [X], "needs a '...' too"),
        ("", [], "1 to 64 operands, but got 0"),
        ("," * 64, [1.0] * 65, "1 to 64 operands, but got 65"),
        (" " * 10**6, [1.0], "the limit is 10000"),
        ("a,...", [X[0], np.ones((1,) * 64)], "65 distinct axes; the limit is 64"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_einsum(subscripts, operands, message):
    with pytest.raises(ValueError, match=f"^einsum: .*{message}"):
        cw.einsum(subscripts, *operands)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"ijJ, .->", "...", "->"]), max_size=8),
    st.lists(st.integers(0, 3), min_size=1, max_size=2),
)
def test_the_grammar_is_numpys(tokens, ranks):
    subscripts, operands = "".join(tokens), [np.arange(2**n).reshape((2,) * n) for n in ranks]
    try:
        expected = np.einsum(subscripts, *operands)
    except ValueError:
        with pytest.raises(ValueError, match=r"^einsum: "):
            cw.einsum(subscripts, *operands)
    else:
        np.testing.assert_array_equal(cw.einsum(subscripts, *operands), expected, strict=True)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((X, X.T), {}, ValueError, "contracted label 'K0' has size 3 in a, .* but 2 in b"),
        ((X, X[:, :1]), {}, ValueError, "but 1 in b.*must be equal$"),
        ((X, X.T), {"batch": 1, "contracted": 0}, ValueError, "label 'G0' has size 2 in a"),
        (
            (X, X),
            {"batch": 2},
            ValueError,
            "a has 2 axes, but batch=2 and contracted=1 need at least 3",
        ),
        ((X, X), {"batch": -1}, ValueError, "count axes"),
        ((X, X), {"contracted": 1.0}, TypeError, "contracted must be an integer, not 1.0"),
        (
            (X, X, X),
            {"epilogue": add},
            ValueError,
            r"aux\[0\] has the shape \(2, 3\), which does not broadcast to the result's, \(2, 2\)",
        ),
        ((X, X, np.ones((1, 2, 2))), {"epilogue": add}, ValueError, "does not broadcast"),
        ((X, X, X), {}, TypeError, "aux is given but no epilogue"),
        ((X, X), {"epilogue": "relu"}, TypeError, "epilogue must be a function"),
        ((X, X), {"epilogue": lambda c: None}, TypeError, "must return a NumPy array or a tuple"),
        ((X, X), {"epilogue": lambda c: c.ravel()}, ValueError, "epilogue's result has the shape"),
        (
            (X, X, torch.ones(2)),
            {"epilogue": add},
            TypeError,
            r"mix libraries.*aux\[0\] from torch",
        ),
        ((X, X.astype(object)), {}, TypeError, "b has the unsupported dtype object"),
        ((np.ma.array(X), X), {}, TypeError, "a is a masked array"),
        ((X, X), {"dtype": "text"}, TypeError, "dtype must be one of"),
        ((X, X * 1j), {"dtype": float}, TypeError, "would drop the imaginary part"),
        ((X, X), {"out": X}, ValueError, r"out must have shape \(2, 2\)"),
        ((X, X), {"out": np.ones((2, 2), int)}, TypeError, "out must have dtype float64"),
        ((X, X), {"out": np.broadcast_to(0.0, (2, 2))}, ValueError, "read-only"),
        ((X, X), {"epilogue": lambda c: (c, c), "out": X}, TypeError, "out must be a tuple"),
    ],
)
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_contract(backend, arguments, keywords, error, message):
    with cw.backend(backend), pytest.raises(error, match=f"^contract: .*{message}"):
        cw.contract(*arguments, **keywords)


def test_subscripts_of_the_wrong_type():
    for arguments in [(X,), (X, X), (None, X)]:
        with pytest.raises(TypeError, match="subscripts must be a string"):
            cw.einsum(*arguments)
    with pytest.raises(ValueError, match="labels must be from 0 to 51"):
        cw.einsum(X, [0, 52])


def test_impossible_sizes_are_refused_at_once():
    huge = np.broadcast_to(np.float32(1), (2**30, 2**30))
    with pytest.raises(MemoryError):
        cw.einsum("ij,kl->ijkl", huge, huge)
    with pytest.raises(ValueError, match="multiplications; the limit"):
        cw.einsum("ij,jk,ki->", huge, huge, huge)


def test_a_backend_that_cannot_serve_says_why():
    x = TwoTensor(torch.ones(2, 2), torch.ones(2, 2))
    with cw.backend("cpu"), pytest.raises(RuntimeError, match="need not hold its values"):
        cw.contract(x, x)
    with cw.backend("cuda"), pytest.raises(RuntimeError, match="cuda backend cannot serve"):
        cw.contract(X, X)
